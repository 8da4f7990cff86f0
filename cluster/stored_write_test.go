package cluster_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// TestWriteTheStoredFormat adds a folder to testdata/stored, named by MUSTER_FORMAT, and reads it back. With MUSTER_FAULTS
// alone it uses a temporary folder, which keeps the writer in working order between releases.
func TestWriteTheStoredFormat(t *testing.T) {
	format := os.Getenv("MUSTER_FORMAT")
	folder := filepath.Join(storedFolder, format)
	switch {
	case format != "":
		require.NoError(t, os.Mkdir(folder, 0o755))
	case os.Getenv("MUSTER_FAULTS") != "" && runtime.GOOS == "linux":
		folder = filepath.Join(t.TempDir(), "next")
		require.NoError(t, os.Mkdir(folder, 0o755))
	default:
		t.Skip("set MUSTER_FORMAT for a release that stores new kinds of record")
	}
	require.True(t, t.Run("write", func(t *testing.T) { writeStored(t, folder) }))
	requireOpensWhole(t, folder)
}

func writeStored(t *testing.T, folder string) {
	ctx := testContext(t)
	var holding atomic.Int32
	funcs := newStoredFuncs(func() { holding.Add(1) })
	config := serverConfig()
	config.NoWorker, config.Worker, config.Settings.Keep = false, funcs.worker(true), durationpb.New(0)

	// The directory comes from a restore, so that it has a second epoch.
	server := open(t, config)
	batch, err := funcs.square.Map(ctx, server, []int{1, 2, 3}, cluster.Name("restored"))
	require.NoError(t, err)
	require.NoError(t, batch.Run.Wait(ctx))
	config.Restore, _ = backUp(t, server)
	require.NoError(t, server.Close())
	server = open(t, config)
	endWorkflowsWithFeatures(t, server, funcs)
	endWorkflowsOfEachKind(t, server, funcs)
	require.NoError(t, server.Close())
	server = server.reopen(t)

	live := funcs.submitLive(t, server)
	eventually(t, "the jobs are held", func() bool {
		status, err := live.running.Status(ctx)
		return err == nil && status.Counts.Succeeded == 2 && holding.Load() == 3
	})
	startWorkflowsWithFeatures(t, server, funcs, &holding)
	requireEveryFeatureIsUsed(t, server.config.Dir)

	for name, request := range map[string]*messages.BackupRequest{"backup": nil, "backup-with-files": {WithFiles: true}} {
		_, err = cluster.Backup(ctx, server, request, filepath.Join(folder, name))
		require.NoError(t, err)
	}
	writeJSON(t, filepath.Join(folder, "contents.json"), contentsOf(t, server, true))
	writeJSON(t, filepath.Join(folder, "schedules.json"), plain(t, call(t, server, &messages.ListSchedulesRequest{})))
	var directory bytes.Buffer
	archive := zip.NewWriter(&directory)
	require.NoError(t, archive.AddFS(os.DirFS(server.config.Dir)))
	require.NoError(t, archive.Close())
	require.NoError(t, os.WriteFile(filepath.Join(folder, "directory.zip"), directory.Bytes(), 0o644))
}

func writeJSON(t *testing.T, path string, value any) {
	text, err := json.MarshalIndent(value, "", " ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, append(text, '\n'), 0o644))
}

func endWorkflowsOfEachKind(t *testing.T, server node, funcs storedFuncs) {
	ctx := testContext(t)
	end := func(w *cluster.Workflow, state messages.State) int64 {
		run, err := w.Submit(ctx, server)
		require.NoError(t, err)
		require.Equal(t, state, wait(t, server, run.ID()).State)
		return run.ID()
	}
	w := cluster.NewWorkflow("finished")
	words := w.Shell("echo {}; echo note >&2", cluster.Name("say"), cluster.Items("one", "zwei drei"), cluster.Env("A", "b")).Lines()
	each := w.Command([]string{"echo", "<{}>"}, cluster.ForEach(words), cluster.Memory(1<<20))
	w.Command([]string{"cat"}, cluster.Stdin(each)).Output()
	w.Shell("yes | head -n 600", cluster.Name("compressed")).Output()
	end(w, messages.State_STATE_SUCCEEDED)

	w = cluster.NewWorkflow("failed")
	funcs.square.Step(w, 2, cluster.After(w.Shell("echo no good >&2; exit 3", cluster.Retries(1))))
	end(w, messages.State_STATE_FAILED)

	w = cluster.NewWorkflow("finished-gang")
	w.Shell("echo $RANK of $WORLD_SIZE", cluster.Gang(3))
	end(w, messages.State_STATE_SUCCEEDED)

	call(t, server, &messages.UploadRequest{Id: "table", Columns: 1, Values: []string{"7", "8", "9"}})
	tooLarge := workflowOf(&messages.Step{
		Name: "square", Function: "square", Needs: &messages.Needs{Cpus: new(64.0)},
		Each: &messages.Each{Sources: []*messages.Source{{Upload: &messages.UploadedTable{Id: "table", Rows: 3}}}},
	})
	tooLarge.Workflow.Name = "cancelled"
	call(t, server, &messages.CancelRequest{Workflow: ref(call(t, server, tooLarge).Id), Reason: "too large"})

	// This one is large enough to push the others out of the raft log, into a snapshot and a state file.
	w = cluster.NewWorkflow("forgotten")
	w.Command([]string{"true"}, cluster.Items(slices.Repeat([]string{strings.Repeat("x", 100_000)}, 340)...))
	id := end(w, messages.State_STATE_SUCCEEDED)
	eventually(t, "a snapshot is taken", func() bool {
		snapshots, _ := filepath.Glob(filepath.Join(server.config.Dir, "*", "snapshot-*[0-9]"))
		return len(snapshots) > 0
	})
	call(t, server, &messages.ForgetRequest{Id: id})
}
