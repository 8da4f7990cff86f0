package campaign

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// orphanLimit is shorter than the minute after which an idle resident program ends anyway.
const orphanLimit = 30 * time.Second

// host is a network namespace with one muster process in it.
type host struct {
	name, namespace, ip string
	server              bool
	command             []string
	log                 *os.File
	process             *exec.Cmd
	exited              chan struct{}
	// busy says that a fault of its own is in progress.
	busy bool
}

type network struct {
	t     *testing.T
	dir   string
	hosts []*host
	// stalls are those on the slow links that have been healed.
	stalls []stall
	// watchingOrphans counts the killed hosts whose other processes have yet to end.
	watchingOrphans sync.WaitGroup
}

func (n *network) run(stdin string, args ...string) {
	command := exec.Command(args[0], args[1:]...)
	command.Stdin = strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	require.NoError(n.t, err, "%v: %s", args, output)
}

// newNetwork makes a bridge in this process's namespace, which must be one of its own. The bridge has a fixed address,
// or it would take another as ports come and go.
func newNetwork(t *testing.T, dir string) *network {
	n := &network{t: t, dir: dir}
	n.run("link set lo up\nlink add hub address 02:00:00:00:77:01 type bridge\naddr add 10.77.0.1/24 dev hub\nlink set hub up\n", "ip", "-batch", "-")
	return n
}

func (n *network) add(name string, server bool, command ...string) *host {
	h := &host{name: name, server: server, namespace: fmt.Sprintf("muster-%d-%s", os.Getpid(), name), ip: fmt.Sprint("10.77.0.", len(n.hosts)+2), command: command}
	if server {
		h.command = append(h.command, "--listen", h.ip+":7460")
	}
	n.run("", "ip", "netns", "add", h.namespace)
	n.t.Cleanup(func() {
		h.kill()
		n.run("", "ip", "netns", "delete", h.namespace)
	})
	n.run(fmt.Sprintf("link add %s type veth peer name eth0 netns %s\nlink set %[1]s master hub up\n", name, h.namespace), "ip", "-batch", "-")
	n.run(fmt.Sprintf("link set lo up\naddr add %s/24 dev eth0\nlink set eth0 up\n", h.ip), "ip", "-n", h.namespace, "-batch", "-")
	var err error
	h.log, err = os.Create(filepath.Join(n.dir, name+".log"))
	require.NoError(n.t, err)
	n.hosts = append(n.hosts, h)
	n.start(h)
	return h
}

func (n *network) start(h *host) {
	h.process = exec.Command("ip", append([]string{"netns", "exec", h.namespace}, h.command...)...)
	var log io.Writer = h.log
	if h.server {
		// Anything but a file gets a pipe, which a limit on the size of the server's files does not stop.
		log = io.MultiWriter(h.log)
	}
	h.process.Stdout, h.process.Stderr = log, log
	require.NoError(n.t, h.process.Start())
	process, exited := h.process, make(chan struct{})
	h.exited = exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
}

func (h *host) signal(signal syscall.Signal) { _ = h.process.Process.Signal(signal) }

func (h *host) kill() {
	if h.process != nil {
		h.signal(syscall.SIGKILL)
		<-h.exited
	}
}

// killWithDescendants kills the host's muster, and sees in the background that all which that had started ends too. It
// returns how many processes those were.
func (n *network) killWithDescendants(h *host) int {
	listed, err := exec.Command("ip", "netns", "pids", h.namespace).Output()
	require.NoError(n.t, err)
	h.kill()
	// A zombie has no namespace.
	isGone := func(pid string) bool {
		_, err := os.Readlink("/proc/" + pid + "/ns/net")
		return err != nil
	}
	pids := strings.Fields(string(listed))
	descendants := max(0, len(pids)-1)
	n.watchingOrphans.Go(func() {
		assert.EventuallyWithT(n.t, func(t *assert.CollectT) {
			pids = slices.DeleteFunc(pids, isGone)
			assert.Empty(t, pids)
		}, orphanLimit, 100*time.Millisecond, "processes have outlived %s", h.name)
	})
	return descendants
}

func (h *host) alive() bool {
	select {
	case <-h.exited:
		return false
	default:
		return true
	}
}

// drop silently loses the packets that h gets from the others, or sends to them, or both, until heal is called.
func (n *network) drop(h *host, others []*host, in, out bool) (heal func()) {
	var ips []string
	for _, other := range others {
		ips = append(ips, other.ip)
	}
	rules := "table ip cut {\n"
	if in {
		rules += fmt.Sprintf("chain in { type filter hook input priority 0; ip saddr { %s } drop; }\n", strings.Join(ips, ", "))
	}
	if out {
		rules += fmt.Sprintf("chain out { type filter hook postrouting priority 0; ip daddr { %s } drop; }\n", strings.Join(ips, ", "))
	}
	n.run(rules+"}\n", "ip", "netns", "exec", h.namespace, "nft", "-f", "-")
	return func() { n.run("", "ip", "netns", "exec", h.namespace, "nft", "delete", "table", "ip", "cut") }
}
