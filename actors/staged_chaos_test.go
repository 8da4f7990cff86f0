package actors_test

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// stage submits steps with the files in /project.
func (s *scene) stage(steps ...*messages.Step) int64 {
	return s.submitWorkflow(&messages.Workflow{Stage: true, Project: "/project", Steps: steps})
}

// submitStaged sends a workflow's files, and then submits it.
func (s *scene) submitStaged(w *messages.Workflow) int64 {
	response, err := cluster.Submit(s.Context(), s.Pool, &messages.SubmitRequest{Workflow: w, Submitter: s.submitter})
	require.NoError(s, err)
	return response.Id
}

// stageAtRandom makes a workflow with files a staged one. Its gangs get outputs too, and some of its commands come to
// read a large file.
func stageAtRandom(r *rand.Rand, w *messages.Workflow, disk *testkit.Disk, project string) {
	w.Stage, w.Project = true, project
	for _, step := range w.Steps {
		if step.Gang != nil {
			// A path that is the same for all members is the master's.
			step.Outputs = []*messages.Output{{Path: "out/" + step.Name + []string{"", ".{#}"}[r.IntN(2)]}}
		}
	}
	if r.IntN(2) == 0 {
		return
	}
	disk.Write(project+"/model", large("model"))
	for _, step := range w.Steps {
		// Each job copies and hashes what it reads, which would make a step of many the slowest part of the run.
		if len(step.Run) > 0 && step.Estimate.AsDuration() >= time.Second && r.IntN(2) == 0 {
			step.Run = append(step.Run, "model")
		}
	}
}

// writesOfItsOwn makes each attempt of a staged command leave other bytes, so that the checker can tell whose were taken.
func writesOfItsOwn(r *rand.Rand, c testkit.Command) *testkit.Writes {
	writes := testkit.Writes{}
	for _, name := range c.Outputs {
		writes[name] = fmt.Sprint(c.Workflow, c.Step, c.Index, c.Attempt, c.Worker.Name())
		if c.Index == 1 && r.IntN(4) == 0 {
			writes[name] = large(writes[name])
		}
	}
	return &writes
}

// scheduleStaged puts a schedule whose runs after the first are reused, until it is put again with another input.
func (s *scene) scheduleStaged(name, cron string, disk *testkit.Disk) {
	project := "/" + name
	disk.Write(project+"/input", fmt.Sprint(name, s.Rand().IntN(3)))
	w := cluster.NewWorkflow(name)
	w.Command([]string{"scheduled", "input"}, cluster.Dir(project), cluster.Outputs("out"), cluster.CPUs(0), cluster.Estimate(time.Millisecond))
	_, err := w.Schedule(s.Context(), s.Pool, name, cron, cluster.Stage())
	require.NoError(s, err)
}
