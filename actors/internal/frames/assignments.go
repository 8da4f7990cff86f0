package frames

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/messages/wire"
)

const indexVariable = "MUSTER_INDEX="

// UnfoldAssignment gives an assignment for each job of a run, in order. It does not change the run, which a leader in
// this process may still be reading.
func UnfoldAssignment(run *wire.Assignment) ([]*wire.Assignment, error) {
	followers := run.GetFollowers()
	if followers == nil {
		return []*wire.Assignment{run}, nil
	}
	count := len(followers.Indexes)
	wantedCommands := count
	if run.Function != "" || len(run.Program) > 0 && run.Files == nil || len(run.CommonFiles) > 0 {
		wantedCommands = 0
	}
	if len(followers.Inputs) != 0 && len(followers.Inputs) != count || len(followers.Commands) != wantedCommands {
		return nil, errors.New("the leader sent a run of jobs whose columns differ in length")
	}
	jobs := append(make([]*wire.Assignment, 0, 1+count), WithoutFollowers(run))
	for i, index := range followers.Indexes {
		job := WithoutFollowers(run)
		job.Attempt += uint64(i) + 1
		job.Index = index
		if followers.OwnSlots {
			job.Slot = job.Attempt
		}
		if len(followers.Inputs) > 0 {
			job.Input = followers.Inputs[i]
		}
		if len(followers.Commands) > 0 {
			job.Params = followers.Commands[i].GetParams()
			job.Files = followers.Commands[i].GetFiles()
		}
		if len(followers.Commands) > 0 && len(run.Program) == 0 {
			job.Args = followers.Commands[i].GetArgs()
			job.Env = withIndex(run.Env, index)
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// WithoutFollowers makes a shallow copy. It names each field because a copy by reflection takes longer than a short job.
func WithoutFollowers(a *wire.Assignment) *wire.Assignment {
	return &wire.Assignment{
		Attempt: a.Attempt, Sequence: a.Sequence, Workflow: a.Workflow, Key: a.Key, Step: a.Step, Index: a.Index, Number: a.Number,
		Resources: a.Resources, Slot: a.Slot, Membership: a.Membership,
		Function: a.Function, Input: a.Input, Checkpoint: a.Checkpoint, Meta: a.Meta,
		Args: a.Args, Params: a.Params, Cwd: a.Cwd, Capture: a.Capture, Files: a.Files, Stage: a.Stage,
		Env: a.Env, ExpandedEnv: a.ExpandedEnv, WorkerOverrides: a.WorkerOverrides, EnvError: a.EnvError,
		LeaseNanos: a.LeaseNanos, TimeoutNanos: a.TimeoutNanos, KillAfterNanos: a.KillAfterNanos, LingerNanos: a.LingerNanos,
		EstimateNanos: a.EstimateNanos, DueUnixSeconds: a.DueUnixSeconds, ReportStart: a.ReportStart, MemoryLimit: a.MemoryLimit,
		Program: a.Program, ProgramIsShared: a.ProgramIsShared, ProgramNumber: a.ProgramNumber, CommonFiles: a.CommonFiles,
	}
}

func withIndex(env []string, index int64) []string {
	env = slices.Clone(env)
	for i, entry := range env {
		if strings.HasPrefix(entry, indexVariable) {
			env[i] = indexVariable + strconv.FormatInt(index, 10)
		}
	}
	return env
}
