package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/plan"
)

// A worker with a time limit suits only the jobs that would end before it hands its jobs back.

// SetTime tells the pool the time, by which it judges how long its workers will last. A pass and a tick do so too.
func (p *Pool) SetTime(now time.Time) { p.now = now }

// timeLeft means nothing for a worker without a limit.
func (w *worker) timeLeft() time.Duration { return max(0, w.WorksUntil.Sub(*w.now)) }

func (w *worker) hasTimeFor(needed time.Duration) bool {
	return w.WorksUntil.IsZero() || needed <= w.timeLeft()
}

// timeClass is the part of a step's class that keeps long jobs from standing in the way of short ones. It is zero until a
// worker with a time limit has joined, since every further class makes placement a little slower.
func (p *Pool) timeClass(st *plan.Step) time.Duration {
	if !p.heedsTime {
		return 0
	}
	return st.Kind().Time
}

// heedTime sorts the waiting jobs into classes by the time that they need.
func (p *Pool) heedTime() {
	if p.heedsTime {
		return
	}
	p.heedsTime = true
	inOrder := func(a, b *step) int {
		return cmp.Or(cmp.Compare(a.flow.id, b.flow.id), cmp.Compare(a.Number, b.Number), cmp.Compare(a.Class, b.Class))
	}
	var moving []*entry
	for _, st := range slices.SortedFunc(maps.Values(p.steps), inOrder) {
		for _, e := range st.entries {
			if e.entered() {
				moving = append(moving, e)
			}
		}
	}
	// All must leave first. A class has the needs of the job that made it, so none of the old ones may be left.
	for _, e := range moving {
		p.leave(e)
	}
	for _, e := range moving {
		p.enter(e)
	}
}

// dropLateHold ends the hold on a worker that no longer has the time for what it is held for. The job keeps its claim, so
// another worker is held for it.
func (p *Pool) dropLateHold(w *worker) {
	c := w.held
	if c == nil || w.hasTimeFor(c.candidates[0].Need.Time) {
		return
	}
	p.endHold(c)
	if c.queued() {
		c.hold.grievance = holdThreshold
		c.invalidate()
	}
}

// shortOfTime finds the workers that could run one of the candidates if only they had more time, and the most that one has.
func shortOfTime(candidates []plan.Candidate, workers []*worker) (found []*worker, most time.Duration) {
	timeless := slices.Clone(candidates)
	for i := range timeless {
		timeless[i].Need.Time = 0
	}
	for _, w := range workers {
		if !w.gone && !w.hasTimeFor(candidates[0].Need.Time) && w.couldRun(timeless) {
			found = append(found, w)
			most = max(most, w.timeLeft())
		}
	}
	return found, most
}

// timeShortfall explains a need that no worker meets by their time limits. It returns "" unless more time would help.
func timeShortfall(need plan.Need, workers []*worker) string {
	found, most := shortOfTime([]plan.Candidate{{Need: need}}, workers)
	if len(found) == 0 {
		return ""
	}
	return fmt.Sprintf("needs %s by its estimate and kill_after, and no worker that could run it has more than %s left before its time limit",
		formatTime(need.Time), formatTime(most))
}

// explainTime returns a clause that names the workers which have too little time left for a step, or "" if there are none.
func explainTime(st *plan.Step, workers []*worker) string {
	found, _ := shortOfTime(st.Candidates, workers)
	if len(found) == 0 {
		return ""
	}
	return fmt.Sprintf("; it needs %s, which is more time than is left to %s", formatTime(st.Kind().Time), nameSome(found))
}

func formatTime(d time.Duration) string {
	if d < time.Minute {
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
