package progress

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/actors/internal/delay"
)

// startGate keeps a delayed workflow from beginning until its start time.
type startGate struct {
	closed bool
	// wanted says that the workflow would have begun, but for the gate.
	wanted bool
}

func (w *Workflow) setStartTime() {
	if w.plan.Spec.StartIn == nil && w.plan.Spec.StartAt == nil {
		return
	}
	submitted := w.status.SubmittedAt.AsTime()
	start, _ := delay.StartOf(w.plan.Spec, submitted)
	w.status.StartsAt = timestamppb.New(start)
	w.gate.closed = start.After(submitted)
}

// loadStartGate leaves the gate open if a step is running. The time has then come, whatever a new leader's clock says.
func (w *Workflow) loadStartGate() {
	w.gate.closed = w.status.StartsAt != nil && !slices.ContainsFunc(w.steps, func(s step) bool { return s.record.State == running })
}

// AwaitedStart gives the start time, and reports whether the workflow has yet to be told that it has come.
func (w *Workflow) AwaitedStart() (start time.Time, awaited bool) {
	if !w.gate.closed {
		return time.Time{}, false
	}
	return w.status.StartsAt.AsTime(), true
}

// ReachStart says that the start time has come. The workflow begins, unless it also waits for something else.
func (w *Workflow) ReachStart() {
	wanted := w.gate.wanted
	w.gate = startGate{}
	if wanted {
		w.Begin()
	}
}

// RaiseVersion makes the versions of all further changes higher than floor.
func (w *Workflow) RaiseVersion(floor int64) {
	if w.status.Version < floor {
		w.status.Version = floor
		w.dirty = true
	}
}
