package query_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/query"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// id is that of the workflow under test. The tests store its jobs as format 1 does, which must always stay readable.
const id = 255

// stepOf gives a step in which the item of each job is 100 more than its index.
func stepOf(name string, jobs int64, after ...string) *messages.Step {
	source := &messages.Source{Range: &messages.Range{First: 101, Last: 100 + jobs}}
	return &messages.Step{Name: name, Run: []string{"echo"}, After: after, Each: &messages.Each{Sources: []*messages.Source{source}}}
}

func addWorkflow(t require.TestingT, s *store, steps ...*messages.Step) *query.Jobs {
	s.put(records.Status(id), &messages.WorkflowStatus{Id: id, State: running})
	s.put(records.Spec(id), &messages.Workflow{Steps: steps})
	compiled, err := records.PlanOf(s, id)
	require.NoError(t, err)
	return &query.Jobs{ID: id, Plan: compiled}
}

// drawTried stores a job of a step that has been retried once, and fills in how it is to be listed.
func drawTried(t *rapid.T, s *store, at records.JobID, job *messages.Job) {
	untried := job.State
	job.State = rapid.SampledFrom([]messages.State{waiting, running, succeeded, failed, cancelled}).Draw(t, "state")
	for i := range rapid.SampledFrom([]int32{1, 2, 6}).Draw(t, "attempts") {
		job.Attempts = append(job.Attempts, drawAttempt(t, &messages.Attempt{Id: uint64(100*at.Index) + uint64(i), Number: i + 1}))
	}
	record := &wire.JobRecord{State: job.State, Attempts: slices.Clone(job.Attempts), Round: 1}
	switch {
	case job.State == succeeded:
		job.Result = fmt.Append(nil, at)
		record.Result = job.Result
		record.Round = rapid.Int32Range(0, 1).Draw(t, "revival")
	case job.State == failed:
		job.Error = fmt.Sprint("error of ", at)
		record.Error = job.Error
	case job.State == waiting && rapid.Bool().Draw(t, "revived"):
		record.State, record.Error, record.Round = failed, "before the retry", 0
		job.State = untried
	case job.State == waiting && rapid.Bool().Draw(t, "sent ahead"):
		record.Attempts = append(record.Attempts, &messages.Attempt{Id: 1})
		record.Placement = &wire.Placement{Ahead: true}
	}
	key := records.OpenJob(id, at)
	if record.State.Final() {
		key = records.DoneJob(id, at)
	}
	var w records.Writes
	w.MoveAttemptsOut(id, at, record)
	w.Put(key, record)
	s.putAll(w)
}

// drawJobs stores a workflow, and gives all its jobs in full.
func drawJobs(t *rapid.T, s *store) (*query.Jobs, []*messages.Job) {
	var steps []*messages.Step
	var all []*messages.Job
	for number := range rapid.IntRange(1, 3).Draw(t, "steps") {
		name, count := fmt.Sprint("s", number), rapid.Int64Range(1, 10).Draw(t, "jobs")
		steps = append(steps, stepOf(name, count))
		c := &messages.Counts{}
		counters := map[messages.State]*int64{
			waiting: &c.Waiting, running: &c.Running, succeeded: &c.Succeeded, failed: &c.Failed, cancelled: &c.Cancelled, skipped: &c.Skipped,
		}
		progress := &wire.StepRecord{
			Counts: c, Round: 1, Tried: count - rapid.Int64Range(0, count).Draw(t, "untried"),
			Rest: rapid.SampledFrom([]messages.State{0, cancelled, skipped}).Draw(t, "rest"),
		}
		for index := int64(1); index <= count; index++ {
			params := []*messages.Param{{Name: "1", Value: fmt.Sprint(100 + index)}}
			job := &messages.Job{Step: name, Index: index, State: cmp.Or(progress.Rest, waiting), Params: params}
			if index <= progress.Tried {
				drawTried(t, s, records.JobID{Step: number, Index: index}, job)
			}
			*counters[job.State]++
			all = append(all, job)
		}
		if progress.Tried > 0 || progress.Rest != 0 {
			s.put(records.Step(id, number), progress)
		}
	}
	return addWorkflow(t, s, steps...), all
}

func trimmed(job *messages.Job, withResults, brief bool) *messages.Job {
	job = proto.CloneOf(job)
	if !withResults {
		job.Result = nil
	}
	if brief {
		job.Params, job.Attempts = nil, nil
	}
	return job
}

func requireJobs(t require.TestingT, want, got []*messages.Job) {
	equal := slices.EqualFunc(want, got, func(a, b *messages.Job) bool { return proto.Equal(a, b) })
	require.True(t, equal, "want %v\ngot %v", want, got)
}

func listAll(t require.TestingT, s *store, jobs *query.Jobs, request *messages.ListJobsRequest) (all []*messages.Job, pages int) {
	all = joinPages(t, request.PageSize, func(token string) ([]*messages.Job, string) {
		pages++
		request.PageToken = token
		page, err := jobs.List(s, request)
		require.NoError(t, err)
		return page.Jobs, page.NextPageToken
	})
	return all, pages
}

func TestPagesOfJobsJoinToTheWholeFilteredList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &store{}
		jobs, all := drawJobs(t, s)
		for _, states := range [][]messages.State{nil, {waiting}, {running}, {succeeded}, {failed}, {cancelled}, {skipped}, {running, failed}} {
			request := &messages.ListJobsRequest{
				States: states, PageSize: rapid.Int32Range(1, 12).Draw(t, "size"),
				WithResults: rapid.Bool().Draw(t, "results"), Brief: rapid.Bool().Draw(t, "brief"),
			}
			if rapid.Bool().Draw(t, "one step") {
				request.Step = rapid.SampledFrom(all).Draw(t, "step of").Step
			}
			if rapid.IntRange(0, 3).Draw(t, "one index") == 3 {
				request.Index = rapid.Int64Range(1, 11).Draw(t, "index")
			}
			var want []*messages.Job
			for _, job := range all {
				inPlace := cmp.Or(request.Step, job.Step) == job.Step && cmp.Or(request.Index, job.Index) == job.Index
				if inPlace && (states == nil || slices.Contains(states, job.State)) {
					want = append(want, trimmed(job, request.WithResults, request.Brief))
				}
			}
			got, _ := listAll(t, s, jobs, request)
			requireJobs(t, want, got)
		}
	})
}

// watchAll goes on from each response until one has the end.
func watchAll(t require.TestingT, s *store, jobs *query.Jobs, request *messages.WatchRequest, after int64) (all []*messages.Job, responses int) {
	for {
		response, err := jobs.Changes(s, request, after)
		require.NoError(t, err)
		all = append(all, response.Jobs...)
		responses++
		if response.Status.EndedAt != nil {
			require.Equal(t, response.Status.Version, response.Version)
			return all, responses
		}
		require.Greater(t, response.Version, after)
		after = response.Version
	}
}

func TestAWatchResumedAtAnyVersionMissesAndRepeatsNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &store{}
		jobs, all := drawJobs(t, s)
		const lastVersion = 6
		s.put(records.Status(id), &messages.WorkflowStatus{Id: id, Version: lastVersion, EndedAt: &timestamppb.Timestamp{}})
		s.put(records.Finished(id+1, 1), &wire.FinishedRecord{Steps: []int32{0}, Indexes: []int64{1}})
		request := &messages.WatchRequest{WithJobs: true, WithResults: rapid.Bool().Draw(t, "results"), Brief: rapid.Bool().Draw(t, "brief")}
		var since [lastVersion + 1][]*messages.Job
		for version := int64(1); version <= lastVersion; version++ {
			finished := &wire.FinishedRecord{}
			for _, job := range rapid.SliceOfN(rapid.SampledFrom(all), 0, 3).Draw(t, "finished") {
				finished.Steps = append(finished.Steps, int32(jobs.Plan.Step(job.Step).Number))
				finished.Indexes = append(finished.Indexes, job.Index)
				s.put(records.Finished(id, version), finished)
				for earlier := range version {
					since[earlier] = append(since[earlier], trimmed(job, request.WithResults, request.Brief))
				}
			}
		}
		for after := int64(-2); after <= lastVersion+1; after++ {
			got, _ := watchAll(t, s, jobs, request, after)
			requireJobs(t, since[min(max(after, 0), lastVersion)], got)
		}
		got, _ := watchAll(t, s, jobs, &messages.WatchRequest{}, 0)
		require.Empty(t, got, "no jobs were asked for")
	})
}

func TestResultsAsRunsHoldTheSuccessesOfBothLayouts(t *testing.T) {
	s := &store{}
	jobs := addWorkflow(t, s, stepOf("a", 5))
	s.put(records.Status(id), &messages.WorkflowStatus{Id: id, Version: 1})
	s.put(records.Step(id, 0), &wire.StepRecord{Tried: 5, Counts: &messages.Counts{Succeeded: 4, Failed: 1}})
	s.put(records.DoneJob(id, records.JobID{Index: 1}), &wire.JobRecord{State: succeeded, Result: []byte("one")})
	s.put(records.DoneJob(id, records.JobID{Index: 4}), &wire.JobRecord{State: failed, Error: "boom"})
	var w records.Writes
	var finishing records.Finishing
	finishing.Add(0, indexset.One(4))
	finishing.Add(0, indexset.One(1))
	w.PutSuccesses(id, []records.Success{
		{Job: records.JobID{Index: 5}, Attempt: 5, Result: []byte("five")},
		{Job: records.JobID{Index: 2}, Attempt: 2},
		{Job: records.JobID{Index: 3}, Attempt: 3, Result: []byte("three")},
	}, &finishing)
	w.PutFinished(id, 1, &finishing)
	s.putAll(w)

	got, err := jobs.Changes(s, &messages.WatchRequest{WithJobs: true, WithResults: true, Brief: true, ResultsAsRuns: true}, 0)
	require.NoError(t, err)
	requireJobs(t, []*messages.Job{{Step: "a", Index: 4, State: failed, Error: "boom"}}, got.Jobs)
	require.EqualExportedValues(t, []*messages.ResultRun{
		{Step: "a", FirstIndex: 1, Values: []byte("onethree"), Sizes: []int32{3, 0, 5}},
		{Step: "a", FirstIndex: 5, Values: []byte("five"), Sizes: []int32{4}},
	}, got.Results)
}

func TestLargeResultsAreSpreadOverSeveralAnswers(t *testing.T) {
	const count = 7
	s := &store{}
	jobs := addWorkflow(t, s, stepOf("large", count))
	s.put(records.Status(id), &messages.WorkflowStatus{Id: id, Version: count, EndedAt: &timestamppb.Timestamp{}})
	s.put(records.Step(id, 0), &wire.StepRecord{Tried: count, Counts: &messages.Counts{Succeeded: count}})
	for index := int64(1); index <= count; index++ {
		s.put(records.DoneJob(id, records.JobID{Index: index}), &wire.JobRecord{State: succeeded, Result: make([]byte, 1<<20)})
		s.put(records.Finished(id, index), &wire.FinishedRecord{Steps: []int32{0}, Indexes: []int64{index}})
	}
	requireSpread := func(got []*messages.Job, answers int) {
		require.Greater(t, answers, 1)
		var indexes []int64
		for _, job := range got {
			indexes = append(indexes, job.Index)
		}
		require.Equal(t, []int64{1, 2, 3, 4, 5, 6, 7}, indexes)
	}
	requireSpread(listAll(t, s, jobs, &messages.ListJobsRequest{PageSize: 100, WithResults: true}))
	requireSpread(watchAll(t, s, jobs, &messages.WatchRequest{WithJobs: true, WithResults: true}, 0))
}

func TestAFilterDoesNotReadJobsThatCannotPassIt(t *testing.T) {
	const count = 1_000_000
	s := &store{}
	jobs := addWorkflow(t, s, stepOf("many", count))
	s.put(records.Step(id, 0), &wire.StepRecord{Tried: count, Counts: &messages.Counts{Succeeded: count - 1, Running: 1}})
	s.put(records.OpenJob(id, records.JobID{Index: count / 2}), &wire.JobRecord{State: running})
	for state, want := range map[messages.State]int{running: 1, failed: 0} {
		got, _ := listAll(t, s, jobs, &messages.ListJobsRequest{PageSize: 10, States: []messages.State{state}})
		require.Len(t, got, want)
	}
	require.Less(t, s.reads, 100)
}

func TestAJobWhoseRecordIsMissingIsDataLoss(t *testing.T) {
	s := &store{}
	jobs := addWorkflow(t, s, stepOf("a", 1))
	s.put(records.Step(id, 0), &wire.StepRecord{Tried: 1, Counts: &messages.Counts{Succeeded: 1}})
	s.put(records.Finished(id, 1), &wire.FinishedRecord{Steps: []int32{0}, Indexes: []int64{1}})
	_, err := jobs.List(s, &messages.ListJobsRequest{})
	require.Equal(t, messages.Refusal_CODE_DATA_LOSS, messages.CodeOf(err))
	_, err = jobs.Changes(s, &messages.WatchRequest{WithJobs: true}, 0)
	require.Equal(t, messages.Refusal_CODE_DATA_LOSS, messages.CodeOf(err))
}

func TestAnUnknownStepOrABadTokenIsRefused(t *testing.T) {
	s := &store{}
	jobs := addWorkflow(t, s, stepOf("a", 1))
	_, err := jobs.List(s, &messages.ListJobsRequest{Step: "b"})
	require.Equal(t, messages.Refusal_CODE_NOT_FOUND, messages.CodeOf(err))
	for _, token := range []string{"x", "0", "-1.1", "0.0"} {
		_, err = jobs.List(s, &messages.ListJobsRequest{PageToken: token})
		require.Equal(t, messages.Refusal_CODE_INVALID, messages.CodeOf(err), token)
		_, err = query.Workflows(s, &messages.ListWorkflowsRequest{PageToken: token})
		require.Equal(t, messages.Refusal_CODE_INVALID, messages.CodeOf(err), token)
	}
}
