package shipping

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/messages/wire"
)

// releaseSize is about the most bytes of released results in one frame.
const releaseSize = 1 << 20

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
func (h *holdback) filter(frames []*wire.WorkerFrame, now time.Time) []*wire.WorkerFrame {
	passed := make([]*wire.WorkerFrame, 0, len(frames))
	for _, frame := range frames {
		if report := frame.GetReport(); len(report.GetMail()) > 0 && len(report.GetResults()) == 0 {
			// The link lets frames of a newer session overtake mail, so the mail's session must not be taken for the
			// current one.
			passed = append(passed, frame)
			continue
		}
		if frame.GetSession() != h.latest.GetSession() {
			h.seen = 0
			clear(h.held)
		}
		h.latest = frame
		h.seen = max(h.seen, frame.GetReport().GetSeen())
		if frame.GetGoodbye() != nil {
			// The worker is about to exit, and a result with part of its log is better than none.
			passed = append(passed, h.releaseUnless(func(uint64) bool { return false }, now)...)
		}
		passed = append(passed, h.strip(frame, now))
	}
	return passed
}

// strip holds the results in a frame that must wait, and gives the frame without them.
func (h *holdback) strip(frame *wire.WorkerFrame, now time.Time) *wire.WorkerFrame {
	results := frame.GetReport().GetResults()
	if !slices.ContainsFunc(results, func(result *wire.Result) bool { return result.GetLogBytes() > 0 }) {
		return frame
	}
	report := client.ShallowCopy(frame.GetReport())
	report.Results = nil
	for _, result := range results {
		if result.GetLogBytes() > 0 && h.hasPending(result.GetAttempt()) {
			h.held[result.GetAttempt()] = heldResult{result, now}
		} else {
			delete(h.held, result.GetAttempt())
			report.Results = append(report.Results, result)
		}
	}
	return h.frame(report)
}

// release gives frames of the results that need wait no longer.
func (h *holdback) release(now time.Time) []*wire.WorkerFrame {
	return h.releaseUnless(h.hasPending, now)
}

func (h *holdback) releaseUnless(mustWait func(attempt uint64) bool, now time.Time) []*wire.WorkerFrame {
	var frames []*wire.WorkerFrame
	var report *wire.Report
	size := 0
	for _, attempt := range slices.Sorted(maps.Keys(h.held)) {
		if mustWait(attempt) {
			continue
		}
		if report == nil || size >= releaseSize {
			report = &wire.Report{Seen: h.seen}
			frames = append(frames, h.frame(report))
			size = 0
		}
		result := proto.CloneOf(h.held[attempt].result)
		result.AgeNanos += int64(now.Sub(h.held[attempt].since))
		report.Results = append(report.Results, result)
		size += proto.Size(result)
		delete(h.held, attempt)
	}
	return frames
}

func (h *holdback) frame(report *wire.Report) *wire.WorkerFrame {
	return &wire.WorkerFrame{
		Epoch: h.latest.GetEpoch(), Term: h.latest.GetTerm(), Session: h.latest.GetSession(),
		Body: &wire.WorkerFrame_Report{Report: report},
	}
}
