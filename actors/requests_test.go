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
		{{Name: "c", Env: map[string]string{"A": "b"}, Candidates: []*messages.Candidate{{Shell: "a", Needs: cpus(64)}, {Run: []string{"b"}}}}},
	} {
		seed, _ := proto.Marshal(&messages.SubmitRequest{Key: "k", Workflow: &messages.Workflow{
			Steps: steps, CancelWhen: &messages.Detector{File: "stop", Deadline: dur(time.Hour)},
		}})
		f.Add(seed)
	}
	system := actors.NewSystem(hclog.NewNullLogger())
	f.Fuzz(func(t *testing.T, data []byte) {
		request := &messages.SubmitRequest{}
		if proto.Unmarshal(data, request) != nil {
			return
		}
		var log strings.Builder
		world := &obliging{answer: &wire.Report{}}
		rt := actors.Runtime{System: system, Clock: world, Logger: hclog.New(&hclog.LoggerOptions{Output: &log}), Dispatcher: actor.NewSynchronizedDispatcher(300)}
		leader := actors.SpawnLeader(rt, actors.LeaderConfig{Store: world, Executor: world, Term: 1})
		defer func() { <-leader.Stop() }()
		peer, _ := system.ProcessRegistry.Add(world, system.ProcessRegistry.NextId())
		defer system.ProcessRegistry.Remove(peer)
		serve := func(request proto.Message) error { return leader.Serve(request, answeredAlready, ignore) }
		system.Root.Send(leader.PID(), &actors.Received{Peer: peer, Frame: helloFrame()})
		require.NoError(t, serve(&messages.UploadRequest{Id: "u", Values: []string{"a"}}))
		if err := serve(request); err != nil {
			require.Equal(t, messages.Refusal_CODE_INVALID, messages.CodeOf(err), "%v", err)
			return
		}
		for _, next := range []proto.Message{
			&messages.WhyRequest{Workflow: ref(1)}, &messages.ListJobsRequest{Workflow: ref(1), PageSize: 20}, request,
			&messages.RetryRequest{Workflow: ref(1)}, &messages.GetWorkflowRequest{Workflow: ref(1), WithSteps: true, WithSpec: true},
			&messages.CancelRequest{Workflow: ref(1)}, &messages.ListJobsRequest{Workflow: ref(1), PageSize: 20, WithResults: true},
		} {
			report := world.answer
			world.answer = &wire.Report{}
			system.Root.Send(leader.PID(), &actors.Received{Peer: peer, Frame: reportFrame(report)})
			if err := serve(next); messages.CodeOf(err) != messages.Refusal_CODE_CONFLICT && !errors.Is(err, errPending) && (next != request || request.Key != "") {
				require.NoError(t, err, "%T", next)
			}
		}
		require.NotContains(t, log.String(), "panicked")
	})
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
			Name: "w", Instance: 1, Slots: 9, Commands: true, Functions: []string{"f"}, Capacity: &messages.Resources{MilliCpus: 9000, GpuIds: []string{"0"}},
		},
	}}}
}

func reportFrame(report *wire.Report) *wire.WorkerFrame {
	return &wire.WorkerFrame{Session: 1, Body: &wire.WorkerFrame_Report{Report: report}}
}
