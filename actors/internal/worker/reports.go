package worker

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/frames"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages/wire"
)

const (
	// reportDelay is how long a report that is not urgent is held, so that more can be added to it.
	reportDelay = 10 * time.Millisecond
	// While busyLeader or more results are unacknowledged, new ones are not sent at once. They wait until the leader
	// has caught up, fullReport of them have collected, or reportDelay has passed.
	busyLeader = 64
	fullReport = 512
	// resendBeats is how many heartbeats a result may go unacknowledged before it is sent again.
	resendBeats = 2
)

type reportDue struct{}

// delivery tracks the sending of a task's result or, if it has no result yet, of its checkpoint.
type delivery struct {
	queued, wasSent, forgotten bool
	// heldBack says that its result was left out of a report, because the leader would not heed its delay.
	heldBack bool
	// size is nonzero from when it is sent until it is acknowledged, and beats counts the heartbeats since it was sent.
	size, beats int
}

// reports is what a worker has to tell the leader.
type reports struct {
	unsent   []*task
	verdicts []*wire.Verdict
	started  []uint64
	// count and bytes measure what has been sent and not yet acknowledged.
	count, bytes int
	urgent       bool
	// sendsRuns says that the leader of this session reads results with followers.
	sendsRuns bool
	// leaderDelays says that it heeds the delays that results name.
	leaderDelays bool
	reportTimer  seam.Timer
}

func (r *reports) enqueue(t *task, urgent bool) {
	r.delivered(t)
	r.urgent = r.urgent || urgent
	if !t.queued {
		t.queued, r.unsent = true, append(r.unsent, t)
	}
}

func (r *reports) delivered(t *task) {
	if t.size > 0 {
		r.count, r.bytes, t.size = r.count-1, r.bytes-t.size, 0
	}
}

func (w *Actor) reportSoon(ctx actor.Context) {
	switch {
	case w.urgent && (w.count < busyLeader || len(w.unsent) >= fullReport):
		w.report(ctx)
	case (len(w.unsent)+len(w.verdicts)+len(w.started)+len(w.unsentParkings) > 0 || w.seen > w.confirmed) && w.welcomed && !w.reportTimer.IsSet():
		w.reportTimer.Set(w.Runtime, reportDelay, ctx.Self(), reportDue{})
	}
}

func (w *Actor) report(ctx actor.Context) {
	if !w.welcomed {
		return
	}
	now, report := w.Clock.Now(), &wire.Report{Seen: w.seen, Verdicts: w.verdicts, Started: w.started, Parkings: w.unsentParkings}
	w.unsentParkings = nil
	for ; len(w.unsent) > 0 && w.bytes < frames.WindowBytes; w.unsent = w.unsent[1:] {
		t := w.unsent[0]
		t.queued, t.heldBack = false, false
		switch {
		case t.forgotten:
		case t.result != nil && w.holdsBack(t, now):
			t.heldBack = true
		case t.result != nil:
			w.translateSnooze(t)
			if t.wasSent {
				// Change a copy, because a leader in this process may still be reading the result that was sent.
				t.result = proto.CloneOf(t.result)
			}
			t.slot.unreported = 0
			t.result.AgeNanos, t.wasSent = int64(now.Sub(t.ended)), true
			report.Results, t.size = append(report.Results, t.result), frames.ResultSize(t.result)
		case t.checkpoint != nil:
			report.Checkpoints, t.size = append(report.Checkpoints, t.checkpoint), 32+len(t.checkpoint.Value)
		}
		if t.size > 0 {
			w.count, w.bytes, t.beats = w.count+1, w.bytes+t.size, 0
		}
	}
	if w.sendsRuns {
		report.Results = frames.FoldResults(report.Results)
	}
	if w.seen > w.confirmed || len(report.Results)+len(report.Checkpoints)+len(report.Verdicts)+len(report.Started)+len(report.Parkings) > 0 {
		frame := w.frame()
		frame.Body = &wire.WorkerFrame_Report{Report: report}
		ctx.Send(w.peer, frame)
	}
	w.started = nil
	w.confirmed, w.verdicts, w.urgent = w.seen, nil, len(w.unsent) > 0
}

// resendAll sends every unacknowledged result and checkpoint again. It runs at the start of a session, because nothing
// that was sent in an earlier one is known to have arrived.
func (w *Actor) resendAll(ctx actor.Context) {
	for _, t := range w.byID.Values() {
		if t.size > 0 || t.heldBack {
			w.enqueue(t, true)
		}
	}
	w.report(ctx)
	w.leaveIfDone(ctx)
}

func (w *Actor) resendStale(ctx actor.Context) {
	for _, t := range w.byID.Values() {
		t.beats++
		if t.size > 0 && t.beats > resendBeats || t.heldBack {
			w.enqueue(t, true)
		}
	}
	w.saidGoodbye = false
	w.report(ctx)
	w.leaveIfDone(ctx)
}
