package testkit

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// promises checks what Muster promises against three things that it watches: what is committed, what
// the leader says, and what really runs. It shares no code with the actors, and reads their records
// by the stored format.
type promises struct {
	pool      *Pool
	workflows map[int64]*workflowFacts
	jobs      map[jobKey]*jobFacts
	attempts  map[uint64]*attemptFacts
	instances map[uint64]*instance
	workers   map[string][]*Worker
	// retryAskedByName says that a retry has been asked for without an id. It may reach a workflow that is submitted later.
	retryAskedByName bool
	// bars holds the committed bars of steps, by key.
	bars map[string]barFacts
	// members holds the workers as last committed. obstructed holds the steps and workers where jobs have really failed
	// to start.
	members    map[string]memberFacts
	obstructed map[stepOnWorker]bool
	// written counts the bytes of all keys and values that were committed.
	written   int
	schedules scheduleFacts
	familyFacts
	stagedFacts
	// keys holds what is known of each key of a limit or a rate.
	keys map[limitKey]*keyFacts
}

type workflowFacts struct {
	status *messages.WorkflowStatus
	spec   *messages.Workflow
	// forgotten says that its status has been deleted.
	forgotten bool
	// retryAsked says that a client has asked to retry it, or that its parent may have.
	retryAsked bool
	// stepNumbers is filled in when it is first needed.
	stepNumbers map[string]uint32
	// update is set while it finds the jobs that it keeps from an earlier workflow.
	update *updateFacts
	// hasStarted says that an attempt of it has really started.
	hasStarted bool
	steeringFacts
	picks pickFacts
}

type jobKey struct {
	workflow    int64
	step, index uint32
}

type jobFacts struct {
	key   jobKey
	state messages.State
	// result is the committed one.
	result []byte
	// current is the attempt that is committed as running. running counts the attempts that really are running.
	current *attemptFacts
	running int
	// movedOut counts the attempts that have been found under keys of their own.
	movedOut int
	// hasFailed says that it has been committed as failed at some time.
	hasFailed bool
	// ownRecord says that it has had a record that it shares with no other job.
	ownRecord bool
	// made is what its latest success really made.
	made []byte
	// outputs is what that success left, if the job is staged.
	outputs []*messages.StagedFile
	flowFacts
	backoffFacts
	memoryFacts
}

type attemptFacts struct {
	job       *jobFacts
	worker    string
	placement *wire.Placement
	placedAt  time.Duration
	// outcome is the committed outcome, and actual is how the attempt really ended.
	outcome, actual messages.Outcome
	started         bool
	// placedIn is the number of the commit that placed it, and followsFailure says that its job had failed before that.
	placedIn       int
	followsFailure bool
	// hasWaited says that it has waited for other jobs, and is no longer among what is booked.
	hasWaited bool
	// value is what the attempt really returned.
	value []byte
	// obstacle is the fault of its machine that really kept the attempt from starting.
	obstacle wire.Result_Obstacle
	// leftovers is what really had to be ended after its command.
	leftovers []string
	files     filesFacts
	end       endFacts
	rung      rungFacts
	given     givenFacts
	// notBefore is what its job owed to earlier attempts when it was placed.
	notBefore time.Duration
	// execution is kept for an exclusive attempt.
	execution *execution
}

// instance is one process of a worker, with what is committed to it and what really runs on it.
type instance struct {
	info         *messages.WorkerInfo
	booked, used load
	slots        map[uint64]int
}

type load struct {
	cpus, memory, jobs int64
	gpus               map[string]int64
}

// add reports whether the load still fits.
func (l *load) add(info *messages.WorkerInfo, r *messages.Resources, sign int64) bool {
	l.cpus, l.memory, l.jobs = l.cpus+sign*r.GetMilliCpus(), l.memory+sign*r.GetMemory(), l.jobs+sign
	fits := l.cpus <= info.Capacity.MilliCpus && l.memory <= info.Capacity.Memory && l.jobs <= int64(info.Slots)
	for _, id := range r.GetGpuIds() {
		if l.gpus == nil {
			l.gpus = map[string]int64{}
		}
		l.gpus[id] += sign * r.MilliGpus / int64(len(r.GpuIds))
		fits = fits && l.gpus[id] <= 1000
	}
	return fits
}

func newPromises(pool *Pool) promises {
	return promises{
		pool: pool, workflows: map[int64]*workflowFacts{}, jobs: map[jobKey]*jobFacts{}, attempts: map[uint64]*attemptFacts{},
		instances: map[uint64]*instance{}, workers: map[string][]*Worker{},
		bars: map[string]barFacts{}, members: map[string]memberFacts{}, obstructed: map[stepOnWorker]bool{},
		schedules: newScheduleFacts(),
	}
}

func (c *promises) broken(format string, args ...any) {
	c.pool.sim.Errorf("a promise is broken: "+format, args...)
}

// jobOf reads the key of a job's record. For a run it gives the last job.
func jobOf(key []byte) jobKey {
	return jobKey{int64(binary.BigEndian.Uint64(key[1:])), binary.BigEndian.Uint32(key[9:]), binary.BigEndian.Uint32(key[13:])}
}

func (k jobKey) String() string {
	return fmt.Sprintf("job %d of step %d of workflow %d", k.index, k.step+1, k.workflow)
}

func decode[T any, P interface {
	*T
	proto.Message
}](c *promises, write *wire.Write) P {
	record := P(new(T))
	if err := proto.Unmarshal(write.Value, record); err != nil {
		c.broken("the record %q cannot be read: %v", write.Key, err)
	}
	return record
}

func (c *promises) workflow(key []byte) *workflowFacts {
	id := int64(binary.BigEndian.Uint64(key[1:]))
	if c.workflows[id] == nil {
		c.workflows[id] = &workflowFacts{}
	} else if c.workflows[id].forgotten {
		c.broken("workflow %d was forgotten, and its record %q was written", id, key)
	}
	return c.workflows[id]
}

func (c *promises) committed(batch *wire.Batch) {
	var placed []*attemptFacts
	for _, write := range batch.Writes {
		c.written += len(write.Key) + len(write.Value)
		switch key := write.Key; {
		case c.pool.skipJobChecks && (key[0] == 'o' || key[0] == 'j'):
		case isRun(key):
			placed = append(placed, c.runCommitted(write)...)
		case write.Delete:
			c.deleted(key)
		case isChildRecord(key):
			c.childRecordCommitted(key)
		case isBar(key):
			c.barCommitted(key, decode[wire.BarRecord](c, write))
		case key[0] == 'h':
			c.members[string(key[1:])] = memberFacts{decode[wire.WorkerRecord](c, write), c.pool.sim.Elapsed()}
		case key[0] == 'd':
			c.noteRules(c.workflow(key), write)
			c.noteChanged(c.workflow(key), key)
			c.workflow(key).spec = decode[messages.Workflow](c, write)
			c.checkFeaturesMarked(c.workflow(key))
			c.noteFollowing(c.workflow(key))
			c.pool.sim.expectRetryDelays(c.workflow(key).spec)
		case key[0] == 'i':
			c.updateCommitted(key, decode[wire.UpdateRecord](c, write))
		case key[0] == 'w':
			c.statusCommitted(c.workflow(key), decode[messages.WorkflowStatus](c, write))
		case key[0] == 'o' || key[0] == 'j':
			placed = append(placed, c.jobCommitted(jobOf(key), decode[wire.JobRecord](c, write))...)
			c.jobs[jobOf(key)].ownRecord = true
		}
	}
	c.schedulesCommitted(batch)
	if c.pool.skipJobChecks {
		return
	}
	c.checkLayout(batch)
	c.checkOrphans()
	for _, a := range placed {
		c.checkItemsCame(a.job)
		c.checkSteered(a)
		if in := c.instances[a.placement.Instance]; !in.booked.add(in.info, nil, 0) {
			c.broken("more is placed on %s than it has room for", a.worker)
		}
	}
}

func (c *promises) deleted(key []byte) {
	if isBar(key) {
		delete(c.bars, string(key))
	}
	if key[0] == 'h' {
		delete(c.members, string(key[1:]))
	}
	if key[0] == 'i' {
		c.updateDeleted(key)
	}
	if key[0] != 'w' {
		return
	}
	w := c.workflow(key)
	w.forgotten = true
	if w.status.GetEndedAt() == nil {
		c.broken("workflow %d was forgotten before it had ended", w.status.GetId())
	}
	c.checkChildMayGo(w)
	c.pool.sim.Logf("workflow %d: forgotten", w.status.GetId())
}

func (c *promises) statusCommitted(w *workflowFacts, status *messages.WorkflowStatus) {
	if was := w.status; was != nil && was.State.Final() && status.State != was.State && !c.mayBeRetried(status.Id) {
		c.broken("workflow %d was %s and is now %s", status.Id, was.State.Word(), status.State.Word())
	}
	if w.status.GetState() != status.State {
		c.pool.sim.Logf("workflow %d: %s %s", status.Id, status.State.Word(), status.Reason)
	}
	if status.EndedAt != nil && status.Counts.GetWaiting()+status.Counts.GetRunning() != 0 {
		c.broken("workflow %d has ended with jobs left: %v", status.Id, status.Counts)
	}
	c.noteChild(w, status)
	c.notePaused(w, status)
	w.status = status
}

func (c *promises) jobCommitted(key jobKey, record *wire.JobRecord) (placed []*attemptFacts) {
	job := c.jobs[key]
	if job == nil {
		job = &jobFacts{key: key}
		c.jobs[key] = job
	}
	if c.standsAsSucceeded(key) || job.state.Final() && !c.mayBeRetried(key.workflow) {
		c.broken("%v had %s, and was changed", key, job.state.Word())
	}
	job.state, job.revival, job.writtenIn = record.State, record.Round, c.pool.commits
	job.result = record.Result
	was := job.current
	job.current = nil
	for i, attempt := range record.Attempts {
		if attempt.Id == 0 && i < job.movedOut {
			continue
		}
		if attempt.Id == 0 {
			attempt = c.pastAttempt(key, i+1)
			job.movedOut = i + 1
		}
		a := c.attempts[attempt.Id]
		if a == nil {
			a = c.place(job, attempt, record)
			placed = append(placed, a)
		}
		if attempt.Outcome == messages.Outcome_OUTCOME_RUNNING && job.current == nil {
			job.current = a
		}
		if a.job != job || attempt.Outcome == messages.Outcome_OUTCOME_RUNNING && job.current != a {
			c.broken("%v has two attempts running, or shares one", key)
		}
		if a.outcome != attempt.Outcome {
			c.accept(a, attempt, record.State)
			c.checkResult(a, record)
		}
	}
	if was != nil && was != job.current && was.outcome == messages.Outcome_OUTCOME_RUNNING {
		// The attempt was removed from the record as never started.
		was.outcome = messages.Outcome_OUTCOME_HANDED_BACK
		if was.started && !was.placement.Ahead && !was.placement.OnlyCheck {
			c.broken("an attempt of %v started, and was not recorded", key)
		}
		c.book(was, -1)
	}
	c.noteDue(job, record)
	c.checkCharges(job, record)
	job.hasFailed = job.hasFailed || record.State == messages.State_STATE_FAILED
	return placed
}

// pastAttempt reads an attempt that has moved out of its job's record. Its own key must have been written in the same
// commit or an earlier one.
func (c *promises) pastAttempt(job jobKey, number int) *messages.Attempt {
	key := job.checkpointKey(job.index, uint32(number))
	attempt := decode[messages.Attempt](c, &wire.Write{Key: key, Value: c.pool.data.Get(key)})
	// The number is higher than its place in the list if snoozes before it have been dropped.
	if int(attempt.Number) < number {
		c.broken("attempt %d of %v is no longer on record", number, job)
		c.pool.sim.FailNow()
	}
	return attempt
}

func (c *promises) place(job *jobFacts, attempt *messages.Attempt, record *wire.JobRecord) *attemptFacts {
	a := &attemptFacts{job: job, worker: attempt.Worker, placement: record.Placement, placedAt: c.pool.sim.Elapsed(), outcome: messages.Outcome_OUTCOME_RUNNING}
	a.notBefore = job.notBefore
	a.given.candidate = attempt.Candidate
	a.placedIn = c.pool.commits
	a.followsFailure = job.hasFailed
	c.attempts[attempt.Id] = a
	if a.placement == nil {
		c.broken("an attempt of %v has an outcome, but was never placed", job.key)
		c.pool.sim.FailNow()
	}
	c.checkUnbarred(a, attempt)
	c.checkFeatures(a)
	c.noteRung(a, attempt)
	c.checkUpdateIsSettled(job.key)
	c.book(a, 1)
	c.tell(job.key, attempt, record.State)
	return a
}

func (c *promises) book(a *attemptFacts, sign int) {
	if a.hasWaited {
		return
	}
	in, slot := c.instances[a.placement.Instance], a.placement.Slot
	if in.slots == nil {
		in.slots = map[uint64]int{}
	}
	in.slots[slot] += sign
	if in.slots[slot] == max(sign, 0) {
		in.booked.add(in.info, a.placement.Resources, int64(sign))
	}
	if in.slots[slot] == 0 {
		delete(in.slots, slot)
	}
}

func (c *promises) accept(a *attemptFacts, attempt *messages.Attempt, state messages.State) {
	key := a.job.key
	c.tell(key, attempt, state)
	switch outcome := attempt.Outcome; {
	case a.outcome != messages.Outcome_OUTCOME_RUNNING:
		c.broken("attempt %d of %v had the outcome %s, and now has %s", attempt.Number, key, a.outcome.Word(), outcome.Word())
		return
	case outcome == messages.Outcome_OUTCOME_SUCCEEDED && a.actual != outcome:
		c.broken("attempt %d of %v is recorded as a success that it did not have", attempt.Number, key)
	case outcome == messages.Outcome_OUTCOME_LOST && a.placement.LeaseNanos == 0 && !c.troubled(a):
		c.broken("attempt %d of %v was lost (%s), though nothing was wrong with its worker", attempt.Number, key, attempt.Error)
	case outcome == messages.Outcome_OUTCOME_LOST:
		c.checkLeaseWaited(a)
	}
	c.checkObstructed(a, attempt)
	c.checkLeftovers(a, attempt)
	c.checkFilesFacts(a, attempt)
	c.checkTimedOut(a, attempt)
	c.checkToldBeforeWriteOff(a, attempt)
	c.noteBackoff(a, attempt.Outcome)
	c.noteMemory(a, attempt.Outcome)
	a.outcome = attempt.Outcome
	c.book(a, -1)
}

// checkResult checks the record that first holds an attempt's outcome. Results travel and are stored in columns, where
// one could slip to a neighbour.
func (c *promises) checkResult(a *attemptFacts, record *wire.JobRecord) {
	succeeded := a.outcome == messages.Outcome_OUTCOME_SUCCEEDED && record.State == messages.State_STATE_SUCCEEDED
	if succeeded && !bytes.Equal(record.Result, a.value) {
		c.broken("%v returned %.40q, and is recorded with the result %.40q", a.job.key, a.value, record.Result)
	}
}

// troubled reports whether a worker had a fault during the attempt, or so shortly before that the
// leader may not have known.
func (c *promises) troubled(a *attemptFacts) bool {
	for _, w := range c.workers[a.worker] {
		if w.info.Instance != a.placement.Instance || w.troubledSince(max(0, a.placedAt-c.timeout())) {
			return true
		}
	}
	return false
}

func (c *promises) tell(key jobKey, attempt *messages.Attempt, state messages.State) {
	c.pool.sim.Logf("committed: %v, attempt %d on %s: %s %s", key, attempt.Number, attempt.Worker, attempt.Outcome.Word(), attempt.Error)
	if f := c.pool.onAttempt; f != nil {
		c.pool.sim.expectWakeups()
		f(&messages.JobEvent{
			Workflow: key.workflow, Step: c.workflows[key.workflow].spec.Steps[key.step].Name, Index: int64(key.index), State: state, Attempt: attempt,
		})
	}
}
