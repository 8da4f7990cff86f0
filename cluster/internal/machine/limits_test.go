package machine

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func treeOf(texts map[string]string) fstest.MapFS {
	tree := fstest.MapFS{}
	for name, text := range texts {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return tree
}

func TestTheGroupWithTheFewestSpareTasksBounds(t *testing.T) {
	limit := groupTasks(treeOf(map[string]string{
		"proc/self/cgroup":                 "0::/a/b/c\n",
		"proc/self/mountinfo":              "30 23 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n",
		"sys/fs/cgroup/a/pids.max":         "1000\n",
		"sys/fs/cgroup/a/pids.current":     "990\n",
		"sys/fs/cgroup/a/b/pids.max":       "100\n",
		"sys/fs/cgroup/a/b/pids.current":   "20\n",
		"sys/fs/cgroup/a/b/c/pids.max":     "max\n",
		"sys/fs/cgroup/a/b/c/pids.current": "20\n",
	}))
	assert.EqualValues(t, 1000, limit.Most)
	assert.EqualValues(t, 10, limit.Spare())
	assert.Zero(t, groupTasks(treeOf(nil)).Most)
}

func TestAUsersTasksAreTheThreadsOfItsProcesses(t *testing.T) {
	tree := treeOf(map[string]string{
		"proc/loadavg":     "0.1 0.2 0.3 1/500 77\n",
		"proc/1/status":    "Name:\tinit\nUid:\t0\t1000\t0\t0\nThreads:\t489\n",
		"proc/7/status":    "Name:\tmuster\nUid:\t1000\t1000\t1000\t1000\nThreads:\t9\nSigQ:\t0/1\n",
		"proc/8/status":    "Name:\tsudo\nUid:\t1000\t0\t0\t0\nThreads:\t2\n",
		"proc/self/status": "Name:\tmuster\nUid:\t1000\t1000\t1000\t1000\nThreads:\t9\n",
	})
	assert.EqualValues(t, 11, userTasks(tree, 1000, 100).Used)
	assert.EqualValues(t, 500, userTasks(tree, 1000, 100_000).Used, "far from the limit, a bound will do")
}
