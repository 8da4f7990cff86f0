package virtualtest

import (
	"crypto/sha256"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/link"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// stagedWorker is a real Worker actor on a real link. A process cannot run in virtual time, so its executor only makes
// the calls of a staged job whose file "out" has a fixed content.
type stagedWorker struct {
	world  *World
	remote *client.Remote
	output string
	// delay comes between a job's last call and its result.
	delay time.Duration
	jobs  sync.WaitGroup
}

const stagedInstance = 7

func (w *World) workStaged(output string, delay time.Duration) {
	token, err := credentials.ParseToken(w.Servers[0].Token("worker"))
	require.NoError(w.T, err)
	book, err := rpc.NewAddressBook(token.Addresses)
	require.NoError(w.T, err)
	dialer, logger := rpc.TokenDialer(token).Over(w.Net.Host("w")), w.Logger("w")
	worker := &stagedWorker{world: w, remote: client.NewRemote(dialer, book, 0, logger), output: output, delay: delay}
	runtime := actors.Runtime{System: actors.NewSystem(logger), Clock: bubbleClock{}, Logger: logger}
	line := link.NewDialer(runtime.System, link.Route{Dialer: dialer, AddressBook: book}, nil)
	actor := actors.SpawnWorker(runtime, actors.WorkerConfig{Link: line, Executor: worker, Info: &messages.WorkerInfo{
		Name: "w", Instance: stagedInstance, Slots: 1, Commands: true, Features: feature.OfWorker(),
		Capacity: &messages.Resources{MilliCpus: 1000, Memory: 1 << 30},
	}})
	w.T.Cleanup(func() {
		worker.jobs.Wait()
		actor.Leave()
		<-actor.Done()
		line.Close()
		worker.remote.Close()
		runtime.System.Shutdown()
	})
}

func (s *stagedWorker) Start(assignment *wire.Assignment, _ time.Time, report func(proto.Message)) actors.Execution {
	s.jobs.Go(func() {
		result := &wire.Result{Attempt: assignment.Attempt, Outcome: messages.Outcome_OUTCOME_SUCCEEDED, ExitCode: new(int32(0))}
		assert.NoError(s.world.T, s.run(assignment, result))
		time.Sleep(s.delay)
		report(result)
	})
	return s
}

func (s *stagedWorker) run(assignment *wire.Assignment, result *wire.Result) error {
	caller := &wire.Caller{Workflow: assignment.Workflow, Attempt: assignment.Attempt, Instance: stagedInstance}
	job := &wire.StagedCaller{Caller: caller, Step: assignment.Step, Index: assignment.Index}
	var opened *wire.OpenJobResponse
	err := s.remote.DoForJob(s.world.Ctx, caller, &wire.OpenJobRequest{Job: job, Platform: "virtual/time"}, func(response proto.Message) error {
		opened = response.(*wire.OpenJobResponse)
		return nil
	})
	result.ReuseKey = opened.GetReuseKey()
	if reuse := opened.GetReuse(); reuse != nil {
		result.Reused, result.Outputs = true, reuse.GetOutputs()
		return nil
	}
	hash, size := sha256.Sum256([]byte(s.output)), int64(len(s.output))
	result.Outputs = []*messages.StagedFile{{Path: "out", Hash: hash[:], Size: size}}
	send := &messages.SendFilesRequest{Pieces: []*messages.FilePiece{{Hash: hash[:], Size: size, Data: []byte(s.output)}}}
	for lacking := true; lacking && err == nil; {
		err = s.remote.DoForJob(s.world.Ctx, caller, &wire.SendJobFilesRequest{Job: job, Send: send}, func(response proto.Message) error {
			lacking = len(response.(*messages.SendFilesResponse).GetLacking()) > 0
			return nil
		})
	}
	return err
}

func (*stagedWorker) Check(*wire.Check, func(*wire.Verdict)) {}
func (*stagedWorker) Quality() float64                       { return 1 }
func (*stagedWorker) FreePort() int                          { return 0 }
func (*stagedWorker) Stop(messages.Outcome, string)          {}
func (*stagedWorker) Renew(time.Time)                        {}
func (*stagedWorker) Saved(uint64)                           {}
func (*stagedWorker) Deliver(*wire.Mail)                     {}

type bubbleClock struct{}

func (bubbleClock) Now() time.Time { return time.Now() }

func (bubbleClock) After(d time.Duration, fire func()) (stop func()) {
	timer := time.AfterFunc(d, fire)
	return func() { timer.Stop() }
}
