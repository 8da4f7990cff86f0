package machine

import (
	"io/fs"
	"math"
	"strconv"
	"strings"
)

// Limit is a bound that the system sets on this process, and how much of it is taken. The zero value is no bound.
type Limit struct {
	Most, Used int64
	// Name says which limit it is, and Remedy how a user raises it.
	Name, Remedy string
}

// Spare is how much is left.
func (l Limit) Spare() int64 {
	if l.Most == 0 {
		return math.MaxInt64
	}
	return l.Most - l.Used
}

func tighter(a, b Limit) Limit {
	if b.Spare() < a.Spare() {
		return b
	}
	return a
}

// groupTasks gives the limit on processes and threads that is nearest to being reached, among the process's control
// groups and their ancestors.
func groupTasks(root fs.FS) Limit {
	groups := findControlGroups(root)
	var tightest Limit
	for _, dir := range append(groups.lineage(unified), groups.lineage("pids")...) {
		tightest = tighter(tightest, Limit{
			Most:   positive(readText(root, dir, "pids.max")),
			Used:   positive(readText(root, dir, "pids.current")),
			Name:   "the control group's limit on processes and threads",
			Remedy: "raise TasksMax in the systemd unit, or the container's --pids-limit",
		})
	}
	return tightest
}

// plentyOfTasks is a number of spare processes and threads above which the exact count does not matter for now.
const plentyOfTasks = 8192

// userTasks gives a user's limit on processes and threads. Linux does not publish the count that it checks, so this reads
// every process's status, unless the threads of all users together are far below the limit.
func userTasks(root fs.FS, user int, most int64) Limit {
	limit := Limit{
		Most:   most,
		Name:   "the user's limit on processes and threads",
		Remedy: "raise it with `ulimit -u`, or LimitNPROC in the systemd unit",
	}
	_, afterRunnable, _ := strings.Cut(readText(root, "proc/loadavg"), "/")
	everyones, _, _ := strings.Cut(afterRunnable, " ")
	limit.Used = positive(everyones)
	if limit.Spare() >= plentyOfTasks {
		return limit
	}
	limit.Used = 0
	entries, _ := fs.ReadDir(root, "proc")
	for _, entry := range entries {
		if positive(entry.Name()) == 0 {
			continue
		}
		status := readText(root, "proc", entry.Name(), "status")
		if firstValue(status, "Uid") == strconv.Itoa(user) {
			limit.Used += positive(firstValue(status, "Threads"))
		}
	}
	return limit
}

// firstValue reads a field of a process's status file. The first of its user ids is the real one.
func firstValue(status, field string) string {
	_, rest, _ := strings.Cut(status, "\n"+field+":\t")
	line, _, _ := strings.Cut(rest, "\n")
	value, _, _ := strings.Cut(line, "\t")
	return value
}
