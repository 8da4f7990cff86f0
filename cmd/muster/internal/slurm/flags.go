package slurm

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

// longNames spells out the letters of sbatch that the pool cares about.
var longNames = map[byte]string{
	'a': "array", 'c': "cpus-per-task", 'e': "error", 'G': "gpus", 'H': "hold", 'h': "help", 'J': "job-name", 'k': "no-kill",
	'M': "clusters", 'N': "nodes", 'n': "ntasks", 'O': "overcommit", 'o': "output", 'Q': "quiet", 's': "oversubscribe",
	't': "time", 'V': "version", 'v': "verbose", 'W': "wait",
}

// switches are the flags of sbatch that do not take the next word as their value.
var switches = []string{
	"contiguous", "exclusive", "get-user-env", "hold", "ignore-pbs", "nice", "no-kill", "no-requeue", "overcommit",
	"oversubscribe", "parsable", "propagate", "reboot", "spread-job", "use-min-nodes", "verbose",
}

// reserved lists the flags that would take allocations out of the pool's sight or control, with what to do instead.
var reserved = []struct{ name, advice string }{
	{"time", "give --time before the --"},
	{"job-name", "the pool finds its allocations by their name"},
	{"output", "the workers' output goes to --shared-dir"},
	{"error", "the workers' output goes to --shared-dir"},
	{"array", "give --max before the --"},
	{"clusters", "set SLURM_CLUSTERS, which squeue and scancel heed too"},
	{"wrap", "the pool writes the script"},
	{"requeue", "the pool submits new allocations as they are needed"},
	{"uid", "run the pool as that user"},
	{"wait", "leave it out"},
	{"quiet", "leave it out"},
	{"test-only", "leave it out"},
	{"help", "leave it out"},
	{"usage", "leave it out"},
	{"version", "leave it out"},
}

// sbatchFlags holds the last value of each flag, by its long name.
type sbatchFlags map[string]string

// parseFlags refuses what the pool cannot work with. All else is for sbatch to judge.
func parseFlags(words []string) (sbatchFlags, error) {
	flags := sbatchFlags{}
	for i := 0; i < len(words); i++ {
		word := words[i]
		if len(word) < 2 || word[0] != '-' || word == "--" {
			return nil, fmt.Errorf("%q is not a flag of sbatch; give only flags after the --, since the pool writes the script", word)
		}
		name, value, hasValue := splitFlag(word)
		for _, flag := range reserved {
			// sbatch takes the start of a long name for the whole.
			if name == flag.name || len(name) > 1 && strings.HasPrefix(flag.name, name) {
				return nil, fmt.Errorf("sbatch's --%s cannot be used in a pool; %s", flag.name, flag.advice)
			}
		}
		if !hasValue && !slices.Contains(switches, name) && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
			i++
			value = words[i]
		}
		flags[name] = value
	}
	return flags, nil
}

func splitFlag(word string) (name, value string, hasValue bool) {
	if long, isLong := strings.CutPrefix(word, "--"); isLong {
		return strings.Cut(long, "=")
	}
	name = cmp.Or(longNames[word[1]], word[1:2])
	if len(word) > 2 && slices.Contains(switches, name) && name != "no-kill" {
		// Another letter follows, as in -vJname.
		return splitFlag("-" + word[2:])
	}
	return name, word[2:], len(word) > 2
}

// number gives a flag's value if that is a plain count, and otherwise zero.
func (f sbatchFlags) number(name string) int64 { return count(f[name]) }

func count(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n > 1<<20 {
		return 0
	}
	return n
}

// shape gives what the flags promise of an allocation. What they leave to the site's defaults is unknown.
func (f sbatchFlags) shape() shape {
	fewest, _, _ := strings.Cut(f["nodes"], "-")
	s := shape{nodes: int(max(1, count(fewest))), room: room{cpus: unknown, memory: unknown, gpus: unknown, slots: messages.MaxSlots}}
	if _, wholeNodes := f["exclusive"]; wholeNodes {
		return s
	}
	tasks := f.number("ntasks-per-node")
	if tasks == 0 && f["ntasks"] == "" {
		tasks = 1
	} else if tasks == 0 && (f["nodes"] == "1" || f["ntasks"] == "1") {
		tasks = f.number("ntasks")
	}
	if tasks > 0 && f.number("cpus-per-task")+f.number("ntasks-per-node")+f.number("ntasks") > 0 && f["mincpus"]+f["cpus-per-gpu"] == "" {
		s.cpus = whole * tasks * max(1, f.number("cpus-per-task"))
		s.allCPUs = s.cpus
	}
	if memory := size(f["mem"]); memory > 0 {
		s.memory = memory
	} else if perCPU := size(f["mem-per-cpu"]); perCPU > 0 && s.cpus != unknown && perCPU < math.MaxInt64/(s.cpus/whole) {
		s.memory = perCPU * (s.cpus / whole)
	}
	if gpus := f.gpusPerNode(s.nodes); gpus > 0 {
		s.gpus = whole * gpus
	}
	return s
}

// size reads Slurm's sizes, which are in MiB unless they say otherwise. It gives zero for anything else.
func size(text string) int64 {
	if strings.Trim(text, "0123456789") == "" {
		text += "M"
	}
	bytes, _ := units.ParseSize(text)
	return bytes
}

func (f sbatchFlags) gpusPerNode(nodes int) (gpus int64) {
	// Each is written as [TYPE:]COUNT.
	last := func(text string) int64 { return count(text[strings.LastIndex(text, ":")+1:]) }
	for resource := range strings.SplitSeq(f["gres"], ",") {
		if resource == "gpu" || strings.HasPrefix(resource, "gpu:") {
			gpus += max(1, last(resource))
		}
	}
	for ofType := range strings.SplitSeq(f["gpus-per-node"], ",") {
		gpus += last(ofType)
	}
	if gpus == 0 && nodes == 1 {
		return last(f["gpus"])
	}
	return gpus
}
