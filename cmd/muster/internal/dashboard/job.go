package dashboard

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// maxCommand is how many characters of a command are shown.
const maxCommand = 100_000

// jobDetail is all that a job's own page says of it.
type jobDetail struct {
	job
	// Reasons say why it waits, was skipped or was cancelled.
	Reasons  []string  `json:"reasons"`
	StartsAt time.Time `json:"startsAt,omitzero"`
	// Done is the part of its work, or of its fetching, that it says it has done. It is nil if that is not known.
	Done *float64 `json:"done"`
	// Invocation is nil if the server is too old to say.
	Invocation *invocation `json:"invocation"`
	Inputs     fileList    `json:"inputs"`
	Outputs    fileList    `json:"outputs"`
}

type invocation struct {
	Command  string `json:"command"`
	Function string `json:"function"`
	Cwd      string `json:"cwd"`
	Note     string `json:"note"`
}

func (a *api) showJob(ctx context.Context, c call) (*jobDetail, error) {
	request := &messages.ListJobsRequest{Workflow: c.ref(), Step: c.keyed("step"), Index: max(1, c.number("index")), WithOutputs: true}
	found, err := pages.OneJob(ctx, c, request)
	if err != nil {
		return nil, err
	}
	j := &jobDetail{job: *describeJob(c, found, pageSize)}
	for _, p := range found.Params[:min(len(found.Params), maxParams)] {
		j.Params = append(j.Params, param{cell(p.Name), terminal.Lines(terminal.Shorten(terminal.Item(p.Value), maxValue))})
	}
	if found.StartsAt != nil {
		j.StartsAt = found.StartsAt.AsTime()
	}
	if progress := cmp.Or(found.Fetching, found.Progress); progress.GetTotal() > 0 {
		j.Done = new(min(1, max(0, float64(progress.Done)/float64(progress.Total))))
	}
	runs, err := a.invocations.get(ctx, c, found)
	if err != nil {
		return nil, err
	}
	j.Invocation = describeInvocation(runs)
	j.Inputs = listFiles(runs.GetInputs(), runs.GetStagedInputs())
	j.Outputs = listFiles(runs.GetOutputs(), found.Outputs)
	j.Reasons, err = a.reasons(ctx, c, found)
	return j, err
}

// reasons says why a job does not run.
func (a *api) reasons(ctx context.Context, c call, j *messages.Job) ([]string, error) {
	reasons := []string{}
	switch j.State {
	case messages.State_STATE_WAITING:
		if j.StartsAt != nil && j.StartsAt.AsTime().After(c.now()) {
			return reasons, nil
		}
		why, err := messages.Call(ctx, c, &messages.WhyRequest{Workflow: c.ref()})
		for _, w := range why.GetWaits() {
			if w.Step == j.Step {
				reasons = append(reasons, terminal.Text("Step "+w.Step+" "+w.Reason))
			}
		}
		return reasons, err
	case messages.State_STATE_SKIPPED, messages.State_STATE_CANCELLED:
		outline, err := a.outlines.get(ctx, c)
		if err != nil {
			return nil, err
		}
		var ofStep string
		if i := slices.IndexFunc(outline.steps, func(s *messages.StepStatus) bool { return s.Name == j.Step }); i >= 0 {
			ofStep = outline.steps[i].Reason
		}
		if reason := cmp.Or(j.Error, ofStep, outline.status.Reason); reason != "" {
			reasons = append(reasons, terminal.Lines(reason))
		}
	default:
	}
	return reasons, nil
}

func describeInvocation(from *messages.Invocation) *invocation {
	if from == nil {
		return nil
	}
	whole := pastable(from.Args)
	v := &invocation{Command: terminal.Shorten(whole, maxCommand), Function: terminal.Text(from.Function), Cwd: terminal.Text(from.Cwd)}
	switch {
	case v.Command != whole:
		v.Note = "This is only the start of the command."
	case from.Unfilled != "":
		v.Note = "Not all of it is filled in: " + cell(from.Unfilled) + "."
	case from.Resident:
		v.Note = "This program stays running, and is handed the job's item."
	}
	return v
}

// pastable quotes a command for a shell. A word with characters that the page spells out is written as $'...', in which bash
// and zsh read those spellings back.
func pastable(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		switch {
		case terminal.Lines(arg) != arg || strings.Contains(arg, "\t"):
			words[i] = "$'" + terminal.Text(strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(arg)) + "'"
		case i == 0:
			words[i] = terminal.ShellLine(arg)
		default:
			words[i] = terminal.ShellWord(arg)
		}
	}
	return strings.Join(words, " ")
}

// invocations keeps the invocation of the latest attempt that was looked at, because finding the files of a job takes time
// in proportion to its whole workflow.
type invocations struct {
	last atomic.Pointer[knownInvocation]
}

type knownInvocation struct {
	of         attemptKey
	invocation *messages.Invocation
}

// attemptKey has the start, because a directory that is removed and used again gives out the same ids.
type attemptKey struct {
	id      uint64
	started int64
}

func (all *invocations) get(ctx context.Context, c call, j *messages.Job) (*messages.Invocation, error) {
	var of attemptKey
	if n := len(j.Attempts); n > 0 {
		of = attemptKey{j.Attempts[n-1].Id, j.Attempts[n-1].StartedUnixNano}
	}
	if last := all.last.Load(); last != nil && last.of == of && of.started != 0 {
		return last.invocation, nil
	}
	found, err := pages.OneJob(ctx, c, &messages.ListJobsRequest{Workflow: c.ref(), Step: j.Step, Index: j.Index, WithInvocation: true})
	if err != nil {
		return nil, err
	}
	all.last.Store(&knownInvocation{of, found.Invocation})
	return found.Invocation, nil
}

// children lists the workflows that a job submitted, newest first.
func (a *api) children(ctx context.Context, c call) (*found[*workflow], error) {
	parent := &messages.JobRef{Workflow: c.id, Step: c.keyed("step"), Index: c.number("index")}
	page, err := fill(ctx, &a.searches, c, func(ctx context.Context, token string, room int) (rows []*workflow, next string, err error) {
		request := &messages.ListWorkflowsRequest{Parent: parent, PageToken: token, PageSize: int32(room)}
		response, err := messages.Call(ctx, c, request)
		for _, status := range response.GetWorkflows() {
			if !request.Matches(status) {
				return nil, "", nil // A server that ignores the filter is of a release in which jobs have no children.
			}
			rows = append(rows, describeWorkflow(status, time.Time{}))
		}
		return rows, response.GetNextPageToken(), err
	})
	return &page, err
}
