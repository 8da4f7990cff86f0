package link

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages/wire"
)

// holdback delays results on one connection until their attempts' output is stored. What it holds can safely be
// dropped when the connection or the session ends, because the worker sends a result again until it is
// acknowledged.
type holdback struct {
	hasPending func(attempt uint64) bool
	held       map[uint64]heldResult
	// latest is the last frame that passed through. Released results are sent with its epoch, term and session.
	latest *wire.WorkerFrame
	seen   uint64
}

type heldResult struct {
	result *wire.Result
	since  time.Time
}

func newHoldback(hasPending func(attempt uint64) bool) *holdback {
	return &holdback{hasPending: hasPending, held: map[uint64]heldResult{}}
}

// filter gives the frames without the results that must wait. It does not change them.
func (h *holdback) filter(frames []*wire.WorkerFrame) []*wire.WorkerFrame {
	passed := make([]*wire.WorkerFrame, 0, len(frames))
	for _, frame := range frames {
		if _, isMail := letterOf(frame); isMail {
			// Mail may have been overtaken by frames of a newer session, so its session must not be taken for the
			// current one.
			passed = append(passed, frame)
			continue
		}
		if frame.GetSession() != h.latest.GetSession() {
			h.seen = 0
			clear(h.held)
		}
		h.latest, h.seen = frame, max(h.seen, frame.GetReport().GetSeen())
		if frame.GetGoodbye() != nil {
			for len(h.held) > 0 {
				passed = append(passed, h.release(true))
			}
		}
		passed = append(passed, h.strip(frame))
	}
	return passed
}

func (h *holdback) strip(frame *wire.WorkerFrame) *wire.WorkerFrame {
	report := frame.GetReport()
	var free []*wire.Result
	for _, result := range report.GetResults() {
		if result.GetLogBytes() > 0 && h.hasPending(result.GetAttempt()) {
			h.held[result.GetAttempt()] = heldResult{result, time.Now()}
		} else {
			delete(h.held, result.GetAttempt())
			free = append(free, result)
		}
	}
	if len(free) == len(report.GetResults()) {
		return frame
	}
	return h.frame(&wire.Report{
		Seen: report.GetSeen(), Results: free, Checkpoints: report.GetCheckpoints(), Verdicts: report.GetVerdicts(),
	})
}

// release returns a frame of the results that need wait no longer, or nil if there are none. They may not all fit
// in one frame, so call it until it returns nil.
func (h *holdback) release(regardless bool) *wire.WorkerFrame {
	report, size := &wire.Report{Seen: h.seen}, 0
	for _, attempt := range slices.Sorted(maps.Keys(h.held)) {
		if size >= batchSize {
			break
		}
		if !regardless && h.hasPending(attempt) {
			continue
		}
		result := proto.CloneOf(h.held[attempt].result)
		result.AgeNanos += int64(time.Since(h.held[attempt].since))
		report.Results, size = append(report.Results, result), size+proto.Size(result)
		delete(h.held, attempt)
	}
	if len(report.Results) == 0 {
		return nil
	}
	return h.frame(report)
}

func (h *holdback) frame(report *wire.Report) *wire.WorkerFrame {
	return &wire.WorkerFrame{
		Epoch: h.latest.GetEpoch(), Term: h.latest.GetTerm(), Session: h.latest.GetSession(),
		Body: &wire.WorkerFrame_Report{Report: report},
	}
}
