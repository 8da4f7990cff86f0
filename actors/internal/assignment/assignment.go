// Package assignment works out what a worker is sent for an attempt, and which attempts travel together as a run.
//
// A run is its first assignment with followers, which carry only an index and an input or a command. So a frame still has one
// list of assignments, whose order holds, and the rules for overtaking see a run as they see one job.
//
// The Worker likewise sends the plain successes after a result as columns of ids, times and values, and acknowledgements are
// one packed list of ids. Retries, gangs, exclusive jobs, failures and results with a log stay single; the last because the
// link holds such a result back for its output. Runs are used only where the worker announces the feature "runs" and the
// leader's welcome agrees.
package assignment

import (
	"fmt"

	"github.com/muster/muster/actors/internal/environment"
	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// New builds an assignment with everything needed to run the attempt, so that the worker needs to know
// nothing of its workflow.
func New(attempt *progress.Attempt, item []string, worker *messages.WorkerInfo, files *Files) (*wire.Assignment, error) {
	step, place := attempt.Step, attempt.Placement
	a := &wire.Assignment{
		Attempt: attempt.ID, Workflow: attempt.Workflow, Step: step.Name, Index: attempt.Index, Number: attempt.Number,
		Resources: place.Resources, Slot: place.Slot, LeaseNanos: place.LeaseNanos, Function: step.Spec.Function,
		TimeoutNanos: int64(step.Spec.Timeout.AsDuration()), KillAfterNanos: int64(step.KillAfter),
		EstimateNanos: int64(step.Spec.Estimate.AsDuration()), Membership: place.Membership,
		ReportStart: len(step.Spec.Rates) > 0,
	}
	if step.IsFunction() {
		a.Key = attempt.Key
		a.DueUnixSeconds = attempt.DueAt.GetSeconds()
		a.Meta = attempt.Meta
		a.Input = []byte(step.Spec.Input)
		if len(item) > 0 {
			a.Input = []byte(item[0])
		}
		return a, nil
	}
	command, err := commandOf(attempt, item, files)
	if err != nil {
		return nil, err
	}
	a.Args, a.Params, a.Files = command.Args, command.Params, command.Files
	if linger := step.Spec.Linger; linger != nil {
		a.LingerNanos = new(int64(linger.AsDuration()))
	}
	a.Cwd, a.Capture = step.Spec.Cwd, step.Read
	a.Stage = step.IsStaged()
	a.MemoryLimit = attempt.MemoryLimit()
	environment.Assign(a, attempt, worker)
	if step.IsResident() {
		a.Program = programOf(attempt, a)
		a.CommonFiles = commonFilesOf(attempt)
		a.ProgramIsShared = step.Spec.ResidentGroup != ""
		if a.Input, err = step.ResidentInput(item); err != nil {
			return nil, err
		}
	}
	return a, checkCommandSize(a.Args, a)
}

// commandOf gives a job's command and files, and its item unless that is too large to send.
func commandOf(attempt *progress.Attempt, item []string, builders *Files) (*wire.AssignmentFollowers_Command, error) {
	job := &jobfiles.Job{Step: attempt.Step, Index: attempt.Index, Item: item}
	command := &wire.AssignmentFollowers_Command{}
	var err error
	if attempt.Step.Files != nil {
		if command.Files, err = builders.of(attempt.Workflow).Files(job); err != nil {
			return nil, err
		}
		command.Files.OnlyCheck = attempt.Placement.OnlyCheck
		command.Files.SubmittedUnixNano = attempt.SubmittedAt.AsTime().UnixNano()
	}
	if command.Args, err = job.Command(attempt.Candidate); err != nil {
		return nil, err
	}
	// A resident job has its item as its input, and needs it here only if it has files of its own.
	if totalLength(item) <= messages.MaxCommand && (!attempt.Step.IsResident() || hasOwnFiles(attempt.Step)) {
		command.Params = item
	}
	return command, nil
}

// Files gives the builder of files for a workflow as one view shows it, and keeps the latest.
type Files struct {
	view     records.View
	workflow int64
	latest   *jobfiles.Builder
}

// NewFiles starts on a view.
func NewFiles(view records.View) *Files { return &Files{view: view} }

func (b *Files) of(workflow int64) *jobfiles.Builder {
	if b.workflow != workflow {
		b.workflow = workflow
		b.latest = jobfiles.NewBuilder(jobfiles.Committed{View: b.view, Workflow: workflow})
	}
	return b.latest
}

func checkCommandSize(args []string, a *wire.Assignment) error {
	if totalLength(args)+totalLength(a.Env)+totalLength(a.ExpandedEnv) > messages.MaxCommand {
		return fmt.Errorf("the command and its environment are over the limit of %d MiB; pass large inputs as files", messages.MaxCommand>>20)
	}
	return nil
}

func totalLength(texts []string) (total int) {
	for _, text := range texts {
		total += len(text) + 2
	}
	return total
}

// overhead is what each job counts for in the window, apart from its texts and values.
const overhead = 128

// Size estimates an assignment's encoded size, which is much cheaper than computing it exactly.
func Size(a *wire.Assignment) int {
	return overhead + len(a.Input) + len(a.Checkpoint) + len(a.Cwd) + totalLength(a.Args) + totalLength(a.Env) + totalLength(a.ExpandedEnv) +
		totalLength(a.Params) + jobfiles.Size(a.Files) + plan.MetaSize(a.Meta)
}

// Gathered caches the gathered input of one step, which is the same for each of its jobs.
type Gathered struct {
	workflow int64
	step     *plan.Step
	revival  int32
	value    []byte
}

// Of gives the input of an attempt.
func (g *Gathered) Of(view records.View, attempt *progress.Attempt) ([]byte, error) {
	if g.workflow != attempt.Workflow || g.step != attempt.Step || g.revival != attempt.Revival {
		value, err := records.Gathered(view, attempt.Workflow, attempt.Step)
		if err != nil {
			return nil, err
		}
		*g = Gathered{attempt.Workflow, attempt.Step, attempt.Revival, value}
	}
	return g.value, nil
}
