package actors

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/environment"
	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// newAssignment builds an assignment with everything needed to run the attempt, so that the worker needs to know
// nothing of its workflow.
func newAssignment(attempt *progress.Attempt, item []string, worker *messages.WorkerInfo, files *fileBuilders) (*wire.Assignment, error) {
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
func commandOf(attempt *progress.Attempt, item []string, builders *fileBuilders) (*wire.AssignmentFollowers_Command, error) {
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

// fileBuilders gives the builder of files for a workflow as one view shows it, and keeps the latest.
type fileBuilders struct {
	view     View
	workflow int64
	latest   *jobfiles.Builder
}

func (b *fileBuilders) of(workflow int64) *jobfiles.Builder {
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

// canFollow reports whether an attempt can be the next follower in a run, whose last attempt so far is given.
func canFollow(run *wire.Assignment, last, next *progress.Attempt) bool {
	followers, place := run.GetFollowers(), next.Placement
	ownSlot := place.Slot == next.ID
	switch {
	case next.ID != last.ID+1 || next.Workflow != last.Workflow || next.Step != last.Step || next.Candidate != last.Candidate:
		return false
	case last.Number > 1 || next.Number > 1 || next.Step.IsGang() || next.Step.Spec.Exclusive:
		return false
	case !ownSlot && place.Slot != run.Slot, followers != nil && followers.OwnSlots != ownSlot:
		return false
	}
	// The attempts of one grant share their Resources, which spares most of them the slow comparison.
	return place.Resources == last.Placement.Resources || proto.Equal(place.Resources, run.Resources)
}

// addFollower adds an attempt for which canFollow holds to a run, and estimates by how many bytes that has grown.
func addFollower(run *wire.Assignment, attempt *progress.Attempt, item []string, files *fileBuilders) (size int, err error) {
	followers := run.Followers
	if followers == nil {
		followers = &wire.AssignmentFollowers{OwnSlots: attempt.Placement.Slot == attempt.ID}
	}
	size = assignmentOverhead
	switch step := attempt.Step; {
	case step.IsResident():
		added, err := addResidentFollower(followers, attempt, item, files)
		if err != nil {
			return 0, err
		}
		size += added
	case !step.IsFunction():
		command, err := commandOf(attempt, item, files)
		if err != nil {
			return 0, err
		}
		if err := checkCommandSize(command.Args, run); err != nil {
			return 0, err
		}
		followers.Commands = append(followers.Commands, command)
		size += totalLength(command.Args) + totalLength(command.Params) + jobfiles.Size(command.Files)
	case len(item) > 0 && len(step.Gather) == 0:
		followers.Inputs = append(followers.Inputs, []byte(item[0]))
		size += len(item[0])
	}
	followers.Indexes = append(followers.Indexes, attempt.Index)
	run.Followers = followers
	return size, nil
}

func totalLength(texts []string) (total int) {
	for _, text := range texts {
		total += len(text) + 2
	}
	return total
}

// assignmentOverhead is what each job counts for in the window, apart from its texts and values.
const assignmentOverhead = 128

// assignmentSize estimates an assignment's encoded size, which is much cheaper than computing it exactly.
func assignmentSize(a *wire.Assignment) int {
	return assignmentOverhead + len(a.Input) + len(a.Checkpoint) + len(a.Cwd) + totalLength(a.Args) + totalLength(a.Env) + totalLength(a.ExpandedEnv) +
		totalLength(a.Params) + jobfiles.Size(a.Files) + plan.MetaSize(a.Meta)
}

// gatheredInput caches the gathered input of one step, which is the same for each of its jobs.
type gatheredInput struct {
	workflow int64
	step     *plan.Step
	revival  int32
	value    []byte
}

func (g *gatheredInput) of(view View, attempt *progress.Attempt) ([]byte, error) {
	if g.workflow != attempt.Workflow || g.step != attempt.Step || g.revival != attempt.Revival {
		value, err := records.Gathered(view, attempt.Workflow, attempt.Step)
		if err != nil {
			return nil, err
		}
		*g = gatheredInput{attempt.Workflow, attempt.Step, attempt.Revival, value}
	}
	return g.value, nil
}
