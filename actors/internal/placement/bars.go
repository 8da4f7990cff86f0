package placement

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// A worker that could not start a job is barred from the job's step, or from that job alone. Bars hold
// only while a suitable worker is left that has none. After that the jobs go to any suitable worker as a
// last resort, where a failure to start is an ordinary one. So each job ends with a real attempt and
// its real error, and what has been repaired meanwhile works.

// awayGrace is how long jobs wait for a worker that has had their program and is now offline or
// draining. Without it, restarting the one good worker would fail all that wait.
const awayGrace = time.Minute

// StepBars replaces all the bars of a step. The pool keeps the list, so the caller must not change it afterwards.
type StepBars struct {
	Step int
	Bars []*wire.BarRecord
}

// route says where a job may be placed. It is shared by the jobs of a step whose own bars and rungs are the same.
type route struct {
	// step is the step that placement uses for these jobs. It is a copy with the bars applied or, once no worker
	// without a bar is left, the step as planned. Either has the needs of their rung.
	step *plan.Step
	// left holds up to two of the workers that are suitable and have no bar.
	left []*worker
}

// lastResort reports whether no worker is left to try after w, should a job of the entry fail to start there. Only a
// command can fail in that way.
func (p *Pool) lastResort(w *worker, e *entry) bool {
	return !e.step.IsFunction() && !slices.ContainsFunc(p.route(e.step, e.Bars, e.Outgrown).left, func(other *worker) bool { return other != w })
}

// routing is the pool's state for bars and routes.
type routing struct {
	// bars holds each step's bars, by workflow and step number. They are kept even while the step has no job in the
	// pool.
	bars map[int64]map[int][]*wire.BarRecord
	// serial gives each list of bars its own number, which becomes part of the class so that different lists are in
	// different classes.
	serial uint64
	// version grows when routes may have changed, and followed is the version that the queue reflects.
	version, followed uint64
	// barred holds the steps that have had a bar, or a job with one or on a higher rung.
	barred []*step
}

// stepRouting is one step's state for bars and routes.
type stepRouting struct {
	planned *plan.Step
	bars    []*wire.BarRecord
	serial  uint64
	// routes caches routes by a job's own bars and rung. It is valid only while version equals the pool's.
	routes  map[string]route
	version uint64
	listed  bool
}

func (p *Pool) setBars(workflow int64, changed StepBars) {
	if p.routing.bars[workflow] == nil {
		p.routing.bars[workflow] = map[int][]*wire.BarRecord{}
	}
	p.routing.bars[workflow][changed.Step] = changed.Bars
	if st := p.steps[stepKey{workflow: workflow, number: changed.Step}]; st != nil {
		p.loadBars(st, changed.Bars)
	}
}

func (p *Pool) loadBars(st *step, bars []*wire.BarRecord) {
	p.routing.serial++
	p.routing.version++
	st.routing.bars = bars
	st.routing.serial = p.routing.serial
	p.listAsBarred(st)
}

func (p *Pool) listAsBarred(st *step) {
	if !st.routing.listed {
		st.routing.listed = true
		p.routing.barred = append(p.routing.barred, st)
	}
}

// Forget drops the bars of a workflow that has ended.
func (p *Pool) Forget(workflow int64) { delete(p.routing.bars, workflow) }

// route works out where a job of the step may go, given the bars that are its own and the memory that it has outgrown.
func (p *Pool) route(st *step, own []*wire.BarRecord, outgrown int64) route {
	r := &st.routing
	if r.version != p.routing.version {
		r.version = p.routing.version
		r.routes = nil
	}
	key := ""
	if outgrown > 0 {
		key = fmt.Sprint(outgrown, ";")
	}
	for _, bar := range own {
		key += fmt.Sprintf("%q %d %d;", bar.Worker, bar.Instance, bar.Candidate)
	}
	found, known := r.routes[key]
	if known {
		return found
	}
	unbarred := r.planned.Above(outgrown)
	found.step = unbarred
	if len(r.bars)+len(own) > 0 {
		found.step = withBars(unbarred, slices.Concat(r.bars, own), fmt.Sprint("barred ", r.serial, " ", key))
	}
	if len(own) < messages.MaxJobBars {
		found.left = p.workersLeft(st, found.step)
	}
	if len(found.left) == 0 {
		found.step = unbarred
	}
	// Jobs can be barred from workers in very many orders, so the cache starts afresh when it is large.
	const mostRoutes = 1024
	if r.routes == nil || len(r.routes) == mostRoutes {
		r.routes = map[string]route{}
	}
	r.routes[key] = found
	return found
}

// withBars returns a copy of a step whose needs no barred worker meets. The name is added to its class, so that it is
// queued apart from steps without these bars.
func withBars(planned *plan.Step, bars []*wire.BarRecord, name string) *plan.Step {
	type process struct {
		worker   string
		instance uint64
	}
	barred := *planned
	barred.Class += name
	barred.Candidates = slices.Clone(planned.Candidates)
	for i := range barred.Candidates {
		processes := map[process]bool{}
		for _, bar := range bars {
			if int(bar.Candidate) == i {
				processes[process{bar.Worker, bar.Instance}] = true
			}
		}
		barred.Candidates[i].Need.Barred = func(info *messages.WorkerInfo) bool { return processes[process{info.Name, info.Instance}] }
	}
	return &barred
}

// workersLeft returns up to two workers that could run the barred step and are worth waiting for. For a gang with bars,
// it returns none unless all such workers together could hold the gang.
func (p *Pool) workersLeft(st *step, barred *plan.Step) (left []*worker) {
	whole := st.gang != nil && len(st.routing.bars) > 0
	for _, w := range p.roster {
		expected := w.present() || !w.gone && w.away < awayGrace && st.program.records[w] != nil
		if expected && w.couldRun(barred.Candidates) {
			left = append(left, w)
		}
		if len(left) == 2 && !whole {
			break
		}
	}
	if whole && pack(barred, nil, left, keptBy()) == nil {
		return nil
	}
	return left[:min(len(left), 2)]
}

// present reports whether the worker is online and not draining. It does not require a link, because no worker has one
// just after a change of leader.
func (p *Presence) present() bool { return p.Online && !p.Draining }

func (p *Pool) noteTimeAway(w *worker, elapsed time.Duration) {
	if w.present() || w.away >= awayGrace {
		return
	}
	w.away += elapsed
	if w.away >= awayGrace {
		p.routing.version++
	}
}

// followRoutes moves the waiting jobs whose routes have changed to their new classes.
func (p *Pool) followRoutes() {
	if p.routing.followed == p.routing.version {
		return
	}
	p.routing.followed = p.routing.version
	p.routing.barred = slices.DeleteFunc(p.routing.barred, func(st *step) bool { return st.dropped })
	for _, st := range p.routing.barred {
		before := st.Class
		st.Step = p.route(st, nil, 0).step
		if st.gang != nil && st.Class != before {
			p.endGangHolds(st.gang)
			p.doubtGangs()
		}
		for _, e := range st.entries {
			p.reclassify(e, p.route(st, e.Bars, e.Outgrown).step)
		}
	}
}

func (p *Pool) reclassify(e *entry, routed *plan.Step) {
	if routed.Class == e.Step.Class {
		return
	}
	queued := e.entered()
	p.leave(e)
	e.Step = routed
	if queued {
		p.enter(e)
	}
}

// barredFrom reports whether the worker is barred from the candidate that has this need.
func (w *worker) barredFrom(need *plan.Need) bool { return need.Barred != nil && need.Barred(w.Info) }

// explainBars returns a clause that names the workers barred from a step's jobs, to be appended to a reason.
func (p *Pool) explainBars(st *step, own []*wire.BarRecord) string {
	bars := slices.DeleteFunc(slices.Concat(st.routing.bars, own), func(bar *wire.BarRecord) bool {
		w := p.workers[bar.Worker]
		return w == nil || w.Info.GetInstance() != bar.Instance
	})
	if len(bars) == 0 {
		return ""
	}
	return fmt.Sprintf("; it could not start on %s: %s", NameWorkers(bars), bars[0].Reason)
}

// NameWorkers lists the workers of some bars, in order, for people to read.
func NameWorkers(bars []*wire.BarRecord) string {
	const most = 20
	names := make([]string, len(bars))
	for i, bar := range bars {
		names[i] = bar.Worker
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
