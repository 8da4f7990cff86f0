package process

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// holder is a process that fills 16 MiB, and keeps them because nobody reads what it writes.
const holder = "dd if=/dev/zero bs=16M count=1 | sleep 1000"

func TestALimitCoversTheWholeTreeWhereverItMoved(t *testing.T) {
	line := newLifeline(t)
	spec := shell(line.hold + fmt.Sprintf("trap '' TERM; %[1]s & (%[1]s &); setsid sh -c '(%[1]s &)'; %[1]s", holder))
	spec.MemoryLimit = 60 << 20
	exit := run(t, newRunner(t), spec)
	assert.True(t, exit.OutOfMemory)
	assert.InDelta(t, 66<<20, exit.PeakMemory, 6<<20)
	line.awaitCut(t)
}

func TestARunningCommandShowsItsUsageWithSharedPagesCountedOnce(t *testing.T) {
	t.Parallel()
	// The shell holds the text, and each of its forks shares it.
	spec := shell(`text=$(head -c 8000000 /dev/zero | tr '\0' x); for i in 1 2 3 4 5 6 7 8; do (sleep 1000; :) & done; echo up; wait`)
	spec.MemoryLimit = 60 << 20
	p, lines := watch(t, newRunner(t), spec)
	lines.line(t)
	require.Eventually(t, func() bool { return p.Usage().PeakMemory > 8e6 && p.Usage().CPUTime > 0 }, patience, 10*time.Millisecond)
	p.Kill()
	exit := await(t, p.exits)
	assert.False(t, exit.OutOfMemory)
	assert.Less(t, exit.PeakMemory, int64(40<<20))
}

func TestTheCPUTimeOfOrphansCounts(t *testing.T) {
	times := t.TempDir() + "/times"
	spec := shell(`(sh -c 'i=0; while [ $i -lt 40000 ]; do i=$((i+1)); done; times >"$0"' ` + times + ` &)`)
	spec.Linger = never
	exit := run(t, newRunner(t), spec)
	text, err := os.ReadFile(times)
	require.NoError(t, err)
	var user float64
	_, err = fmt.Sscanf(string(text), "0m%fs", &user)
	require.NoError(t, err)
	assert.GreaterOrEqual(t, exit.CPUTime.Seconds(), user-0.01)
}
