package process

import (
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/cluster/internal/procfs"
	"github.com/muster/muster/messages"
)

// findsDescendants says that a helper adopts its command's orphans, and that processes can be listed.
const findsDescendants = true

// processEntry is one process's place among the others.
type processEntry struct {
	pid int
	procfs.Stat
}

// findTargets returns the arguments to kill that together reach all of this helper's descendants and nobody else. A
// group that holds a descendant holds only descendants, since groups do not span sessions.
func findTargets(commandGroup int) []int {
	table := listProcesses()
	if table == nil {
		return []int{-commandGroup}
	}
	self := os.Getpid()
	var targets []int
	for _, p := range withDescendants(table, func(p processEntry) bool { return p.Parent == self }) {
		if p.Group == self {
			targets = append(targets, p.pid)
		} else {
			targets = append(targets, -p.Group)
		}
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}

// nameDescendants gives the first few programs that run below this helper, each once and parents first.
func nameDescendants() []string {
	self := os.Getpid()
	var names []string
	for _, p := range withDescendants(listProcesses(), func(p processEntry) bool { return p.Parent == self }) {
		if p.Zombie || len(names) == messages.MaxLeftovers {
			continue
		}
		if name := programName(p.pid); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// programName returns the name of a process's program, or "" if the process is gone.
func programName(pid int) string {
	// The kernel cuts the name to this length. The whole of it is usually among the arguments.
	const cutLength = 15
	buffer := make([]byte, 1024)
	name := strings.TrimSuffix(string(procfs.Read(pid, "comm", buffer)), "\n")
	if len(name) < cutLength {
		return name
	}
	for argument := range strings.SplitSeq(string(procfs.Read(pid, "cmdline", buffer)), "\x00") {
		if whole := path.Base(argument); strings.HasPrefix(whole, name) && len(whole) <= messages.MaxName {
			return whole
		}
	}
	return name
}

// isStopped reports whether a signal has stopped the process.
func isStopped(pid int) bool {
	p, _ := procfs.StatOf(pid, make([]byte, procfs.StatBytes))
	return p.Stopped
}

// killAbandoned kills what is in a dead helper's session, or below something that is, and waits a little for it to go.
func killAbandoned(session, _ int) {
	for pause := time.Millisecond; pause < time.Second; pause *= 2 {
		alive := false
		for _, p := range withDescendants(listProcesses(), func(p processEntry) bool { return p.Session == session }) {
			if unix.Kill(-p.Group, unix.SIGKILL) == nil && !p.Zombie {
				alive = true
			}
		}
		if !alive {
			return
		}
		time.Sleep(pause)
	}
}

// withDescendants returns the roots and everything below them.
func withDescendants(table []processEntry, isRoot func(processEntry) bool) []processEntry {
	var found []processEntry
	children := map[int][]processEntry{}
	for _, p := range table {
		if isRoot(p) {
			found = append(found, p)
		} else {
			children[p.Parent] = append(children[p.Parent], p)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
	}
	return found
}

// listProcesses returns nil if /proc is missing, or belongs to another namespace and so has the wrong ids.
func listProcesses() []processEntry {
	if !procfs.Available() {
		return nil
	}
	var table []processEntry
	buffer := make([]byte, procfs.StatBytes)
	for _, pid := range procfs.List(0, math.MaxInt32) {
		if stat, alive := procfs.StatOf(pid, buffer); alive && canBeSignalled(stat) {
			table = append(table, processEntry{pid, stat})
		}
	}
	return table
}

// canBeSignalled leaves out a process that is being reaped, which shows no group. kill(2) would take groups 0 and 1 to mean
// "my own group" and "every process".
func canBeSignalled(stat procfs.Stat) bool { return stat.Group > 1 }
