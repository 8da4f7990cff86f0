package report_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/messages"
)

func TestJobsShowTheirProgressAndTheirDelays(t *testing.T) {
	running, waiting := messages.State_STATE_RUNNING, messages.State_STATE_WAITING
	later := timestamppb.New(time.Now().Add(48 * time.Hour))
	var out strings.Builder
	_, err := report.Jobs(&out, &messages.Workflow{}, report.Each([]*messages.Job{
		{State: running, Progress: &messages.Progress{Done: 3, Total: 10, Note: "a\x1b[2Jb"}},
		{State: running, Progress: &messages.Progress{Note: "loading"}},
		{State: running, Parked: true, Progress: &messages.Progress{Done: 1, Total: 2}},
		{State: waiting, StartsAt: later, Attempts: []*messages.Attempt{{Number: 1, Outcome: messages.Outcome_OUTCOME_FAILED}}},
		{State: waiting, StartsAt: later, Attempts: []*messages.Attempt{{Number: 500, Outcome: messages.Outcome_OUTCOME_SNOOZED}}},
	}))
	require.NoError(t, err)
	require.Contains(t, out.String(), `running (3/10 a\x1b[2Jb)`)
	require.Contains(t, out.String(), "running (loading)")
	require.Contains(t, out.String(), "running (parked, 1/2)")
	require.Contains(t, out.String(), "waiting (retry in 2d)")
	require.Regexp(t, `waiting \(snoozed for 2d\) +500 `, out.String())
}
