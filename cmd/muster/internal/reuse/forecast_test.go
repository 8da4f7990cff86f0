package reuse_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cmd/muster/internal/reuse"
	"github.com/muster/muster/messages"
)

func TestAFirstRunIsForecastParentsFirstAndLeavesNoTrace(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "in"), make([]byte, 1<<20), 0o666))
	making := func(path string) []*messages.Output { return []*messages.Output{{Path: path}} }
	workflow := &messages.Workflow{Project: dir, Steps: []*messages.Step{
		{Name: "count", Cwd: dir, Shell: "wc sorted > count", After: []string{"sort"}, Inputs: []string{"sorted"}, Outputs: making("count")},
		{Name: "sort", Cwd: dir, Shell: "sort in > sorted", Outputs: making("sorted")},
		{Name: "lacking", Cwd: dir, Shell: "cp absent copy", Inputs: []string{"absent"}, Outputs: making("copy")},
		{Name: "list", Cwd: dir, Shell: "ls"},
		{Name: "late", Cwd: dir, Shell: "echo {}", Each: &messages.Each{From: "list"}},
	}}
	type verdict struct {
		step string
		fate reuse.Fate
		why  string
	}
	var got []verdict
	require.NoError(t, reuse.Forecast(t.Context(), workflow, func(v reuse.Verdict) error {
		got = append(got, verdict{v.Job.Step, v.Fate, v.Why})
		return nil
	}))
	require.Equal(t, []verdict{
		{"sort", reuse.Runs, "sorted is missing"},
		{"count", reuse.Runs, "count is missing"},
		{"lacking", reuse.Fails, "its input absent is missing"},
		{"list", reuse.Runs, "it has no outputs"},
		{"late", reuse.Unknown, `step "list" has run`},
	}, got)
	require.NoDirExists(t, filepath.Join(dir, ".muster"))
}
