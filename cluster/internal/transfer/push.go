package transfer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	// A store keeps a file for ten minutes after it was last asked about. So a long push asks about all of its files again
	// after askInterval, and at its end unless it has done so within freshTime.
	askInterval = 4 * time.Minute
	freshTime   = time.Minute
	// unaskedBytes is the most that is sent without asking first, where the files are likely to be new.
	unaskedBytes = 64 << 10
	// Before roomBytes or more are sent, the store is asked about the largest roomFiles files together.
	roomBytes = 64 << 20
	roomFiles = 2048
	// maxSetbacks is how many times in a row a store may lose what was sent, and maxMismatches how many answers may say
	// that the content of one file was spoilt on its way.
	maxSetbacks   = 10
	maxMismatches = 8
	// These bound the pause between questions about files that are being copied to other servers.
	firstPause   = 2 * time.Millisecond
	longestPause = 500 * time.Millisecond
)

// Push returns once all the files are safely stored. It sends only what the store lacks, and files with one hash only once.
// It opens one file at a time, and gives an [ErrChanged] for one whose content is not as it was hashed.
func Push(ctx context.Context, send Send, files []File, open Open, options Options) error {
	p := &pusher{send: send, open: open, options: options.withDefaults()}
	defer p.closeSource()
	seen := make(map[wire.Hash]bool, len(files))
	for _, file := range files {
		if file.Size < 0 || file.Size > messages.MaxFileSize {
			return messages.Refuse(messages.Refusal_CODE_INVALID, "%s is over the limit of %d GiB for a staged file", file, int64(messages.MaxFileSize)>>30)
		}
		if !seen[file.Hash] {
			seen[file.Hash] = true
			p.files = append(p.files, outgoing{File: file})
			p.left += file.Size
		}
	}
	p.asked = time.Now()
	if !options.LikelyNew || p.left > unaskedBytes {
		if err := p.ask(ctx); err != nil {
			return err
		}
		if err := p.askForRoom(ctx); err != nil {
			return err
		}
	}
	return p.run(ctx)
}

// outgoing is a file, and what the store last said of it.
type outgoing struct {
	File
	safe    bool
	arrived int64
	// passedOver says that the store did not take a piece, so that there is no use in sending those after it.
	passedOver bool
	mismatches int
}

func (f *outgoing) left() int64 {
	if f.safe {
		return 0
	}
	return f.Size - f.arrived
}

type pusher struct {
	send    Send
	open    Open
	options Options
	files   []outgoing
	// asked is when the store was last asked about the files that are safe.
	asked time.Time
	// total is the most bytes that the store has lacked, and left is what it lacks now.
	total, left int64

	// source reads the file sourceAt.file from sourceAt.offset. It may be nil.
	source   io.ReadCloser
	sourceAt span
}

func (p *pusher) run(ctx context.Context) error {
	p.report()
	for setbacks, pause := 0, firstPause; ; {
		before := p.left
		if err := p.sendLacking(ctx); err != nil {
			return err
		}
		switch {
		case p.allSafe() && p.sinceAsked() < freshTime:
			return nil
		case p.allSafe() || p.sinceAsked() >= askInterval:
			if err := p.askAgain(ctx); err != nil || p.allSafe() {
				return err
			}
		case p.left == 0:
			if err := p.sleep(ctx, pause); err != nil {
				return err
			}
			pause = min(2*pause, longestPause)
		case p.left < before:
			setbacks = 0
		case setbacks == maxSetbacks:
			return errors.New("the store keeps losing the pieces of files that it is sent")
		default:
			setbacks++
		}
	}
}

func (p *pusher) sinceAsked() time.Duration {
	if p.options.Inline {
		return 0
	}
	return time.Since(p.asked)
}

func (p *pusher) sleep(ctx context.Context, pause time.Duration) error {
	if p.options.Inline {
		return ctx.Err()
	}
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *pusher) allSafe() bool {
	for i := range p.files {
		if !p.files[i].safe {
			return false
		}
	}
	return true
}

func (p *pusher) report() {
	p.total = max(p.total, p.left)
	p.options.Progress(p.total-p.left, p.total)
}

// ask learns what the store has of every file.
func (p *pusher) ask(ctx context.Context) error {
	next := 0
	err := p.exchange(ctx, func(budget int64) (spans []span) {
		for ; next < len(p.files) && len(spans) < messages.MaxFilePieces && budget > 0; next++ {
			spans = append(spans, span{file: next})
			budget -= fileCost
		}
		return spans
	}, func() {})
	// The time that the questions take is left out, or so many files that they take minutes would never be sent.
	p.asked = time.Now()
	return err
}

// askForRoom names the largest of the lacking files in one call. A store checks its room for each call by itself, and so
// could otherwise take hours of files before it refused the rest.
func (p *pusher) askForRoom(ctx context.Context) error {
	if p.left < roomBytes {
		return nil
	}
	var lacking []span
	for i := range p.files {
		if !p.files[i].safe {
			lacking = append(lacking, span{file: i})
		}
	}
	if len(lacking) < 2 {
		return nil
	}
	slices.SortStableFunc(lacking, func(a, b span) int { return cmp.Compare(p.files[b.file].Size, p.files[a.file].Size) })
	return p.exchange(ctx, func(int64) []span {
		largest := lacking[:min(len(lacking), roomFiles)]
		lacking = nil
		return largest
	}, func() {})
}

func (p *pusher) askAgain(ctx context.Context) error {
	err := p.ask(ctx)
	p.report()
	return err
}

// sendLacking goes once through the files that are not safe. It asks about those that have arrived whole.
func (p *pusher) sendLacking(ctx context.Context) error {
	for i := range p.files {
		p.files[i].passedOver = false
	}
	var at span
	return p.exchange(ctx, func(budget int64) (spans []span) {
		if p.sinceAsked() >= askInterval {
			return nil
		}
		for ; at.file < len(p.files) && len(spans) < messages.MaxFilePieces; at = at.nextFile() {
			f := &p.files[at.file]
			if f.safe || f.passedOver {
				continue
			}
			at.offset = max(at.offset, f.arrived)
			at.size = min(f.Size-at.offset, budget)
			if len(spans) > 0 && (budget <= 0 || at.end() < f.Size) {
				// A file that is not cut up shares its syncs with the others of its call.
				break
			}
			spans = append(spans, at)
			budget -= fileCost + at.size
			if at.end() < f.Size {
				at.offset = at.end()
				break
			}
		}
		return spans
	}, p.report)
}

// exchange sends the spans that plan gives, call by call, until it gives none. It calls answered after each response.
func (p *pusher) exchange(ctx context.Context, plan func(budget int64) []span, answered func()) error {
	calls := newPipeline[*messages.SendFilesResponse](ctx, p.options)
	defer calls.close()
	for more := true; more || !calls.isEmpty(); {
		if more && calls.hasRoom() {
			spans := plan(calls.callSize())
			more = len(spans) > 0
			if err := p.start(calls, spans); err != nil {
				return err
			}
			continue
		}
		if err := p.learn(ctx, calls.next()); err != nil {
			return err
		}
		answered()
	}
	return nil
}

func (p *pusher) start(calls *pipeline[*messages.SendFilesResponse], spans []span) error {
	if len(spans) == 0 {
		return nil
	}
	// The content is read only once it may leave, so that the pace bounds the memory of all its transfers.
	if err := calls.enter(spans); err != nil {
		return err
	}
	request := &messages.SendFilesRequest{Pieces: make([]*messages.FilePiece, len(spans))}
	for i, s := range spans {
		f := &p.files[s.file]
		data, err := p.read(s)
		if err != nil {
			calls.abandon(spans)
			return err
		}
		request.Pieces[i] = &messages.FilePiece{Hash: f.Hash[:], Size: f.Size, Offset: s.offset, Data: data}
	}
	calls.start(spans, func(ctx context.Context) (*messages.SendFilesResponse, error) { return p.send(ctx, request) })
	return nil
}

func (p *pusher) read(s span) (data []byte, err error) {
	if s.size == 0 {
		return nil, nil
	}
	file := p.files[s.file].File
	if p.source == nil || p.sourceAt != (span{file: s.file, offset: s.offset}) {
		p.closeSource()
		source, err := p.open(file, s.offset)
		if err != nil {
			return nil, err
		}
		p.source = source
	}
	p.sourceAt = span{file: s.file, offset: s.end()}
	data = make([]byte, s.size)
	_, err = io.ReadFull(p.source, data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("%s %w", file, ErrChanged)
	}
	return data, err
}

func (p *pusher) closeSource() {
	if p.source != nil {
		_ = p.source.Close() // It was only read.
		p.source = nil
	}
}

func (p *pusher) learn(ctx context.Context, c *call[*messages.SendFilesResponse]) error {
	if c.err != nil {
		return c.err
	}
	lacking := make(map[wire.Hash]*messages.FilePosition, len(c.response.GetLacking()))
	for _, position := range c.response.GetLacking() {
		hash, err := wire.ParseHash(position.GetHash())
		if err != nil {
			return err
		}
		lacking[hash] = position
	}
	for _, s := range c.spans {
		f := &p.files[s.file]
		position := lacking[f.Hash]
		// Calls overtake each other, so the answer to a piece may be older than what is known already.
		if f.safe && s.size > 0 {
			continue
		}
		before := f.left()
		f.safe = position == nil
		arrived := min(max(position.GetOffset(), 0), f.Size)
		if s.size > 0 && arrived >= s.end() {
			arrived = max(arrived, f.arrived)
		}
		f.arrived = arrived
		f.passedOver = f.passedOver || arrived < s.end()
		p.left += f.left() - before
		if position.GetMismatch() {
			if err := p.explainMismatch(ctx, f); err != nil {
				return err
			}
		}
	}
	return nil
}

// explainMismatch gives no error if the file is as it was hashed, and so can be sent again. The fault may have been that of
// another sender of the same hash.
func (p *pusher) explainMismatch(ctx context.Context, f *outgoing) error {
	p.closeSource()
	source, err := p.open(f.File, 0)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	sum := sha256.New()
	for left := f.Size; left > 0; left -= maxWindow {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, err := io.CopyN(sum, source, min(left, maxWindow)); errors.Is(err, io.EOF) {
			return fmt.Errorf("%s %w", f.File, ErrChanged)
		} else if err != nil {
			return err
		}
	}
	if wire.Hash(sum.Sum(nil)) != f.Hash {
		return fmt.Errorf("%s %w", f.File, ErrChanged)
	}
	f.mismatches++
	if f.mismatches > maxMismatches {
		return fmt.Errorf("%s keeps arriving with content that does not match its hash", f.File)
	}
	return nil
}
