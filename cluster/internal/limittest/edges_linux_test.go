package limittest

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// listOf makes a list whose elements are numbered from zero.
func listOf[T any](n int, element func(i int) T) []T {
	list := make([]T, n)
	for i := range list {
		list[i] = element(i)
	}
	return list
}

func stepsOf(n int, change func(i int, step *messages.Step)) []*messages.Step {
	return listOf(n, func(i int) *messages.Step {
		step := &messages.Step{Name: fmt.Sprint("s", i), Run: []string{"true"}}
		change(i, step)
		return step
	})
}

func submitOf(steps ...*messages.Step) *messages.SubmitRequest {
	return &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: steps}}
}

func oneStep(change func(*messages.Step)) *messages.SubmitRequest {
	return submitOf(stepsOf(1, func(_ int, step *messages.Step) { change(step) })...)
}

func oneWorkflow(change func(*messages.Workflow)) *messages.SubmitRequest {
	request := oneStep(func(*messages.Step) {})
	change(request.Workflow)
	return request
}

func each(jobs int) *messages.Each {
	return &messages.Each{Sources: []*messages.Source{{Range: &messages.Range{First: 1, Last: int64(jobs)}}}}
}

func mapOf(n int) map[string]string {
	made := map[string]string{}
	for i := range n {
		made[fmt.Sprint("K", i)] = "v"
	}
	return made
}

func accept(t *testing.T, client cluster.Client, request *messages.SubmitRequest) int64 {
	response, err := cluster.Submit(t.Context(), client, request)
	require.NoError(t, err)
	return response.Id
}

// manyJobs submits a workflow, and gives a selection of n of its jobs, no two of which are neighbours.
func manyJobs(t *testing.T, client cluster.Client, n int) (*messages.WorkflowRef, *messages.JobSelection) {
	id := accept(t, client, oneStep(func(s *messages.Step) { s.Each = each(2 * n) }))
	ranges := listOf(n, func(i int) *messages.IndexRange {
		return &messages.IndexRange{First: int64(2*i + 1), Last: int64(2*i + 1)}
	})
	return &messages.WorkflowRef{Id: id}, &messages.JobSelection{Step: "s0", Indexes: ranges}
}

// edge is a limit that a request can meet.
type edge struct {
	name  string
	limit int
	// words are in the refusal of one more.
	words string
	// request makes a request that has n of what is limited.
	request func(t *testing.T, client cluster.Client, n int) proto.Message
}

// alone is for a request that needs nothing before it.
func alone[R proto.Message](request func(n int) R) func(*testing.T, cluster.Client, int) proto.Message {
	return func(_ *testing.T, _ cluster.Client, n int) proto.Message { return request(n) }
}

func ofStep(change func(s *messages.Step, n int)) func(*testing.T, cluster.Client, int) proto.Message {
	return alone(func(n int) *messages.SubmitRequest { return oneStep(func(s *messages.Step) { change(s, n) }) })
}

func ofWorkflow(change func(w *messages.Workflow, n int)) func(*testing.T, cluster.Client, int) proto.Message {
	return alone(func(n int) *messages.SubmitRequest { return oneWorkflow(func(w *messages.Workflow) { change(w, n) }) })
}

func pieceOf(data []byte) *messages.FilePiece {
	hash := sha256.Sum256(data)
	return &messages.FilePiece{Hash: hash[:], Size: int64(len(data)), Data: data}
}

// changeOf gives a change of about 2 MiB that has exactly this size.
func changeOf(size int, letter string) *messages.Change {
	change := &messages.Change{Env: map[string]string{"K": strings.Repeat(letter, size-20)}}
	change.Env["K"] += strings.Repeat(letter, size-proto.Size(change))
	return change
}

var edges = []edge{
	{"sizes of memory", messages.MaxMemorySizes, "limit of 16", ofStep(func(s *messages.Step, n int) {
		s.Needs = &messages.Needs{Memory: proto.Int64(1 << 20), MemoryLadder: listOf(n-1, func(i int) int64 { return int64(i+2) << 20 })}
	})},
	{"a high weight", messages.MaxWeight, "from 0.001 to 1000", ofWorkflow(func(w *messages.Workflow, n int) { w.Weight = float64(n) })},
	{"a low weight", 1 / messages.MinWeight, "from 0.001 to 1000", ofWorkflow(func(w *messages.Workflow, n int) { w.Weight = 1 / float64(n) })},
	{"limits", messages.MaxLimits, "may have 8 of each", ofStep(func(s *messages.Step, n int) {
		s.Limits = listOf(n, func(i int) *messages.Limit { return &messages.Limit{Key: fmt.Sprint("k", i), Count: 1} })
	})},
	{"rates", messages.MaxLimits, "may have 8 of each", ofStep(func(s *messages.Step, n int) {
		s.Rates = listOf(n, func(i int) *messages.Rate {
			return &messages.Rate{Key: fmt.Sprint("k", i), Count: 1, Per: durationpb.New(time.Hour)}
		})
	})},
	{"the key of a limit", messages.MaxName, "256", ofStep(func(s *messages.Step, n int) {
		s.Limits = []*messages.Limit{{Key: strings.Repeat("k", n), Count: 1}}
	})},
	{"the name of a resident group", messages.MaxName, "256", ofStep(func(s *messages.Step, n int) {
		s.Resident, s.ResidentGroup = true, strings.Repeat("g", n)
	})},
	{"days before a retry", messages.MaxRetryDelayDays, "ten years", ofStep(func(s *messages.Step, n int) {
		s.Retries, s.RetryDelay = 1, &messages.RetryDelay{First: durationpb.New(time.Duration(n) * 24 * time.Hour)}
	})},
	{"the path of a project", 4096, "limit of 4096", ofWorkflow(func(w *messages.Workflow, n int) { w.Project = strings.Repeat("/", n) })},
	{"a change", messages.MaxCommand, "limit of 2 MiB", func(t *testing.T, client cluster.Client, n int) proto.Message {
		workflow, _ := manyJobs(t, client, 1)
		return &messages.SetRequest{Workflow: workflow, Change: changeOf(n, "v")}
	}},
	{"keys of meta", messages.MaxMeta, "limit of 64", ofWorkflow(func(w *messages.Workflow, n int) { w.Meta = mapOf(n) })},
	{"bytes of meta", messages.MaxMetaBytes, "limit of 16 KiB", ofWorkflow(func(w *messages.Workflow, n int) {
		w.Meta = map[string]string{"k": strings.Repeat("v", n-1)}
	})},
	{"expanded variables", 1000, "limit of 1000", ofStep(func(s *messages.Step, n int) { s.ExpandedEnv = mapOf(n) })},
	{"outputs of a step", messages.MaxStepOutputs, "limit of 1024", ofStep(func(s *messages.Step, n int) {
		s.Outputs = listOf(n, func(i int) *messages.Output { return &messages.Output{Path: fmt.Sprint("/out/", i)} })
	})},
	{"submits in one call", messages.MaxSubmits, "limit of 512", alone(func(n int) *messages.SubmitManyRequest {
		return &messages.SubmitManyRequest{Submits: slices.Repeat([]*messages.SubmitRequest{oneStep(func(*messages.Step) {})}, n)}
	})},
	{"workflows in one watch", messages.MaxOutcomes, "limit of 4096", alone(func(n int) *messages.WatchOutcomesRequest {
		return &messages.WatchOutcomesRequest{Workflows: listOf(n, func(i int) int64 { return 1<<40 + int64(i) })}
	})},
	{"pieces in one call", messages.MaxFilePieces, "limit of 4096", alone(func(n int) *messages.SendFilesRequest {
		return &messages.SendFilesRequest{Pieces: listOf(n, func(i int) *messages.FilePiece {
			question := pieceOf(fmt.Append(nil, i))
			question.Data = nil
			return question
		})}
	})},
	{"content in one call", messages.MaxPieceBytes, "limit of 4 MiB", alone(func(n int) *messages.SendFilesRequest {
		return &messages.SendFilesRequest{Pieces: []*messages.FilePiece{pieceOf(make([]byte, n))}}
	})},
	{"the workflow of a schedule", messages.MaxScheduledBytes, "limit of 8 MiB", alone(func(n int) *messages.PutScheduleRequest {
		items := &messages.Source{Values: slices.Repeat([]string{strings.Repeat("v", 1000)}, n/1003-1)}
		workflow := oneStep(func(s *messages.Step) { s.Each = &messages.Each{Sources: []*messages.Source{items}} }).Workflow
		for proto.Size(workflow) < n {
			items.Values[0] += "v"
		}
		return &messages.PutScheduleRequest{Schedule: &messages.Schedule{Name: "yearly", Cron: "0 0 29 2 *"}, Workflow: workflow}
	})},
	{"indexes in a listing", 1000, "1000", func(t *testing.T, client cluster.Client, n int) proto.Message {
		workflow, _ := manyJobs(t, client, n)
		return &messages.ListJobsRequest{Workflow: workflow, Step: "s0", Indexes: listOf(n, func(i int) int64 { return int64(i + 1) })}
	}},
	{"ranges of indexes", messages.MaxIndexRanges, "limit of 100000", func(t *testing.T, client cluster.Client, n int) proto.Message {
		workflow, jobs := manyJobs(t, client, n)
		return &messages.CancelJobsRequest{Workflow: workflow, Jobs: jobs}
	}},
}

func (e edge) try(t *testing.T, client cluster.Client) {
	do := func(n int) (err error) {
		request := e.request(t, client, n)
		if submit, is := request.(*messages.SubmitRequest); is {
			_, err = cluster.Submit(t.Context(), client, submit)
			return err
		}
		return client.Do(t.Context(), request, func(proto.Message) error { return nil })
	}
	err := do(e.limit + 1)
	require.ErrorContains(t, err, e.words)
	require.Equal(t, messages.Refusal_CODE_INVALID, messages.CodeOf(err))
	require.NoError(t, do(e.limit))
}

func TestEachSmallLimitCanBeReachedAndNotPassed(t *testing.T) {
	client := startServer(t, 512, "").connect(t)
	for _, e := range edges {
		t.Run(e.name, func(t *testing.T) { e.try(t, client) })
	}
}

func TestTheChangesOfAWorkflowHaveALimitInAll(t *testing.T) {
	client := startServer(t, 1024, "").connect(t)
	workflow, _ := manyJobs(t, client, 1)
	set := func(change *messages.Change) error {
		_, err := messages.Call(t.Context(), client, &messages.SetRequest{Workflow: workflow, Change: change})
		return err
	}
	for i := range messages.MaxRequest / messages.MaxCommand {
		require.NoError(t, set(changeOf(messages.MaxCommand, fmt.Sprint(i%2))))
	}
	require.ErrorContains(t, set(&messages.Change{Timeout: durationpb.New(time.Hour)}), "limit of 64 MiB in all")
	require.NoError(t, set(&messages.Change{Retries: proto.Int32(1)}), "which is not kept")
}

func TestTheMostStagedFilesCanBeSubmitted(t *testing.T) {
	edge{limit: messages.MaxStagedFiles, words: "limit of 1000000", request: ofWorkflow(func(w *messages.Workflow, n int) {
		w.Stage, w.StagedFiles = true, &messages.Source{Columns: wire.StagedColumns()}
		for i := range n {
			w.StagedFiles.Values = append(w.StagedFiles.Values, fmt.Sprintf("%07d/", i), "", "", "")
		}
	})}.try(t, startServer(t, 1024, "").connect(t))
}

// withOutputs gives a submit of so many jobs with one output each.
func withOutputs(jobs int, path string) *messages.SubmitRequest {
	return oneStep(func(s *messages.Step) { s.Each, s.Outputs = each(jobs), []*messages.Output{{Path: path}} })
}

func TestTheMostOutputsCanBeDeclared(t *testing.T) {
	s := startServer(t, 1536, "")
	// A client would give up on the call if the machine were slow.
	submit := func(jobs int) (int, string) {
		response, err := s.post(t, "client", api+"Submit", plain, bytes.NewReader(encode(t, withOutputs(jobs, "/out/{}"))))
		require.NoError(t, err)
		return response.StatusCode, textOf(response)
	}
	_, text := submit(messages.MaxOutputs + 1)
	require.Contains(t, text, "limit of 5000000 outputs")
	// The folder that holds them counts too.
	status, text := submit(messages.MaxOutputs - 1)
	require.Equal(t, http.StatusOK, status, text)
}
