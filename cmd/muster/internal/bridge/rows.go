package bridge

import (
	"context"
	"slices"

	"github.com/muster/muster/cmd/muster/internal/output"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/results"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/messages"
)

// rows sends the table of `muster jobs --csv --with-stdout`. That of a map has no items or results, which are pickles.
func (b *bridge) rows(ctx context.Context, r *request) (_ event, err error) {
	ref := &messages.WorkflowRef{Key: r.Key}
	if r.Key == "" {
		if ref, err = target.Reference(r.Workflow); err != nil {
			return event{}, err
		}
	}
	workflow, err := messages.Call(ctx, b.client, &messages.GetWorkflowRequest{Workflow: ref, WithSpec: true})
	if err != nil {
		return event{}, err
	}
	_, isMap := workflow.Spec.Meta[layoutKey]
	jobs := pages.Jobs(ctx, b.client, &messages.ListJobsRequest{Workflow: byID(workflow.Status.Id), WithResults: !isMap})
	out := &table{out: &b.out, request: r.ID}
	columns := report.NewJobColumns(workflow.Spec)
	if isMap {
		columns = report.NewJobColumns(&messages.Workflow{})
		out.add(slices.Concat(columns.Titles()))
		for job, err := range jobs {
			if err == nil {
				err = out.Write(slices.Concat(columns.Cells(job)))
			}
			if err != nil {
				return event{}, err
			}
		}
		err = out.Flush()
	} else {
		printer := &output.Printer{Client: b.client, Workflow: workflow.Status.Id, Console: b.console, Patience: output.BriefPatience}
		err = results.Write(ctx, printer, workflow.Spec, jobs, out)
	}
	before, after := columns.Titles()
	return event{Columns: out.columns, Before: len(before), After: len(after)}, err
}

// table sends rows in frames.
type table struct {
	out     *frameWriter
	request int64
	columns int
	cells   values
}

func (t *table) add(cells []string) {
	t.columns = len(cells)
	for _, cell := range cells {
		t.cells.add([]byte(cell))
	}
}

func (t *table) Write(cells []string) error {
	t.add(cells)
	if t.cells.isFull() {
		return t.Flush()
	}
	return nil
}

func (t *table) Flush() error {
	err := t.out.write(event{ID: t.request, Event: "rows"}, t.cells)
	t.cells = values{}
	return err
}
