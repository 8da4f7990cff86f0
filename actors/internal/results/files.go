package results

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/failure"
	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/staging"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// CheckFiles fails a staged success whose outputs are not those that its job declared, and adds advice to a failure
// that comes from a lack of files. It reads the item only for such a success.
func CheckFiles(step *plan.Step, index int64, result *wire.Result, readItem func() ([]string, error)) *wire.Result {
	switch staged := step.IsStaged(); {
	case !staged && result.Obstacle == wire.Result_OBSTACLE_DIRECTORY:
		advised := proto.CloneOf(result)
		advised.Error += failure.StageAdvice
		return advised
	case step.HasCommonFiles() && result.Outcome == messages.Outcome_OUTCOME_SUCCEEDED && len(result.Outputs) == 0:
		return result
	case step.HasCommonFiles() && step.Spec.ResidentGroup == "" && result.Outcome == messages.Outcome_OUTCOME_FAILED && missesFile(result):
		advised := proto.CloneOf(result)
		advised.Notices = append(advised.Notices, fmt.Sprintf("a job of step %q missed a file; if its items are files, declare {} as an input, "+
			"since a resident command does not name them", step.Name))
		return advised
	case staged && step.HasLateItems() && result.Outcome == messages.Outcome_OUTCOME_FAILED && missesFile(result):
		// A word that names no file is no error to Muster, so only the command can have noticed.
		advised := proto.CloneOf(result)
		advised.Notices = append(advised.Notices, fmt.Sprintf("job %d of step %q missed a file%s", index, step.Name, staging.LateAdvice))
		return advised
	case !staged || result.Outcome != messages.Outcome_OUTCOME_SUCCEEDED || result.Unstarted:
		return result
	}
	job := &jobfiles.Job{Step: step, Index: index}
	var err error
	job.Item, err = readItem()
	if err == nil {
		err = staging.CheckOutputs(job, result.Outputs)
	}
	if err == nil {
		return result
	}
	return &wire.Result{
		Attempt: result.Attempt, Outcome: messages.Outcome_OUTCOME_FAILED, Error: "what the worker sent of its outputs is not valid: " + err.Error(),
		RunningNanos: result.RunningNanos, AgeNanos: result.AgeNanos, LogBytes: result.LogBytes,
	}
}

func missesFile(result *wire.Result) bool { return strings.Contains(result.StderrTail, "No such file") }
