package cluster

import (
	"context"

	"github.com/muster/muster/messages"
)

// Pause starts no more jobs of the workflow until [Run.Unpause], and lets the running ones finish. It returns when that is
// committed. A workflow that has ended stays as it is.
func (r *Run) Pause(ctx context.Context) error {
	_, err := messages.Call(ctx, r.client, &messages.PauseRequest{Workflow: r.ref()})
	return err
}

// Unpause lets the workflow's jobs start again.
func (r *Run) Unpause(ctx context.Context) error {
	_, err := messages.Call(ctx, r.client, &messages.PauseRequest{Workflow: r.ref(), Undo: true})
	return err
}

// Set changes every step for the jobs that have not started. It takes the options for needs, [MaxParallel], [Timeout],
// [Retries], [Env], [ExpandedEnv] and [Weight]. MaxParallel(0) and Timeout(0) take those limits away.
func (r *Run) Set(ctx context.Context, options ...Option) error {
	return r.set(ctx, "Set", "", options)
}

// SetStep is [Run.Set] for the step with this name. It takes no [Weight].
func (r *Run) SetStep(ctx context.Context, step string, options ...Option) error {
	if step == "" {
		return invalid("SetStep needs the name of a step; Set changes all of them")
	}
	return r.set(ctx, "SetStep", step, options)
}

func (r *Run) set(ctx context.Context, taker, step string, options []Option) error {
	change, err := changeOf(taker, options)
	if err == nil {
		_, err = messages.Call(ctx, r.client, &messages.SetRequest{Workflow: r.ref(), Step: step, Change: change})
	}
	return err
}

// changeOf collects the settings that the options give. It refuses one that cannot be changed, with an error that names taker.
func changeOf(taker string, options []Option) (*messages.Change, error) {
	change, step := &messages.Change{}, &messages.Step{}
	submit := &messages.SubmitRequest{Workflow: &messages.Workflow{}}
	for _, option := range options {
		switch name := option.name; {
		case option.err != nil:
			return nil, option.err
		case name == "Weight":
			option.workflow(submit)
			change.Weight = &submit.Workflow.Weight
			continue
		case name == "MaxParallel":
			change.MaxParallel = &step.MaxParallel
		case name == "Retries":
			change.Retries = &step.Retries
		case name == "Timeout", name == "Env", name == "ExpandedEnv", option.isNeed:
		default:
			return nil, invalid("%s takes only needs such as CPUs and Memory, MaxParallel, Timeout, Retries, Env, ExpandedEnv and Weight", taker)
		}
		option.step(step)
	}
	change.Needs, change.Timeout = step.Needs, step.Timeout
	change.Env, change.ExpandedEnv = step.Env, step.ExpandedEnv
	return change, nil
}
