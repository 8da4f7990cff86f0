package results

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/cmd/muster/internal/output"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	// maxStdout is the most of a job's output that is read, and so the largest object that gets columns.
	maxStdout = 1 << 20
	// maxCell is the most bytes in a cell. Excel holds 32,767 characters, and breaks the row at a longer one.
	maxCell = 32_000
)

// printed is what the table says of one job's output.
type printed struct {
	text   string
	fields []field
	// notes say why the cells do not hold exactly what the job printed.
	notes []string
	// lost says that the job has printed something that the cluster cannot give.
	lost bool
}

func noted(note string) printed { return printed{notes: []string{note}} }

// hasLog reports whether the job's output is to be found in the log of its last attempt.
func hasLog(job *messages.Job, isFunction bool) bool {
	return job.State.Final() && !job.Reused && len(job.Attempts) > 0 && !isFunction
}

// withoutLog gives the output of any other job.
func withoutLog(job *messages.Job) printed {
	switch {
	case !job.State.Final():
		return noted("it has not finished")
	case len(job.Result) > 0:
		return fromResult(job.Result)
	case job.Reused:
		return noted("it was reused, and its output is in the workflow in which it ran")
	case len(job.Attempts) == 0:
		return noted("it did not run")
	}
	return noted("it returned no result")
}

// fromResult takes a function's value, or the kept output of a command that another step reads.
func fromResult(encoded []byte) printed {
	kind, data, err := wire.UnpackValue(encoded)
	switch {
	case err != nil:
		return printed{notes: []string{"its result cannot be read: " + err.Error()}, lost: true}
	case kind != wire.ValueJSON && kind != wire.ValueBytes:
		return noted("its result is neither JSON nor text")
	case kind == wire.ValueJSON && bytes.HasPrefix(data, []byte(`"`)):
		data = []byte(cellOf(data))
	}
	return fromStdout(output.Stdout{Data: data[:min(len(data), maxStdout)], More: len(data) > maxStdout})
}

func fromStdout(stdout output.Stdout) printed {
	p := printed{text: strings.TrimRight(string(stdout.Data), "\r\n")}
	if stdout.More {
		p.text = cut(p.text)
	}
	isText := utf8.ValidString(p.text) && !strings.ContainsRune(p.text, 0)
	switch {
	case stdout.Loss != nil:
		// What is left of an object may still be valid, with digits or whole fields gone from its middle.
		p.lost = true
		p.note("it is missing or may be incomplete: %v", stdout.Loss)
	case stdout.More:
		p.note("it is over %d MiB, so only its start is here", maxStdout>>20)
	case isText:
		p.readFields(stdout.Data)
	}
	if !isText {
		// One stray byte would keep most programs from reading the whole table.
		p.text = terminal.Lines(p.text)
		p.note("it is not UTF-8 text, so its other bytes are escaped")
	}
	if len(p.text) > maxCell {
		p.text = cut(p.text)
		p.note("its cell is cut at %d bytes", maxCell)
	}
	return p
}

func (p *printed) readFields(data []byte) {
	p.fields = fieldsOf(data)
	for i, f := range p.fields {
		if len(f.text) > maxCell {
			p.fields[i].text = cut(f.text)
			p.note("the field %.40q is cut at %d bytes", f.name, maxCell)
		}
	}
}

func (p *printed) note(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

// cut shortens a text to fit a cell, between two characters.
func cut(text string) string {
	if len(text) <= maxCell {
		return text
	}
	end := maxCell
	for end > maxCell-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}
