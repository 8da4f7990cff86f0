//go:build unix

package cluster_test

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func hashOfText(text string) []byte {
	hash := sha256.Sum256([]byte(text))
	return hash[:]
}

func sendingText(text string) *messages.SendFilesRequest {
	return &messages.SendFilesRequest{Pieces: []*messages.FilePiece{{Hash: hashOfText(text), Size: int64(len(text)), Data: []byte(text)}}}
}

func readingTexts(texts ...string) *messages.ReadFilesRequest {
	request := &messages.ReadFilesRequest{}
	for _, text := range texts {
		request.Files = append(request.Files, &messages.FilePosition{Hash: hashOfText(text)})
	}
	return request
}

// stagedScript makes a staged workflow with the output "out", and files whose content is their name.
func stagedScript(script string, names ...string) *messages.SubmitRequest {
	step := shell(script)
	step.Cwd = "."
	step.Outputs = []*messages.Output{{Path: "out"}}
	request := workflowOf(step)
	request.Submitter = "ada@laptop"
	request.Workflow.Stage = true
	table := &messages.Source{Columns: wire.StagedColumns()}
	for _, name := range names {
		table.Values = wire.AppendStagedRow(table.Values, &messages.StagedFile{Path: name, Hash: hashOfText(name), Size: int64(len(name))})
	}
	request.Workflow.StagedFiles = table
	return request
}

func TestAWorkersTokenReachesOnlyTheFilesOfItsRunningJobs(t *testing.T) {
	servers, ctx, gate := openServers(t, 2), testContext(t), newGate(t)
	leader := servers[0]
	worker := smallWorker("w1")
	worker.CacheDir = t.TempDir()
	leader.work(t, worker)
	for _, text := range []string{"mine", "unnamed", "foreign"} {
		require.Empty(t, call(t, leader, sendingText(text)).GetLacking())
	}
	submit := stagedScript("cat mine; "+gate.String()+"; touch out", "mine", "unnamed")
	id := call(t, leader, submit).GetId()
	awaitOutput(t, leader, id, "mine")
	attempt := jobsOf(t, leader, id)[0].Attempts[0].Id
	instance := call(t, leader, &messages.ListWorkersRequest{}).Workers[0].Info.Instance
	jobOf := func(caller *wire.Caller) *wire.StagedCaller {
		return &wire.StagedCaller{Caller: caller, Step: submit.Workflow.Steps[0].Name, Index: 1}
	}

	// The calls go by way of the follower, which the leader trusts with anything.
	ask := func(kind string, request proto.Message) error {
		token, err := credentials.ParseToken(leader.token(t, kind))
		require.NoError(t, err)
		conn, err := rpc.TokenDialer(token).Dial(ctx, servers[1].Addr())
		require.NoError(t, err)
		defer conn.Close()
		return conn.Do(ctx, request, func(proto.Message) error { return nil })
	}
	callsOf := func(job *wire.StagedCaller) []proto.Message {
		return []proto.Message{
			&wire.OpenJobRequest{Job: job},
			&wire.ReadJobFilesRequest{Job: job, Read: readingTexts("mine")},
			&wire.SendJobFilesRequest{Job: job, Send: sendingText("made")},
		}
	}
	denied, own := messages.Refusal_CODE_DENIED, jobOf(&wire.Caller{Workflow: id, Attempt: attempt, Instance: instance})
	for _, request := range callsOf(own) {
		require.NoError(t, ask("worker", request))
		requireRefusal(t, ask("client", request), denied, "a client token cannot")
	}
	for _, text := range []string{"unnamed", "foreign", "absent"} {
		requireRefusal(t, ask("worker", &wire.ReadJobFilesRequest{Job: own, Read: readingTexts("mine", text)}), denied, "not an input of this job")
	}
	requireRefusal(t, ask("worker", readingTexts("mine")), denied, "a worker token cannot")
	requireRefusal(t, ask("worker", sendingText("made")), denied, "a worker token cannot")
	child, err := own.Caller.Wrap(stagedScript("true", "foreign"))
	require.NoError(t, err)
	requireRefusal(t, ask("worker", child), denied, "cannot submit a workflow with staged files")

	requireShutOut := func(job *wire.StagedCaller) {
		for _, request := range callsOf(job) {
			requireRefusal(t, ask("worker", request), denied, "running")
		}
	}
	requireShutOut(nil)
	requireShutOut(jobOf(&wire.Caller{Workflow: id, Attempt: attempt}))
	requireShutOut(jobOf(&wire.Caller{Workflow: id, Attempt: attempt + 1, Instance: instance}))
	gate.open(t)
	wait(t, leader, id)
	requireShutOut(own)
}

func TestNoRouteAcceptsAWorkflowWhoseFilesWereNotSent(t *testing.T) {
	server, ctx := openServers(t, 1)[0], testContext(t)
	call(t, server, sendingText("sent"))
	lacking, whole := stagedScript("true", "sent", "unsent"), stagedScript("true", "sent")
	for _, request := range []proto.Message{
		lacking,
		&messages.SubmitWithFeaturesRequest{Submit: lacking},
		&messages.PutScheduleRequest{Workflow: lacking.Workflow},
	} {
		err := server.Do(ctx, request, func(proto.Message) error { return nil })
		requireRefusal(t, err, messages.Refusal_CODE_CONFLICT, `lacks 1 of the workflow's staged files, such as "unsent"`)
	}

	answers := call(t, server, &messages.SubmitManyRequest{Submits: []*messages.SubmitRequest{lacking, whole, lacking, workflowOf(shell("true"))}}).Answers
	require.Len(t, answers, 4)
	for i, answer := range answers {
		require.Equal(t, i%2 == 0, answer.GetRefusal() != nil, "%v", answer)
	}
	require.Len(t, call(t, server, &messages.ListWorkflowsRequest{}).Workflows, 2)
}

func TestAJobWhoseStoredOutputIsGoneRunsAgain(t *testing.T) {
	dir := t.TempDir()
	config := serverConfig()
	config.Dir = dir
	server := open(t, config)
	worker := smallWorker("w1")
	worker.CacheDir = t.TempDir()
	server.work(t, worker)
	runs := filepath.Join(t.TempDir(), "runs")
	requireRuns := func(want string) {
		t.Helper()
		wait(t, server, call(t, server, stagedScript("printf x >> '"+runs+"'; printf made > out")).GetId())
		counted, err := os.ReadFile(runs)
		require.NoError(t, err)
		require.Equal(t, want, string(counted))
	}
	requireRuns("x")
	requireRuns("x")
	require.NoError(t, os.Remove(filepath.Join(dir, "files", "stored", wire.Hash(hashOfText("made")).String())))
	requireRuns("xx")
	require.Equal(t, "made", string(call(t, server, readingTexts("made")).GetPieces()[0].GetData()))
}
