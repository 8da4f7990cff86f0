package output

import (
	"cmp"
	"context"
	"sync"

	"github.com/muster/muster/messages"
)

// mostHeldBytes bounds the memory for jobs that wait for their turn to be printed. Any beyond it are looked up again
// when their turn comes.
const mostHeldBytes = 4 << 20

// mostLookups is how many such jobs are looked up at once. It is fewer where each may bring megabytes with it.
const (
	mostLookups       = 1024
	mostAnswerLookups = 64
)

// Sequence prints the output of finished jobs, each once, at a cost of one byte a job. The exceptions
// come of a retry: the new output is printed too of a job that had failed and now succeeds, or had succeeded and ran again.
type Sequence struct {
	Printer *Printer
	// InOrder holds a job's output back until that of the earlier items of its step is printed.
	InOrder bool

	steps     []*stepMarks
	byName    map[string]*stepMarks
	held      map[jobKey]*log
	heldBytes int
	// tails is nil until [Sequence.PrintRunning] is called.
	tails *tails
}

type jobKey struct {
	step  string
	index int64
}

type mark byte

const (
	finished mark = 1 << iota
	succeeded
	// owed marks a job whose output waits for its turn.
	owed
)

// The bits above the flags count the attempts that the job had when it was last seen, up to manyAttempts.
const (
	attemptsShift = 3
	manyAttempts  = 1<<(8-attemptsShift) - 1
)

func (m mark) attempts() int { return int(m >> attemptsShift) }

func (m mark) withAttempts(n int) mark {
	return m&(1<<attemptsShift-1) | mark(min(n, manyAttempts))<<attemptsShift
}

type stepMarks struct {
	name string
	// marks has one entry for each job, counted from 0. All jobs before turn have been printed.
	marks []mark
	turn  int
}

// Skip notes a job whose output is not wanted, so that later jobs do not wait for it.
func (s *Sequence) Skip(job *messages.Job) { s.note(job) }

// Add takes a job that a watch reported, and prints whatever is now due.
func (s *Sequence) Add(ctx context.Context, job *messages.Job) error {
	step, isNew := s.note(job)
	if step == nil {
		return nil
	}
	attempt := LastAttempt(job)
	isPrinted := false
	if t := s.tails.of(job); t != nil {
		if err := s.tails.close(ctx, t, job); err != nil {
			return err
		}
		// If all of its output has been printed, it only has to pass on the turn.
		isPrinted = t.attempt == attempt.GetId()
	}
	if !isNew {
		return nil
	}
	if !s.InOrder || job.Index <= int64(step.turn) {
		if isPrinted {
			return nil
		}
		return s.Printer.Print(ctx, job, attempt)
	}
	if !isPrinted && !s.Printer.hasNothing(job, attempt) {
		step.marks[job.Index-1] |= owed
		s.release(jobKey{job.Step, job.Index})
		if s.heldBytes < mostHeldBytes {
			s.hold(s.Printer.logOf(job, attempt))
		}
	}
	return s.advance(ctx, step, false)
}

// PrintRunning prints the whole lines that running jobs have written since its last call. In order, that is only for the
// job of each step whose turn it is.
func (s *Sequence) PrintRunning(ctx context.Context) error {
	if s.tails == nil {
		s.tails = newTails(s.Printer)
	}
	_, err := s.tails.poll(ctx, Selection{}, func(job *messages.Job) *messages.Attempt {
		if s.InOrder && job.Index > s.firstUnfinished(job.Step) {
			return nil
		}
		return LastAttempt(job)
	})
	if messages.CodeOf(err) == messages.Refusal_CODE_NOT_FOUND {
		// A restored cluster has lost the workflow, and the watch is about to submit it again.
		return nil
	}
	return err
}

// firstUnfinished gives the index of the job whose turn it is. It passes over the jobs that were skipped.
func (s *Sequence) firstUnfinished(name string) int64 {
	step := s.byName[name]
	if step == nil {
		return 1
	}
	turn := step.turn
	for turn < len(step.marks) && step.marks[turn]&finished != 0 {
		turn++
	}
	return int64(turn) + 1
}

// Finish prints what was waiting behind jobs that never ran.
func (s *Sequence) Finish(ctx context.Context) error {
	for _, step := range s.steps {
		if err := s.advance(ctx, step, true); err != nil {
			return err
		}
	}
	return s.Printer.Flush()
}

// Restart forgets the output that is owed by a workflow that was lost, since its jobs will run again.
func (s *Sequence) Restart() {
	for _, step := range s.steps {
		for i, m := range step.marks {
			if m&owed != 0 {
				step.marks[i] = 0
			} else if m&succeeded != 0 {
				// What was printed is not printed again, however many attempts the job takes this time.
				step.marks[i] = m.withAttempts(manyAttempts)
			}
		}
	}
	s.held, s.heldBytes, s.tails = nil, 0, nil
}

// note marks a job, and reports whether it has finished with output that was not seen before.
func (s *Sequence) note(job *messages.Job) (*stepMarks, bool) {
	if !job.State.Final() || job.Index < 1 || job.Index > messages.MaxJobs {
		return nil, false
	}
	step := s.byName[job.Step]
	if step == nil {
		step = &stepMarks{name: job.Step}
		if s.byName == nil {
			s.byName = map[string]*stepMarks{}
		}
		s.steps, s.byName[job.Step] = append(s.steps, step), step
	}
	if short := int(job.Index) - len(step.marks); short > 0 {
		step.marks = append(step.marks, make([]mark, short)...)
	}
	now := finished
	if job.State == messages.State_STATE_SUCCEEDED {
		now |= succeeded
	}
	before := step.marks[job.Index-1]
	after := (before | now).withAttempts(max(before.attempts(), len(job.Attempts)))
	step.marks[job.Index-1] = after
	failedBefore := before&succeeded == 0 && before.attempts() > 0
	ranAgain := after.attempts() > before.attempts() && !failedBefore
	return step, now&^before != 0 || ranAgain
}

func (s *Sequence) advance(ctx context.Context, step *stepMarks, overGaps bool) error {
	for ; step.turn < len(step.marks) && (overGaps || step.marks[step.turn]&finished != 0); step.turn++ {
		if step.marks[step.turn]&owed == 0 {
			continue
		}
		key := jobKey{step.name, int64(step.turn) + 1}
		if s.held[key] == nil {
			if err := s.lookUpDue(ctx, step, overGaps); err != nil {
				return err
			}
		}
		step.marks[step.turn] &^= owed
		if l := s.release(key); l != nil {
			if err := s.Printer.printWhole(ctx, l); err != nil {
				return err
			}
		}
	}
	return nil
}

// lookUpDue fetches, all at once, the next jobs that are due and were not held.
func (s *Sequence) lookUpDue(ctx context.Context, step *stepMarks, overGaps bool) error {
	var indexes []int64
	most := mostLookups
	if s.Printer.residents[step.name] {
		most = mostAnswerLookups
	}
	for i := step.turn; i < len(step.marks) && len(indexes) < most && (overGaps || step.marks[i]&finished != 0); i++ {
		if index := int64(i) + 1; step.marks[i]&owed != 0 && s.held[jobKey{step.name, index}] == nil {
			indexes = append(indexes, index)
		}
	}
	logs, errs := make([]*log, len(indexes)), make([]error, len(indexes))
	var lookups sync.WaitGroup
	for i, index := range indexes {
		lookups.Go(func() {
			job, err := s.Printer.lookUp(ctx, step.name, index)
			if err != nil {
				errs[i] = err
			} else if attempt := LastAttempt(job); !s.Printer.hasNothing(job, attempt) {
				logs[i] = s.Printer.logOf(job, attempt)
			}
		})
	}
	lookups.Wait()
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	for i, l := range logs {
		if l != nil {
			s.hold(l)
		} else {
			step.marks[indexes[i]-1] &^= owed
		}
	}
	return nil
}

func (s *Sequence) hold(l *log) {
	if s.held == nil {
		s.held = map[jobKey]*log{}
	}
	s.held[jobKey{l.step, l.index}] = l
	s.heldBytes += l.footprint()
}

func (s *Sequence) release(key jobKey) *log {
	l := s.held[key]
	if l != nil {
		delete(s.held, key)
		s.heldBytes -= l.footprint()
	}
	return l
}
