package actors

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/board"
	"github.com/muster/muster/actors/internal/frames"
	"github.com/muster/muster/actors/internal/idmap"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/results"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

type (
	// writeOff comes from a Job that gives up on an attempt that will not stop. The attempt's resources stay reserved
	// on the worker.
	writeOff struct {
		internal
		result *wire.Result
	}
	// leaseGranted comes back through the Journal, which proves that this node was still the leader after the heartbeat
	// arrived.
	leaseGranted struct {
		internal
		session uint64
		lease   *wire.Lease
	}
)

type phase int

const (
	// An unsent attempt waits in the outbox, and the worker has never had it.
	unsent phase = iota
	// An unconfirmed attempt has been sent, but the worker has not said that it arrived.
	unconfirmed
	// An adopted attempt was placed before this build, and its worker has not said hello yet.
	adopted
	// A held attempt is known to have reached the worker.
	held
	// An ended attempt has an outcome that is being committed. The worker is told nothing about it until then.
	ended
)

// holding is an attempt that is placed on this worker.
type holding struct {
	*progress.Attempt
	job, workflow *actor.PID
	phase         phase
	// sent says that the attempt may have reached the worker.
	sent bool
	// recalled says that it is not to be sent again.
	recalled bool
	// inLine says that it has joined the line of its slot.
	inLine bool
	// startKnown says that the Prorater has been told of its start, which only a rate needs.
	startKnown bool
	// sequence is the assignment's number within the session. It is zero if the worker got it in an earlier session.
	sequence uint64
	size     int
	// beats counts the heartbeat intervals for which it has been unconfirmed.
	beats    int
	abort    *wire.Abort
	leaseEnd time.Time
	// saving says that a checkpoint is being committed. Of those that arrive meanwhile, only the latest is kept, in
	// unsaved.
	saving  bool
	unsaved *wire.Checkpoint
	posted  board.Posted
	parking parkingState
}

func (h *holding) onBoard() board.Job {
	return board.Job{Workflow: h.Workflow, Step: h.Step.Name, Index: h.Index}
}

func (h *holding) save(ctx actor.Context, checkpoint *wire.Checkpoint) {
	if h.saving {
		h.unsaved = checkpoint
	} else {
		h.saving = true
		ctx.Send(h.workflow, checkpoint)
	}
}

// holdings is what a Slave's worker holds, or is about to.
type holdings struct {
	attempts idmap.Map[holding]
	// strays holds the resources of attempts that already have an outcome but that the worker is still running.
	strays map[uint64]*messages.Resources
	outbox
	slotLines
}

func (s *slave) live() []*holding {
	return slices.DeleteFunc(s.attempts.Values(), func(h *holding) bool { return h.phase == ended })
}

func (s *slave) holdsLease() bool {
	return slices.ContainsFunc(s.attempts.Values(), func(h *holding) bool { return !h.leaseEnd.IsZero() })
}

func (s *slave) obey(ctx actor.Context, orders *orders) {
	for _, o := range orders.list {
		id := o.attempt.ID
		switch h := s.attempts.Get(id); {
		case o.kind == orderLaunch || o.kind == orderAdopt:
			s.take(ctx, &holding{Attempt: o.attempt, job: o.job, workflow: orders.pid}, o.kind == orderAdopt)
		case h == nil:
		case o.kind == orderAcknowledge:
			s.attempts.Delete(id)
			if h.sent {
				s.pending.Acknowledged = append(s.pending.Acknowledged, id)
			}
			if s.record.Offline && s.record.Info.Ephemeral && !s.holdsLease() {
				s.goOffline(ctx, "")
			}
		case h.phase == ended:
		case o.kind == orderSaved:
			s.pending.Saved = append(s.pending.Saved, &wire.Checkpoint{Attempt: id, Sequence: o.sequence})
			next := h.unsaved
			h.saving = false
			h.unsaved = nil
			if next.GetSequence() > o.sequence {
				h.save(ctx, next)
			}
		case h.phase == unsent:
			s.end(ctx, h, frames.Unstarted(id))
		case o.kind == orderRecall:
			h.recalled = true
			s.pending.Recalls = append(s.pending.Recalls, id)
		case h.abort == nil:
			h.abort = o.abort
			s.pending.Aborts = append(s.pending.Aborts, h.abort)
		}
	}
}

func (s *slave) take(ctx actor.Context, h *holding, adopt bool) {
	s.attempts.Put(h.ID, h)
	switch {
	case adopt:
		h.phase = adopted
		h.sent = true
		if h.Placement.LeaseNanos > 0 {
			h.leaseEnd = s.deps.Clock.Now().Add(time.Duration(h.Placement.LeaseNanos))
		}
	case s.peer == nil || h.Placement.Instance != s.record.Info.Instance:
		s.end(ctx, h, frames.Unstarted(h.ID))
	default:
		s.queue = append(s.queue, h)
	}
}

func (s *slave) end(ctx actor.Context, h *holding, result *wire.Result) {
	h.phase = ended
	s.deps.board.Remove(h.onBoard(), &h.posted)
	s.noteChange(h.Placement.Slot)
	ctx.Send(h.job, result)
}

// lose ends an attempt as lost. It may in fact still be running, so if it has a lease its Job waits for that to end.
// The number running is how many attempts the worker had before it lost any of them.
func (s *slave) lose(ctx actor.Context, h *holding, running int, cause string) {
	result := &wire.Result{
		Attempt: h.ID, Outcome: messages.Outcome_OUTCOME_LOST, Error: cause, LostInCompany: running > 1, LostParked: h.parking.isParked(),
	}
	if h.leaseEnd.IsZero() {
		s.end(ctx, h, result)
		return
	}
	h.phase = ended
	s.deps.board.Remove(h.onBoard(), &h.posted)
	s.noteChange(h.Placement.Slot)
	ctx.Send(h.job, leasedLoss{result, h.leaseEnd})
}

func (s *slave) writeOff(ctx actor.Context, result *wire.Result) {
	if h := s.attempts.Get(result.Attempt); h != nil && h.phase != ended {
		if s.strays == nil {
			s.strays = map[uint64]*messages.Resources{}
		}
		s.strays[h.ID] = h.Placement.Resources
		s.announce(ctx)
		s.end(ctx, h, result)
	}
}

// resynchronise starts a session from what the worker says it holds. A worker keeps an attempt until
// its outcome is acknowledged, so one that it lacks and never confirmed has not started, and is sent again.
func (s *slave) resynchronise(ctx actor.Context, heartbeat *wire.Heartbeat) {
	s.resetOutbox()
	has := map[uint64]bool{}
	for _, entry := range heartbeat.GetHeld() {
		has[entry.GetAttempt()] = true
	}
	var arrived []uint64
	running := s.countRunning()
	for _, h := range s.live() {
		switch same := h.Placement.Instance == s.record.Info.Instance; {
		case h.phase == unsent && !same:
			s.end(ctx, h, frames.Unstarted(h.ID))
		case !same:
			s.lose(ctx, h, running, fmt.Sprintf("worker %q restarted", s.name()))
		case has[h.ID] || h.phase == held:
			h.phase, h.sequence, arrived = held, 0, append(arrived, h.ID)
			s.join(h)
		case h.abort != nil || h.recalled:
			s.end(ctx, h, frames.Unstarted(h.ID))
		default:
			h.phase, s.queue = unsent, append(s.queue, h)
		}
	}
	if len(arrived) > 0 {
		ctx.Send(s.deps.prorater, confirmed{arrived})
	}
	s.heartbeat(ctx, &wire.Heartbeat{
		SentNanos: heartbeat.GetSentNanos(), Quality: heartbeat.GetQuality(), Accepting: heartbeat.GetAccepting(), Held: heartbeat.GetHeld(),
		Exhausted: heartbeat.GetExhausted(), TimeLeftNanos: cmp.Or(heartbeat, &wire.Heartbeat{}).TimeLeftNanos,
	})
}

// heartbeat reconciles the attempts that the worker holds with those that it should hold. Nothing is written to the
// store unless they differ.
func (s *slave) heartbeat(ctx actor.Context, heartbeat *wire.Heartbeat) {
	s.confirm(ctx, heartbeat.GetSeen())
	s.replyDue = true
	var strays map[uint64]*messages.Resources
	var starts attemptsStarted
	var parkings []*wire.Parking
	has, lease := make(map[uint64]bool, len(heartbeat.GetHeld())), &wire.Lease{SentNanos: heartbeat.GetSentNanos()}
	for _, entry := range heartbeat.GetHeld() {
		id, h := entry.GetAttempt(), s.attempts.Get(entry.GetAttempt())
		if h != nil && h.phase != ended {
			has[id] = true
			s.deps.board.Post(h.onBoard(), &h.posted, entry)
			s.noteRunning(ctx, h, entry, lease)
			if entry.Resources != nil && entry.Fetching == nil {
				starts = h.noteStart(starts, time.Duration(entry.RunningNanos))
			}
			if entry.Parking != nil {
				parkings = append(parkings, entry.Parking)
			}
			continue
		}
		if h == nil {
			s.pending.Aborts = append(s.pending.Aborts, &wire.Abort{
				Attempt: id, Outcome: messages.Outcome_OUTCOME_LOST, Reason: "the leader has given this attempt up",
			})
		}
		if entry.GetResources() != nil {
			if strays == nil {
				strays = map[uint64]*messages.Resources{}
			}
			strays[id] = entry.Resources
		}
	}
	s.tellStarts(ctx, starts)
	sameStrays := maps.EqualFunc(strays, s.strays, func(_, _ *messages.Resources) bool { return true })
	s.strays = strays
	if (s.noteCondition(heartbeat) || !sameStrays) && s.welcomed {
		s.announce(ctx)
	}
	s.noteParkings(ctx, parkings)
	if len(has) < s.attempts.Len() {
		for _, h := range s.live() {
			if h.phase == held && h.sequence <= heartbeat.GetSeen() && !has[h.ID] {
				h.leaseEnd = time.Time{}
				s.lose(ctx, h, s.attempts.Len(), fmt.Sprintf("it vanished from worker %q", s.name()))
			}
		}
	}
	if len(lease.Attempts) > 0 {
		ctx.Send(s.deps.journal, &change{to: ctx.Self(), then: leaseGranted{session: s.session, lease: lease}})
	}
}

func (s *slave) noteRunning(ctx actor.Context, h *holding, entry *wire.Held, lease *wire.Lease) {
	if h.abort != nil {
		s.pending.Aborts = append(s.pending.Aborts, h.abort)
	} else if length := h.Placement.LeaseNanos; length > 0 {
		h.leaseEnd, lease.Attempts = s.deps.Clock.Now().Add(time.Duration(length)), append(lease.Attempts, h.ID)
	}
	if entry.Resources != nil && (h.abort != nil || h.Step.Spec.Timeout != nil) {
		ctx.Send(h.job, stillRunning{ctx.Self(), time.Duration(entry.RunningNanos), h.abort != nil})
	}
}

// report passes on what the worker reports about its own attempts. A report about any other attempt is not passed on.
func (s *slave) report(ctx actor.Context, report *wire.Report) {
	for _, checkpoint := range report.GetCheckpoints() {
		if h := s.attempts.Get(checkpoint.GetAttempt()); h != nil && h.phase != ended && len(checkpoint.Value) <= messages.MaxPackedValue {
			h.save(ctx, checkpoint)
		}
	}
	strays := len(s.strays)
	for result := range frames.UnfoldResults(report.GetResults()) {
		delete(s.strays, result.GetAttempt())
		if h := s.attempts.Get(result.GetAttempt()); h == nil {
			s.pending.Acknowledged = append(s.pending.Acknowledged, result.GetAttempt())
		} else if h.phase != ended && h.phase != unsent {
			s.end(ctx, h, s.checked(h, result))
		}
	}
	// Confirming after the results spares the Prorater a message, and a pass, for jobs that have already ended.
	s.confirm(ctx, report.GetSeen())
	s.passOnStarts(ctx, report.GetStarted())
	if len(s.strays) != strays {
		s.announce(ctx)
	}
	s.noteParkings(ctx, report.GetParkings())
	for _, mail := range report.GetMail() {
		if h := s.attempts.Get(mail.GetFrom()); h != nil && h.phase != ended && len(mail.Value) <= messages.MaxPackedValue || mail.GetKind() == wire.Mail_KIND_ROLL_CALL {
			ctx.Send(ctx.Parent(), mailFrom{s.record.Info, mail})
		}
	}
	for _, verdict := range report.GetVerdicts() {
		if s.asked[verdict.GetWorkflow()] {
			delete(s.asked, verdict.Workflow)
			ctx.Send(ctx.Parent(), verdict)
		}
	}
}

// checked gives the result that the leader accepts for what a worker has reported.
func (s *slave) checked(h *holding, result *wire.Result) *wire.Result {
	return results.CheckFiles(h.Step, h.Index, results.Check(result), func() (item []string, refusal error) {
		s.deps.mustRead(func(view View) error {
			item, refusal = s.items.Of(view, h.Workflow, h.Step, h.Index)
			return nil
		})
		return item, refusal
	})
}
