package query_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/muster/muster/actors/internal/query"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// present is the time, in nanoseconds, until which running attempts count.
const present = 8

func drawAttempt(t *rapid.T, attempt *messages.Attempt) *messages.Attempt {
	attempt.Worker = rapid.SampledFrom([]string{"w1", "w2"}).Draw(t, "worker")
	attempt.Outcome = rapid.SampledFrom([]messages.Outcome{messages.Outcome_OUTCOME_FAILED, messages.Outcome_OUTCOME_LOST}).Draw(t, "outcome")
	attempt.StartedUnixNano = rapid.Int64Range(0, 3).Draw(t, "started")
	attempt.EndedUnixNano = rapid.SampledFrom([]int64{0, 3, 5}).Draw(t, "ended")
	return attempt
}

func timeOf(job *messages.Job) int64 {
	if len(job.Attempts) == 0 || job.Attempts[len(job.Attempts)-1].StartedUnixNano == 0 {
		return 0
	}
	last := job.Attempts[len(job.Attempts)-1]
	return cmp.Or(last.EndedUnixNano, present) - last.StartedUnixNano
}

// searchSlowly is what a search must give, worked out from all jobs.
func searchSlowly(all []*messages.Job, r *messages.ListJobsRequest) []*messages.Job {
	found := slices.DeleteFunc(slices.Clone(all), func(job *messages.Job) bool {
		hasAttempt := r.Worker == "" && !r.Lost || slices.ContainsFunc(job.Attempts, func(a *messages.Attempt) bool {
			return cmp.Or(r.Worker, a.Worker) == a.Worker && (!r.Lost || a.Outcome == messages.Outcome_OUTCOME_LOST)
		})
		inState := len(r.States) == 0 || slices.Contains(r.States, job.State)
		return !hasAttempt || !inState || !strings.Contains(job.Params[0].Value, r.Item) || cmp.Or(r.Step, job.Step) != job.Step
	})
	if r.LongestFirst {
		slices.SortStableFunc(found, func(a, b *messages.Job) int { return cmp.Compare(timeOf(b), timeOf(a)) })
	}
	return found
}

func requireSearches(t *rapid.T, s *store, jobs *query.Jobs, all []*messages.Job) {
	for range 8 {
		request := &messages.ListJobsRequest{
			PageSize: rapid.Int32Range(1, 12).Draw(t, "size"), WithResults: true, RunningUntil: timestamppb.New(time.Unix(0, present)),
			States: rapid.SampledFrom([][]messages.State{nil, nil, {waiting}, {running}, {succeeded}, {failed, skipped}}).Draw(t, "states"),
			Item:   rapid.SampledFrom([]string{"", "", "0", "11"}).Draw(t, "item"),
			Worker: rapid.SampledFrom([]string{"", "w1"}).Draw(t, "on"),
			Step:   rapid.SampledFrom([]string{"", all[len(all)-1].Step}).Draw(t, "step"),
			Lost:   rapid.Bool().Draw(t, "lost"), LongestFirst: rapid.Bool().Draw(t, "longest first"),
		}
		want := searchSlowly(all, request)
		got, _ := listAll(t, s, jobs, request)
		requireJobs(t, want, got)
	}
}

func TestASearchOfRecordsGivesWhatReadingEveryJobWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &store{}
		jobs, all := drawJobs(t, s)
		requireSearches(t, s, jobs, all)
	})
}

func TestASearchOfRunsGivesWhatReadingEveryJobWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &store{}
		jobs := addWorkflow(t, s, stepOf("a", 20))
		var done []records.Success
		for i, nanos := range rapid.SliceOfN(rapid.Int64Range(0, 300), 1, 20).Draw(t, "times") {
			done = append(done, records.Success{
				Job: records.JobID{Index: int64(i + 1)}, Attempt: uint64(i + 1), Worker: fmt.Sprint("w", 1+nanos/200), StartedUnixNano: 1, EndedUnixNano: 1 + nanos,
			})
		}
		tried := int64(len(done))
		s.putSuccesses(done)
		s.put(records.Step(id, 0), &wire.StepRecord{Tried: tried, Counts: &messages.Counts{Succeeded: tried, Waiting: 20 - tried}})
		all, _ := listAll(t, s, jobs, &messages.ListJobsRequest{PageSize: 20})
		requireSearches(t, s, jobs, all)
	})
}

func TestALongSearchTakesSeveralPagesAndLosesNothing(t *testing.T) {
	const count = 900_000
	s := &store{}
	jobs := addWorkflow(t, s, stepOf("many", count))
	s.put(records.Step(id, 0), &wire.StepRecord{Tried: 1, Counts: &messages.Counts{Succeeded: 1, Waiting: count - 1}})
	s.putSuccesses([]records.Success{{Job: records.JobID{Index: 1}, Attempt: 1, StartedUnixNano: 1, EndedUnixNano: 9}})

	request := &messages.ListJobsRequest{PageSize: 2, LongestFirst: true}
	first, err := jobs.List(s, request)
	require.NoError(t, err)
	require.Empty(t, first.Jobs, "the longest of some jobs may not be the longest of all")
	request.PageToken = first.NextPageToken
	second, err := jobs.List(s, request)
	require.NoError(t, err)
	require.Len(t, second.Jobs, 2)
	require.EqualValues(t, 1, second.Jobs[0].Index)

	found, _ := listAll(t, s, jobs, &messages.ListJobsRequest{PageSize: 10, Item: "88888"})
	require.Len(t, found, 18)
}

func TestAnItemIsFoundAsItIsSpelledInEitherCase(t *testing.T) {
	s := &store{}
	table := &messages.Source{Columns: []string{"Sample", "lane"}, Values: []string{"Ärger", "1", "b", "2"}}
	jobs := addWorkflow(t, s, &messages.Step{Name: "a", Run: []string{"echo"}, Each: &messages.Each{Sources: []*messages.Source{table}}})
	for sought, want := range map[string]int{"äRG": 1, "sample=B LANE=2": 1, "lane": 2, "b2": 0} {
		found, _ := listAll(t, s, jobs, &messages.ListJobsRequest{PageSize: 10, Item: sought})
		require.Len(t, found, want, sought)
	}
	for _, bad := range []*messages.ListJobsRequest{{Item: strings.Repeat("x", 1025)}, {LongestFirst: true, PageToken: "0.1"}, {LongestFirst: true, PageToken: "AAAA"}} {
		_, err := jobs.List(s, bad)
		require.Equal(t, messages.Refusal_CODE_INVALID, messages.CodeOf(err))
	}
}

func TestUploadedItemsAreRuledOutByThePiece(t *testing.T) {
	const rows = 1000
	var values []string
	for row := range rows {
		values = append(values, fmt.Sprintf("Ä%dX", row))
	}
	for _, perJob := range []int32{1, 3, 300} {
		s := &store{}
		var w records.Writes
		w.PutRows("u", 0, 1, values)
		s.putAll(w)
		source := &messages.Source{Columns: []string{"file"}, Upload: &messages.UploadedTable{Id: "u", Rows: rows}}
		jobs := addWorkflow(t, s, &messages.Step{Name: "a", Run: []string{"echo"}, ItemsPerJob: perJob, Each: &messages.Each{Sources: []*messages.Source{source}}})
		for _, sought := range []string{"255x", "256x", "257x", "512X", "999x", "ä7x", "=ä7x", "55x f", "fil", "none"} {
			var want, got []int64
			for i, items := range slices.Collect(slices.Chunk(values, int(perJob))) {
				if strings.Contains(strings.ToLower("file="+strings.Join(items, " file=")), strings.ToLower(sought)) {
					want = append(want, int64(i+1))
				}
			}
			found, _ := listAll(t, s, jobs, &messages.ListJobsRequest{PageSize: 1000, Item: sought, Brief: true})
			for _, job := range found {
				got = append(got, job.Index)
			}
			require.Equal(t, want, got, "%q with %d items a job", sought, perJob)
		}
	}
}

func TestWorkflowsAreSearchedAndCounted(t *testing.T) {
	s := &store{}
	s.put(records.Cluster(), &wire.ClusterRecord{LastWorkflow: 3})
	s.put(records.Status(1), &messages.WorkflowStatus{Id: 1, Name: "Nightly", EndedAt: timestamppb.Now()})
	s.put(records.Status(3), &messages.WorkflowStatus{Id: 3, Submitter: "knight@lab"})
	for request, want := range map[*messages.ListWorkflowsRequest]int{{}: 2, {Search: "NIGHT"}: 2, {Search: "#3"}: 1, {Search: "2"}: 0, {Ended: true}: 1} {
		listed, err := query.Workflows(s, request)
		require.NoError(t, err)
		require.Len(t, listed.Workflows, want)
		request.OnlyCount, request.PageSize = true, 1
		counted, err := query.Workflows(s, request)
		require.NoError(t, err)
		require.EqualValues(t, want, counted.Count)
		require.Empty(t, counted.Workflows)
		require.Empty(t, counted.NextPageToken)
	}
}
