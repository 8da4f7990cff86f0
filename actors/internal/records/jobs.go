package records

import (
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/exception"
	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// noIndex is above the index of every job.
const noIndex = messages.MaxJobs + 1

// StepJobs reads the jobs of one step, whether they have records of their own or lie in runs. It remembers what it read
// last, so reading neighbours is cheap, and it is valid only as long as its view.
type StepJobs struct {
	view     View
	workflow int64
	step     int
	record   *wire.StepRecord

	run doneRun
	// gap is jobs that have not been placed, and placed is the jobs that follow them.
	gap, placed indexset.Span
	// exceptions is read when it is first needed, which it never is for a success.
	exceptions      exception.List
	exceptionsKnown bool
}

// JobsOf returns a reader of the step whose record in this view is given.
func JobsOf(view View, workflow int64, step int, record *wire.StepRecord) *StepJobs {
	return &StepJobs{view: view, workflow: workflow, step: step, record: record}
}

// Job is a job as a client sees it.
type Job struct {
	State  messages.State
	Error  string
	Result []byte
	Reused bool
	// Candidate is that of its last attempt, or that as which it was kept. A brief read may leave it out.
	Candidate int32
	// Attempts leaves out an attempt that was sent ahead and has not started.
	Attempts []*messages.Attempt
	// KeptLog stands for the attempts of a job that an update has kept.
	KeptLog *messages.KeptLog
	// DueUnixNano is set while it waits out a retry delay or a snooze.
	DueUnixNano int64
	// Size is about how many bytes the job takes, apart from its result.
	Size int
}

// Read gives one job, without its attempts if brief.
func (s *StepJobs) Read(index int64, brief bool) (Job, error) {
	if s.run.jobs.Has(index) {
		return s.readFromRun(index, brief), nil
	}
	next, err := s.NextPlaced(index)
	if err != nil {
		return Job{}, err
	}
	if next != index {
		rule, err := s.RuleAt(index)
		return Job{State: rule.Untried(), Error: rule.Cause}, err
	}
	key, value := s.seekDone(index)
	if key == nil {
		key, value = s.seekOpen(index)
	}
	if key == nil {
		return Job{}, Damaged(s.doneKey(index), "it is missing")
	}
	return s.readFrom(key, value, index, brief)
}

// Placed gives the record of a job that runs or was sent ahead, or else nil. Only its last attempt is sure to be filled in.
func (s *StepJobs) Placed(index int64) (*wire.JobRecord, error) {
	// An open run stays on record until the last of its jobs has left it.
	if key, _ := s.seekDone(index); key != nil {
		return nil, nil
	}
	key, value := s.seekOpen(index)
	if key == nil {
		return nil, nil
	}
	record, err := decodeJob(key, value, index, false)
	if record.GetPlacement() == nil {
		return nil, err
	}
	return record, nil
}

// readFrom reads a job from the record that holds it.
func (s *StepJobs) readFrom(key, value []byte, index int64, brief bool) (Job, error) {
	if isRun(key) && key[0] == 'j' {
		var err error
		if s.run, err = decodeDoneRun(key, value); err != nil {
			return Job{}, err
		}
		return s.readFromRun(index, brief), nil
	}
	record, err := decodeJob(key, value, index, brief)
	if err != nil {
		return Job{}, err
	}
	filled, err := fillAttempts(s.view, s.workflow, JobID{s.step, index}, record)
	if err != nil {
		return Job{}, err
	}
	job := Job{
		State: record.State, Error: record.Error, Result: record.Result, Reused: record.Reused, Attempts: record.Attempts,
		Size: filled + len(value) - len(record.Result),
	}
	if n := len(job.Attempts); n > 0 {
		job.Candidate = job.Attempts[n-1].Candidate
	}
	if record.State == messages.State_STATE_WAITING {
		job.DueUnixNano = record.DueUnixNano
	}
	state, cause, revived, err := s.standing(record, index)
	if revived {
		job = Job{State: state, Error: cause, Attempts: job.Attempts, Size: job.Size}
	}
	if record.Placement.GetAhead() {
		job.Attempts = job.Attempts[:len(job.Attempts)-1]
	}
	return job, err
}

func (s *StepJobs) readFromRun(index int64, brief bool) Job {
	job := Job{State: messages.State_STATE_SUCCEEDED, Result: s.run.resultOf(index), Reused: s.run.record.Reused, Candidate: s.run.record.Candidate}
	const attemptBytes, keptLogBytes = 64, 32
	switch {
	case brief:
	case s.run.record.FirstAttempt == 0:
		job.KeptLog = s.run.keptLogOf(index)
		job.Size = keptLogBytes
	default:
		job.Attempts = []*messages.Attempt{s.run.attemptOf(index)}
		job.Size = attemptBytes + len(s.run.record.Worker) + len(job.Attempts[0].Why)
	}
	return job
}

// decodeJob reads a job from its own record or from an open run, without its attempts and its place if brief.
func decodeJob(key, value []byte, index int64, brief bool) (*wire.JobRecord, error) {
	switch {
	case isRun(key):
		run, err := decodeOpenRun(key, value)
		if err != nil {
			return nil, err
		}
		record := run.RecordOf(index)
		if brief {
			record.Attempts, record.Placement = nil, nil
		}
		return record, nil
	case brief:
		var r wire.BriefJobRecord
		if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(value, &r); err != nil {
			return nil, Damaged(key, err.Error())
		}
		return &wire.JobRecord{State: r.State, Result: r.Result, Error: r.Error, Round: r.Round, Reused: r.Reused, DueUnixNano: r.DueUnixNano}, nil
	}
	return Decode[wire.JobRecord](key, value)
}

func (s *StepJobs) doneKey(index int64) Key { return DoneJob(s.workflow, JobID{s.step, index}) }
func (s *StepJobs) openKey(index int64) Key { return OpenJob(s.workflow, JobID{s.step, index}) }

// seekDone finds the record that holds a finished job. The key is nil if the job has not finished.
func (s *StepJobs) seekDone(index int64) (key, value []byte) {
	s.view.Scan(s.doneKey(index), s.doneKey(noIndex), func(k, v []byte) bool {
		if spanOf(k).Has(index) {
			key, value = k, v
		}
		return false
	})
	return key, value
}

// seekOpen finds the record that holds a job that has not finished. It passes over the records of neighbours that have
// left the job's run, because their keys come before the run's.
func (s *StepJobs) seekOpen(index int64) (key, value []byte) {
	s.view.Scan(s.openKey(index), s.openKey(index+MaxOpenRun), func(k, v []byte) bool {
		if spanOf(k).Has(index) {
			key, value = k, v
		}
		return key == nil
	})
	return key, value
}

// NextOpen gives an index, at or after from, such that no job from there up to that index runs.
func (s *StepJobs) NextOpen(from int64) int64 {
	next := int64(noIndex)
	s.view.Scan(s.openKey(from), s.openKey(noIndex), func(key, _ []byte) bool {
		jobs := spanOf(key)
		next = min(next, max(from, jobs.First))
		// A run that starts lower may yet follow, since keys are in the order of their last indexes.
		return next > from && jobs.Last < next+MaxOpenRun
	})
	return next
}

// AddRevived adds to a set the finished jobs that a retry has made wait again. A job that has been placed since is not
// among them, because it is stored either with the current revival or as an open job.
func (s *StepJobs) AddRevived(to *indexset.Set) error {
	return s.AddFinished(messages.State_STATE_WAITING, to)
}

// AddFinished adds to a set the jobs that have a finished record and are in this state, which a retry may have changed.
func (s *StepJobs) AddFinished(state messages.State, to *indexset.Set) error {
	return s.eachFinished(allIndexes, func(jobs indexset.Span, found messages.State) {
		if found == state {
			to.Add(jobs)
		}
	})
}

// eachFinished visits the finished records that end within bounds, with the states that their jobs are in now.
func (s *StepJobs) eachFinished(bounds indexset.Span, visit func(indexset.Span, messages.State)) (err error) {
	s.view.Scan(s.doneKey(bounds.First), s.doneKey(bounds.Last+1), func(key, value []byte) bool {
		// A step that can be redone has no runs, so the successes in a run always hold.
		state := messages.State_STATE_SUCCEEDED
		if !isRun(key) {
			var record *wire.JobRecord
			if record, err = decodeJob(key, value, 0, true); err != nil {
				return false
			}
			state, _, _, err = s.standing(record, JobOf(key).Index)
		}
		visit(spanOf(key), state)
		return err == nil
	})
	return err
}

// eachResult visits the results of the successes whose records end within bounds, in the order of the jobs' indexes, while
// visit returns true.
func (s *StepJobs) eachResult(bounds indexset.Span, visit func(result []byte) bool) (err error) {
	s.view.Scan(s.doneKey(bounds.First), s.doneKey(bounds.Last+1), func(key, value []byte) bool {
		if !isRun(key) {
			var record *wire.JobRecord
			record, err = decodeJob(key, value, 0, true)
			return err == nil && (!s.standsAsSuccess(record) || visit(record.Result))
		}
		var run doneRun
		run, err = decodeDoneRun(key, value)
		more := err == nil
		for index := run.jobs.First; more && index <= run.jobs.Last; index++ {
			more = visit(run.resultOf(index))
		}
		return more
	})
	return err
}
