package campaign

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// newSmallNode gives a node whose directory is a file system of its own.
func newSmallNode(t *testing.T, mebibytes int) *node {
	n := newNode(t)
	require.NoError(t, syscall.Mount("tmpfs", n.dir, "tmpfs", 0, fmt.Sprintf("size=%dm", mebibytes)))
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(n.dir, syscall.MNT_DETACH)) })
	return n
}

func (n *node) growDisk(mebibytes int) {
	require.NoError(n, syscall.Mount("tmpfs", n.dir, "tmpfs", syscall.MS_REMOUNT, fmt.Sprintf("size=%dm", mebibytes)))
}

// fillDisk leaves only the room that the raft log has set aside, which is far less than a megabyte.
func (n *node) fillDisk() (free func()) {
	filler := filepath.Join(n.dir, "filler")
	require.ErrorIs(n, os.WriteFile(filler, make([]byte, 64<<20), 0o600), syscall.ENOSPC)
	return func() { require.NoError(n, os.Remove(filler)) }
}

// noSpace matches the words that name a file in a folder of the node's as being on a full disk.
func (n *node) noSpace(folder string) *regexp.Regexp {
	return regexp.MustCompile(regexp.QuoteMeta(filepath.Join(n.dir, folder)) + `/\S+: no space left`)
}

// submitEventually is for when a leader has yet to be elected, which may take longer than one command waits.
func (n *node) submitEventually(args []string) {
	n.eventually("a submit is stored", func() bool {
		_, err := n.try("submit", args...)
		return err == nil
	})
}

func TestAFullDiskRefusesClearlyAndRecovers(t *testing.T) {
	n := newSmallNode(t, 48)
	n.serve()
	gate := filepath.Join(t.TempDir(), "gate")
	require.NoError(t, syscall.Mkfifo(gate, 0o600))
	n.must("submit", "--name", "before", "cat", gate)

	free := n.fillDisk()
	output, err := n.try("submit", n.bulk("during", 30)...)
	require.Error(t, err)
	require.Regexp(t, n.noSpace("muster-state"), output)

	free()
	require.NoError(t, os.WriteFile(gate, []byte("kept"), 0o600))
	n.must("wait", "before")
	require.Equal(t, "kept", n.must("logs", "before"))
	require.NotContains(t, n.must("jobs", "before", "--json"), `"number":2`)
	require.NotContains(t, n.must("status"), "during")
	require.Contains(t, n.must("run", "echo", "after"), "after")
}

func TestADiskThatFillsDuringFlushesAndSnapshotsLosesNothing(t *testing.T) {
	// The first flush comes after 8 MiB of log and the first snapshot after 32 MiB, and each takes as much again.
	const tooSmallToFlush, tooSmallToSnapshot, ample, items = 13, 76, 512, 40
	n := newSmallNode(t, tooSmallToFlush)
	n.serve("--no-worker")
	stored := 0
	next := func() []string { return n.bulk(fmt.Sprint("w", stored), items) }
	fillUntil := func(complaint string) {
		n.eventually("a submit is refused for the disk", func() bool {
			output, err := n.try("submit", next()...)
			if err == nil {
				stored++
			}
			return n.noSpace("muster-state").MatchString(output)
		})
		pattern := regexp.MustCompile(complaint + ".*no space left")
		n.eventually("the node logs: "+complaint, func() bool { return pattern.MatchString(n.logged()) })
	}
	fillUntil("cannot write the state file")
	n.growDisk(tooSmallToSnapshot)
	fillUntil("failed to take snapshot")
	n.growDisk(ample)

	n.submitEventually(next())
	n.eventually("a snapshot is taken", func() bool {
		all, _ := filepath.Glob(filepath.Join(n.dir, "muster-state", "snapshot-*[0-9]"))
		return len(all) > 0
	})
	n.kill()
	for i := range stored + 1 {
		n.requireBulk(fmt.Sprint("w", i), items)
	}
}

func TestOutputThatFillsTheDiskIsMissedByNameAndSparesTheState(t *testing.T) {
	n := newSmallNode(t, 32)
	n.serve()
	n.must("submit", "--name", "loud", "head", "-c", "40000000", "/dev/zero")
	n.must("wait", "loud")
	output, err := n.try("logs", "loud")
	require.Error(t, err)
	require.Regexp(t, n.noSpace("logs"), strings.ReplaceAll(output, "\x00", ""))

	n.must("submit", n.bulk("state", 10)...)
	n.must("forget", "1")
	n.eventually("the log is deleted", func() bool {
		all, _ := filepath.Glob(filepath.Join(n.dir, "logs", "*"))
		return len(all) == 0
	})
	require.Contains(t, n.must("run", "echo", "after"), "after")
}

func TestThreeServersOutlastOneFullDiskAndNameTwo(t *testing.T) {
	first, second, third := newSmallNode(t, 48), newSmallNode(t, 48), newSmallNode(t, 48)
	first.serve("--no-worker")
	second.serve("--no-worker", "--join", first.token("server"))
	third.serve("--no-worker", "--join", first.token("server"))

	freeFirst := first.fillDisk()
	third.submitEventually(third.bulk("one full", 10))

	// What is left is a leader with room, and two followers that answer its heartbeats but can store nothing.
	leader, follower := second, third
	if !strings.Contains(second.logged(), "this server leads") {
		leader, follower = third, second
	}
	follower.fillDisk()
	twoFull := leader.bulk("two full", 10)
	leader.eventually("a refusal names both disks", func() bool {
		output, err := leader.try("submit", twoFull...)
		require.Error(t, err)
		return first.noSpace("muster-state").MatchString(output) && follower.noSpace("muster-state").MatchString(output)
	})

	freeFirst()
	leader.submitEventually(twoFull)
	for _, n := range []*node{first, second, third} {
		n.kill()
	}
	// Without a token, commands read the directory at once.
	require.NoError(t, os.Remove(first.token("client")))
	first.requireBulk("one full", 10)
	first.requireBulk("two full", 10)
}
