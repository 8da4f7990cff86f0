package placement_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// driver plays the Prorater and the workflows around a pool. It is the only part of these tests that
// knows the shape of offers, grants and releases: the rest speak of single jobs on workers. Every job
// that it is granted is held against the rules in model_test.go.
type driver struct {
	model
	pool   *placement.Pool
	random *rand.Rand
	// grants is what a new leader would read from the records, by attempt.
	grants map[uint64]placement.Grant
	// wake is when the last pass asked to be run again.
	wake time.Time
	// lastGrants is what the last pass granted.
	lastGrants []placement.Grant
}

// newDriver starts with the product's default settings, which each of changes may alter.
func newDriver(t reporter, changes ...func(*placement.Settings)) *driver {
	settings := placement.Settings{MaxTransfers: 8192, MinQuality: 0.3, Heartbeat: 2 * time.Second}
	for _, change := range changes {
		change(&settings)
	}
	d := &driver{
		model:  model{t: t, settings: settings, now: time.Unix(1000, 0)},
		random: rand.New(rand.NewPCG(1, 2)),
		grants: map[uint64]placement.Grant{},
	}
	d.pool = placement.New(settings, d.random, 0)
	return d
}

// join adds a worker that runs commands and has this many cores.
func (d *driver) join(name string, cores int64, changes ...func(*worker)) *worker {
	info := &messages.WorkerInfo{Name: name, Instance: 1, Commands: true, Slots: 64, Features: []string{feature.MemoryLimits}, Capacity: &messages.Resources{MilliCpus: 1000 * cores}}
	w := &worker{Info: info, Online: true, Linked: true, Accepting: true, Quality: 1}
	for _, change := range changes {
		change(w)
	}
	d.workers = append(d.workers, w)
	d.report(w)
	return w
}

// report tells the pool how a worker has changed.
func (d *driver) report(w *worker) {
	d.t.Logf("worker: %+v", w)
	d.pool.SetWorker(*w)
}

// lose takes a worker offline. Its jobs wait again, and so do the gangs that had members there.
func (d *driver) lose(w *worker) {
	w.Online = false
	d.report(w)
	for _, j := range d.sentAhead() {
		if j.worker == w {
			d.giveBack(j, false)
		}
	}
	var hurt []*step
	for _, j := range d.jobsOn(w) {
		d.end(j, messages.Outcome_OUTCOME_LOST)
		if j.step.IsGang() {
			hurt = append(hurt, j.step)
		} else {
			d.offerAgain(j, retry{})
		}
	}
	for _, s := range hurt {
		// The members of a gang of functions live on, as they hold loaded data.
		if !s.IsFunction() {
			d.stopMembers(s)
		}
		d.offer(s, s.Jobs-int64(len(d.jobsOf(s))))
	}
}

func (d *driver) remove(w *worker) {
	d.lose(w)
	d.t.Logf("%s is removed", w.Info.Name)
	d.pool.RemoveWorker(w.Info.Name)
	d.workers = slices.DeleteFunc(d.workers, func(other *worker) bool { return other == w })
}

// compile makes a workflow that is younger than all before it. None of its jobs is ready yet.
func (d *driver) compile(specs ...*messages.Step) []*step {
	for i, spec := range specs {
		spec.Name = fmt.Sprint("s", i)
	}
	compiled, err := plan.Compile(&messages.Workflow{Steps: specs})
	require.NoError(d.t, err)
	var steps []*step
	for _, planned := range compiled.Steps {
		steps = append(steps, &step{Step: planned, workflow: int64(len(d.workflows) + 1), retries: map[int64]retry{}})
	}
	d.workflows = append(d.workflows, steps)
	d.t.Logf("workflow %d is %v", len(d.workflows), specs)
	return steps
}

// submit makes a workflow of one step, with this many jobs ready.
func (d *driver) submit(jobs int64, spec *messages.Step) *step {
	return d.submitAs(placement.Share{}, jobs, spec)
}

func (d *driver) setWeight(s *step, weight float64) {
	s.share.Weight = weight
	d.apply(s, placement.Update{Reweighed: true})
}

func (d *driver) submitAs(share placement.Share, jobs int64, spec *messages.Step) *step {
	s := d.compile(spec)[0]
	s.share = share
	d.offer(s, jobs)
	return s
}

func (d *driver) submitGang(spec *messages.Step) *step { return d.submit(int64(spec.Gang.Size), spec) }

func (d *driver) apply(s *step, update placement.Update) {
	update.Workflow = s.workflow
	update.Share = s.share
	d.t.Logf("update: %+v", &update)
	d.pool.Apply(update)
}

// offer makes jobs ready, in a step that has none waiting. For a gang they are the members that do not run.
func (d *driver) offer(s *step, jobs int64) {
	s.untried = jobs
	d.apply(s, placement.Update{Offers: []placement.Offer{{Step: s.Step, Count: jobs}}})
}

// offerAgain makes a job that has ended wait again.
func (d *driver) offerAgain(j *job, how retry) {
	how.since = d.now
	how.outgrown = max(how.outgrown, j.outgrown)
	j.step.retries[j.index] = how
	d.offerRetry(j.step, j.index)
}

func (d *driver) offerRetry(s *step, index int64) {
	how := s.retries[index]
	d.apply(s, placement.Update{Offers: []placement.Offer{{Step: s.Step, Count: 1, Index: index, Avoid: how.avoid, Alone: how.alone, Outgrown: how.outgrown}}})
}

func (d *driver) withdraw(s *step) {
	s.untried = 0
	clear(s.retries)
	d.apply(s, placement.Update{Withdrawn: []int{s.Number}})
}

// bar says that these workers, and no others, could not start the step's jobs.
func (d *driver) bar(s *step, workers ...*worker) {
	var bars []*wire.BarRecord
	for _, w := range workers {
		bars = append(bars, &wire.BarRecord{Worker: w.Info.Name, Instance: w.Info.Instance, Reason: "no such program"})
	}
	d.apply(s, placement.Update{Bars: []placement.StepBars{{Step: s.Number, Bars: bars}}})
}

func (d *driver) release(j *job, release placement.Release) {
	release.Attempt = j.attempt
	d.running = slices.DeleteFunc(d.running, func(other *job) bool { return other == j })
	d.apply(j.step, placement.Update{Releases: []placement.Release{release}})
}

// end reports the outcome of a job, which has run for as long as its step takes.
func (d *driver) end(j *job, outcome messages.Outcome) {
	if j.step.IsGang() {
		// One member's outcome says nothing of its worker, so workflows leave it out.
		outcome = 0
	}
	d.release(j, placement.Release{Outcome: outcome, Ran: cmp.Or(j.step.takes, time.Second)})
}

func (d *driver) finish(jobs ...*job) {
	for _, j := range slices.Clone(jobs) {
		d.end(j, messages.Outcome_OUTCOME_SUCCEEDED)
	}
}

// giveBack has a job that was sent ahead wait again with no outcome. Unless it is known not to have started, it becomes
// a suspect.
func (d *driver) giveBack(j *job, known bool) {
	d.running = slices.DeleteFunc(d.running, func(other *job) bool { return other == j })
	j.step.retries[j.index] = retry{harmless: known}
	d.apply(j.step, placement.Update{
		Releases: []placement.Release{{Attempt: j.attempt}},
		Offers:   []placement.Offer{{Step: j.step.Step, Count: 1, Index: j.index, Unstarted: j.attempt, Returned: known}},
	})
}

// stopMembers stops what runs of a gang, and asks that the places be kept.
func (d *driver) stopMembers(s *step) {
	for _, j := range d.jobsOf(s) {
		d.release(j, placement.Release{Keep: true})
	}
}

// confirm has workers acknowledge jobs.
func (d *driver) confirm(jobs ...*job) {
	for _, j := range jobs {
		j.confirmed = true
		d.pool.Confirm([]uint64{j.attempt})
	}
}

// pass runs one pass, does what it asks, and gives the jobs that it placed, in order and unconfirmed.
func (d *driver) pass() (placed []*job, askedForMore bool) {
	d.t.Logf("a pass begins")
	pass := d.pool.Pass(d.now)
	d.wake = pass.Wake
	for _, grant := range pass.Grants {
		d.t.Logf("a grant of %d", grant.Count)
		require.Positive(d.t, grant.Count)
		for _, one := range singles(grant) {
			placed = append(placed, d.take(one))
		}
	}
	d.lastGrants = pass.Grants
	d.checkGangsAreWhole(placed)
	for _, eviction := range pass.Evictions {
		s := d.workflows[eviction.Workflow-1][eviction.Step]
		d.stopMembers(s)
		d.offer(s, s.Jobs)
	}
	for _, j := range d.sentAhead() {
		if slices.Contains(pass.Recalls, j.step.workflow) {
			d.giveBack(j, true)
		}
	}
	return placed, len(pass.Evictions)+len(pass.Recalls) > 0 || d.pool.NeedsPass()
}

// singles splits a grant into one for each job.
func singles(grant placement.Grant) (all []placement.Grant) {
	for i := range uint64(grant.Count) {
		one := grant
		one.Attempt, one.Count = grant.Attempt+i, 1
		if !grant.Placement.Ahead {
			one.Placement = proto.CloneOf(grant.Placement)
			one.Placement.Slot += i
		}
		all = append(all, one)
	}
	return all
}

func (d *driver) take(grant placement.Grant) *job {
	d.grants[grant.Attempt] = grant
	place := grant.Placement
	j := &job{
		attempt: grant.Attempt, step: d.workflows[grant.Workflow-1][grant.Step], index: grant.Index, candidate: int(grant.Candidate),
		worker: d.workerNamed(grant.Worker), resources: place.Resources, slot: place.Slot, alone: place.Alone, placedAt: d.now,
		lastResort: place.LastResort, kept: grant.Kept, lease: time.Duration(place.LeaseNanos), ahead: place.Ahead, shared: place.Shared,
	}
	d.admit(j)
	return j
}

// settle runs passes, with workers that confirm at once, until nothing more happens. No time passes.
func (d *driver) settle() (placed []*job) {
	for range 1000 {
		d.confirm(d.running...)
		more, askedForMore := d.pass()
		placed = append(placed, more...)
		if len(more) == 0 && !askedForMore {
			return placed
		}
	}
	require.FailNow(d.t, "the pool asks for passes without end")
	return nil
}

// rest settles, and goes on for as long as the pool asks for a pass within the next moments.
func (d *driver) rest() (placed []*job) {
	placed = d.settle()
	for limit := d.now.Add(time.Second); !d.wake.IsZero() && d.wake.Before(limit); {
		d.now = d.wake
		placed = append(placed, d.settle()...)
	}
	return placed
}

// wait lets time pass, and then ticks.
func (d *driver) wait(duration time.Duration) {
	d.t.Logf("%s pass", duration)
	d.now = d.now.Add(duration)
	d.pool.Tick(d.now)
}

// changeLeader makes a new pool from what runs and what waits.
func (d *driver) changeLeader() {
	d.t.Logf("the leader changes")
	d.pool = placement.New(d.settings, d.random, d.lastAttempt)
	// A leader reads one workflow after another, so the jobs of a slot come in no particular order.
	for _, s := range slices.Backward(d.steps()) {
		for _, j := range d.jobsOf(s) {
			j.confirmed = true
			d.pool.Admit(s.workflow, s.share)
			d.pool.Adopt(s.Step, d.grants[j.attempt])
		}
	}
	for _, w := range d.workers {
		d.report(w)
	}
	for _, s := range d.steps() {
		if s.untried > 0 {
			d.offer(s, s.untried)
		}
		for _, index := range s.retryIndexes() {
			d.offerRetry(s, index)
		}
	}
}

func (d *driver) status(w *worker) *messages.WorkerStatus { return d.pool.Workers(w.Info.Name, 1)[0] }

func (d *driver) why(s *step) (reason string, impossible bool) {
	return d.pool.Explain(s.workflow, s.Step)
}
