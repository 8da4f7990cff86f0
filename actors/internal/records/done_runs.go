package records

import (
	"cmp"
	"slices"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Reading one job means decoding its whole run, so a run is kept small. A larger result has a run to itself.
const (
	maxDoneRun      = 256
	maxDoneRunBytes = 32 << 10
)

// Success is a job that succeeded at its first attempt, with no more to tell than a run can hold.
type Success struct {
	Job                            JobID
	Attempt                        uint64
	Worker                         string
	Candidate                      int32
	ExitCode                       *int32
	StartedUnixNano, EndedUnixNano int64
	PeakMemory, CPUNanos, LogBytes int64
	Result                         []byte
	Reused                         bool
	Why                            string
	MemoryLimit                    int64
	// KeptLog is set only for a job that was kept.
	KeptLog *messages.KeptLog
}

// IsKept reports whether the job was kept from an earlier workflow, and so has no attempt.
func (s *Success) IsKept() bool { return s.Attempt == 0 }

// size is how many bytes it adds to a run, apart from its numbers.
func (s *Success) size() int { return len(s.Result) + len(s.Why) }

// Describe gives the attempt as clients see it.
func (s *Success) Describe() *messages.Attempt {
	attempt := &messages.Attempt{
		Id: s.Attempt, Number: 1, Worker: s.Worker, Candidate: s.Candidate, Outcome: messages.Outcome_OUTCOME_SUCCEEDED,
		StartedUnixNano: s.StartedUnixNano, EndedUnixNano: s.EndedUnixNano, PeakMemory: s.PeakMemory, LogBytes: s.LogBytes,
		Reused: s.Reused, Why: s.Why, MemoryLimit: s.MemoryLimit, CpuNanos: s.CPUNanos,
	}
	if s.ExitCode != nil {
		attempt.ExitCode = new(*s.ExitCode)
	}
	return attempt
}

// follows reports whether s can come right after before in a run.
func (s *Success) follows(before *Success) bool {
	sameExit := s.ExitCode == before.ExitCode || s.ExitCode != nil && before.ExitCode != nil && *s.ExitCode == *before.ExitCode
	nextAttempt := s.Attempt == before.Attempt+1 || s.IsKept() && before.IsKept()
	return s.Job == JobID{before.Job.Step, before.Job.Index + 1} && nextAttempt &&
		s.Worker == before.Worker && s.Candidate == before.Candidate && sameExit && s.Reused == before.Reused && s.MemoryLimit == before.MemoryLimit
}

// PutSuccesses writes the successes in as few runs as it can, and adds them to finished. It reorders them.
func (w *Writes) PutSuccesses(workflow int64, successes []Success, finished *Finishing) {
	slices.SortFunc(successes, func(a, b Success) int {
		return cmp.Or(cmp.Compare(a.Job.Step, b.Job.Step), cmp.Compare(a.Job.Index, b.Job.Index))
	})
	for len(successes) > 0 {
		count, size := 1, successes[0].size()
		for count < min(len(successes), maxDoneRun) {
			next := &successes[count]
			if !next.follows(&successes[count-1]) || size+next.size() > maxDoneRunBytes {
				break
			}
			count++
			size += next.size()
		}
		first := successes[0].Job
		jobs := indexset.Span{First: first.Index, Last: successes[count-1].Job.Index}
		w.Put(DoneJobs(workflow).run(first.Step, jobs), encodeDoneRun(successes[:count], size))
		finished.Add(first.Step, jobs)
		successes = successes[count:]
	}
}

func encodeDoneRun(successes []Success, size int) *wire.DoneRunRecord {
	first, n := &successes[0], len(successes)
	columns := make([]int64, 4*n)
	r := &wire.DoneRunRecord{
		FirstAttempt: first.Attempt, Worker: first.Worker, Candidate: first.Candidate, ExitCode: first.ExitCode, BaseUnixNano: first.StartedUnixNano,
		StartOffsetNanos: columns[:n], RunningNanos: columns[n : 2*n], PeakMemory: columns[2*n : 3*n], LogBytes: columns[3*n:],
		ResultEnds: make([]uint32, n), Results: make([]byte, 0, size), Reused: first.Reused, MemoryLimit: first.MemoryLimit,
	}
	if slices.ContainsFunc(successes, func(s Success) bool { return s.Why != "" }) {
		r.Whys = make([]string, n)
	}
	if slices.ContainsFunc(successes, func(s Success) bool { return s.CPUNanos != 0 }) {
		r.CpuNanos = make([]int64, n)
	}
	if slices.ContainsFunc(successes, func(s Success) bool { return s.KeptLog != nil }) {
		r.LogWorkflows = make([]int64, n)
		r.LogAttempts = make([]uint64, n)
	}
	for i := range successes {
		s := &successes[i]
		r.StartOffsetNanos[i] = s.StartedUnixNano - r.BaseUnixNano
		r.RunningNanos[i] = s.EndedUnixNano - s.StartedUnixNano
		r.PeakMemory[i], r.LogBytes[i] = s.PeakMemory, s.LogBytes
		r.Results = append(r.Results, s.Result...)
		r.ResultEnds[i] = uint32(len(r.Results))
		if s.CPUNanos != 0 {
			r.CpuNanos[i] = s.CPUNanos
		}
		if s.Why != "" {
			r.Whys[i] = s.Why
		}
		if log := s.KeptLog; log != nil {
			r.LogWorkflows[i], r.LogAttempts[i], r.LogBytes[i] = log.Workflow, log.Attempt, log.Bytes
		}
	}
	return r
}

// doneRun is a DoneRunRecord that has been checked, so that any of its jobs can be read.
type doneRun struct {
	jobs   indexset.Span
	record *wire.DoneRunRecord
}

func decodeDoneRun(key, value []byte) (doneRun, error) {
	r, err := Decode[wire.DoneRunRecord](key, value)
	if err != nil {
		return doneRun{}, err
	}
	n := int(spanOf(key).Len())
	whole := n > 0 && len(r.StartOffsetNanos) == n && len(r.RunningNanos) == n && len(r.PeakMemory) == n && len(r.LogBytes) == n &&
		len(r.ResultEnds) == n && slices.IsSorted(r.ResultEnds) && int(r.ResultEnds[n-1]) == len(r.Results) && (len(r.Whys) == 0 || len(r.Whys) == n) &&
		(len(r.CpuNanos) == 0 || len(r.CpuNanos) == n) && (len(r.LogAttempts) == 0 || len(r.LogAttempts) == n) && len(r.LogWorkflows) == len(r.LogAttempts)
	if !whole {
		return doneRun{}, Damaged(key, "its parts do not fit together")
	}
	return doneRun{spanOf(key), r}, nil
}

func (d doneRun) resultOf(index int64) []byte {
	i, start := index-d.jobs.First, uint32(0)
	if i > 0 {
		start = d.record.ResultEnds[i-1]
	}
	end := d.record.ResultEnds[i]
	if start == end {
		return nil
	}
	return d.record.Results[start:end:end]
}

// keptLogOf gives nil unless an update has kept the job, and has noted its log.
func (d doneRun) keptLogOf(index int64) *messages.KeptLog {
	r, i := d.record, index-d.jobs.First
	if len(r.LogAttempts) == 0 || r.LogAttempts[i] == 0 {
		return nil
	}
	return &messages.KeptLog{Workflow: r.LogWorkflows[i], Attempt: r.LogAttempts[i], Bytes: r.LogBytes[i]}
}

func (d doneRun) attemptOf(index int64) *messages.Attempt {
	r, i := d.record, index-d.jobs.First
	started := r.BaseUnixNano + r.StartOffsetNanos[i]
	success := Success{
		Attempt: r.FirstAttempt + uint64(i), Worker: r.Worker, Candidate: r.Candidate, ExitCode: r.ExitCode, Reused: r.Reused, MemoryLimit: r.MemoryLimit,
		StartedUnixNano: started, EndedUnixNano: started + r.RunningNanos[i], PeakMemory: r.PeakMemory[i], LogBytes: r.LogBytes[i],
	}
	if len(r.Whys) > 0 {
		success.Why = r.Whys[i]
	}
	if len(r.CpuNanos) > 0 {
		success.CPUNanos = r.CpuNanos[i]
	}
	return success.Describe()
}
