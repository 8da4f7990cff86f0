package actors

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/failure"
	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/actors/internal/staging"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// checkFiles fails a staged success whose outputs are not those that its job declared, and adds advice to a failure
// that comes from a lack of files.
func (s *slave) checkFiles(h *holding, result *wire.Result) *wire.Result {
	switch staged := h.Step.IsStaged(); {
	case !staged && result.Obstacle == wire.Result_OBSTACLE_DIRECTORY:
		advised := proto.CloneOf(result)
		advised.Error += failure.StageAdvice
		return advised
	case h.Step.HasCommonFiles() && result.Outcome == messages.Outcome_OUTCOME_SUCCEEDED && len(result.Outputs) == 0:
		return result
	case h.Step.HasCommonFiles() && h.Step.Spec.ResidentGroup == "" && result.Outcome == messages.Outcome_OUTCOME_FAILED && missesFile(result):
		advised := proto.CloneOf(result)
		advised.Notices = append(advised.Notices, fmt.Sprintf("a job of step %q missed a file; if its items are files, declare {} as an input, "+
			"since a resident command does not name them", h.Step.Name))
		return advised
	case staged && h.Step.HasLateItems() && result.Outcome == messages.Outcome_OUTCOME_FAILED && missesFile(result):
		// A word that names no file is no error to Muster, so only the command can have noticed.
		advised := proto.CloneOf(result)
		advised.Notices = append(advised.Notices, fmt.Sprintf("job %d of step %q missed a file%s", h.Index, h.Step.Name, staging.LateAdvice))
		return advised
	case !staged || result.Outcome != messages.Outcome_OUTCOME_SUCCEEDED || result.Unstarted:
		return result
	}
	job := &jobfiles.Job{Step: h.Step, Index: h.Index}
	var err error
	s.deps.mustRead(func(view View) error {
		job.Item, err = s.items.Of(view, h.Workflow, h.Step, h.Index)
		return nil
	})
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
