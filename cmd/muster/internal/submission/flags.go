// Package submission turns the command line of run and submit into a workflow.
package submission

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/cmd/muster/internal/habits"
	"github.com/muster/muster/cmd/muster/internal/items"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

// Flags are the flags that run and submit share.
type Flags struct {
	DryRun, Explain bool
	Jobs            habits.Jobs

	file, name, key string
	after, rerun    []string
	env             map[string]string
	cancelWhen      messages.Detector
	start           startFlags
	keep            *durationpb.Duration
	stage           bool
	weight          float64

	// stepFlags are those that describe the one step of a command line, and have no meaning with a file.
	stepFlags *pflag.FlagSet
	step      messages.Step
	needs     messages.Needs
	sources   []flagSource
	outputs   []string
	shell     bool
	bash      bool
	torchrun  bool
	nul       bool
	noHeader  bool
}

// RunsNothing reports whether the flags only ask what would happen.
func (f *Flags) RunsNothing() bool { return f.DryRun || f.Explain }

// flagSource is --array, already read, or the path of --csv.
type flagSource struct {
	array *messages.Source
	csv   string
}

// Register adds the flags to a command, and makes them end at the first word of the user's command.
func (f *Flags) Register(flags *pflag.FlagSet) {
	flags.SetInterspersed(false)
	flagtypes.Define(flags, "file", "f", "run the workflow in `FILE`, YAML or JSON, in place of a command; - is standard input", flagtypes.Word, flagtypes.Into(&f.file))
	flagtypes.Define(flags, "jobs", "j", "run at most `N` jobs at once; 50% is half the cores, and -1 all but one", habits.ParseJobs, flagtypes.Into(&f.Jobs))
	f.stepFlags = pflag.NewFlagSet("step", pflag.ContinueOnError)
	f.stepFlags.SortFlags = false
	f.registerStep(f.stepFlags)
	flags.AddFlagSet(f.stepFlags)

	flagtypes.Define(flags, "env", "", "set `NAME[=VALUE]` for the jobs, by default to its value here; may be repeated", variable, flagtypes.IntoMap(&f.env))
	flagtypes.Define(flags, "name", "", "a `NAME` for the workflow (default: its program's or its file's)", workflowName, flagtypes.Into(&f.name))
	flagtypes.Define(flags, "after", "", "start once `WORKFLOW` has succeeded; may be repeated", flagtypes.Word,
		func(word string) { f.after = append(f.after, word) })
	f.start.register(flags)
	flagtypes.Define(flags, "key", "", "submitting again with this `KEY` gives the same workflow", flagtypes.Word, flagtypes.Into(&f.key))
	flagtypes.Define(flags, "cancel-file", "", "cancel the workflow when `PATH` appears", absolute, flagtypes.Into(&f.cancelWhen.File))
	flagtypes.Define(flags, "deadline", "", "cancel the workflow after `DURATION`", flagtypes.PositiveDuration, flagtypes.Into(&f.cancelWhen.Deadline))
	flagtypes.Define(flags, "keep", "", "forget the workflow `DURATION` after it ends, or keep it 'forever' (default: as the cluster does)", flagtypes.Keep, flagtypes.Into(&f.keep))
	flagtypes.Define(flags, "weight", "", "give the workflow `N` times the usual share of a busy pool (default 1)", ParseWeight, flagtypes.Into(&f.weight))
	flagtypes.Define(flags, "rerun", "", "run the jobs of `STEP` even if their outputs are up to date; may be repeated", flagtypes.Word,
		func(step string) { f.rerun = append(f.rerun, step) })
	flags.BoolVar(&f.stage, "stage", false, "send the files that the jobs read and keep their outputs, for workers that share no disk with this machine")
	flags.BoolVar(&f.DryRun, "dry-run", false, "print the commands, and run nothing")
	flags.BoolVar(&f.Explain, "explain", false, "say which jobs would run, why, and with which inputs, and run nothing")
}

func (f *Flags) registerStep(flags *pflag.FlagSet) {
	step := &f.step
	flagtypes.Define(flags, "array", "", "one job for each number in `RANGE`, as in 1-100 or 0-99:5", items.Array,
		func(source *messages.Source) { f.sources = append(f.sources, flagSource{array: source}) })
	flagtypes.Define(flags, "csv", "", "one job for each row of `FILE`, whose header names the placeholders", flagtypes.Word,
		func(path string) { f.sources = append(f.sources, flagSource{csv: path}) })
	flags.BoolVar(&f.noHeader, "no-header", false, "the first row of --csv is a job too, and its columns are {1}, {2} and so on")
	flags.BoolVarP(&f.nul, "null", "0", false, "items in :::: files end with a NUL byte, not a newline")
	flagtypes.Define(flags, "items-per-job", "n", "give each job `N` items, and the last job what is left", flagtypes.Whole[int32](1, messages.MaxJobs), flagtypes.Into(&step.ItemsPerJob))
	flags.BoolVar(&f.bash, "bash", false, "the command is a string for bash, under set -euo pipefail, and values are quoted into it")
	flags.BoolVar(&f.shell, "shell", false, "the command is a string for sh, and values are quoted into it")
	flags.BoolVar(&step.Resident, "resident", false, "keep the command running, and hand it one item after another on descriptor 3")
	flagtypes.Define(flags, "input", "", "each job reads `PATH`, beside the files that its command names; may be repeated", flagtypes.Word,
		func(path string) { step.Inputs = append(step.Inputs, path) })
	flagtypes.Define(flags, "output", "", "each job makes the file `PATH`, and runs only if that is missing or out of date; may be repeated", flagtypes.Word,
		func(path string) { f.outputs = append(f.outputs, path) })
	flagtypes.Define(flags, "gang", "", "run `SIZE` copies together or not at all, each with its RANK", flagtypes.Whole[int32](1, messages.MaxGang),
		func(size int32) { step.Gang = &messages.Gang{Size: size} })
	flags.BoolVar(&f.torchrun, "torchrun", false, "give a gang torchrun's environment, and each member all its GPUs on that worker")
	RegisterNeeds(flags, &f.needs)
	flagtypes.Define(flags, "retries", "", "try a failed job `N` more times", flagtypes.Whole[int32](0, messages.MaxRetries), flagtypes.Into(&step.Retries))
	flagtypes.Define(flags, "retry-delay", "", "wait `FIRST[,MAX]` before each retry: FIRST every time, or doubling up to MAX", flagtypes.RetryDelay, flagtypes.Into(&step.RetryDelay))
	flagtypes.Define(flags, "limit", "", "with `KEY=N`, at most N jobs with that key run at once, in all workflows; may be repeated", flagtypes.Limit,
		func(limit *messages.Limit) { step.Limits = append(step.Limits, limit) })
	flagtypes.Define(flags, "rate", "", "with `KEY=N/DURATION`, as in api=10/s, at most N jobs with that key start in that time; may be repeated", flagtypes.Rate,
		func(rate *messages.Rate) { step.Rates = append(step.Rates, rate) })
	flagtypes.Define(flags, "timeout", "", "stop an attempt after `DURATION`", flagtypes.Duration, flagtypes.Into(&step.Timeout))
	flagtypes.Define(flags, "estimate", "", "a job takes about `DURATION`, so it goes to no worker that will end sooner", flagtypes.Duration, flagtypes.Into(&step.Estimate))
	flags.Func("max-fails", "start no more jobs once `N` or N% of them have failed", func(text string) (err error) {
		step.MaxFails, step.MaxFailsPercent, err = units.ParseMaxFails(text)
		return err
	})
	flags.BoolVar(&step.Exclusive, "exclusive", false, "never let two attempts of a job overlap, even if a worker is cut off")
	flagtypes.Define(flags, "kill-after", "", "the `DURATION` from TERM to KILL (default 10s)", flagtypes.Duration, flagtypes.Into(&step.KillAfter))
	flagtypes.Define(flags, "linger", "", "give what a command leaves running `DURATION` to finish (default 2s)", flagtypes.Duration, flagtypes.Into(&step.Linger))
	flagtypes.Define(flags, "cwd", "", "run the jobs in `DIR` (default: the current one)", absolute, flagtypes.Into(&step.Cwd))
}

// RegisterNeeds adds the flags that say what a job needs. Each sets its field only if it is given.
func RegisterNeeds(flags *pflag.FlagSet, needs *messages.Needs) {
	flagtypes.Define(flags, "cpus", "", "each job needs `N` cores, or a fraction of one; 1 if never set", flagtypes.Amount, flagtypes.IntoOptional(&needs.Cpus))
	flagtypes.Define(flags, "memory", "", "each job needs `SIZE` of memory, as in 4G; with 4G,16G a job that uses more runs again with the next size", units.ParseSizes,
		func(sizes []int64) { needs.Memory, needs.MemoryLadder = &sizes[0], sizes[1:] })
	flags.BoolFunc("enforce-memory", "stop a job that uses more than --memory, as a failure", func(text string) error {
		enforce, err := strconv.ParseBool(text)
		needs.EnforceMemory = &enforce
		return err
	})
	flagtypes.Define(flags, "gpus", "", "each job needs `N` GPUs, or a fraction of one", flagtypes.Amount, flagtypes.IntoOptional(&needs.Gpus))
	flagtypes.Define(flags, "where", "", "only on workers with the label `KEY=VALUE`; may be repeated", flagtypes.Label, flagtypes.IntoMap(&needs.Where))
}

// ParseWeight reads a workflow's weight.
func ParseWeight(text string) (float64, error) {
	weight, err := flagtypes.Amount(text)
	if err != nil || weight < messages.MinWeight || weight > messages.MaxWeight {
		return 0, fmt.Errorf("it must be a number from %v to %v, such as 3 or 0.5", messages.MinWeight, messages.MaxWeight)
	}
	return weight, nil
}

func workflowName(text string) (string, error) {
	if ref, err := target.Reference(text); err != nil || ref.Name == "" {
		return "", fmt.Errorf("a name cannot be empty, a number or %q, since commands would not find the workflow by it", target.Last)
	}
	return text, nil
}

func variable(text string) (flagtypes.Pair, error) {
	name, value, given := strings.Cut(text, "=")
	if name == "" {
		return flagtypes.Pair{}, errors.New("write it as NAME or NAME=VALUE")
	}
	if !given {
		value, given = os.LookupEnv(name)
		if !given {
			return flagtypes.Pair{}, fmt.Errorf("it is not set here; export it, or write %s=VALUE", name)
		}
	}
	if target.HoldsToken(value) {
		return flagtypes.Pair{}, errors.New("it holds a token, which would be stored with the workflow; give the job the path of a token file")
	}
	return flagtypes.Pair{Key: name, Value: value}, nil
}

// absolute makes a path absolute now, because it will be used by a process with another working directory.
func absolute(path string) (string, error) {
	if _, err := flagtypes.Word(path); err != nil {
		return "", err
	}
	return filepath.Abs(path)
}
