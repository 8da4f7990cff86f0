package dashboard

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func TestTheGridAndTheHistogramsShowWhatStandsOut(t *testing.T) {
	s := newSimulated(t, testkit.Workers(4), testkit.Commands(func(c testkit.Command) testkit.Exit {
		exit := testkit.Exit{After: time.Duration(8+c.Index%5) * time.Second, Memory: (40 + c.Index) << 20}
		switch {
		case c.Step == "trim" && c.Index == 4:
			exit.After = 90 * time.Second
		case c.Step == "align" && (c.Index == 7 || c.Index == 58):
			exit.Memory = 1 << 30
		}
		return exit
	}))
	needs := &messages.Needs{Memory: new(int64(256 << 20)), EnforceMemory: new(true)}
	s.submit("variants",
		&messages.Step{Name: "call", Run: []string{"call"}, Each: follows("align")},
		&messages.Step{Name: "trim", Run: []string{"trim"}, Each: upTo(60), Estimate: durationpb.New(15 * time.Second)},
		&messages.Step{Name: "align", Run: []string{"align"}, Each: follows("trim"), Needs: needs, Timeout: durationpb.New(time.Minute)},
		&messages.Step{Name: "stuck", Run: []string{"stuck"}, Needs: &messages.Needs{Gpus: new(1.0)}})
	s.advance(time.Hour)
	b := s.open("workflows/1/grid")
	b.sees(".grid thead b", "trim|align|call")
	require.Equal(t, "1 min 30 s", b.text(".cell.slow"))
	b.photograph("grid-of-60")
	b.clicks(".pager a", "Next")
	b.sees(".grid tbody th", "51|52")
	b.clicks(".choice a", "slow")
	b.until("only the slow item", func() bool { return b.text(".grid tbody th") == "4" })
	b.clicks(".choice a", "failed")
	b.sees(".grid tbody th", "7|58")
	b.sees(".grid tbody tr", "out of memoryskipped")
	b.clicks(".cell", "align #58")
	b.sees("h1", "align #58")
	b.sees(".heading .badge", "out of memory")

	b.goesTo("workflows/1/usage")
	b.sees(".asked", "estimate 15 s|timeout 1 min|asked for 256 MiB")
	b.sees(".badge", "2 out of memory")
	b.photograph("usage-of-60")
	change := &messages.Change{Needs: &messages.Needs{Memory: new(int64(512 << 20))}}
	_, err := messages.Call(t.Context(), s, &messages.SetRequest{Workflow: &messages.WorkflowRef{Id: 1}, Step: "align", Change: change})
	require.NoError(t, err)
	b.sees(".asked", "asked for 512 MiB")
}

func TestSchedulesDelayedWorkflowsAndLimitsAreShown(t *testing.T) {
	s := newSimulated(t, testkit.JobsTake(10*time.Minute))
	step := &messages.Step{Name: "a", Run: []string{"backup", hostile}}
	_, err := messages.Call(t.Context(), s, &messages.PutScheduleRequest{
		Schedule: &messages.Schedule{Name: "hourly", Cron: "@every 1h"}, Workflow: &messages.Workflow{Steps: []*messages.Step{step}},
	})
	require.NoError(t, err)
	s.advance(80 * time.Minute)
	s.submitWorkflow(&messages.Workflow{Name: "tonight", StartIn: durationpb.New(5 * time.Hour), Steps: []*messages.Step{step}})
	s.submit("", &messages.Step{Name: "load", Run: []string{"load"}, Each: upTo(5), Limits: []*messages.Limit{{Key: "database", Count: 1}}})
	s.advance(time.Second)
	b := s.open("workflows")
	b.sees("td .badge", "delayed")
	b.types("4")
	b.sees(".schedule", "@every 1h (UTC) · 1 run")
	b.sees(".schedule .badge", "succeeded")
	b.sees(".findings li", "tonight 1 jobstarts in 4 h 59 min")
	b.sees(".findings li", "database 1 of 1 running4 waiting")
	b.photograph("schedules-in-use")
	b.clicks(".schedule a", "")
	b.sees("h1", "hourly")

	_, err = messages.Call(t.Context(), s, &messages.RemoveScheduleRequest{Name: "hourly"})
	require.NoError(t, err)
}

func TestTheNewerViewsWorkOnAStoppedDirectory(t *testing.T) {
	s := newSite(t)
	s.wait(s.submit("", &messages.Step{Name: "a", Run: []string{"true"}, Each: each("x")}, &messages.Step{Name: "b", Run: []string{"echo"}, Each: follows("a")}))
	require.NoError(t, s.node.Close())
	require.Equal(t, "succeeded", get[grid](s, "workflows/1/grid").Rows[0].Cells[1].Standing)
	require.Len(t, get[usagePage](s, "workflows/1/usage").Steps, 2)
	require.Equal(t, "echo x", get[jobDetail](s, "workflows/1/job?step=b").Invocation.Command)
	require.Contains(t, get[timetable](s, "schedules").Limits.Trouble, "running node")
}

// firstRelease is a server that lacks the later methods, and ignores the request for an invocation.
type firstRelease struct{ messages.Client }

func (f firstRelease) Do(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
	switch request := request.(type) {
	case *messages.GetUsageRequest, *messages.ListSchedulesRequest, *messages.ListLimitsRequest:
		return messages.Refuse(messages.Refusal_CODE_INVALID, "the server does not know this request; upgrade it")
	case *messages.ListJobsRequest:
		request.WithInvocation = false
	}
	return f.Client.Do(ctx, request, receive)
}

func TestTheNewerViewsSayWhatAnOlderServerLacks(t *testing.T) {
	s := newSimulated(t)
	s.wait(s.submit("", &messages.Step{Name: "a", Run: []string{"a"}}))
	b := serveSite(t, s, Fixed(firstRelease{s}), s.now).open("schedules")
	b.sees(".note", "upgrade it|No workflow waits")
	b.goesTo("workflows/1/usage")
	b.sees(".empty", "upgrade it")
	b.goesTo("workflows/1/job")
	b.sees(".note", "does not give a job’s command")
}
