package output

import (
	"context"
	"fmt"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// Tags says what is put before each line.
type Tags int

// The kinds of tag.
const (
	NoTags Tags = iota
	ItemTags
	StepAndItemTags
)

// LearnSteps finds the workflow's resident steps, whose answers are then printed. With tagRanks it also finds its gangs, and has
// each line of a member start with its rank.
func (p *Printer) LearnSteps(ctx context.Context, tagRanks bool) error {
	workflow, err := messages.Call(ctx, p.Client, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: p.Workflow}, WithSteps: true})
	p.gangs, p.residents = map[string]bool{}, map[string]bool{}
	for _, step := range workflow.GetSteps() {
		if step.Gang != nil && tagRanks {
			p.gangs[step.Name] = true
		}
		if step.Resident {
			p.residents[step.Name] = true
		}
	}
	return err
}

func (p *Printer) tagOf(job *messages.Job) string {
	var words []string
	switch {
	case p.gangs[job.Step]:
		words = []string{fmt.Sprintf("rank %d", job.Index-1)}
	case p.Tags == NoTags:
		return ""
	default:
		for _, param := range job.Params {
			words = append(words, terminal.Item(param.Value))
		}
	}
	if p.Tags == StepAndItemTags || len(words) == 0 {
		words = append([]string{job.Step}, words...)
	}
	return terminal.Text(strings.Join(words, " ")) + "\t"
}
