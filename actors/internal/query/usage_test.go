package query_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/query"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

var usageOfAll = &messages.GetUsageRequest{Workflow: &messages.WorkflowRef{Id: id}}

// success is a job of the first step that ran for as many seconds as its index, on two cores.
func success(index int64) records.Success {
	return records.Success{
		Job: records.JobID{Index: index}, Attempt: uint64(index), Worker: "w", Result: []byte("result"),
		StartedUnixNano: 5, EndedUnixNano: 5 + index*1e9, CPUNanos: 2 * index * 1e9, PeakMemory: index << 20,
	}
}

func (s *store) putSuccesses(successes []records.Success) {
	var w records.Writes
	w.PutSuccesses(id, successes, &records.Finishing{})
	s.putAll(w)
}

func TestUsageCountsEachJobThatRanByItsLastAttempt(t *testing.T) {
	s := &store{}
	fit := stepOf("fit", 30)
	fit.Candidates = []*messages.Candidate{{Needs: &messages.Needs{Memory: new(int64(9))}}, {Needs: &messages.Needs{Cpus: new(4.0)}}}
	addWorkflow(t, s, fit, stepOf("idle", 1))
	var successes []records.Success
	for index := range int64(21) {
		successes = append(successes, success(index+1))
	}
	successes[0].CPUNanos = 0
	successes[18].Reused = true
	successes[19].Attempt = 0
	s.putSuccesses(successes[:20])
	for i, outcome := range []messages.Outcome{messages.Outcome_OUTCOME_TIMED_OUT, messages.Outcome_OUTCOME_OUT_OF_MEMORY, messages.Outcome_OUTCOME_CANCELLED} {
		s.put(records.DoneJob(id, records.JobID{Index: int64(21 + i)}), &wire.JobRecord{State: failed, Attempts: []*messages.Attempt{
			{Id: 1, Outcome: messages.Outcome_OUTCOME_FAILED, EndedUnixNano: 999e9},
			{Id: 2, Outcome: outcome, EndedUnixNano: int64(50+10*i) * 1e9},
		}})
	}

	response, err := query.Usage(s, usageOfAll)
	require.NoError(t, err)
	require.Len(t, response.Steps, 1)
	usage := response.Steps[0]
	figures := func(d *messages.Distribution) []float64 { return []float64{float64(d.Count), d.Median, d.P95, d.Max} }
	assert.Equal(t, []int64{20, 1, 1}, []int64{usage.Jobs, usage.TimedOut, usage.OutOfMemory})
	assert.Equal(t, []float64{20, 10, 50, 60}, figures(usage.Seconds))
	assert.Equal(t, []float64{17, 2, 2, 2}, figures(usage.Cores))
	assert.Equal(t, []float64{18, 9 << 20, 18 << 20, 18 << 20}, figures(usage.MemoryBytes))
	assert.Equal(t, 4.0, usage.Needs.GetCpus())
	assert.EqualValues(t, 9, usage.Needs.GetMemory())

	_, err = query.Usage(s, &messages.GetUsageRequest{Workflow: usageOfAll.Workflow, Step: "none"})
	assert.ErrorContains(t, err, `no step "none"`)
	_, err = query.Usage(s, &messages.GetUsageRequest{Workflow: usageOfAll.Workflow, PageToken: "3"})
	assert.Error(t, err)
}

func BenchmarkUsageOfAMillionJobs(b *testing.B) {
	for name, perRun := range map[string]int64{"long runs": 256, "runs of one": 1} {
		b.Run(name, func(b *testing.B) {
			s := &store{}
			addWorkflow(b, s, stepOf("fit", 1e6))
			for first := int64(1); first <= 1e6; first += perRun {
				var run []records.Success
				for index := first; index < first+perRun; index++ {
					run = append(run, success(index))
				}
				s.putSuccesses(run)
			}
			for b.Loop() {
				_, err := query.Usage(s, usageOfAll)
				require.NoError(b, err)
			}
		})
	}
}
