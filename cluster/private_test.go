package cluster_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

func TestAPrivateNodeAnswersItsOwnerAndItsDirectoryAnswersAfterIt(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux reaches a socket whose path is this long")
	}
	ctx := testContext(t)
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 40))
	node := open(t, cluster.Config{Dir: dir, Funcs: []cluster.Handler{Square, untilCancelled}})
	folder, err := os.Stat(filepath.Join(dir, "muster-state", "socket"))
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o700), folder.Mode().Perm())

	owner, err := cluster.ConnectPrivate(ctx, dir, cluster.Patience(time.Millisecond))
	require.NoError(t, err)
	defer func() { _ = owner.Close() }()
	done, err := Square.Submit(ctx, owner, 4)
	require.NoError(t, err)
	require.NoError(t, done.Run.Wait(ctx))
	unfinished, err := untilCancelled.Submit(ctx, owner, 0)
	require.NoError(t, err)

	require.NoError(t, node.Close())
	require.NoDirExists(t, filepath.Join(dir, "muster-state", "socket"))
	square, err := done.Wait(ctx)
	require.NoError(t, err)
	require.Equal(t, 16, square)
	_, err = unfinished.Wait(ctx)
	require.ErrorIs(t, err, cluster.ErrUnreachable)

	node.reopen(t)
	require.NoError(t, unfinished.Cancel(ctx, "the node is back"))
}

func TestANodeCanDoWithoutItsSocket(t *testing.T) {
	dir := t.TempDir()
	open(t, cluster.Config{Dir: dir, NoSocket: true})
	_, err := cluster.ConnectPrivate(testContext(t), dir, cluster.Patience(time.Millisecond))
	require.ErrorIs(t, err, cluster.ErrUnreachable)
}

func TestADrainOfAPrivateNodeHoldsUntilItCloses(t *testing.T) {
	node := open(t, cluster.Config{Dir: t.TempDir(), Worker: smallWorker("w")})
	call(t, node, &messages.DrainRequest{Worker: "w"})
	id := submit(t, node, shell("true"))
	eventually(t, "the job waits for the drained worker", func() bool {
		waits := call(t, node, &messages.WhyRequest{Workflow: ref(id)}).Waits
		return len(waits) == 1 && strings.Contains(waits[0].Reason, "1 draining")
	})
	require.NoError(t, node.Close())

	node = open(t, cluster.Config{Dir: node.config.Dir, Worker: smallWorker("w")})
	require.Equal(t, messages.State_STATE_SUCCEEDED, wait(t, node, id).State)
}
