package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/workflowfile"
	"github.com/muster/muster/messages"
)

const (
	// mostReasonsKept bounds the memory for a step whose jobs each have a reason of their own.
	mostReasonsKept  = 100
	mostReasonsShown = 2
)

// reusable reports whether any job of a workflow could be reused.
func reusable(workflow *messages.Workflow) bool {
	return workflow.Updates != 0 || slices.ContainsFunc(workflow.Steps, workflowfile.HasOutputs)
}

// WhyItRan gives the reason of a job's first attempt that has one. A later attempt runs only because that one failed,
// unless it follows a success that a retry has made out of date.
func WhyItRan(job *messages.Job) string {
	if job.Reused {
		return ""
	}
	why, afresh := "", true
	for _, attempt := range job.Attempts {
		if afresh && attempt.Why != "" {
			why, afresh = attempt.Why, false
		}
		afresh = afresh || attempt.Outcome == messages.Outcome_OUTCOME_SUCCEEDED
	}
	return why
}

func whyItRanOrNot(job *messages.Job) string {
	if job.State == messages.State_STATE_SKIPPED {
		return job.Error
	}
	return WhyItRan(job)
}

func noticeLines(notices *messages.Notices) []string {
	var lines []string
	for _, notice := range notices.GetFirst() {
		// The jobs of a step often have the same thing to say.
		if !slices.Contains(lines, notice) {
			lines = append(lines, notice)
		}
	}
	if more := notices.GetCount() - int64(len(notices.GetFirst())); more > 0 {
		lines = append(lines, fmt.Sprintf("and %s about files, which muster jobs --json lists", terminal.Count(more, "more notice")))
	}
	return lines
}

// Reasons sums up why jobs with outputs had to run. The zero value is ready for use.
type Reasons struct {
	steps  []*stepReasons
	byName map[string]*stepReasons
}

type stepReasons struct {
	step    string
	jobs    int64
	reasons []reason
}

type reason struct {
	why  string
	jobs int64
}

// Add takes a job that has finished.
func (r *Reasons) Add(job *messages.Job) {
	why := WhyItRan(job)
	if why == "" || !job.State.Final() {
		return
	}
	step := r.byName[job.Step]
	if step == nil {
		if r.byName == nil {
			r.byName = map[string]*stepReasons{}
		}
		step = &stepReasons{step: job.Step}
		r.byName[job.Step] = step
		r.steps = append(r.steps, step)
	}
	step.jobs++
	if at := slices.IndexFunc(step.reasons, func(known reason) bool { return known.why == why }); at >= 0 {
		step.reasons[at].jobs++
	} else if len(step.reasons) < mostReasonsKept {
		step.reasons = append(step.reasons, reason{why, 1})
	}
}

// Lines gives a line for each of the first steps that ran, with its commonest reasons.
func (r *Reasons) Lines(nameSteps bool) (lines []string) {
	for _, step := range r.steps[:min(len(r.steps), mostGroups)] {
		jobs := terminal.Count(step.jobs, "job")
		if nameSteps {
			jobs += " of step " + step.step
		}
		lines = append(lines, jobs+" ran: "+step.commonest())
	}
	if more := len(r.steps) - mostGroups; more > 0 {
		lines = append(lines, "and jobs of "+terminal.Count(int64(more), "more step")+" ran")
	}
	return lines
}

func (s *stepReasons) commonest() string {
	slices.SortFunc(s.reasons, func(a, b reason) int { return cmp.Or(cmp.Compare(b.jobs, a.jobs), strings.Compare(a.why, b.why)) })
	var parts []string
	rest := s.jobs
	for _, reason := range s.reasons[:min(len(s.reasons), mostReasonsShown)] {
		part := terminal.Shorten(reason.why, longestLine)
		if reason.jobs > 1 && reason.jobs < s.jobs {
			part += " (" + terminal.Count(reason.jobs, "job") + ")"
		}
		parts = append(parts, part)
		rest -= reason.jobs
	}
	if rest > 0 {
		parts = append(parts, "and "+humanize.Comma(rest)+" more")
	}
	return strings.Join(parts, "; ")
}
