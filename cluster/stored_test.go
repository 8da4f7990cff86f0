package cluster_test

import (
	"archive/zip"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// Each folder of testdata/stored is what one released format wrote: a data directory as a crash
// left it, backups, and what the API said of them. A folder never changes. See stored_write_test.go.
const storedFolder = "testdata/stored"

// storedFuncs are the functions of the stored workflows. While held, each commits a checkpoint and
// goes no further. After that they cannot succeed without it.
type storedFuncs struct {
	square, resume *cluster.Function[int, int]
	count          *cluster.Iterative[int, int, int]
}

func newStoredFuncs(held func()) storedFuncs {
	hold := func(ctx context.Context) error {
		held()
		<-ctx.Done()
		return ctx.Err()
	}
	return storedFuncs{
		square: cluster.Func("square", func(_ context.Context, n int) (int, error) { return n * n, nil }),
		resume: cluster.Func("resume", func(ctx context.Context, n int) (int, error) {
			if held == nil || n%2 == 1 {
				saved, _, err := cluster.Restore[int](ctx)
				return saved + n, err
			}
			if err := cluster.Checkpoint(ctx, 100); err != nil {
				return 0, err
			}
			return 0, hold(ctx)
		}, cluster.CPUs(0)),
		count: cluster.Iterate("count", cluster.Iteration[int, int, int, int, int]{
			Load:   func(_ context.Context, part int) (int, error) { return part, nil },
			Map:    func(_ context.Context, part, _ int) (int, error) { return part, nil },
			Reduce: func(a, b int) int { return a + b },
			Update: func(ctx context.Context, model, sum int) (int, *int, error) {
				switch {
				case held == nil:
					return 0, &model, nil
				case model == 0:
					return sum, nil, nil
				}
				return 0, nil, hold(ctx)
			},
			CheckpointEvery: 1,
		}, cluster.CPUs(0)),
	}
}

func (f storedFuncs) worker(commands bool) cluster.WorkerConfig {
	worker := smallWorker("w")
	worker.Funcs = []cluster.Handler{f.square, f.resume, f.count, f.parent(), storedSnooze, storedFailure}
	worker.Commands = commands
	return worker
}

// storedLive is the workflows that had not ended. Submitting them again finds them by their keys.
type storedLive struct {
	running *cluster.Batch[int]
	gang    *cluster.Future[int]
	waiting *cluster.Batch[int]
}

func (f storedFuncs) submitLive(t *testing.T, to cluster.Client) (live storedLive) {
	ctx := testContext(t)
	named := func(name string, more ...cluster.Option) []cluster.Option {
		return append(more, cluster.Name(name), cluster.Key(name))
	}
	var err error
	live.running, err = f.resume.Map(ctx, to, []int{1, 2, 3, 4}, named("running")...)
	require.NoError(t, err)
	live.gang, err = f.count.Submit(ctx, to, 0, []int{20, 22}, named("running-gang")...)
	require.NoError(t, err)
	live.waiting, err = f.square.Map(ctx, to, []int{5, 6}, named("waiting", cluster.AfterWorkflows(live.running.ID()))...)
	require.NoError(t, err)
	return live
}

func plain(t *testing.T, message proto.Message) (value any) {
	text, err := protojson.Marshal(message)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &value))
	return value
}

// contentsOf gives all that the API says of each workflow, as JSON values.
func contentsOf(t *testing.T, client cluster.Client, withLogs bool) map[string]map[string]any {
	contents := map[string]map[string]any{}
	for _, status := range call(t, client, &messages.ListWorkflowsRequest{}).Workflows {
		jobs := jobsOf(t, client, status.Id)
		logs := map[string]any{}
		for _, job := range jobs {
			// Only a leader knows this, and it is not stored.
			job.Parked = false
			for _, attempt := range job.Attempts {
				if withLogs && attempt.LogBytes > 0 {
					stdout, stderr, err := readLog(t, client, status.Id, attempt)
					require.NoError(t, err)
					logs[fmt.Sprint(attempt.Id)] = []any{stdout, stderr}
				}
			}
		}
		name := status.Name
		if status.Schedule != "" {
			name = fmt.Sprint(name, " ", status.Id)
		}
		require.NotContains(t, contents, name)
		contents[name] = map[string]any{
			"workflow": plain(t, call(t, client, &messages.GetWorkflowRequest{Workflow: ref(status.Id), WithSteps: true, WithSpec: true})),
			"jobs":     plain(t, &messages.ListJobsResponse{Jobs: jobs}),
			"logs":     logs,
		}
	}
	return contents
}

// requireKept lets a later release add fields, and nothing else.
func requireKept(t *testing.T, path string, was, is any) {
	switch was := was.(type) {
	case map[string]any:
		require.IsType(t, was, is, path)
		for key, value := range was {
			requireKept(t, path+"."+key, value, is.(map[string]any)[key])
		}
	case []any:
		require.Len(t, is, len(was), path)
		for i, value := range was {
			requireKept(t, fmt.Sprint(path, ".", i), value, is.([]any)[i])
		}
	default:
		require.Equal(t, was, is, path)
	}
}

// stored is one folder, unpacked.
type stored struct {
	dir, token string
	contents   map[string]map[string]any
	// schedules is nil for the first format, which has no features.
	schedules any
}

func unpackStored(t *testing.T, folder string) stored {
	s := stored{dir: t.TempDir()}
	archive, err := zip.OpenReader(filepath.Join(folder, "directory.zip"))
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(s.dir, archive))
	require.NoError(t, archive.Close())
	text, err := os.ReadFile(filepath.Join(folder, "contents.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &s.contents))
	if filepath.Base(folder) != "1" {
		text, err = os.ReadFile(filepath.Join(folder, "schedules.json"))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &s.schedules))
	}
	s.token = node{config: cluster.Config{Dir: s.dir}}.token(t, "client")
	return s
}

// requireWhole leaves out the workflows that move on under a leader, and the logs that a backup lacks.
func (s stored) requireWhole(t *testing.T, client cluster.Client, withLive, withLogs bool) {
	now := contentsOf(t, client, withLogs)
	require.Len(t, now, len(s.contents))
	for name, parts := range s.contents {
		ended := parts["workflow"].(map[string]any)["status"].(map[string]any)["endedAt"] != nil
		for part, was := range parts {
			if (ended || withLive) && (part != "logs" || withLogs) {
				requireKept(t, name+"."+part, was, now[name][part])
			}
		}
	}
}

func (s stored) requireGoesOn(t *testing.T, config cluster.Config) {
	ctx, funcs := testContext(t), newStoredFuncs(nil)
	// Anyone can read this cluster's tokens, so its worker runs no commands.
	config.Listen, config.Worker = "127.0.0.1:0", funcs.worker(false)
	server := open(t, config)
	client, err := cluster.Connect(ctx, s.token, cluster.Servers(server.Addr()))
	require.NoError(t, err)
	defer func() { require.NoError(t, client.Close()) }()
	s.requireWhole(t, client, false, config.Restore == "")

	live := funcs.submitLive(t, client)
	resumed, err := live.running.Wait(ctx)
	require.NoError(t, err)
	require.Equal(t, []int{1, 102, 3, 104}, resumed)
	require.Len(t, jobsOf(t, client, live.running.ID())[0].Attempts, 1, "a finished job ran again")
	model, err := live.gang.Wait(ctx)
	require.NoError(t, err)
	require.Equal(t, 42, model)
	squares, err := live.waiting.Wait(ctx)
	require.NoError(t, err)
	require.Equal(t, []int{25, 36}, squares)

	retried := call(t, client, &messages.RetryRequest{Workflow: &messages.WorkflowRef{Name: "cancelled"}, Needs: &messages.Needs{Cpus: new(1.0)}})
	require.EqualValues(t, 3, retried.Revived)
	require.EqualValues(t, 3, wait(t, client, retried.Status.Id).Counts.Succeeded)
	_, err = messages.Call(ctx, client, &messages.GetWorkflowRequest{Workflow: ref(retried.Status.Id + 1)})
	require.Equal(t, messages.Refusal_CODE_FORGOTTEN, messages.CodeOf(err), "%v", err)

	if s.schedules != nil {
		s.requireFeaturesGoOn(t, client, funcs)
		if filepath.Base(config.Restore) != "backup" {
			requireStagedOutput(t, client)
		}
	}
}

func TestWhatEachReleaseStoredOpensWhole(t *testing.T) {
	t.Parallel()
	formats, err := os.ReadDir(storedFolder)
	require.NoError(t, err)
	require.NotEmpty(t, formats)
	for _, format := range formats {
		t.Run(format.Name(), func(t *testing.T) { requireOpensWhole(t, filepath.Join(storedFolder, format.Name())) })
	}
}

func requireOpensWhole(t *testing.T, folder string) {
	t.Run("directory", func(t *testing.T) {
		s := unpackStored(t, folder)
		archive, err := cluster.Inspect(s.dir)
		require.NoError(t, err)
		s.requireWhole(t, archive, true, true)
		require.NoError(t, archive.Close())
		s.requireGoesOn(t, cluster.Config{Dir: s.dir})
	})
	backups, err := filepath.Glob(filepath.Join(folder, "backup*"))
	require.NoError(t, err)
	require.NotEmpty(t, backups)
	for _, backup := range backups {
		t.Run(filepath.Base(backup), func(t *testing.T) { unpackStored(t, folder).requireGoesOn(t, cluster.Config{Restore: backup}) })
	}
}
