package records

import (
	"slices"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Effort is counted in passes over one key, of which there are some tens of millions a second.
const (
	effortOfRun    = 2
	effortOfRecord = 5
	// EffortOfRead is about that of a seek and of decoding what it finds.
	EffortOfRead = 60
)

// Sieve picks jobs by what their records say, without building a [Job] for those that have finished. Its zero value picks all.
type Sieve struct {
	// States is empty for any state.
	States []messages.State
	// Worker and Lost ask for one attempt that ran there, and was lost.
	Worker string
	Lost   bool
	// Timed asks for the time of each job's last attempt. One that still runs counts until UntilUnixNano.
	Timed         bool
	UntilUnixNano int64
	// Effort is what may still be spent. The visitor of [StepJobs.Sift] takes its own from it.
	Effort int
}

// Wants reports whether a job in this state may pass.
func (v *Sieve) Wants(state messages.State) bool {
	return len(v.States) == 0 || slices.Contains(v.States, state)
}

// MayPick reports whether a step with these counts has a job in one of the states.
func (v *Sieve) MayPick(c *messages.Counts) bool {
	for i, n := range [...]int64{c.GetWaiting(), c.GetRunning(), c.GetSucceeded(), c.GetFailed(), c.GetCancelled(), c.GetSkipped()} {
		if n > 0 && v.Wants(messages.State_STATE_WAITING+messages.State(i)) {
			return true
		}
	}
	return false
}

func (v *Sieve) needsAttempt() bool { return v.Worker != "" || v.Lost }

func (v *Sieve) wantsAttempt(onWorker bool, outcome messages.Outcome) bool {
	return (v.Worker == "" || onWorker) && (!v.Lost || outcome == messages.Outcome_OUTCOME_LOST)
}

func (v *Sieve) timeOf(started, ended int64) int64 {
	if ended == 0 {
		ended = v.UntilUnixNano
	}
	if started == 0 {
		return 0
	}
	return max(0, ended-started)
}

// Sift visits in order the jobs within bounds that pass the sieve, while visit returns true and there is effort left. It
// gives the index from which to go on, which is that of the job that visit refused, or above the bounds at their end.
func (s *StepJobs) Sift(sieve *Sieve, bounds indexset.Span, visit func(index, nanos int64) bool) (next int64, err error) {
	p := &pass{Sieve: sieve, jobs: s, visit: visit, at: bounds.First, last: bounds.Last}
	switch {
	case len(sieve.States) == 0 && !sieve.needsAttempt() && !sieve.Timed:
		p.take(bounds.Last, nil)
	case len(sieve.States) == 1 && sieve.States[0] == messages.State_STATE_RUNNING:
		p.overOpen()
	default:
		p.overAll()
	}
	return p.at, p.err
}

// pass is one call of [StepJobs.Sift]. Each of its methods moves at past the jobs that it has dealt with.
type pass struct {
	*Sieve
	jobs     *StepJobs
	visit    func(index, nanos int64) bool
	at, last int64
	refused  bool
	err      error
	// record is used again for each job, so that none is allocated.
	record wire.JobRecord
}

func (p *pass) goesOn() bool { return p.at <= p.last && p.Effort > 0 && !p.refused && p.err == nil }

// offer visits the next job.
func (p *pass) offer(nanos int64) {
	p.refused = !p.visit(p.at, nanos)
	if !p.refused {
		p.at++
	}
}

// take visits the jobs up to an index. The record that holds them has been paid for, so the first is visited in any case.
func (p *pass) take(upTo int64, times column) {
	for more := p.at <= min(upTo, p.last); more; more = p.at <= upTo && p.goesOn() {
		p.Effort--
		p.offer(max(0, times.next()))
	}
}

func (p *pass) overOpen() {
	for p.goesOn() {
		p.at = p.jobs.NextOpen(p.at)
		if p.at <= p.last {
			p.read()
		}
	}
}

func (p *pass) overAll() {
	p.jobs.view.Scan(p.jobs.doneKey(p.at), p.jobs.doneKey(noIndex), func(key, value []byte) bool {
		jobs := spanOf(key)
		if p.at < jobs.First {
			p.overUnfinished(jobs.First - 1)
		}
		if !p.goesOn() {
			return false
		}
		if isRun(key) {
			p.overRun(key, value, jobs)
		} else {
			p.overRecord(key, value)
		}
		return p.goesOn()
	})
	p.overUnfinished(p.last)
}

// overUnfinished deals with the jobs up to an index, none of which has a finished record.
func (p *pass) overUnfinished(upTo int64) {
	for p.at <= upTo && p.goesOn() {
		var placed int64
		placed, p.err = p.jobs.NextPlaced(p.at)
		switch {
		case p.err != nil:
		case placed == p.at:
			p.read()
		default:
			p.overUntried(min(upTo, placed-1))
		}
	}
}

// overUntried deals with the first of the jobs up to an index that are in one state.
func (p *pass) overUntried(upTo int64) {
	rule, err := p.jobs.RuleAt(p.at)
	upTo = min(upTo, rule.Last)
	p.Effort--
	switch {
	case err != nil:
		p.err = err
	case p.Wants(rule.Untried()) && !p.needsAttempt():
		p.take(upTo, nil)
	default:
		p.at = upTo + 1
	}
}

// read deals with one job in the slow way, which works for any.
func (p *pass) read() {
	job, err := p.jobs.Read(p.at, !p.needsAttempt() && !p.Timed)
	p.Effort -= EffortOfRead * max(1, len(job.Attempts)/2)
	if err != nil {
		p.err = err
		return
	}
	found, nanos := false, int64(0)
	for _, attempt := range job.Attempts {
		found = found || p.wantsAttempt(attempt.Worker == p.Worker, attempt.Outcome)
		nanos = p.timeOf(attempt.StartedUnixNano, attempt.EndedUnixNano)
	}
	p.decide(job.State, found, nanos)
}

func (p *pass) decide(state messages.State, hasAttempt bool, nanos int64) {
	if p.Wants(state) && (hasAttempt || !p.needsAttempt()) {
		p.offer(nanos)
	} else {
		p.at++
	}
}

// fieldRunWorker is the number of the worker's field in a [wire.DoneRunRecord].
const fieldRunWorker = 2

func (p *pass) overRun(key, value []byte, jobs indexset.Span) {
	p.Effort--
	// The jobs of a run succeeded at their first attempts, so the key alone may rule them out.
	if p.Lost || !p.Wants(messages.State_STATE_SUCCEEDED) {
		p.at = jobs.Last + 1
		return
	}
	p.Effort -= effortOfRun
	var times column
	onWorker := p.Worker == ""
	f := fields{rest: value}
	for (!onWorker || p.Timed && times == nil) && f.next() {
		switch {
		case f.number == fieldRunningNanos:
			times = f.bytes
		case f.number == fieldRunWorker && p.Worker != "":
			if string(f.bytes) != p.Worker {
				p.at = jobs.Last + 1
				return
			}
			onWorker = true
		}
	}
	p.err = f.err(key)
	if p.err != nil || !onWorker {
		p.at = jobs.Last + 1
		return
	}
	for range p.at - jobs.First {
		times.next()
	}
	p.take(jobs.Last, times)
}

// These are the numbers of some fields of a [wire.JobRecord], and then of a [messages.Attempt].
const (
	fieldState    = 1
	fieldAttempts = 2
	fieldRound    = 5

	fieldAttemptWorker = 3
	fieldOutcome       = 4
	fieldStarted       = 8
	fieldEnded         = 9
)

func (p *pass) overRecord(key, value []byte) {
	p.Effort -= effortOfRecord
	p.record.State, p.record.Round = 0, 0
	found, nanos := false, int64(0)
	f := fields{rest: value}
	for f.next() && p.err == nil {
		switch {
		case f.number == fieldState:
			p.record.State = messages.State(f.integer)
		case f.number == fieldRound:
			p.record.Round = int32(f.integer)
		case f.number != fieldAttempts || !p.needsAttempt() && !p.Timed:
		case len(f.bytes) == 0:
			// This attempt has moved to a key of its own.
			p.read()
			return
		default:
			var wanted bool
			wanted, nanos, p.err = p.judgeAttempt(key, f.bytes)
			found = found || wanted
		}
	}
	if p.err == nil {
		p.err = f.err(key)
	}
	var state messages.State
	if p.err == nil {
		state, _, _, p.err = p.jobs.standing(&p.record, p.at)
	}
	if p.err == nil {
		p.decide(state, found, nanos)
	}
}

func (p *pass) judgeAttempt(key, attempt []byte) (wanted bool, nanos int64, err error) {
	p.Effort -= effortOfRecord
	var onWorker bool
	var outcome messages.Outcome
	var started, ended int64
	f := fields{rest: attempt}
	for f.next() {
		switch f.number {
		case fieldAttemptWorker:
			onWorker = string(f.bytes) == p.Worker
		case fieldOutcome:
			outcome = messages.Outcome(f.integer)
		case fieldStarted:
			started = int64(f.integer)
		case fieldEnded:
			ended = int64(f.integer)
		}
	}
	return p.wantsAttempt(onWorker, outcome), p.timeOf(started, ended), f.err(key)
}
