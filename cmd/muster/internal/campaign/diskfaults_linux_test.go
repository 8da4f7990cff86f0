package campaign

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const ampleDisk = "size=2g"

// mountDisk gives a server a file system of its own, which can be filled. A test that fails keeps a copy of it.
func (n *network) mountDisk(server string) {
	dir := filepath.Join(n.dir, server)
	require.NoError(n.t, os.Mkdir(dir, 0o700))
	require.NoError(n.t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "mode=0700,"+ampleDisk))
	n.t.Cleanup(func() {
		if n.t.Failed() {
			assert.NoError(n.t, os.CopyFS(dir+".kept", os.DirFS(dir)))
		}
		assert.NoError(n.t, syscall.Unmount(dir, syscall.MNT_DETACH))
	})
}

// fillDisk leaves a server only the room that it has set aside, until heal is called.
func (n *network) fillDisk(h *host) (heal func()) {
	dir := filepath.Join(n.dir, h.name)
	resize := func(size string) error { return syscall.Mount("tmpfs", dir, "tmpfs", syscall.MS_REMOUNT, size) }
	// It cannot shrink below what it holds, which may grow in between.
	require.Eventually(n.t, func() bool {
		var disk unix.Statfs_t
		return unix.Statfs(dir, &disk) == nil && resize(fmt.Sprint("nr_blocks=", disk.Blocks-disk.Bfree)) == nil
	}, hangLimit, time.Millisecond)
	return func() { require.NoError(n.t, resize(ampleDisk)) }
}

// limitFileSize fails every write of a server, even into room that it has set aside, until heal is called. It begins once
// new load has had a moment to start, and with a short freeze, so that the server has several requests to answer when
// its writes begin to fail.
func (n *network) limitFileSize(h *host) (heal func()) {
	pid := h.process.Process.Pid
	var usual unix.Rlimit
	require.NoError(n.t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &usual))
	var beginning sync.WaitGroup
	beginning.Go(func() {
		time.Sleep(500 * time.Millisecond)
		h.signal(syscall.SIGSTOP)
		assert.NoError(n.t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1024, Max: usual.Max}, nil))
		time.Sleep(150 * time.Millisecond)
		h.signal(syscall.SIGCONT)
	})
	return func() {
		beginning.Wait()
		require.True(n.t, h.alive(), "%s has exited because it could not write; see its log", h.name)
		require.NoError(n.t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &usual, nil))
	}
}
