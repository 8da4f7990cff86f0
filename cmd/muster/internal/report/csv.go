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

// cpuColumn is the title of the last column. A parameter of that name keeps it, as it has in earlier releases.
func cpuColumn(parameters []string) string {
	title := "cpu_seconds"
	for slices.ContainsFunc(parameters, func(p string) bool { return strings.EqualFold(strings.TrimSpace(p), title) }) {
		title = "job_" + title
	}
	return title
}

func cpuCell(job *messages.Job) string {
	nanos := output.LastAttempt(job).GetCpuNanos()
	if nanos <= 0 {
		return ""
	}
	return strconv.FormatFloat(time.Duration(nanos).Seconds(), 'f', 3, 64)
}

// JobsCSV writes jobs of the workflow as CSV, with a column for each parameter. forTerminal spells out
// what a terminal would act on.
func JobsCSV(out io.Writer, workflow *messages.Workflow, list iter.Seq2[*messages.Job, error], forTerminal bool) error {
	writer := csv.NewWriter(out)
	write := func(cells []string) error {
		for i, cell := range cells {
			cells[i] = inert(cell)
			if forTerminal {
				cells[i] = terminal.Text(cells[i])
			}
		}
		return writer.Write(cells)
	}
	trailing := trailingColumns
	if reusable(workflow) {
		trailing = slices.Concat(trailingColumns, reuseColumns)
	}
	columns, titles := parameterColumns(workflow.Steps, trailing)
	if err := write(slices.Concat(leadingColumns, titles, trailing, []string{cpuColumn(titles)})); err != nil {
		return err
	}
	for job, err := range list {
		if err != nil {
			return err
		}
		values := make([]string, len(titles))
		for i, name := range parameterNames(job) {
			if column, known := columns[name]; known {
				values[column] = job.Params[i].Value
			}
		}
		if err := write(slices.Concat([]string{job.Step, number(job.Index)}, values, outcomeCells(job)[:len(trailing)], []string{cpuCell(job)})); err != nil {
			return err
		}
	}
	writer.Flush()
	return writer.Error()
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

// parameterColumns numbers the parameters of all steps, and titles each unlike any other column.
func parameterColumns(steps []*messages.Step, trailing []string) (columns map[string]int, titles []string) {
	columns = map[string]int{}
	taken := map[string]bool{}
	for _, title := range slices.Concat(leadingColumns, trailing) {
		taken[title] = true
	}
	folded := func(title string) string { return strings.ToLower(strings.TrimSpace(title)) }
	origins := workflowfile.OriginsOf(steps)
	for _, step := range steps {
		for _, name := range stepParameters(origins.Items(step), step.ItemsPerJob) {
			if _, known := columns[name]; known {
				continue
			}
			title := name
			for taken[folded(title)] {
				title = "param_" + title
			}
			columns[name], taken[folded(title)] = len(titles), true
			titles = append(titles, title)
		}
	}
	return columns, titles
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
