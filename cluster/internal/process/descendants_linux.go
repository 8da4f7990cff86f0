package process

import (
	"bytes"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/cluster/internal/footprint"
	"github.com/muster/muster/messages"
)

// findsDescendants says that a helper adopts its command's orphans, and that processes can be listed.
const findsDescendants = true

// processEntry is one process's place among the others.
type processEntry struct {
	pid, parent, group, session int
	zombie, stopped             bool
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
	for _, p := range withDescendants(table, func(p processEntry) bool { return p.parent == self }) {
		if p.group == self {
			targets = append(targets, p.pid)
		} else {
			targets = append(targets, -p.group)
		}
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}

// nameDescendants gives the first few programs that run below this helper, each once and parents first.
func nameDescendants() []string {
	self := os.Getpid()
	var names []string
	for _, p := range withDescendants(listProcesses(), func(p processEntry) bool { return p.parent == self }) {
		if p.zombie || len(names) == messages.MaxLeftovers {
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
	dir := "/proc/" + strconv.Itoa(pid)
	buffer := make([]byte, 1024)
	name := strings.TrimSuffix(string(footprint.ReadHead(dir+"/comm", buffer)), "\n")
	if len(name) < cutLength {
		return name
	}
	for argument := range strings.SplitSeq(string(footprint.ReadHead(dir+"/cmdline", buffer)), "\x00") {
		if whole := path.Base(argument); strings.HasPrefix(whole, name) && len(whole) <= messages.MaxName {
			return whole
		}
	}
	return name
}

// isStopped reports whether a signal has stopped the process.
func isStopped(pid int) bool {
	p, _ := parseStat(pid, footprint.ReadHead("/proc/"+strconv.Itoa(pid)+"/stat", make([]byte, 256)))
	return p.stopped
}

// killAbandoned kills what is in a dead helper's session, or below something that is, and waits a little for it to go.
func killAbandoned(session, _ int) {
	for pause := time.Millisecond; pause < time.Second; pause *= 2 {
		alive := false
		for _, p := range withDescendants(listProcesses(), func(p processEntry) bool { return p.session == session }) {
			if unix.Kill(-p.group, unix.SIGKILL) == nil && !p.zombie {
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
			children[p.parent] = append(children[p.parent], p)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
	}
	return found
}

// listProcesses returns nil if /proc is missing, or belongs to another namespace and so has the wrong ids.
func listProcesses() []processEntry {
	if !footprint.Available() {
		return nil
	}
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer closeFiles(dir)
	names, _ := dir.Readdirnames(-1)

	var table []processEntry
	buffer := make([]byte, 256) // the fields that matter come first
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			if p, ok := parseStat(pid, footprint.ReadHead("/proc/"+name+"/stat", buffer)); ok {
				table = append(table, p)
			}
		}
	}
	return table
}

func parseStat(pid int, stat []byte) (processEntry, bool) {
	// The name in parentheses may hold anything, parentheses too.
	words := bytes.SplitN(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" "), 6)
	if len(words) < 6 {
		return processEntry{}, false
	}
	p := processEntry{pid: pid, zombie: string(words[1]) == "Z", stopped: string(words[1]) == "T"}
	p.parent, _ = strconv.Atoi(string(words[2]))
	p.group, _ = strconv.Atoi(string(words[3]))
	p.session, _ = strconv.Atoi(string(words[4]))
	// A process that is being reaped shows no group. It must be left out, because kill(2) would take groups 0 and 1 to
	// mean "my own group" and "every process".
	return p, p.group > 1
}
