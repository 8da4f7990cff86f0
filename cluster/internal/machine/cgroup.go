package machine

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// unified stands for the version 2 hierarchy, which is listed with no controller's name.
const unified = ""

// withinControlGroups lowers c to the tightest limits of the process's control groups and their ancestors. What cannot
// be read is no limit.
func withinControlGroups(c Capacity, root fs.FS) Capacity {
	g := findControlGroups(root)
	limitCPUs := func(quota, period string) {
		if q, p := positive(quota), positive(period); q > 0 && p > 0 {
			c.CPUs = min(c.CPUs, float64(q)/float64(p))
		}
	}
	limitMemory := func(text string) {
		if limit := positive(text); limit > 0 {
			c.Memory = min(c.Memory, limit)
		}
	}

	for _, dir := range g.lineage(unified) {
		quota, period, _ := strings.Cut(readText(root, dir, "cpu.max"), " ")
		limitCPUs(quota, period)
		limitMemory(readText(root, dir, "memory.max"))
	}
	for _, dir := range g.lineage("cpu") {
		limitCPUs(readText(root, dir, "cpu.cfs_quota_us"), readText(root, dir, "cpu.cfs_period_us"))
	}
	for _, dir := range g.lineage("memory") {
		limitMemory(readText(root, dir, "memory.limit_in_bytes"))
		// This one also covers the ancestors that a container cannot see.
		_, rest, _ := strings.Cut(readText(root, dir, "memory.stat"), "hierarchical_memory_limit ")
		inherited, _, _ := strings.Cut(rest, "\n")
		limitMemory(inherited)
	}
	return c
}

// controlGroups locates the process's groups in the file system.
type controlGroups struct {
	root                fs.FS
	memberships, mounts string
}

func findControlGroups(root fs.FS) controlGroups {
	return controlGroups{root: root, memberships: readText(root, "proc/self/cgroup"), mounts: readText(root, "proc/self/mountinfo")}
}

// lineage returns the directory of the process's group for a controller, and those of its visible ancestors.
func (g controlGroups) lineage(controller string) []string {
	group, ok := g.group(controller)
	if !ok {
		return nil
	}
	var dirs []string
	for line := range strings.Lines(g.mounts) {
		top, mountPoint, ok := parseMount(line, controller)
		if !ok {
			continue
		}
		// A container is often given only its own part of the hierarchy.
		below, ok := strings.CutPrefix(group+"/", strings.TrimSuffix(top, "/")+"/")
		if !ok || strings.HasPrefix(below, "../") {
			continue
		}
		for below = path.Clean("/" + below); below != "/"; below = path.Dir(below) {
			dirs = append(dirs, path.Join(".", mountPoint, below))
		}
		dirs = append(dirs, path.Join(".", mountPoint))
	}
	return dirs
}

func (g controlGroups) group(controller string) (string, bool) {
	for line := range strings.SplitSeq(g.memberships, "\n") {
		if parts := strings.SplitN(line, ":", 3); len(parts) == 3 && listed(parts[1], controller) {
			return parts[2], true
		}
	}
	return "", false
}

var unescapeMount = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// parseMount returns which group a line of mountinfo shows and where, if it is a mount of the controller.
func parseMount(line, controller string) (top, mountPoint string, ok bool) {
	left, right, _ := strings.Cut(line, " - ")
	place, system := strings.Fields(left), strings.Fields(right)
	if len(place) < 5 || len(system) < 2 {
		return "", "", false
	}
	if controller == unified {
		ok = system[0] == "cgroup2"
	} else {
		ok = system[0] == "cgroup" && listed(system[len(system)-1], controller)
	}
	return unescapeMount.Replace(place[3]), unescapeMount.Replace(place[4]), ok
}

func listed(commaSeparated, name string) bool {
	return slices.Contains(strings.Split(commaSeparated, ","), name)
}

// positive returns 0 for the ways of saying "unlimited": "max", -1, or nothing.
func positive(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return max(n, 0)
}

// readText returns "" for a file that cannot be read.
func readText(root fs.FS, elements ...string) string {
	data, _ := fs.ReadFile(root, path.Join(elements...))
	return strings.TrimSpace(string(data))
}
