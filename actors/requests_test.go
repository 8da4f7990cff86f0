package actors_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// obliging is a world whose peer notes what a worker would answer: every attempt prints two lines, or fails.
type obliging struct {
	puppet
	answer *wire.Report
}

func (w *obliging) SendUserMessage(_ *actor.PID, frame any) {
	actions := frame.(*wire.LeaderFrame).GetActions()
	for _, a := range actions.GetAssignments() {
		outcome := messages.Outcome_OUTCOME_SUCCEEDED
		if strings.HasPrefix(a.Step, "x") {
			outcome = messages.Outcome_OUTCOME_FAILED
		}
		w.answer.Seen, w.answer.Results = a.Sequence, append(w.answer.Results, &wire.Result{Attempt: a.Attempt, Outcome: outcome, Value: []byte("\x03a\nb")})
	}
	for _, mail := range actions.GetMail() {
		w.answer.Mail = append(w.answer.Mail, &wire.Mail{Kind: mail.Kind, Workflow: mail.Workflow, Step: mail.Step, Round: mail.Round, Port: 1})
	}
}

// FuzzSubmit submits any workflow, runs some of it, and looks at it and steers it in every way. It is refused as
// invalid, or else no request fails and no actor panics.
func FuzzSubmit(f *testing.F) {
	table := &messages.Each{Sources: []*messages.Source{
		{Columns: []string{"a", "b"}, Values: []string{"1", "2"}}, {Upload: &messages.UploadedTable{Id: "u", Rows: 1}, Zip: true},
		{Range: &messages.Range{First: -1, Last: 3, Stride: 2, Width: 2}},
	}}
	for _, steps := range [][]*messages.Step{
		{batch("split", 2, 0, exclusive, retries(1)), batch("each", 1, 0, from("split"), gather("f"), needs(gpus(0.5))), {Function: "f", Input: "7"}},
		{gang("gang", 2, time.Second), {Name: "x", Shell: "echo {a} {2.}", Each: table, MaxFailsPercent: 50, MaxParallel: 2, AfterAny: []string{"gang"}}},
		{gang("x", 3, 0, retries(1)), {Function: "f", After: []string{"x"}, Timeout: dur(time.Second), Priority: -1}},
		{
			{Name: "a", Bash: "echo {} > {out}", Each: table, Outputs: []*messages.Output{{Name: "out", Path: "/o/{#}"}}, Inputs: []string{"/i/*"}},
			{Name: "x", Shell: "cat {a.out}", Each: &messages.Each{Follow: []string{"a"}}, Retries: 1, RetryDelay: &messages.RetryDelay{First: dur(time.Second)}},
			{Name: "r", Run: []string{"p"}, Resident: true, ItemsPerJob: 2, Each: table, ExpandedEnv: map[string]string{"A": "${B:-$C}"}},
		},
		{{Name: "c", Env: map[string]string{"A": "b"}, Candidates: []*messages.Candidate{{Shell: "a", Needs: cpus(64)}, {Run: []string{"b"}}}}},
	} {
		seed, _ := proto.Marshal(&messages.SubmitRequest{Key: "k", Workflow: &messages.Workflow{
			Steps: steps, CancelWhen: &messages.Detector{File: "stop", Deadline: dur(time.Hour)},
		}})
		f.Add(seed)
	}
	for _, request := range withEachField(&messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{batch("x", 2, 0)}}}) {
		seed, _ := proto.Marshal(request)
		f.Add(seed)
	}
	system := actors.NewSystem(hclog.NewNullLogger())
	f.Fuzz(func(t *testing.T, data []byte) {
		request := &messages.SubmitRequest{}
		if proto.Unmarshal(data, request) != nil {
			return
		}
		l := newObligedLeader(t, system)
		require.NoError(t, l.serve(&messages.UploadRequest{Id: "u", Values: []string{"a"}}))
		if err := l.serve(request); err != nil {
			if len(request.GetWorkflow().GetAfter()) == 0 && request.GetWorkflow().GetUpdates() == 0 {
				require.Equal(t, messages.Refusal_CODE_INVALID, messages.CodeOf(err), "%v", err)
			}
			return
		}
		for _, next := range []proto.Message{
			&messages.WhyRequest{Workflow: ref(1)}, &messages.ListJobsRequest{Workflow: ref(1), PageSize: 20}, request,
			&messages.RetryRequest{Workflow: ref(1)}, &messages.GetWorkflowRequest{Workflow: ref(1), WithSteps: true, WithSpec: true},
			&messages.CancelRequest{Workflow: ref(1)}, &messages.ListJobsRequest{Workflow: ref(1), PageSize: 20, WithResults: true},
		} {
			l.report()
			if err := l.serve(next); messages.CodeOf(err) != messages.Refusal_CODE_CONFLICT && !errors.Is(err, errPending) && (next != request || request.Key != "") {
				require.NoError(t, err, "%T", next)
			}
		}
	})
}

// FuzzRequests makes any request of a leader that has a schedule, and a workflow whose jobs are in every state. Whatever the
// answer, it is no internal error, no actor panics, and the workflow can still be read.
func FuzzRequests(f *testing.F) {
	workflow := &messages.Workflow{Steps: []*messages.Step{batch("a", 20, 0), batch("x", 20, 0, retries(1)), batch("z", 2, 0, gather("a"))}}
	schedule := &messages.PutScheduleRequest{Schedule: &messages.Schedule{Name: "a", Cron: "0 3 * * *"}, Workflow: &messages.Workflow{Steps: workflow.Steps[:1]}}
	jobs := &messages.JobSelection{Step: "x", Indexes: []*messages.IndexRange{{First: 1, Last: 3}}}
	kinds := []proto.Message{
		&messages.ListWorkflowsRequest{}, &messages.ListJobsRequest{Workflow: ref(1), Step: "a"}, &messages.WatchRequest{Workflow: ref(1), WithJobs: true},
		&messages.WatchOutcomesRequest{Workflows: []int64{1}}, &messages.PauseRequest{Workflow: ref(1)}, &messages.SetRequest{Workflow: ref(1)},
		&messages.CancelJobsRequest{Workflow: ref(1), Jobs: jobs}, &messages.RetryJobsRequest{Workflow: ref(1), Jobs: jobs},
		&messages.GetUsageRequest{Workflow: ref(1)}, &messages.GetDemandRequest{}, &messages.ListLimitsRequest{}, schedule,
		&messages.ListSchedulesRequest{}, &messages.PauseScheduleRequest{Name: "a"}, &messages.RemoveScheduleRequest{Name: "a"},
		&wire.ForJobRequest{}, &messages.SubmitManyRequest{Submits: []*messages.SubmitRequest{{Workflow: workflow}}},
	}
	for kind, base := range kinds {
		variants := withEachField(base)
		// The fields of a whole workflow are FuzzSubmit's.
		for _, request := range append(variants[:min(len(variants), 20)], base) {
			seed, _ := proto.Marshal(request)
			f.Add(uint8(kind), seed)
		}
	}
	system := actors.NewSystem(hclog.NewNullLogger())
	f.Fuzz(func(t *testing.T, kind uint8, data []byte) {
		request := kinds[int(kind)%len(kinds)].ProtoReflect().New().Interface()
		if proto.Unmarshal(data, request) != nil {
			return
		}
		l := newObligedLeader(t, system)
		require.NoError(t, l.serve(&messages.SubmitRequest{Workflow: workflow}))
		require.NoError(t, l.serve(schedule))
		for range 2 {
			l.report()
			l.report()
			if err := l.serve(request); err != nil && !errors.Is(err, errPending) {
				require.NotContains(t, []messages.Refusal_Code{messages.Refusal_CODE_UNSPECIFIED, messages.Refusal_CODE_DATA_LOSS}, messages.CodeOf(err), "%v", err)
			}
		}
		l.report()
		require.NoError(t, l.serve(&messages.ListJobsRequest{Workflow: ref(1)}))
	})
}

// obligedLeader is a leader with one worker in an [obliging] world. Its test fails if an actor panics.
type obligedLeader struct {
	*actors.Leader
	system *actor.ActorSystem
	world  *obliging
	peer   *actor.PID
}

func newObligedLeader(t *testing.T, system *actor.ActorSystem) obligedLeader {
	var log strings.Builder
	world := &obliging{answer: &wire.Report{}}
	rt := actors.Runtime{System: system, Clock: world, Logger: hclog.New(&hclog.LoggerOptions{Output: &log}), Dispatcher: actor.NewSynchronizedDispatcher(300)}
	l := obligedLeader{Leader: actors.SpawnLeader(rt, actors.LeaderConfig{Store: world, Executor: world, Term: 1}), system: system, world: world}
	l.peer, _ = system.ProcessRegistry.Add(world, system.ProcessRegistry.NextId())
	t.Cleanup(func() {
		system.ProcessRegistry.Remove(l.peer)
		<-l.Stop()
		require.NotContains(t, log.String(), "panicked")
	})
	system.Root.Send(l.PID(), &actors.Received{Peer: l.peer, Frame: helloFrame()})
	return l
}

func (l obligedLeader) serve(request proto.Message) error {
	return l.Serve(request, answeredAlready, ignore)
}

// report has the worker answer all that it has been sent.
func (l obligedLeader) report() {
	report := l.world.answer
	l.world.answer = &wire.Report{}
	l.system.Root.Send(l.PID(), &actors.Received{Peer: l.peer, Frame: reportFrame(report)})
}

var errPending = errors.New("the request has not been answered")

// answeredAlready is the wait of a leader whose actors run on the caller's goroutine.
func answeredAlready(done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	default:
		return errPending
	}
}

func helloFrame() *wire.WorkerFrame {
	return &wire.WorkerFrame{Session: 1, Body: &wire.WorkerFrame_Hello{Hello: &wire.Hello{
		Heartbeat: &wire.Heartbeat{Quality: 1, Accepting: true},
		Info: &messages.WorkerInfo{
			Name: "w", Instance: 1, Slots: 16, Commands: true, Functions: []string{"f"}, Capacity: &messages.Resources{MilliCpus: 16_000, Memory: 1 << 30, GpuIds: []string{"0"}},
			Features: feature.OfWorker(),
		},
	}}}
}

func reportFrame(report *wire.Report) *wire.WorkerFrame {
	return &wire.WorkerFrame{Session: 1, Body: &wire.WorkerFrame_Report{Report: report}}
}
