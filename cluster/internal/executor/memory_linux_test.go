package executor

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/process"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestACommandOverItsLimitIsOutOfMemory(t *testing.T) {
	assignment := shell("dd if=/dev/zero bs=16M count=1 | sleep 1000")
	assignment.MemoryLimit = 8 << 20
	result := run(t, assignment)
	assert.Equal(t, messages.Outcome_OUTCOME_OUT_OF_MEMORY, result.Outcome)
	assert.Equal(t, "out of memory: it used more than 8MiB", result.Error)
	assert.Greater(t, result.PeakMemory, assignment.MemoryLimit)
	assert.Positive(t, result.CpuNanos)
}

func TestOnlyAKillThatTheKernelCountedIsOutOfMemory(t *testing.T) {
	root := t.TempDir()
	vmstat := filepath.Join(root, "proc", "vmstat")
	require.NoError(t, os.Mkdir(filepath.Dir(vmstat), 0o755))
	require.NoError(t, os.WriteFile(vmstat, []byte("oom_kill 1\n"), 0o644))
	e, err := New(Config{Commands: true, Slots: 1, Logger: hclog.NewNullLogger(), OpenLog: func(*wire.Assignment) Log {
		return &countingLog{written: make(chan struct{})}
	}})
	require.NoError(t, err)
	defer func() { require.NoError(t, e.Close()) }()
	e.oomKills.root = os.DirFS(root)

	for _, test := range []struct {
		kills  int
		script string
		limit  int64
		want   messages.Outcome
	}{
		{1, "kill -KILL $$", 1 << 30, messages.Outcome_OUTCOME_FAILED},
		{2, "kill -KILL $$", 1 << 30, messages.Outcome_OUTCOME_OUT_OF_MEMORY},
		{2, "kill -KILL $$", 1 << 30, messages.Outcome_OUTCOME_FAILED},
		{3, "sh -c 'kill -KILL $$'; exit $?", 1 << 30, messages.Outcome_OUTCOME_OUT_OF_MEMORY},
		{4, "exit 1", 1 << 30, messages.Outcome_OUTCOME_FAILED},
		{5, "kill -KILL $$", 0, messages.Outcome_OUTCOME_FAILED},
	} {
		assignment := shell(fmt.Sprintf("echo oom_kill %d >'%s'; %s", test.kills, vmstat, test.script))
		assignment.MemoryLimit = test.limit
		results := make(chan *wire.Result)
		e.Start(assignment, time.Time{}, func(m proto.Message) { results <- m.(*wire.Result) })
		assert.Equal(t, test.want, (<-results).Outcome, test)
	}
}

func TestAKillLongAgoExplainsNothing(t *testing.T) {
	vmstat := &fstest.MapFile{Data: []byte("oom_kill 0")}
	kills := oomKills{root: fstest.MapFS{"proc/vmstat": vmstat}}
	started := time.Now()
	kills.look(started)
	vmstat.Data = []byte("oom_kill 1")
	kills.look(started.Add(time.Hour))
	assert.True(t, kills.explain(process.Exit{Code: codeKILL}, started, started.Add(time.Hour+time.Second)))
	assert.False(t, kills.explain(process.Exit{Code: codeKILL}, started, started.Add(2*time.Hour)))
}
