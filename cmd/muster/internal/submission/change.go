package submission

import (
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/cmd/muster/internal/habits"
	"github.com/muster/muster/messages"
)

// ChangeFlags are the flags with which set and retry change a workflow.
type ChangeFlags struct {
	change messages.Change
	needs  messages.Needs
}

// Register adds the flags to a command.
func (f *ChangeFlags) Register(flags *pflag.FlagSet) {
	change := &f.change
	flagtypes.Define(flags, "jobs", "j", "run at most `N` jobs of a step at once; 0 is as many as fit", parseMaxParallel, flagtypes.IntoOptional(&change.MaxParallel))
	RegisterNeeds(flags, &f.needs)
	flagtypes.Define(flags, "timeout", "", "stop an attempt after `DURATION`; 0 is never", flagtypes.Duration, flagtypes.Into(&change.Timeout))
	flagtypes.Define(flags, "retries", "", "try a failed job `N` more times", flagtypes.Whole[int32](0, messages.MaxRetries), flagtypes.IntoOptional(&change.Retries))
	flagtypes.Define(flags, "env", "", "set `NAME[=VALUE]` for the jobs, by default to its value here; may be repeated", variable, flagtypes.IntoMap(&change.Env))
	flagtypes.Define(flags, "weight", "", "give the workflow `N` times the usual share of a busy pool", ParseWeight, flagtypes.IntoOptional(&change.Weight))
}

// Change is what the flags ask for, or nil if none was given.
func (f *ChangeFlags) Change() *messages.Change {
	if proto.Size(&f.needs) > 0 {
		f.change.Needs = &f.needs
	}
	if proto.Size(&f.change) == 0 {
		return nil
	}
	return &f.change
}

func parseMaxParallel(text string) (int32, error) {
	jobs, err := habits.ParseJobs(text)
	if err != nil {
		return 0, err
	}
	return jobs.OnCluster()
}
