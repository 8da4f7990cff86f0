package machine

import (
	"io/fs"
	"strconv"
	"strings"
)

// A process that was found to be foreign is looked at again once in recheckEvery samples, in case it has since become
// Muster by exec, or its id was reused.
const recheckEvery = 32

// foreignLoad works out other programs' share of the CPUs from a /proc file system: the time that the CPUs were busy,
// less the time of Muster's processes. Times are in the kernel's ticks.
type foreignLoad struct {
	proc fs.FS
	self int
	// usable says whether this process may run on a CPU. Load on the others takes nothing from it.
	usable func(cpu int) bool

	cpus     cpuTimes
	families map[int]int64
	// foreign caches the processes that are not Muster's, so that most of the machine's processes need not be read for
	// each sample.
	foreign map[int]bool
	samples int
}

type cpuTimes struct{ busy, total int64 }

// sample returns the share since the last call, unless that cannot be told.
func (l *foreignLoad) sample() (share float64, ok bool) {
	before, familiesBefore := l.cpus, l.families
	l.cpus, l.families = l.readCPUs(), l.readFamilies()
	total := l.cpus.total - before.total
	if _, seen := l.families[l.self]; !seen || before.total == 0 || total <= 0 {
		return 0, false
	}
	others := l.cpus.busy - before.busy
	for head, ticks := range l.families {
		if ticks < familiesBefore[head] {
			return 0, false // A process was reaped between the reading of its parent and its own.
		}
		others -= ticks - familiesBefore[head]
	}
	return float64(others) / float64(total), true
}

func (l *foreignLoad) readCPUs() cpuTimes {
	var all, usable cpuTimes
	for line := range strings.Lines(readText(l.proc, "stat")) {
		if !strings.HasPrefix(line, "cpu") {
			break
		}
		words := strings.Fields(line)
		if len(words) < 9 {
			continue
		}
		// Interrupts and stolen time do not count as busy, because both grow with Muster's own work.
		times := cpuTimes{busy: sum(words[1:4]), total: sum(words[1:9])}
		if cpu, err := strconv.Atoi(words[0][len("cpu"):]); err != nil {
			all = times
		} else if l.usable(cpu) {
			usable.busy += times.busy
			usable.total += times.total
		}
	}
	if usable.total == 0 {
		return all // some containers renumber the CPUs
	}
	return usable
}

// readFamilies returns the time used by each family: a process of this executable and all below it. A reaped
// process's time passes to its parent, so the sum includes every job that has come and gone.
func (l *foreignLoad) readFamilies() map[int]int64 {
	l.samples++
	entries, _ := fs.ReadDir(l.proc, ".")
	c := census{proc: l.proc, self: l.self, executable: executableOf(l.proc, l.self), heads: map[int]int{}, ticks: map[int]int64{}}
	var unknown []int
	foreign := make(map[int]bool, len(l.foreign))
	for _, entry := range entries {
		name := entry.Name()
		if name[0] < '0' || name[0] > '9' {
			continue
		}
		pid, _ := strconv.Atoi(name)
		if l.foreign[pid] && (pid+l.samples)%recheckEvery != 0 {
			foreign[pid], c.heads[pid] = true, 0
		} else {
			unknown = append(unknown, pid)
		}
	}
	for _, pid := range unknown {
		if c.headOf(pid) == 0 {
			foreign[pid] = true
		}
	}
	l.foreign = foreign
	return c.ticks
}

// census sorts processes into families, reading each once.
type census struct {
	proc       fs.FS
	self       int
	executable string
	heads      map[int]int   // by process; 0 for a foreign one
	ticks      map[int]int64 // by head
}

// unplaced is the head of a process that vanished, or whose parent did, while it was being read. It is tried again in
// the next sample.
const unplaced = -1

func (c *census) headOf(pid int) int {
	if head, known := c.heads[pid]; known || pid == 0 {
		return head
	}
	c.heads[pid] = unplaced
	// The name in parentheses may hold anything, parentheses too.
	stat := readText(c.proc, strconv.Itoa(pid), "stat")
	words := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(words) < 15 {
		return unplaced
	}
	head := pid
	if pid != c.self {
		head = c.headOf(int(positive(words[1])))
	}
	if head <= 0 && c.executable != "" && executableOf(c.proc, pid) == c.executable {
		head = pid
	}
	c.heads[pid] = head
	if head > 0 {
		c.ticks[head] += sum(words[11:15]) // user and system time, its own and its reaped children's
	}
	return head
}

// executableOf returns the path of a process's executable, or "" for another user's process. It ignores the suffix that
// Linux adds once the file is replaced, so that an upgrade in place does not make it a different program.
func executableOf(proc fs.FS, pid int) string {
	path, _ := fs.ReadLink(proc, strconv.Itoa(pid)+"/exe")
	return strings.TrimSuffix(path, " (deleted)")
}

func sum(numbers []string) (total int64) {
	for _, n := range numbers {
		total += positive(n)
	}
	return total
}
