//go:build unix

package state

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/state/disk/disktest"
)

func TestAFullLogRefusesCommitsAndRecovers(t *testing.T) {
	if !disktest.InOwnProcess(t) {
		return
	}
	cfg := Config{Dir: t.TempDir(), ElectionTimeout: 20 * time.Millisecond}
	l := lead(t, cfg)
	require.NoError(t, l.commit(put("before", "1")))

	free := disktest.Fill(t)
	require.ErrorIs(t, l.commit(put("refused", strings.Repeat("x", 100<<10))), syscall.EFBIG)
	<-l.term.Context.Done()
	require.ErrorIs(t, context.Cause(l.term.Context), syscall.EFBIG)
	l = awaitTerm(t, l.Store)
	require.NoError(t, l.commit())
	require.ErrorIs(t, l.DiskError(), syscall.EFBIG, "what is small enough to fit does not show that there is room")
	free()

	require.Eventually(t, func() bool { return l.DiskError() == nil }, patience, poll, "room is noticed with no commit")
	require.NoError(t, l.commit(put("after", "2")))
	require.NoError(t, l.Close())
	require.Equal(t, map[string]string{"before": "1", "after": "2"}, contents(t, lead(t, cfg)))
}

func TestAFullStateFileRefusesCommitsAndRecovers(t *testing.T) {
	if !disktest.InOwnProcess(t) {
		return
	}
	cfg := Config{Dir: t.TempDir(), SnapshotBytes: tiny}
	l := lead(t, cfg)
	l.fill(t, 5)

	free := disktest.Fill(t)
	var err error
	for i := 0; err == nil; i++ {
		err = l.commit(put(fmt.Sprint(i), strings.Repeat("x", 2000)))
	}
	require.ErrorIs(t, err, syscall.EFBIG)
	require.NoError(t, l.commit(), "a barrier needs no room in the state file")
	free()

	require.Eventually(t, func() bool { return l.commit(put("after", "1")) == nil }, patience, poll)
	want := contents(t, l)
	require.NoError(t, l.Close())
	require.Equal(t, want, contents(t, lead(t, cfg)))
}
