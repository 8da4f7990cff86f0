package report

import (
	"io"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/muster/muster/cmd/muster/internal/output"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

// Jobs writes a table of a workflow's jobs, each with its last attempt, and says how many there were.
func Jobs(out io.Writer, workflow *messages.Workflow, list iter.Seq2[*messages.Job, error]) (int, error) {
	header := []string{"STEP", "INDEX", "STATE", "ATTEMPTS", "WORKER", "TIME", "CPU", "MEMORY", "EXIT", "ITEM"}
	follows := func(step *messages.Step) bool { return len(step.Each.GetFollow()) > 0 }
	if reusable(workflow) || slices.ContainsFunc(workflow.Steps, follows) {
		header = append(header, "WHY")
	}
	return table(out, list, header, func(job *messages.Job) []string {
		attempt, took, memory := output.LastAttempt(job), "", ""
		if d, started := runTime(attempt); started {
			took = units.FormatDuration(d)
		}
		if attempt.GetPeakMemory() > 0 {
			memory = units.FormatSize(attempt.PeakMemory)
		}
		cpu := ""
		if attempt.GetCpuNanos() > 0 {
			cpu = units.FormatDuration(time.Duration(attempt.CpuNanos))
		}
		state := job.State.Word()
		if job.State == messages.State_STATE_FAILED && attempt != nil && attempt.Outcome != messages.Outcome_OUTCOME_FAILED {
			state += " (" + attempt.Outcome.Word() + ")"
		}
		if job.Reused {
			state += " (reused)"
		}
		if doing := Meanwhile(job, time.Now()); doing != "" {
			state += " (" + doing + ")"
		}
		return []string{
			job.Step, number(job.Index), state, strconv.Itoa(Tries(job)), attempt.GetWorker(), took, cpu, memory, exitCode(attempt), item(job),
			terminal.Shorten(whyItRanOrNot(job), longestCell),
		}[:len(header)]
	})
}

func exitCode(attempt *messages.Attempt) string {
	if attempt == nil || attempt.ExitCode == nil {
		return ""
	}
	return number(int64(*attempt.ExitCode))
}

// parameterNames gives each parameter a name of its own, even if two tables share a column's name.
func parameterNames(job *messages.Job) []string {
	names := make([]string, len(job.Params))
	for i, param := range job.Params {
		names[i] = param.Name
	}
	return distinct(names)
}

func distinct(names []string) []string {
	taken := make(map[string]bool, len(names))
	for i := range names {
		for taken[names[i]] {
			names[i] += "_" + strconv.Itoa(i+1)
		}
		taken[names[i]] = true
	}
	return names
}
