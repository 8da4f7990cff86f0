package simulation

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/messages"
)

const (
	maxTraceBytes = 1 << 30
	maxRuntime    = 365 * 24 * time.Hour
)

// workflowKey tells a damaged trace from a workflow file, which may be looser than JSON.
var workflowKey = regexp.MustCompile(`"workflow"\s*:\s*\{`)

// trace is what is used of the workflow in a WfFormat 1.5 file.
type trace struct {
	Specification struct {
		Tasks []struct {
			ID      string   `json:"id"`
			Parents []string `json:"parents"`
		} `json:"tasks"`
	} `json:"specification"`
	Execution struct {
		Tasks []recordedTask `json:"tasks"`
	} `json:"execution"`
}

type recordedTask struct {
	ID      string   `json:"id"`
	Seconds *float64 `json:"runtimeInSeconds"`
	Cores   float64  `json:"coreCount"`
}

// readTrace gives a step for each task of a WfCommons trace, or nil if the file is something else.
func readTrace(path string) (*messages.Workflow, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxTraceBytes+1))
	if err != nil {
		return nil, err
	} else if len(text) > maxTraceBytes {
		return nil, fmt.Errorf("the file is over the limit of %d GiB", maxTraceBytes>>30)
	}
	var top struct {
		Workflow *trace `json:"workflow"`
	}
	err = json.Unmarshal(text, &top)
	syntax, _ := errors.AsType[*json.SyntaxError](err)
	switch mismatch, _ := errors.AsType[*json.UnmarshalTypeError](err); {
	case syntax != nil && workflowKey.Match(text):
		return nil, fmt.Errorf("line %d is not valid JSON: %w", 1+bytes.Count(text[:max(0, syntax.Offset-1)], []byte("\n")), err)
	case top.Workflow == nil:
		// The reader of workflow files says what is wrong, and on which line.
		return nil, nil
	case mismatch != nil:
		return nil, fmt.Errorf("in a WfCommons trace, %s cannot be a %s", mismatch.Field, mismatch.Value)
	case err != nil:
		return nil, err
	}
	steps, err := top.Workflow.steps()
	return &messages.Workflow{Name: "trace " + strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), Steps: steps}, err
}

func (t *trace) steps() (steps []*messages.Step, err error) {
	if len(t.Specification.Tasks) == 0 {
		return nil, errors.New("the trace has no workflow.specification.tasks; it must be in WfFormat 1.5")
	}
	recorded := make(map[string]recordedTask, len(t.Execution.Tasks))
	for _, task := range t.Execution.Tasks {
		recorded[task.ID] = task
	}
	for i, task := range t.Specification.Tasks {
		run := recorded[task.ID]
		switch {
		case task.ID == "":
			return nil, fmt.Errorf("task %d of workflow.specification.tasks has no id", i+1)
		case run.Seconds == nil:
			return nil, fmt.Errorf("task %q has no runtimeInSeconds in workflow.execution.tasks", task.ID)
		case *run.Seconds < 0 || *run.Seconds > maxRuntime.Seconds():
			return nil, fmt.Errorf("task %q ran for %v seconds; it must be from 0 to a year", task.ID, *run.Seconds)
		}
		steps = append(steps, &messages.Step{
			Name: task.ID, Run: []string{"task"}, After: task.Parents, Needs: &messages.Needs{Cpus: new(cmp.Or(run.Cores, 1))},
			Estimate: durationpb.New(time.Duration(*run.Seconds * float64(time.Second)).Round(time.Microsecond)),
		})
	}
	return steps, nil
}
