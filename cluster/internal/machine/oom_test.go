package machine

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestKillsAreCountedInTheNarrowestGroupThatCountsThem(t *testing.T) {
	root := fstest.MapFS{
		"proc/self/cgroup":    {Data: []byte("4:memory:/c\n0::/a/b\n")},
		"proc/self/mountinfo": {Data: []byte("1 2 0:1 / /v2 rw - cgroup2 cgroup2 rw\n1 2 0:1 / /v1 rw - cgroup cgroup rw,memory\n")},
	}
	assert.Zero(t, OOMCounter(root)())
	for i, file := range []struct{ name, text string }{
		{"proc/vmstat", "pgfault 9\noom_kill 1\n"},
		{"v1/c/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n"},
		{"v2/a/memory.events", "oom 9\noom_kill 3\noom_group_kill 0\n"},
		{"v2/a/b/memory.events", "oom_kill 4\n"},
	} {
		root[file.name] = &fstest.MapFile{Data: []byte(file.text)}
		assert.EqualValues(t, i+1, OOMCounter(root)(), file.name)
	}
}
