package actors

import (
	"fmt"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/assignment"
	"github.com/muster/muster/actors/internal/frames"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// confirmBeats is how many heartbeat intervals a worker has to confirm an assignment.
const confirmBeats = 5

type (
	confirmDue struct{ internal }
	sendDue    struct{ internal }
)

// outbox holds what a Slave has to send. An attempt's item and input are read from the store only when the window has
// room for it, so memory does not grow with the inputs of all placed attempts.
type outbox struct {
	// pending is sent as one frame after the Slave has handled a message, or a burst of orders.
	pending wire.Actions
	// sendAsked says that a sendDue is in the mailbox.
	sendAsked bool
	// replyDue forces a frame even if it is empty, so that the worker knows that the leader is alive.
	replyDue bool
	queue    []*holding
	// inFlight holds the unconfirmed assignments in order of sequence, and bytes is their total size.
	inFlight     []*holding
	bytes        int
	sequence     uint64
	confirmTimer seam.Timer

	items records.Items
	// gathered is the input last built for a step with gather, kept while more is queued.
	gathered assignment.Gathered
}

func (o *outbox) resetOutbox() {
	o.pending.Reset()
	o.queue, o.inFlight, o.bytes, o.sequence = nil, nil, 0, 0
}

// returnUnsent hands back the attempts that never reached the worker. They do not count against their jobs.
func (s *slave) returnUnsent(ctx actor.Context) {
	for _, h := range s.queue {
		if h.phase == unsent {
			s.end(ctx, h, frames.Unstarted(h.ID))
		}
	}
	s.queue = nil
}

// returnUnconfirmed takes back the assignments that crossed the worker's goodbye. It starts nothing once it is leaving,
// so they are not lost.
func (s *slave) returnUnconfirmed(ctx actor.Context) {
	for _, h := range s.live() {
		if h.phase == unconfirmed {
			s.end(ctx, h, frames.Unstarted(h.ID))
		}
	}
}

// sendSoon sends behind the messages that are already in the mailbox. A commit brings orders from each of its
// workflows, and so they all share a frame.
func (s *slave) sendSoon(ctx actor.Context) {
	if !s.sendAsked {
		s.sendAsked = true
		ctx.Send(ctx.Self(), sendDue{})
	}
}

func (s *slave) send(ctx actor.Context) {
	p := &s.pending
	if !s.welcomed {
		if s.peer == nil {
			// It is safe to drop these actions, because the worker's next hello resynchronises both sides.
			p.Reset()
		}
		return
	}
	if len(s.queue) > 0 && s.bytes < frames.WindowBytes {
		s.deps.mustRead(func(view View) error {
			s.fillWindow(ctx, view)
			return nil
		})
	}
	if s.replyDue || p.Probe || p.Lease != nil || len(p.Assignments)+len(p.Aborts)+len(p.Acknowledged)+len(p.Recalls)+len(p.Saved)+len(p.Checks)+len(p.Resumes)+len(p.EndedWorkflows) > 0 {
		ctx.Send(s.peer, s.deps.actions(s.session, &wire.Actions{
			Probe: p.Probe, Lease: p.Lease, Assignments: p.Assignments, Aborts: p.Aborts,
			Acknowledged: p.Acknowledged, Recalls: p.Recalls, Saved: p.Saved, Checks: p.Checks, Resumes: p.Resumes, EndedWorkflows: p.EndedWorkflows,
		}))
		p.Reset()
		s.replyDue = false
	}
	if len(s.inFlight) > 0 && !s.confirmTimer.IsSet() {
		s.confirmTimer.Set(s.deps.Runtime, s.deps.settings.interval, ctx.Self(), confirmDue{})
	}
}

// readsRuns reports whether the worker understands assignments with followers.
func (s *slave) readsRuns() bool { return slices.Contains(s.record.Info.Features, feature.Runs) }

// fillWindow makes assignments for as many of the queued attempts as the window has room for.
func (s *slave) fillWindow(ctx actor.Context, view View) {
	sortByAge(s.queue)
	readsRuns := s.readsRuns()
	files := assignment.NewFiles(view)
	// run is the latest assignment made here, and last is the latest attempt in it.
	var run *wire.Assignment
	var last *progress.Attempt
	for ; len(s.queue) > 0 && s.bytes < frames.WindowBytes; s.queue = s.queue[1:] {
		h := s.queue[0]
		if h.phase != unsent {
			continue
		}
		if s.overtaken(h) {
			s.end(ctx, h, frames.Unstarted(h.ID))
			continue
		}
		err := contain(func() error {
			item, err := s.items.Of(view, h.Workflow, h.Step, h.Index)
			if err != nil {
				return err
			}
			if readsRuns && run != nil && assignment.CanFollow(run, last, h.Attempt) {
				h.size, err = assignment.AddFollower(run, h.Attempt, item, files)
				return err
			}
			built, err := s.assignment(view, h.Attempt, item, files)
			if err != nil {
				return err
			}
			s.sequence++
			built.Sequence = s.sequence
			s.pending.Assignments = append(s.pending.Assignments, built)
			h.size = assignment.Size(built)
			run = built
			return nil
		})
		if err != nil {
			s.end(ctx, h, &wire.Result{Attempt: h.ID, Outcome: messages.Outcome_OUTCOME_FAILED, Error: err.Error(), Permanent: true})
			continue
		}
		last = h.Attempt
		h.phase, h.sent, h.sequence, h.beats = unconfirmed, true, s.sequence, 0
		s.bytes += h.size
		s.inFlight = append(s.inFlight, h)
		s.join(h)
	}
	if len(s.queue) == 0 {
		s.queue, s.gathered = nil, assignment.Gathered{}
	}
}

func (s *slave) assignment(view View, attempt *progress.Attempt, item []string, files *assignment.Files) (*wire.Assignment, error) {
	step := attempt.Step
	built, err := assignment.New(attempt, item, s.record.Info, files)
	if err == nil && len(step.Gather) > 0 {
		built.Input, err = s.gathered.Of(view, attempt)
	}
	if err == nil && step.IsFunction() && attempt.Number > 1 {
		key := records.Checkpoint(attempt.Workflow, records.JobID{Step: step.Number, Index: attempt.Index})
		built.Checkpoint = append(built.Checkpoint, view.Get(key)...)
	}
	return built, err
}

// confirm takes note that the worker has seen the assignments up to this one.
func (s *slave) confirm(ctx actor.Context, seen uint64) {
	var arrived []uint64
	for ; len(s.inFlight) > 0 && s.inFlight[0].sequence <= seen; s.inFlight = s.inFlight[1:] {
		h := s.inFlight[0]
		s.bytes -= h.size
		if h.phase == unconfirmed {
			h.phase = held
		}
		// The release of an attempt that has ended also confirms it, but a Gang may delay that of a member.
		if h.phase == held || h.Step.IsGang() {
			arrived = append(arrived, h.ID)
		}
	}
	if len(arrived) > 0 {
		ctx.Send(s.deps.prorater, confirmed{arrived})
	}
}

// expireUnconfirmed ends, as lost, the assignments that the worker has not confirmed in time. It counts timer ticks
// instead of elapsed time, so that a pause of the leader does not cause attempts to be lost.
func (s *slave) expireUnconfirmed(ctx actor.Context) {
	s.confirmTimer.Cancel()
	for _, h := range s.inFlight {
		h.beats++
	}
	for ; len(s.inFlight) > 0 && s.inFlight[0].beats > confirmBeats; s.inFlight = s.inFlight[1:] {
		h := s.inFlight[0]
		s.bytes -= h.size
		if h.phase == unconfirmed {
			if s.accepting {
				// Give the worker no work until its next heartbeat. Otherwise the job could be placed straight back on
				// it and be lost a second time.
				s.accepting = false
				s.announce(ctx)
			}
			s.lose(ctx, h, s.attempts.Len(), fmt.Sprintf("worker %q did not confirm it within %d heartbeats", s.name(), confirmBeats))
		}
	}
	if len(s.inFlight) > 0 {
		s.confirmTimer.Set(s.deps.Runtime, s.deps.settings.interval, ctx.Self(), confirmDue{})
	}
}
