package progress_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/gang"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/query"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const workflowID = 7

var now = time.Unix(1000, 0)

// store is what has been committed.
type store map[string][]byte

func (s store) Get(key []byte) []byte { return s[string(key)] }

func (s store) Scan(from, to []byte, visit func(key, value []byte) bool) {
	var keys []string
	for key := range s {
		if key >= string(from) && key < string(to) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		if !visit([]byte(key), s[key]) {
			return
		}
	}
}

func (s store) write(writes records.Writes) {
	for _, write := range writes {
		if write.Delete {
			delete(s, string(write.Key))
		} else {
			s[string(write.Key)] = append([]byte{}, write.Value...)
		}
	}
}

// attempt is one job on a worker.
type attempt struct {
	id, slot uint64
	step     int
	index    int64
}

// queued is one job as placement knows it. Its index is zero unless it was offered by itself. A gang is queued as one.
type queued struct {
	step    int
	revival int32
	index   int64
	avoid   string
	alone   bool
	bars    int
	// check says that it was offered with the needs of a check.
	check bool
}

// driver plays the Workflow actor, the store and the Prorater around one workflow. It is the only part of
// these tests that knows the shape of offers, grants and records: the rest speak of single jobs, and read
// them as a client would. Every commit is held against the rules in invariants_test.go.
type driver struct {
	t        require.TestingT
	store    store
	workflow *progress.Workflow
	gangs    map[int]*gang.Gang
	queue    []queued
	// barred names the workers that placement has been told to keep each step from.
	barred map[int][]string
	// booked holds the attempts that were granted and have not been released.
	booked      map[uint64]bool
	lastAttempt uint64
	// lastResort and couldRun are put on every grant.
	lastResort, couldRun bool
	// oldServer says that a server lacks the feature "runs".
	oldServer bool
	// watched holds the state in which a watch has last been told that each job finished, as of watchedVersion.
	watched        map[records.JobID]messages.State
	watchedVersion int64
	// seen is what a client reads since the last commit, and retried says that a retry has come since.
	seen    snapshot
	retried bool
	events  []*messages.JobEvent
}

// newDriver submits a workflow whose steps are named s0, s1 and so on, and lets it begin.
func newDriver(t require.TestingT, steps ...*messages.Step) *driver {
	d := submit(t, &messages.Workflow{Steps: steps})
	d.begin()
	return d
}

func submit(t require.TestingT, spec *messages.Workflow) *driver {
	for i, step := range spec.Steps {
		step.Name = stepName(i)
	}
	compiled, err := plan.Compile(spec)
	require.NoError(t, err)
	d := &driver{t: t, store: store{}, gangs: map[int]*gang.Gang{}, barred: map[int][]string{}, booked: map[uint64]bool{}}
	d.watched = map[records.JobID]messages.State{}
	var writes records.Writes
	writes.Put(records.Spec(workflowID), spec)
	d.store.write(writes)
	d.workflow = progress.New(compiled, &messages.WorkflowStatus{Id: workflowID})
	d.workflow.Layout = &progress.Layout{Claim: d.claimFeature}
	if len(spec.After) > 0 {
		d.commit()
	}
	return d
}

func (d *driver) claimFeature(string) bool { return !d.oldServer }

func stepName(number int) string { return fmt.Sprint("s", number) }

func (d *driver) begin() {
	d.workflow.Begin()
	d.commit()
}

// commit writes what has changed, and does all that follows from it.
func (d *driver) commit() {
	for more := true; more; {
		change := d.workflow.Flush(now)
		d.store.write(slices.Concat(change.Rows...))
		d.store.write(change.Writes)
		d.tellPlacement(change.Queue)
		d.events = append(d.events, change.Events...)
		for _, read := range change.DeferredReads {
			require.NoError(d.t, d.workflow.Prepare(d.store, read))
		}
		for _, formed := range change.Gangs {
			leader, move, err := gang.New(formed)
			require.NoError(d.t, err)
			d.gangs[formed.Step.Number] = leader
			d.move(move)
		}
		more = len(change.DeferredReads)+len(change.Gangs) > 0
	}
	before := d.seen
	d.seen = d.read()
	d.checkCommit(before)
	d.retried = false
}

func (d *driver) tellPlacement(update placement.Update) {
	for _, changed := range update.Bars {
		delete(d.barred, changed.Step)
		for _, bar := range changed.Bars {
			d.barred[changed.Step] = append(d.barred[changed.Step], bar.Worker)
		}
		slices.Sort(d.barred[changed.Step])
	}
	for _, release := range update.Releases {
		require.True(d.t, d.booked[release.Attempt], "attempt %d is released twice", release.Attempt)
		delete(d.booked, release.Attempt)
	}
	d.queue = slices.DeleteFunc(d.queue, func(q queued) bool { return slices.Contains(update.Withdrawn, q.step) })
	for _, offer := range update.Offers {
		q := queued{offer.Step.Number, offer.Revival, offer.Index, offer.Avoid, offer.Alone, len(offer.Bars), offer.Step.CheckOf != nil}
		if offer.Step.IsGang() && !slices.Contains(d.queue, q) {
			d.queue = append(d.queue, q)
		}
		d.queue = append(d.queue, slices.Repeat([]queued{q}, int(offer.Count))...)
	}
	slices.SortFunc(d.queue, func(a, b queued) int { return cmp.Or(cmp.Compare(a.step, b.step), cmp.Compare(a.index, b.index)) })
}

func (d *driver) read() snapshot {
	request := &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: workflowID}, WithSteps: true}
	workflow, err := query.Workflow(d.store, request)
	require.NoError(d.t, err)
	reader := query.Jobs{ID: workflowID, Plan: d.workflow.Plan()}
	listed, err := reader.List(d.store, &messages.ListJobsRequest{WithResults: true, PageSize: 1000})
	require.NoError(d.t, err)
	seen := snapshot{status: workflow.Status, steps: workflow.Steps, jobs: make([][]*messages.Job, len(workflow.Steps))}
	for _, job := range listed.Jobs {
		number := reader.Plan.Step(job.Step).Number
		seen.jobs[number] = append(seen.jobs[number], job)
	}
	return seen
}

func (d *driver) step(number int) *plan.Step { return d.workflow.Plan().Steps[number] }

func (d *driver) grant(q queued, worker string) placement.Grant {
	d.lastAttempt++
	d.booked[d.lastAttempt] = true
	place := &wire.Placement{Slot: d.lastAttempt, Resources: &messages.Resources{}, LastResort: d.lastResort, OnlyCheck: q.check, CouldRun: d.couldRun}
	return placement.Grant{Attempt: d.lastAttempt, Count: 1, Workflow: workflowID, Step: q.step, Revival: q.revival, Index: q.index, Worker: worker, Placement: place}
}

func (d *driver) dequeue(q queued) {
	at := slices.Index(d.queue, q)
	d.queue = slices.Delete(d.queue, at, at+1)
}

// place grants a queued job or gang a worker, commits, and gives the attempts that this started.
func (d *driver) place(q queued, worker string) []attempt {
	last := d.lastAttempt
	d.dequeue(q)
	if d.step(q.step).IsGang() {
		d.placeGang(q, worker)
	} else {
		require.NoError(d.t, d.workflow.Place(d.store, now, d.grant(q, worker)))
	}
	d.commit()
	return slices.DeleteFunc(d.attempts(), func(a attempt) bool { return a.id <= last })
}

// placeRun grants count queued jobs their places at once, after arrange has changed the first place as it likes.
func (d *driver) placeRun(q queued, count int, arrange func(*wire.Placement)) {
	grant := d.grant(q, "a")
	grant.Count = count
	arrange(grant.Placement)
	for i := range count {
		d.dequeue(q)
		d.lastAttempt = grant.Attempt + uint64(i)
		d.booked[d.lastAttempt] = true
	}
	require.NoError(d.t, d.workflow.Place(d.store, now, grant))
	d.commit()
}

func inSlotsOfTheirOwn(*wire.Placement) {}

func behind(a attempt, shared bool) func(*wire.Placement) {
	return func(place *wire.Placement) { place.Slot, place.Ahead, place.Shared = a.slot, true, shared }
}

// sendAhead has a queued job wait in the slot of an attempt.
func (d *driver) sendAhead(q queued, first attempt) { d.placeRun(q, 1, behind(first, false)) }

// reserveGang grants a gang its places, and reports whether it still wants them.
func (d *driver) reserveGang(q queued, worker string) bool {
	var grants []placement.Grant
	for index := range d.step(q.step).Jobs {
		q.index = index + 1
		grants = append(grants, d.grant(q, worker))
	}
	if !d.workflow.Reserve(grants) {
		return false
	}
	d.gangs[q.step].Grant(grants)
	return true
}

func (d *driver) placeGang(q queued, worker string) {
	if !d.reserveGang(q, worker) {
		return
	}
	move, err := d.gangs[q.step].Start("127.0.0.1", 1)
	require.NoError(d.t, err)
	d.move(move)
}

func (d *driver) move(move progress.Move) {
	_, _, err := d.workflow.Make(d.store, now, move)
	require.NoError(d.t, err)
}

// attempts lists those that run or were sent ahead, oldest first.
func (d *driver) attempts() (attempts []attempt) {
	for _, a := range d.workflow.Running() {
		attempts = append(attempts, attempt{a.ID, a.Placement.Slot, a.Step.Number, a.Index})
	}
	return attempts
}

func (d *driver) sentAhead() int { return len(d.workflow.Ahead()) }

// report hands in a worker's result, and says whether it was accepted. Only a gang's is committed at once.
func (d *driver) report(a attempt, result *wire.Result) bool {
	result.Attempt = a.id
	for _, live := range d.workflow.Running() {
		if live.ID == a.id {
			result = live.Excuse(result)
		}
	}
	leader := d.gangs[a.step]
	if leader == nil || leader.WorkerOf(a.id) == "" {
		return d.workflow.End(now, result) != nil
	}
	move, err := leader.End(now, result)
	require.NoError(d.t, err)
	d.move(move)
	d.commit()
	return true
}

func (d *driver) checkpoint(a attempt, value string) bool {
	return d.workflow.Checkpoint(&wire.Checkpoint{Attempt: a.id, Value: []byte(value)}) != nil
}

func (d *driver) savedCheckpoint(a attempt) string {
	return string(d.store.Get(records.Checkpoint(workflowID, records.JobID{Step: a.step, Index: a.index})))
}

// cancel is not committed at once, so grants that are on their way may follow it.
func (d *driver) cancel() bool { return d.workflow.Cancel(now, "enough") }

// stopping reports whether the workflow is between running and ended, when a retry must wait.
func (d *driver) stopping() bool { return d.workflow.Over() && d.workflow.Status().EndedAt == nil }

// retry gives the number of jobs that wait again.
func (d *driver) retry(needs *messages.Needs) int64 {
	if d.workflow.Over() {
		d.changeLeader()
	}
	revived, err := d.workflow.Retry(now, needs)
	require.NoError(d.t, err)
	d.retried = true
	d.commit()
	return revived
}

// changeLeader commits, forgets all that is in memory, and carries on from the records.
func (d *driver) changeLeader() {
	d.commit()
	loaded, err := progress.Load(d.store, workflowID)
	require.NoError(d.t, err)
	d.workflow, d.queue = loaded, nil
	d.workflow.Layout = &progress.Layout{Claim: d.claimFeature}
	clear(d.barred)
	clear(d.gangs)
	d.begin()
}

func (d *driver) bookedAttempts() []uint64 { return slices.Sorted(maps.Keys(d.booked)) }
