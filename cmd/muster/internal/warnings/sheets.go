package warnings

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/muster/muster/cmd/muster/internal/items"
	"github.com/muster/muster/messages"
)

// sampledRows is how many rows are enough to tell what a column holds, and how many values a rule asks the disk about.
const sampledRows = 50

// A sheet is a list or table from a file, and the step that runs over it.
type sheet struct {
	*items.Sheet
	step           *messages.Step
	inWorkflowFile bool
}

// eachSheet makes a rule that warns about the first sheet at fault.
func eachSheet(check func(sheet) string) rule {
	return func(subject *Subject) string {
		sheets := subject.sheetsBySource()
		return eachStep(func(step *messages.Step) string {
			for _, source := range step.Each.GetSources() {
				if sheets[source] == nil {
					continue
				}
				if warning := check(sheet{Sheet: sheets[source], step: step, inWorkflowFile: len(subject.Command) == 0}); warning != "" {
					return warning
				}
			}
			return ""
		})(subject)
	}
}

func (s *Subject) sheetsBySource() map[*messages.Source]*items.Sheet {
	sheets := make(map[*messages.Source]*items.Sheet, len(s.Sheets))
	for _, read := range s.Sheets {
		sheets[read.Source] = read
	}
	return sheets
}

func (s sheet) width() int { return max(1, len(s.Columns)) }

func (s sheet) row(i int) []string { return s.Values[i*s.width() : (i+1)*s.width()] }

// sample gives the first values of a column, from a row on.
func (s sheet) sample(column, fromRow int) (values []string) {
	for i := fromRow; i < min(s.Rows(), sampledRows); i++ {
		values = append(values, s.row(i)[column])
	}
	return values
}

func (s sheet) warnAt(line int, format string, args ...any) string {
	return fmt.Sprintf("%s:%d: %s", s.Name, line, fmt.Sprintf(format, args...))
}

func quoteRow(cells []string) string { return fmt.Sprintf("%.40q", cells[:min(len(cells), 8)]) }

// lowerCommands gives all that a step may run, as one text in lower case.
func (s sheet) lowerCommands() string {
	words := slices.Concat(s.step.Run, []string{s.step.Shell, s.step.Bash})
	for _, candidate := range s.step.Candidates {
		words = append(words, candidate.Run...)
		words = append(words, candidate.Shell, candidate.Bash)
	}
	return strings.ToLower(strings.Join(words, " "))
}

// namedColumns says of each column whether the step's command has its name as a placeholder.
func (s sheet) namedColumns() []bool {
	command := s.lowerCommands()
	named := make([]bool, s.width())
	for i, name := range s.Columns {
		// A first row of data often has a small number, which the command means as a position.
		if name == "" || len(name) <= 2 && items.IsNumber(name) {
			continue
		}
		named[i] = slices.ContainsFunc([]string{"}", ".}", "/}", "//}", "/.}"}, func(end string) bool {
			return strings.Contains(command, "{"+strings.ToLower(name)+end)
		})
	}
	return named
}

var (
	positionInBraces = regexp.MustCompile(`(?:^|[^$])\{-?\d+(?:\.|/|//|/\.)?\}`)
	itemInBraces     = regexp.MustCompile(`\{(?:\.|/|//|/\.)?\}`)
)

// usedColumns says of each column whether its values may reach the command.
func (s sheet) usedColumns() []bool {
	used := s.namedColumns()
	command := s.lowerCommands()
	if !slices.Contains(used, true) || positionInBraces.MatchString(command) || itemInBraces.MatchString(command) {
		return slices.Repeat([]bool{true}, len(used))
	}
	return used
}

func emptySheet(s sheet) string {
	switch {
	case s.Rows() > 0:
		return ""
	case s.HeaderLine > 0:
		return s.warnAt(s.HeaderLine, "there is a header and no row, so it gives no jobs; if %s is data, add %s", quoteRow(s.Columns), noHeaderOption)
	case s.Format == items.CSV, s.Format == items.CSVWithoutHeader, s.inWorkflowFile:
		return fmt.Sprintf("%s is empty, so it gives no jobs; check the path, and what wrote it", s.Name)
	}
	// An empty list is an ordinary answer of find or grep, and a command with no jobs says so itself.
	return ""
}

// linesWithoutNUL finds -0 after a find that lacks -print0.
func linesWithoutNUL(s sheet) string {
	if s.Format != items.NulSeparated || s.Rows() != 1 || !strings.HasSuffix(s.Values[0], "\n") {
		return ""
	}
	return fmt.Sprintf("-0 makes all the lines of %s one item; leave -0 out, or end each item with a NUL byte, as find -print0 does", s.Name)
}

var hexColour = regexp.MustCompile(`^#([[:xdigit:]]{6}|[[:xdigit:]]{8}|[0-9a-fA-F]{3})$`)

// commentedRow finds a row that starts with # and was probably meant as a comment. It ignores colours, and a file in
// which every row is a tag such as #12 or #general.
func commentedRow(s sheet) string {
	allAreTags := len(s.HashRows) == s.Rows() && s.Rows() > 1
	for _, row := range s.HashRows {
		first := strings.TrimSpace(s.row(int(row))[0])
		if hexColour.MatchString(first) || allAreTags && !strings.HasPrefix(first, "# ") {
			continue
		}
		return s.warnAt(s.Line(int(row)), "%.40q starts with # and is a job all the same, since items have no comments; "+
			"delete such lines, or filter them with grep -v '^#'", first)
	}
	return ""
}

func isInvisible(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' }

func paddedValue(s sheet) string {
	if s.Format == items.NulSeparated {
		return ""
	}
	used := s.usedColumns()
	asked := 0
	for i, value := range s.Values {
		trimmed := strings.TrimFunc(value, isInvisible)
		if trimmed == value || !used[i%len(used)] {
			continue
		}
		if existsIn(s.step.Cwd, value) {
			asked++
			if asked == sampledRows {
				break
			}
			continue
		}
		line := s.Line(i / len(used))
		if trimmed != "" && existsIn(s.step.Cwd, trimmed) {
			return s.warnAt(line, "%s", explainPaddedPath(value, trimmed))
		}
		return s.warnAt(line, "the item %.80q keeps its spaces; remove them if they are no part of it", value)
	}
	return ""
}

// likeNumber also matches numbers that are spelled unusually, such as 1e-3.
var likeNumber = regexp.MustCompile(`^ *[-+]?\.?\p{Nd}[\p{Nd}.,．eE+-]* *$`)

// noNumber matches what stands in a column of numbers where there is none.
var noNumber = regexp.MustCompile(`^(|NA|N/A|n/a|na|[-.?]|(?i:nan|null|none|auto|default|inf|unknown))$`)

func unitsRow(s sheet) string {
	if s.HeaderLine == 0 || s.Rows() < 3 || slices.ContainsFunc(s.row(0), likeNumber.MatchString) || headerIsComment(s) {
		return ""
	}
	isWord := func(value string) bool { return !items.IsNumber(value) }
	for column, cell := range s.row(0) {
		if !noNumber.MatchString(cell) && !slices.ContainsFunc(s.sample(column, 1), isWord) {
			return fmt.Sprintf("the first row, %s, looks like units and is a job all the same; if so, delete it", quoteRow(s.row(0)))
		}
	}
	return ""
}

var totalsLabel = regexp.MustCompile(`(?i)^((grand |sub-?)?totals?|sum|summe|gesamt|average)\s*:?$`)

func totalsRow(s sheet) string {
	if s.width() == 1 || s.Rows() < 3 {
		return ""
	}
	last := s.row(s.Rows() - 1)
	label := slices.IndexFunc(last, func(cell string) bool { return cell != "" })
	if label < 0 || !totalsLabel.MatchString(strings.TrimSpace(last[label])) {
		return ""
	}
	return fmt.Sprintf("the last row, %s, looks like totals and is a job all the same; if so, delete it", quoteRow(last))
}

var markdownMark = regexp.MustCompile("^ *(```\\w*|:?---+:?) *$")

// markdownRow finds the fence around a pasted list or table, or the rule below a table's header.
func markdownRow(s sheet) string {
	if s.Rows() == 0 || s.Format == items.NulSeparated {
		return ""
	}
	isData := func(cell string) bool { return !markdownMark.MatchString(cell) }
	for _, row := range []int{0, s.Rows() - 1} {
		if !slices.ContainsFunc(s.row(row), isData) {
			return s.warnAt(s.Line(row), "%s looks like Markdown and is a job all the same; delete such lines", quoteRow(s.row(row)))
		}
	}
	return ""
}

// swallowedRows finds a tab-separated cell that starts with a quote, such as a ditto mark, which a later row happened to close.
func swallowedRows(s sheet) string {
	if s.Separator != '\t' {
		return ""
	}
	for i, value := range s.Values {
		if strings.Contains(value, "\n") && strings.Count(value, "\t") >= max(1, s.width()-1) {
			return s.warnAt(s.Line(i/s.width()), `a quote at the start of a cell makes several lines one value, %.40q; write a quote there as """"`, value)
		}
	}
	return ""
}

// shiftedPairs finds lists that ::::+ pairs by item where their lines do not stand side by side.
func shiftedPairs(subject *Subject) string {
	sheets := subject.sheetsBySource()
	return eachStep(func(step *messages.Step) string {
		sources := step.Each.GetSources()
		var left *items.Sheet
		for _, source := range sources {
			if !source.Zip {
				left = nil
			}
			right := sheets[source]
			if right == nil || right.Format != items.Lines {
				continue
			}
			if row := firstShiftedRow(left, right); row >= 0 {
				return fmt.Sprintf("blank lines are skipped, so ::::+ pairs line %d of %s with line %d of %s; "+
					"fill them in, or keep each pair on a row of one file, with --csv", left.Line(row), left.Name, right.Line(row), right.Name)
			}
			left = right
		}
		return ""
	})(subject)
}

func firstShiftedRow(left, right *items.Sheet) int {
	if left == nil {
		return -1
	}
	for row := range min(left.Rows(), right.Rows()) {
		if left.Line(row) != right.Line(row) {
			return row
		}
	}
	return -1
}
