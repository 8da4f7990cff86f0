package machine

import (
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// OOMCounter returns a function that reads how many processes the kernel has killed for memory. It counts those of this
// process's control group, whichever limit they ran into, or else those of the whole machine. Where the system has no such
// counter it always gives 0.
func OOMCounter(root fs.FS) func() int64 {
	g := findControlGroups(root)
	var files []string
	// A group of version 2 has the file only if its parent has enabled the controller, and the counters include those below.
	for _, dir := range g.lineage(unified) {
		files = append(files, path.Join(dir, "memory.events"))
	}
	if dirs := g.lineage("memory"); len(dirs) > 0 {
		files = append(files, path.Join(dirs[0], "memory.oom_control"))
	}
	for _, file := range append(files, "proc/vmstat") {
		if _, found := readOOMKills(root, file); found {
			return func() int64 {
				kills, _ := readOOMKills(root, file)
				return kills
			}
		}
	}
	return func() int64 { return 0 }
}

func readOOMKills(root fs.FS, file string) (kills int64, found bool) {
	_, rest, found := strings.Cut("\n"+readText(root, file), "\noom_kill ")
	number, _, _ := strings.Cut(rest, "\n")
	kills, _ = strconv.ParseInt(number, 10, 64)
	return kills, found
}
