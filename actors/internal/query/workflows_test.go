package query_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/actors/internal/query"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestAPageHasADefaultSizeAndALargest(t *testing.T) {
	for asked, want := range map[int32]int{-1: 1000, 0: 1000, 1: 1, 5000: 5000, 5001: 5000} {
		require.Equal(t, want, query.PageSize(asked, 5000))
	}
}

func TestPagesOfWorkflowsJoinToTheWholeListNewestFirst(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &store{}
		request := &messages.ListWorkflowsRequest{PageSize: rapid.Int32Range(1, 8).Draw(t, "size"), Live: rapid.Bool().Draw(t, "live only")}
		var last int64
		submit := func(gap int64, live bool) {
			last += gap
			s.put(records.Cluster(), &wire.ClusterRecord{LastWorkflow: last})
			s.put(records.Status(last), &messages.WorkflowStatus{Id: last})
			if live {
				s.put(records.Live(last), nil)
			}
		}
		var want []int64
		// Forgetting leaves small gaps between the ids, and a restore leaves a large one.
		for _, gap := range rapid.SliceOfN(rapid.SampledFrom([]int64{1, 1, 2, 7, 1 << 32}), 0, 30).Draw(t, "gaps") {
			live := rapid.Bool().Draw(t, "live")
			submit(gap, live)
			if live || !request.Live {
				want = slices.Insert(want, 0, last)
			}
		}
		got := joinPages(t, request.PageSize, func(token string) (ids []int64, next string) {
			request.PageToken = token
			page, err := query.Workflows(s, request)
			require.NoError(t, err)
			for _, status := range page.Workflows {
				ids = append(ids, status.Id)
			}
			submit(1, true) // A newer workflow does not shift the pages that follow.
			return ids, page.NextPageToken
		})
		require.Equal(t, want, got)
	})
}

func TestATokenFarAboveTheLastWorkflowCostsFewReads(t *testing.T) {
	s := &store{}
	s.put(records.Cluster(), &wire.ClusterRecord{LastWorkflow: 1})
	s.put(records.Status(1), &messages.WorkflowStatus{Id: 1})
	page, err := query.Workflows(s, &messages.ListWorkflowsRequest{PageToken: "9223372036854775807"})
	require.NoError(t, err)
	require.Len(t, page.Workflows, 1)
	require.Less(t, s.reads, 100)
}

func TestPagesOfWorkersJoinToTheWholeListByName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &store{}
		names := rapid.SliceOfDistinct(rapid.StringMatching(`[ab]{1,3}`), rapid.ID).Draw(t, "names")
		slices.Sort(names)
		var want []*messages.WorkerStatus
		for _, name := range names {
			info, draining := &messages.WorkerInfo{Name: name}, rapid.Bool().Draw(t, "draining")
			s.put(records.Worker(name), &wire.WorkerRecord{Info: info, Draining: draining})
			want = append(want, &messages.WorkerStatus{Info: info, Draining: draining, State: messages.WorkerState_WORKER_STATE_OFFLINE})
		}
		size := rapid.Int32Range(1, 5).Draw(t, "size")
		require.EqualExportedValues(t, want, joinPages(t, size, func(token string) ([]*messages.WorkerStatus, string) {
			page, err := query.Workers(s, &messages.ListWorkersRequest{PageSize: size, PageToken: token})
			require.NoError(t, err)
			return page.Workers, page.NextPageToken
		}))
	})
}

func TestAWorkflowComesWithOnlyWhatWasAskedFor(t *testing.T) {
	s := &store{}
	addWorkflow(t, s, stepOf("begun", 2), stepOf("untouched", 3))
	s.put(records.Step(id, 0), &wire.StepRecord{State: failed, Reason: "why", Counts: &messages.Counts{Failed: 2}})
	steps := []*messages.StepStatus{
		{Name: "begun", State: failed, Reason: "why", Counts: &messages.Counts{Failed: 2}},
		{Name: "untouched", State: waiting, Counts: &messages.Counts{Waiting: 3}},
	}
	for withSteps, want := range map[bool][]*messages.StepStatus{true: steps, false: nil} {
		for _, withSpec := range []bool{false, true} {
			got, err := query.Workflow(s, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: id}, WithSteps: withSteps, WithSpec: withSpec})
			require.NoError(t, err)
			require.EqualValues(t, id, got.Status.Id)
			require.Equal(t, withSpec, got.Spec != nil)
			require.EqualExportedValues(t, want, got.Steps)
		}
	}
}

func TestWhyNamesWhatEachStepWaitsForWithTheReadyOnesFirst(t *testing.T) {
	s := &store{}
	steps := []*messages.Step{
		stepOf("done", 1), stepOf("one", 1, "done", "ready"), stepOf("two", 2, "one", "ready"), stepOf("ready", 5), stepOf("free", 1, "done"),
	}
	addWorkflow(t, s, steps...)
	s.put(records.Step(id, 0), &wire.StepRecord{State: succeeded, Counts: &messages.Counts{Succeeded: 1}})
	s.put(records.Step(id, 3), &wire.StepRecord{State: running, Counts: &messages.Counts{Running: 1, Waiting: 4}})
	why := func() (lines []string) {
		waits, err := query.Why(s, &messages.WhyRequest{Workflow: &messages.WorkflowRef{Id: id}})
		require.NoError(t, err)
		for i, wait := range waits.Response.Waits {
			require.Equal(t, wait.Step == "ready", i < len(waits.Ready))
			lines = append(lines, fmt.Sprintf("%s (%d) %s", wait.Step, wait.Jobs, wait.Reason))
		}
		return lines
	}
	require.Equal(t, []string{
		"ready (4) is ready, but no node is running",
		`one (1) waits for step "ready"`,
		`two (2) waits for step "one" and 1 more`,
		"free (1) is about to start",
	}, why())

	s.put(records.Spec(id), &messages.Workflow{Steps: steps, After: []int64{2, 3}})
	s.put(records.Live(2), nil)
	require.Contains(t, why(), "free (1) waits for workflow 2")

	s.put(records.Status(id), &messages.WorkflowStatus{Id: id, State: cancelled})
	require.Empty(t, why())
}

func TestAFilteredPageLooksAtOnlySoManyWorkflows(t *testing.T) {
	const kept, forgotten = 45_000, 1 << 32
	s := &store{}
	s.put(records.Cluster(), &wire.ClusterRecord{LastWorkflow: kept + forgotten})
	for id := int64(2); id <= kept; id++ {
		s.put(records.Status(id), &messages.WorkflowStatus{Id: id, State: succeeded})
	}
	s.put(records.Status(1), &messages.WorkflowStatus{Id: 1, State: failed})
	request := &messages.ListWorkflowsRequest{States: []messages.State{failed}}
	for _, want := range []int{0, 0, 1} {
		s.reads = 0
		page, err := query.Workflows(s, request)
		require.NoError(t, err)
		require.Len(t, page.Workflows, want)
		require.Less(t, s.reads, 21_000)
		request.PageToken = page.NextPageToken
	}
	require.Empty(t, request.PageToken)
}
