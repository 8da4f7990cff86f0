package report

import (
	"encoding/csv"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/muster/muster/cmd/muster/internal/output"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/workflowfile"
	"github.com/muster/muster/messages"
)

// The columns of the CSV that come before the parameters, and after them.
var (
	leadingColumns  = []string{"step", "index"}
	trailingColumns = []string{"state", "attempts", "worker", "outcome", "started_at", "ended_at", "seconds", "peak_memory_bytes", "exit_code", "error"}
	// reuseColumns come next, and only where jobs could be reused, so that they take no other workflow's parameter's name.
	reuseColumns = []string{"reused", "why"}
)

func cpuCell(job *messages.Job) string {
	nanos := output.LastAttempt(job).GetCpuNanos()
	if nanos <= 0 {
		return ""
	}
	return strconv.FormatFloat(time.Duration(nanos).Seconds(), 'f', 3, 64)
}

// CSV writes cells so that a spreadsheet takes none for a formula.
type CSV struct {
	writer      *csv.Writer
	forTerminal bool
}

// NewCSV starts a table. forTerminal spells out what a terminal would act on.
func NewCSV(out io.Writer, forTerminal bool) CSV { return CSV{csv.NewWriter(out), forTerminal} }

// Write adds a row. It changes the cells that it is given.
func (c CSV) Write(cells []string) error {
	for i, cell := range cells {
		cells[i] = inert(cell)
		if c.forTerminal {
			cells[i] = terminal.Text(cells[i])
		}
	}
	return c.writer.Write(cells)
}

// Flush ends the table.
func (c CSV) Flush() error {
	c.writer.Flush()
	return c.writer.Error()
}

// Titles is the titles that are taken in a table. Those that differ only in case or in surrounding space count as one.
type Titles map[string]bool

func folded(title string) string { return strings.ToLower(strings.TrimSpace(title)) }

// Has reports whether the title is taken.
func (t Titles) Has(title string) bool { return t[folded(title)] }

// Take marks titles as taken.
func (t Titles) Take(titles ...string) {
	for _, title := range titles {
		t[folded(title)] = true
	}
}

// Claim takes a title for a name, with the prefix before it as often as is needed to make it free.
func (t Titles) Claim(name, prefix string) string {
	for t.Has(name) {
		name = prefix + name
	}
	t.Take(name)
	return name
}

// JobColumns lays out the jobs of one workflow as rows, in two parts: up to the parameters, and after them.
type JobColumns struct {
	// parameters numbers the parameters of all steps.
	parameters                map[string]int
	parameterTitles, trailing []string
	cpuTitle                  string
}

// NewJobColumns gives each parameter a column, titled unlike any other.
func NewJobColumns(workflow *messages.Workflow) *JobColumns {
	c := &JobColumns{parameters: map[string]int{}, trailing: trailingColumns}
	if reusable(workflow) {
		c.trailing = slices.Concat(trailingColumns, reuseColumns)
	}
	taken := Titles{}
	taken.Take(slices.Concat(leadingColumns, c.trailing)...)
	origins := workflowfile.OriginsOf(workflow.Steps)
	for _, step := range workflow.Steps {
		for _, name := range stepParameters(origins.Items(step), step.ItemsPerJob) {
			if _, known := c.parameters[name]; !known {
				c.parameters[name] = len(c.parameterTitles)
				c.parameterTitles = append(c.parameterTitles, taken.Claim(name, "param_"))
			}
		}
	}
	// A parameter of this name keeps it, as it has in earlier releases.
	c.cpuTitle = taken.Claim("cpu_seconds", "job_")
	return c
}

// Titles gives the header.
func (c *JobColumns) Titles() (before, after []string) {
	return slices.Concat(leadingColumns, c.parameterTitles), slices.Concat(c.trailing, []string{c.cpuTitle})
}

// Cells gives a job's row.
func (c *JobColumns) Cells(job *messages.Job) (before, after []string) {
	values := make([]string, len(c.parameterTitles))
	for i, name := range parameterNames(job) {
		if column, known := c.parameters[name]; known {
			values[column] = job.Params[i].Value
		}
	}
	return slices.Concat([]string{job.Step, number(job.Index)}, values), append(outcomeCells(job)[:len(c.trailing)], cpuCell(job))
}

// JobsCSV writes jobs of the workflow as CSV, with a column for each parameter. forTerminal spells out
// what a terminal would act on.
func JobsCSV(out io.Writer, workflow *messages.Workflow, list iter.Seq2[*messages.Job, error], forTerminal bool) error {
	table, columns := NewCSV(out, forTerminal), NewJobColumns(workflow)
	if err := table.Write(slices.Concat(columns.Titles())); err != nil {
		return err
	}
	for job, err := range list {
		if err == nil {
			err = table.Write(slices.Concat(columns.Cells(job)))
		}
		if err != nil {
			return err
		}
	}
	return table.Flush()
}

func outcomeCells(job *messages.Job) []string {
	attempt, outcome, seconds, memory := output.LastAttempt(job), "", "", ""
	if attempt != nil {
		outcome = attempt.Outcome.Word()
	}
	if d, started := runTime(attempt); started {
		seconds = strconv.FormatFloat(d.Seconds(), 'f', 3, 64)
	}
	if attempt.GetPeakMemory() > 0 {
		memory = number(attempt.PeakMemory)
	}
	return []string{
		job.State.Word(), strconv.Itoa(Tries(job)), attempt.GetWorker(), outcome,
		timeCell(attempt.GetStartedUnixNano()), timeCell(attempt.GetEndedUnixNano()), seconds, memory, exitCode(attempt), job.Error,
		strconv.FormatBool(job.Reused), WhyItRan(job),
	}
}

func timeCell(unixNano int64) string {
	if unixNano == 0 {
		return ""
	}
	return fromUnixNano(unixNano).Format(time.RFC3339)
}

// stepParameters gives what [parameterNames] will give for the jobs of a step with these items.
func stepParameters(each *messages.Each, itemsPerJob int32) []string {
	var names []string
	if each.GetFrom() != "" {
		names = append(names, "")
	}
	for _, source := range each.GetSources() {
		names = append(names, source.Columns...)
		if len(source.Columns) == 0 {
			names = append(names, "")
		}
	}
	names = slices.Repeat(names, int(max(1, itemsPerJob)))
	for i, name := range names {
		if name == "" {
			names[i] = strconv.Itoa(i + 1)
		}
	}
	return distinct(names)
}

// inert keeps a spreadsheet from taking a cell for a formula. A signed number is left a number.
func inert(cell string) string {
	start := strings.TrimLeftFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	if strings.IndexAny(start, "=+-@＝＋－＠") != 0 {
		return cell
	}
	if _, err := strconv.ParseFloat(cell, 64); err == nil && strings.Trim(cell, "+-.0123456789eE") == "" {
		return cell
	}
	return "'" + cell
}
