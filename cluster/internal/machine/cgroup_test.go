package machine

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestControlGroupsLimitCapacity(t *testing.T) {
	const v2 = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
	machine := Capacity{CPUs: 8, Memory: 1 << 34}
	for name, test := range map[string]struct {
		groups, mounts string
		files          map[string]string
		want           Capacity
	}{
		"no control groups": {want: machine},
		"unreadable lines":  {groups: "nonsense\n0::/a", mounts: "1 2 - cgroup2\n\n - \n", want: machine},
		"v2 without limits": {
			groups: "0::/a\n", mounts: v2,
			files: map[string]string{"a/cpu.max": "max 100000\n", "a/memory.max": "max\n"},
			want:  machine,
		},
		"v2 limits above the machine": {
			groups: "0::/a\n", mounts: v2,
			files: map[string]string{"a/cpu.max": "6400000 100000\n", "a/memory.max": "99999999999999\n"},
			want:  machine,
		},
		"v2 container with its own namespace": {
			groups: "0::/\n", mounts: v2,
			files: map[string]string{"cpu.max": "150000 100000\n", "memory.max": "4096\n"},
			want:  Capacity{CPUs: 1.5, Memory: 4096},
		},
		"v2 tightest of the ancestors": {
			groups: "0::/a/b:c\n", mounts: v2,
			files: map[string]string{
				"a/cpu.max": "50000 100000\n", "a/b:c/cpu.max": "200000 100000\n", "other/cpu.max": "1000 100000\n",
				"a/memory.max": "8192\n", "a/b:c/memory.max": "4096\n",
			},
			want: Capacity{CPUs: 0.5, Memory: 4096},
		},
		"v2 group outside the namespace": {
			groups: "0::/../b\n", mounts: v2,
			files: map[string]string{"cpu.max": "100000 100000\n"},
			want:  machine,
		},
		"v1 container given a subtree": {
			groups: "5:cpuset:/\n4:memory:/docker/my box\n3:cpu,cpuacct:/docker/my box\n0::/\n",
			mounts: `1 0 0:1 /docker/my\040box /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct` + "\n" +
				`2 0 0:2 /docker/my\040box /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory` + "\n",
			files: map[string]string{
				"cpu,cpuacct/cpu.cfs_quota_us": "250000\n", "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
				"memory/memory.limit_in_bytes": "9223372036854771712\n",
				"memory/memory.stat":           "cache 1\nhierarchical_memory_limit 4096\nhierarchical_memsw_limit 1\n",
			},
			want: Capacity{CPUs: 2.5, Memory: 4096},
		},
		"v1 limit on a parent": {
			groups: "4:memory:/a/b\n3:cpu:/a/b\n",
			mounts: "1 0 0:1 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n2 0 0:2 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n",
			files: map[string]string{
				"cpu/a/b/cpu.cfs_quota_us": "-1\n", "cpu/a/b/cpu.cfs_period_us": "100000\n",
				"cpu/a/cpu.cfs_quota_us": "100000\n", "cpu/a/cpu.cfs_period_us": "50000\n",
				"memory/a/memory.limit_in_bytes": "8192\n",
			},
			want: Capacity{CPUs: 2, Memory: 8192},
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := fstest.MapFS{
				"proc/self/cgroup":    {Data: []byte(test.groups)},
				"proc/self/mountinfo": {Data: []byte(test.mounts)},
			}
			for path, text := range test.files {
				root["sys/fs/cgroup/"+path] = &fstest.MapFile{Data: []byte(text)}
			}
			assert.Equal(t, test.want, withinControlGroups(machine, root))
		})
	}
}
