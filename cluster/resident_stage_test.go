//go:build unix

package cluster_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

func TestAStagedProgramOfAGroupHasOnlyThePresentWorkflowsFiles(t *testing.T) {
	ctx := testContext(t)
	worker := cluster.WorkerConfig{Commands: true, Slots: 1, CacheDir: t.TempDir()}
	node := must(cluster.Open(ctx, cluster.Config{Worker: worker}))
	t.Cleanup(func() { _ = node.Close() })
	// Each item is shell code, and what that prints is the answer.
	const loop = `while read -r id _ <&3 && read -r item <&3; do eval "$item" > "$PWD.reply"; { echo $id 0 $(wc -c < "$PWD.reply"); cat "$PWD.reply"; } >&4; done`
	ask := func(name, content string, items ...string) []string {
		dir := t.TempDir()
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666))
		options := []cluster.Option{cluster.Stage(), cluster.ResidentGroup("g"), cluster.Dir(dir), cluster.Inputs(name)}
		answers, err := must(cluster.MapResident[string](ctx, node, []string{"sh", "-c", loop}, items, options...)).Wait(ctx)
		require.NoError(t, err)
		return answers
	}

	first := ask("a/data", "1", "echo $$", "cat a/data", "touch own", "pwd")
	require.Equal(t, []string{"1", ""}, first[1:3])
	require.Equal(t, []string{first[0], "b\nown\n"}, ask("b", "2", "echo $$", "ls"))

	changed := ask("a/data", "3", "echo $$", "cat a/data", "ls")
	require.NotEqual(t, first[0], changed[0], "the process may have kept the old content")
	require.Equal(t, []string{"3", "a\n"}, changed[1:])

	large := make([]byte, messages.MaxPackedValue+1)
	_, _ = rand.Read(large)
	answers := ask("large", string(large), "echo small", "cat large", "true")
	require.True(t, answers[0] == "small\n" && answers[1] == string(large) && answers[2] == "")

	require.NoError(t, node.Close())
	require.NoDirExists(t, strings.TrimSpace(first[3]))
}
