// Package results makes one table of a workflow's jobs and what they printed, with a column for each field of the JSON
// objects among that.
//
// The header is known only when the last job has been read. So the rows wait in a temporary file, which keeps memory
// bounded and reads each job and log once, as it stood at that moment.
package results

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/output"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// row is a job's cells. Its fields are exported for gob.
type row struct {
	Before, After []string
	Fields        []cell
	Stdout, Note  string
}

type table struct {
	printer    *output.Printer
	jobColumns *report.JobColumns
	functions  map[string]bool
	fields     columns
	spool      *gob.Encoder
	// rows counts all jobs, noted those that have a note, and lost those among them whose output the cluster cannot give.
	rows, noted, lost int64
	firstNote         string
}

// WriteCSV writes the table to the printer's console. The jobs must have been listed with their results. If any output is
// missing, it writes the whole table and then fails.
func WriteCSV(ctx context.Context, printer *output.Printer, workflow *messages.Workflow, jobs iter.Seq2[*messages.Job, error]) error {
	return Write(ctx, printer, workflow, jobs, report.NewCSV(printer.Console.Stdout, printer.Console.StdoutIsTerminal))
}

// Rows takes the titles, and then each job's cells.
type Rows interface {
	Write(cells []string) error
	Flush() error
}

// Write is [WriteCSV] for a table of any form.
func Write(ctx context.Context, printer *output.Printer, workflow *messages.Workflow, jobs iter.Seq2[*messages.Job, error], out Rows) error {
	file, err := os.CreateTemp("", "muster-rows-")
	if err != nil {
		return spoolError(err)
	}
	// Where an open file can be removed, this leaves nothing behind even after a kill.
	if os.Remove(file.Name()) != nil {
		defer func() { _ = os.Remove(file.Name()) }()
	}
	defer func() { _ = file.Close() }()

	buffer := bufio.NewWriter(file)
	t := &table{
		printer: printer, jobColumns: report.NewJobColumns(workflow), functions: map[string]bool{},
		fields: columns{numbers: map[string]int{}}, spool: gob.NewEncoder(buffer),
	}
	for _, step := range workflow.Steps {
		t.functions[step.Name] = step.Function != ""
	}
	if slices.ContainsFunc(workflow.Steps, (*messages.Step).GetResident) {
		if err := printer.LearnSteps(ctx, false); err != nil {
			return err
		}
	}
	if err := t.collect(ctx, jobs); err != nil {
		return err
	}
	err = buffer.Flush()
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return spoolError(err)
	}
	if err := t.write(ctx, gob.NewDecoder(file), out); err != nil {
		return err
	}
	return t.sumUp()
}

func spoolError(err error) error {
	return fmt.Errorf("cannot keep the table's rows in a temporary file; set TMPDIR to a folder with room: %w", err)
}

func (t *table) collect(ctx context.Context, jobs iter.Seq2[*messages.Job, error]) error {
	for job, err := range jobs {
		if err == nil {
			err = t.enqueue(ctx, job)
		}
		if err != nil {
			return err
		}
	}
	return t.printer.Flush()
}

func (t *table) enqueue(ctx context.Context, job *messages.Job) error {
	if t.printer.HasLargeAnswer(job) {
		note := noted(fmt.Sprintf("its answer is too large for a table; muster logs %d --step %s --index %d prints it", t.printer.Workflow, job.Step, job.Index))
		return t.printer.Collect(ctx, job, nil, 0, func(output.Stdout) error { return t.add(job, note) })
	}
	if job.KeptLog != nil && len(job.Result) == 0 {
		return t.printer.CollectKept(ctx, job, maxStdout, func(stdout output.Stdout) error { return t.add(job, fromStdout(stdout)) })
	}
	// The answer of a resident program takes the place of what it printed, which is then likely to be only chatter.
	if !hasLog(job, t.functions[job.Step]) || t.printer.HasAnswer(job) {
		return t.printer.Collect(ctx, job, nil, 0, func(output.Stdout) error { return t.add(job, withoutLog(job)) })
	}
	attempt := output.LastAttempt(job)
	return t.printer.Collect(ctx, job, attempt, maxStdout, func(stdout output.Stdout) error {
		if stdout.Loss == nil && output.Unsized(attempt) {
			stdout.Loss = errors.New("its worker was lost")
		}
		return t.add(job, fromStdout(stdout))
	})
}

func (t *table) add(job *messages.Job, p printed) error {
	cells, leftOut := t.fields.place(p.fields)
	if leftOut > 0 {
		p.note("%s left out, past the limit of %d columns or of %d bytes in a name", terminal.Count(int64(leftOut), "field"), maxFields, maxFieldName)
	}
	r := row{Fields: cells, Stdout: p.text, Note: strings.Join(p.notes, "; ")}
	r.Before, r.After = t.jobColumns.Cells(job)
	t.rows++
	if p.lost {
		t.lost++
	}
	if r.Note != "" {
		t.noted++
		if t.noted == 1 {
			t.firstNote = fmt.Sprintf("job %d of %s: %s", job.Index, job.Step, r.Note)
		}
	}
	if err := t.spool.Encode(&r); err != nil {
		return spoolError(err)
	}
	return nil
}

func (t *table) write(ctx context.Context, spool *gob.Decoder, out Rows) error {
	before, after := t.jobColumns.Titles()
	if err := out.Write(slices.Concat(before, t.fields.titles(slices.Concat(before, after)), after)); err != nil {
		return err
	}
	values := make([]string, len(t.fields.names))
	for range t.rows {
		if err := ctx.Err(); err != nil {
			return err
		}
		var r row
		if err := spool.Decode(&r); err != nil {
			return spoolError(err)
		}
		clear(values)
		for _, c := range r.Fields {
			values[c.Column] = c.Text
		}
		if err := out.Write(slices.Concat(r.Before, values, []string{r.Stdout, r.Note}, r.After)); err != nil {
			return err
		}
	}
	return out.Flush()
}

// sumUp tells of the notes, which nobody would otherwise look for in a long table.
func (t *table) sumUp() error {
	if t.noted > 0 {
		t.printer.Console.Say("the column stdout_note has a remark for %s, such as %s", terminal.Count(t.noted, "job"), terminal.Text(t.firstNote))
	}
	if t.lost > 0 {
		return fmt.Errorf("the output of %s is missing or may be incomplete", terminal.Count(t.lost, "job"))
	}
	return nil
}
