package link

import (
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages/wire"
)

// maxQueuedMail is about the most bytes of mail that wait at one end.
const maxQueuedMail = 256 << 20

// mailbag queues the mail of gangs' map-reduce rounds. No window bounds that mail: every mapper answers at once,
// and again when it is reminded. It is sent only when no other frame waits. Mail is allowed to be lost, so a full bag
// drops it and the link stays up.
type mailbag[F proto.Message] struct {
	order  []subject
	frames map[subject]sized[F]
	bytes  int
}

// subject is equal for two pieces of mail if the later makes the earlier needless.
type subject struct {
	kind   wire.Mail_Kind
	master uint64
	rank   int32
	// A model is sent to all mappers, or resent to one, so its recipients are part of its subject.
	readers int
	reader  uint64
}

// letterOf identifies the mail of a map-reduce round in a frame, if it has any. The actors give each piece of mail a frame
// of its own, so nothing else is lost with such a frame.
func letterOf(frame proto.Message) (letter, bool) {
	var all []*wire.Mail
	switch frame := frame.(type) {
	case *wire.WorkerFrame:
		all = frame.GetReport().GetMail()
	case *wire.LeaderFrame:
		all = frame.GetActions().GetMail()
	}
	if len(all) == 0 || !isOfRound(all[0]) {
		return letter{}, false
	}
	mail := all[0]
	s := subject{kind: mail.GetKind(), master: mail.GetMaster(), rank: mail.GetRank()}
	if to := mail.GetTo(); s.kind == wire.Mail_KIND_MODEL && len(to) > 0 {
		s.readers, s.reader = len(to), to[0]
	}
	return letter{s, mail.GetRound()}, true
}

// put queues a frame. It replaces a queued frame with the same subject, or otherwise goes last.
func (b *mailbag[F]) put(s subject, next sized[F]) {
	old, queued := b.frames[s]
	if b.bytes+next.size-old.size+len(b.order)*frameOverhead > maxQueuedMail {
		return
	}
	if b.frames == nil {
		b.frames = map[subject]sized[F]{}
	}
	if !queued {
		b.order = append(b.order, s)
	}
	b.frames[s], b.bytes = next, b.bytes+next.size-old.size
}

func (b *mailbag[F]) holds() bool { return len(b.order) > 0 }

// pop removes the first frame. The bag must not be empty.
func (b *mailbag[F]) pop() sized[F] {
	first := b.frames[b.order[0]]
	delete(b.frames, b.order[0])
	b.order, b.bytes = b.order[1:], b.bytes-first.size
	return first
}
