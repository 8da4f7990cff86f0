package actors

import (
	"iter"
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/claims"
	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/schedule"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Preview checks a workflow as a leader would, and yields each job's step, index and command, with a
// step's first candidate. A step whose items are not at hand yields one job, with an index of 0 and
// its command as typed, and so does a step that names all the outputs of such a step.
//
// A job's files are as they would be if every job before it succeeded, except that the steps upstream have no sums.
func Preview(workflow *messages.Workflow) (iter.Seq[*wire.Assignment], error) {
	p, err := plan.Compile(workflow)
	if err != nil {
		return nil, err
	}
	if err := claims.Check(p); err != nil {
		return nil, err
	}
	return func(yield func(*wire.Assignment) bool) {
		files := jobfiles.NewBuilder(jobfiles.Supposed{})
		for _, step := range p.Steps {
			if !canPreview(step) {
				if !yield(asTyped(step, 0)) {
					return
				}
				continue
			}
			for index := int64(1); index <= step.Jobs; index++ {
				if !yield(previewJob(step, index, files)) {
					return
				}
			}
		}
	}, nil
}

func canPreview(step *plan.Step) bool {
	isUnknown := func(read plan.Read) bool { return !read.Step.HasItemsAtHand() }
	return step.HasItemsAtHand() && (step.Files == nil || !slices.ContainsFunc(step.Files.Reads, isUnknown))
}

func asTyped(step *plan.Step, index int64) *wire.Assignment {
	return &wire.Assignment{
		Step: step.Name, Index: index, Function: step.Spec.Function, Args: step.Candidates[0].Typed,
		Cwd: step.Spec.Cwd, Env: step.Env, ExpandedEnv: step.ExpandedEnv, Capture: step.Read, Stage: step.IsStaged(),
	}
}

// previewJob leaves the command as typed if the job would fail before it starts, because it has too many files.
func previewJob(step *plan.Step, index int64, files *jobfiles.Builder) *wire.Assignment {
	a := asTyped(step, index)
	// With no upload to read, finding the item cannot fail.
	a.Params, _ = step.Item(index, nil)
	if step.IsFunction() {
		return a
	}
	if step.IsResident() {
		// A preview has no worker to tell programs apart on. An item that cannot be sent fails its job.
		a.Program = []byte(step.Name)
		a.Input, _ = step.ResidentInput(a.Params)
	}
	candidate := 0
	if step.IsGang() {
		candidate = plan.CandidateOf(int(index - 1))
	}
	job := &jobfiles.Job{Step: step, Index: index, Item: a.Params}
	var err error
	if a.Files, err = files.Files(job); err != nil {
		return a
	}
	if args, err := job.Command(int32(candidate)); err == nil {
		a.Args = args
	}
	return a
}

// NextDue checks a schedule as a cluster would, and gives its first due time that is later than after.
func NextDue(when *messages.Schedule, after time.Time) (time.Time, error) {
	_, calendar, err := schedule.Check(when)
	if err != nil {
		return time.Time{}, err
	}
	return calendar.Next(after), nil
}
