package simulation

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/files"
	"github.com/muster/muster/cmd/muster/internal/workflowfile"
	"github.com/muster/muster/messages"
)

// MaxJobs is the most jobs in a simulation, which keeps the record of each in memory.
const MaxJobs = 1_000_000

// Workload is a valid workflow in which every step has an estimate and a known number of jobs.
type Workload struct {
	workflow *messages.Workflow
	// locate says where in the file an error is.
	locate func(error) error
}

// Guesses stand in for what only a real run would tell.
type Guesses struct {
	// Estimate, if set, is for the steps that have none.
	Estimate *durationpb.Duration
	// Widths gives the number of jobs of each step that takes its items from another.
	Widths map[string]int64
}

// Load reads a workflow file, or a WfCommons trace if the name ends in .json and the content is one.
func Load(path string, guesses Guesses) (*Workload, error) {
	w := &Workload{locate: func(err error) error { return fmt.Errorf("%s: %w", path, err) }}
	if strings.EqualFold(filepath.Ext(path), ".json") {
		var err error
		if w.workflow, err = readTrace(path); err != nil {
			return nil, w.locate(err)
		}
	}
	if w.workflow == nil {
		file, err := workflowfile.Load(path)
		if err != nil {
			return nil, err
		}
		w.workflow, w.locate = file.Workflow, file.Locate
	}
	if err := unstage(w.workflow); err != nil {
		return nil, w.locate(err)
	}
	if _, err := actors.Preview(w.workflow); err != nil {
		return nil, w.locate(err)
	}
	// No file is read, and only a real run would tell the sizes of the outputs. So files take no time to move, as in place.
	w.workflow.Stage = false
	if err := guesses.fill(w.workflow); err != nil {
		return nil, w.locate(err)
	}
	return w, nil
}

// unstage checks a staged workflow, and then takes its files away, since a simulation moves none. The commands go too,
// because they may use the names of outputs.
func unstage(workflow *messages.Workflow) error {
	if !workflow.Stage {
		return nil
	}
	planned, err := files.AsPlanned(workflow)
	if err == nil {
		_, err = actors.Preview(planned)
	}
	if err != nil {
		return err
	}
	workflow.Stage = false
	for _, step := range workflow.Steps {
		if step.Function != "" {
			continue
		}
		step.Inputs, step.Outputs = nil, nil
		step.Run, step.Shell, step.Bash = []string{"true"}, "", ""
		for _, candidate := range append([]*messages.Candidate{step.Gang.GetMaster()}, step.Candidates...) {
			if candidate != nil {
				candidate.Run, candidate.Shell, candidate.Bash = nil, "", ""
			}
		}
	}
	return nil
}

// Name is the workflow's name.
func (w *Workload) Name() string { return w.workflow.Name }

func (g Guesses) fill(workflow *messages.Workflow) error {
	unused := maps.Clone(g.Widths)
	refuse := func(i int, field, format string, args ...any) error {
		refusal := messages.Refuse(messages.Refusal_CODE_INVALID, "step %q %s", workflow.Steps[i].Name, fmt.Sprintf(format, args...))
		refusal.Step, refusal.Field = int32(i+1), field
		return refusal
	}
	for i, step := range workflow.Steps {
		if step.Estimate == nil {
			step.Estimate = g.Estimate
			if step.Estimate == nil {
				return refuse(i, "estimate", "has no estimate, so its time is unknown; give it one, as in estimate: 10m, or give all such steps one with --estimate")
			}
		}
		if from := step.Each.GetFrom(); from != "" {
			width, known := g.Widths[step.Name]
			if !known {
				return refuse(i, "each", "has a job for each line that %q prints, which only a real run can tell; say how many with --width %s=N", from, step.Name)
			}
			delete(unused, step.Name)
			source := &messages.Source{}
			if width > 0 {
				source.Range = &messages.Range{First: 1, Last: width}
			}
			step.Each, step.After = &messages.Each{Sources: []*messages.Source{source}}, append(step.After, from)
		}
	}
	steps, jobs := newGraph(workflow), int64(0)
	for i, step := range workflow.Steps {
		jobs += steps.jobsOf(step)
		if jobs > MaxJobs {
			return refuse(i, "each", "takes the workflow over the limit of %d jobs in a simulation; scale it and the pool down", MaxJobs)
		}
	}
	if len(unused) > 0 {
		return fmt.Errorf("--width names %q, which is not a step with each.from", slices.Min(slices.Collect(maps.Keys(unused))))
	}
	return nil
}
