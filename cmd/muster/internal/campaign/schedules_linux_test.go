package campaign

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// scheduledScript takes longer than the pace of the schedule "alone", which so has to skip.
const scheduledScript = `echo "$MUSTER_WORKFLOW $MUSTER_DUE_AT $(date +%s%N)" >> scheduled; sleep 2.5`

var schedules = []*messages.Schedule{{Name: "alone", Cron: "@every 2s"}, {Name: "overlapping", Cron: "@every 3s", AllowOverlap: true}}

func (s *sideLoads) addSchedules(ctx context.Context) {
	for _, schedule := range schedules {
		step := &messages.Step{Run: []string{"sh", "-c", scheduledScript}, Cwd: s.dir, Needs: noCore()}
		_, err := messages.Call(ctx, s.client, &messages.PutScheduleRequest{Schedule: schedule, Workflow: &messages.Workflow{Steps: []*messages.Step{step}}})
		require.NoError(s.t, err)
	}
}

// checkSchedules ends the schedules, and compares their runs with what the jobs noted.
func (s *sideLoads) checkSchedules(ctx context.Context) {
	for _, schedule := range schedules {
		require.NoError(s.t, cluster.PauseSchedule(ctx, s.client, schedule.Name))
	}
	listed, err := messages.Call(ctx, s.client, &messages.ListSchedulesRequest{})
	require.NoError(s.t, err)
	require.Len(s.t, listed.Schedules, len(schedules))
	runs := map[int64]*messages.WorkflowStatus{}
	for _, status := range listed.Schedules {
		s.workflows.Add(status.Runs)
		for _, run := range s.checkRuns(ctx, status) {
			runs[run.Id] = run
		}
	}

	notes, err := os.ReadFile(filepath.Join(s.dir, "scheduled"))
	require.NoError(s.t, err)
	for line := range strings.Lines(string(notes)) {
		var workflow, nanos int64
		var due string
		if _, err := fmt.Sscan(line, &workflow, &due, &nanos); err != nil {
			// TERM can take the date command and leave its shell a moment longer.
			continue
		}
		dueAt := runs[workflow].GetDueAt().AsTime()
		assert.Equal(s.t, dueAt.Format(time.RFC3339), due, "a job of workflow %d had another due time", workflow)
		assert.GreaterOrEqual(s.t, nanos, dueAt.UnixNano(), "a job of workflow %d started before its due time", workflow)
		s.seen.add("scheduled jobs")
	}
}

// checkRuns gives the runs of a paused schedule, once they have ended.
func (s *sideLoads) checkRuns(ctx context.Context, status *messages.ScheduleStatus) (runs []*messages.WorkflowStatus) {
	name := status.Schedule.Name
	for run, err := range cluster.List(ctx, s.client, &messages.ListWorkflowsRequest{Name: name}) {
		require.NoError(s.t, err)
		runs = append(runs, run)
		if run.EndedAt == nil {
			require.NoError(s.t, s.awaitEnd(ctx, run.Id))
		}
	}
	slices.Reverse(runs)
	require.NotEmpty(s.t, runs)
	assert.Len(s.t, runs, int(status.Runs), "the runs of the schedule %s", name)
	for i, run := range runs[1:] {
		last := runs[i]
		assert.Greater(s.t, run.DueAt.Seconds, last.DueAt.Seconds, "the due time of workflow %d had come before", run.Id)
		if !status.Schedule.AllowOverlap {
			assert.True(s.t, last.EndedAt != nil && !last.EndedAt.AsTime().After(run.SubmittedAt.AsTime()), "workflow %d was made beside the last run", run.Id)
		}
	}
	return runs
}
