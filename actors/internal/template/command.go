// Package template fills a step's command and paths with the values of an item, and with the paths of named outputs.
//
// A command is compiled once, by [Args], [Shell] or [Bash], which is where every mistake is found, and is
// then expanded for each job. So is a path, by [Input] or [Output].
package template

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/messages"
)

// Items describes the values that a job is given.
type Items struct {
	// Columns has one entry for each value of an item: its column name, or "" for an unnamed source. With no columns
	// the step has no source, and its command stays as typed.
	Columns []string
	// PerJob is the most items that one job takes. Zero means one.
	PerJob int
	// Numbered says that {#} tells the jobs apart although they have no items.
	Numbered bool
	// Resident says that the command is the same for all jobs. No item is appended, and no placeholder may stand for one.
	Resident bool
	// Names are the named outputs that the step can use.
	Names []Name
	// Hidden, if set, gives an error for the name of an output that the workflow has and the step cannot use. Its
	// argument is as from [Fold].
	Hidden func(name string) error
}

// appended reports whether a command that does not mention the item gets it at its end.
func (items Items) appended() bool { return len(items.Columns) > 0 && !items.Resident }

// Job is what fills the placeholders of one job.
type Job struct {
	// Values are those of the job's items, one item after another.
	Values []string
	// Index is what {#} stands for.
	Index int64
	// Paths gives what the name at this place in [Items.Names] stands for. It is asked only for names that are used.
	Paths func(name int) []string
}

// Command is a compiled command. It is immutable, and safe for concurrent use.
type Command struct {
	words []word
	// evaluated are the placeholders of a bash script whose values bash may evaluate on the way through a variable or a program.
	evaluated []placeholder
}

// A word is one argument: literal[0], holes[0], literal[1], and so on.
type word struct {
	literal []string // one more than holes
	holes   []placeholder
	// spreads says that the word expands to one argument for each value, instead of to a single argument.
	spreads bool
}

func literalWord(text string) word { return word{literal: []string{text}} }

// alone reports whether the word is a placeholder and nothing else.
func (w word) alone() bool {
	return len(w.holes) == 1 && w.literal[0] == "" && w.literal[1] == ""
}

// variesByItem reports whether the word tells a step's jobs apart. If no word of a command does, the item is appended.
func (w word) variesByItem() bool {
	return slices.ContainsFunc(w.holes, func(hole placeholder) bool { return !hole.gathered })
}

// checkResident refuses a word of a resident command that is not the same for all jobs. A list is a file that lasts for one job.
func (w word) checkResident(items Items) error {
	switch {
	case !items.Resident:
	case w.variesByItem():
		return errors.New("a resident command is started once for many jobs, so it cannot have a placeholder for a job's item, index or files; " +
			"have the program read each item from descriptor 3, or double the braces, as in {{}}, if they are meant as they are")
	case slices.ContainsFunc(w.holes, func(hole placeholder) bool { return hole.value == namedList }):
		return errors.New("a resident command cannot have {NAME:list}, as that file lasts for one job; write {NAME} for the files themselves")
	}
	return nil
}

// Args compiles an argument list. Values are put in byte for byte, as no shell reads them.
func Args(run []string, items Items) (*Command, error) {
	if len(run) == 0 {
		return nil, errors.New("the command is empty; name a program to run")
	}
	scanner := newScanner(items)
	command := &Command{}
	variesByItem := false
	for _, text := range run {
		w, err := scanner.scan(text)
		if err != nil {
			return nil, err
		}
		if err := w.checkResident(items); err != nil {
			return nil, err
		}
		variesByItem = variesByItem || w.variesByItem()
		command.addArgument(w)
	}
	if !variesByItem && items.appended() {
		command.addArgument(word{literal: []string{"", ""}, holes: []placeholder{wholeItem}})
	}
	return command, nil
}

// addArgument appends w. If w is only a placeholder, it expands to one argument for each value, and so to none for a
// position that a job with fewer items lacks. The program is the exception: it expands to an empty argument, so that
// the next word is not run in its place.
func (c *Command) addArgument(w word) {
	if w.alone() {
		hole := w.holes[0]
		w.spreads = hole.value == everyValue || hole.value == namedPaths || hole.stride > 0 || hole.value >= 0 && len(c.words) > 0
	}
	c.words = append(c.words, w)
}

// ProgramVaries reports whether jobs may differ in the program that they start.
func (c *Command) ProgramVaries() bool { return len(c.words[0].holes) > 0 }

// Expand is [Command.For] with no outputs at hand, so that a name stands for no files.
func (c *Command) Expand(values []string, index int64) []string {
	return c.For(Job{Values: values, Index: index, Paths: func(int) []string { return nil }})
}

// For returns the argument list of one job, which the caller owns. Expansion stops early once the list, counting one
// byte for the end of each argument, is over [messages.MaxCommand].
func (c *Command) For(job Job) []string {
	if refusal := c.refuseCode(job); refusal != nil {
		return refusal
	}
	args, size := make([]string, 0, len(c.words)+max(0, len(job.Values)-1)), 0
	for _, w := range c.words {
		done := len(args)
		if w.spreads {
			for _, value := range w.holes[0].pick(job) {
				args = append(args, w.holes[0].part.of(value))
			}
		} else {
			args = append(args, w.expand(job))
		}
		for _, arg := range args[done:] {
			size += len(arg) + 1
		}
		if size > messages.MaxCommand {
			break
		}
	}
	return args
}

func (w word) expand(job Job) string {
	if len(w.holes) == 0 {
		return w.literal[0]
	}
	// Most words fit on the stack, so that the result is the only allocation.
	text := append(make([]byte, 0, 512), w.literal[0]...)
	for i, hole := range w.holes {
		text = append(hole.appendTo(text, job), w.literal[i+1]...)
		if len(text) > messages.MaxCommand {
			break
		}
	}
	return string(text)
}

func (p placeholder) appendTo(text []byte, job Job) []byte {
	marks := quoteMarks[p.quoting]
	if p.value == jobIndex {
		text = append(text, marks.open...)
		return append(strconv.AppendInt(text, job.Index, 10), marks.close...)
	}
	values := p.pick(job)
	if len(values) == 0 && p.quoting == ownWord {
		return text
	}
	text = append(text, marks.open...)
	for i, value := range values {
		if i > 0 {
			text = append(text, marks.between...)
		}
		if p.quoting == verbatim {
			text = append(text, p.part.of(value)...)
		} else {
			text = appendSingleQuoted(text, p.part.of(value))
		}
	}
	return append(text, marks.close...)
}

// pick gives the values that p stands for. There are none for a position that a step's last, short job lacks.
func (p placeholder) pick(job Job) []string {
	values := job.Values
	at := p.value
	if p.fromEnd {
		at = len(values) - 1 - p.value
	}
	switch {
	case p.value == everyValue:
		return values
	case p.value == namedPaths:
		return job.Paths(p.name)
	case p.value == namedList:
		return []string{p.marker}
	case p.value == jobIndex, at < 0, at >= len(values):
		return nil
	case p.stride == 0:
		return values[at : at+1]
	}
	var column []string
	for ; at < len(values); at += p.stride {
		column = append(column, values[at])
	}
	return column
}

// appendSingleQuoted writes value for a shell that is reading between single quotes.
func appendSingleQuoted(text []byte, value string) []byte {
	text = slices.Grow(text, len(value))
	for {
		before, after, found := strings.Cut(value, "'")
		text = append(text, before...)
		if !found {
			return text
		}
		text, value = append(text, `'\''`...), after
	}
}
