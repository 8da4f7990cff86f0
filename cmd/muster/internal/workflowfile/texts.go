package workflowfile

import (
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// Role is what a text is used for.
type Role int

// The roles of a [Text].
const (
	Argument Role = iota
	Script
	Item
	Path
	Variable
	ExpandedVariable
)

// Text is a value in a workflow file, with what YAML did to it on the way.
type Text struct {
	Role Role
	// Key is the key that it or its list stands under, which for a variable is its name.
	Key   string
	Value string
	File  string
	Line  int
	Style yaml.Style
	// Comment is the comment that ends an unquoted value, with its #.
	Comment string
	// Joins lists the offsets in Value of the spaces that were typed as line breaks.
	Joins []int
	// AfterBareComma says that only a comma, with no space, parts it from the entry before, and that neither is in quotes.
	AfterBareComma bool
	// AfterSpacedComma says that a comma and a space, or a line break, part it from the entry before.
	AfterSpacedComma bool
}

// maxNoted bounds the texts that are kept, since aliases can make millions. A file of more was written by a program.
const maxNoted = 100_000

// maxColumn bounds the search for where a value was typed. Only programs write longer lines, and a search along such a
// line for each of its values would take quadratic time.
const maxColumn = 1000

func (d *decoder) note(f field, role Role) {
	if d.noted >= maxNoted {
		return
	}
	d.noted++
	d.notes = append(d.notes, []Text{d.describe(f.Node, f.key, role, f.Value)})
}

// noteList notes the entries of a list, which were read as values.
func (d *decoder) noteList(f field, role Role, values []string) {
	if d.err != nil || d.noted+len(values) > maxNoted {
		return
	}
	d.noted += len(values)
	texts := make([]Text, len(values))
	for i, n := range f.Content {
		texts[i] = d.describe(resolve(n), f.key, role, values[i])
		if i > 0 {
			texts[i].AfterBareComma = onlyCommaBetween(f.Content[i-1], n)
			texts[i].AfterSpacedComma = d.followsSpace(n)
		}
	}
	d.notes = append(d.notes, texts)
}

func (d *decoder) describe(n *yaml.Node, key string, role Role, value string) Text {
	text := Text{Role: role, Key: key, Value: value, File: d.path, Line: n.Line, Style: n.Style}
	if n.Kind != yaml.ScalarNode || n.Style == yaml.LiteralStyle || n.Line > len(d.lines) || n.Column > maxColumn {
		return text
	}
	first := fromColumn(d.lines[n.Line-1], n.Column)
	switch n.Style {
	case yaml.FoldedStyle:
		first = ""
	case yaml.SingleQuotedStyle, yaml.DoubleQuotedStyle:
		first = fromColumn(first, 2)
	default:
		text.Comment = commentAfter(first, value)
	}
	text.Joins = findJoins(value, first, d.lines[n.Line:])
	return text
}

// fromColumn gives a line from a column on. The parser counts columns in characters, from 1.
func fromColumn(line string, column int) string {
	for offset := range line {
		column--
		if column <= 0 {
			return line[offset:]
		}
	}
	return ""
}

func commentAfter(typed, value string) string {
	rest, found := strings.CutPrefix(typed, value)
	rest = strings.Trim(rest, ", \t")
	if found && strings.HasPrefix(rest, "#") {
		return rest
	}
	return ""
}

// findJoins follows value through the lines that it was typed on, as far as they spell it without escapes.
func findJoins(value, first string, later []string) (joins []int) {
	rest := value
	for line := first; ; line, later = later[0], later[1:] {
		after, found := strings.CutPrefix(rest, strings.TrimSpace(line))
		next := strings.TrimLeft(after, " \t\n")
		if !found || next == "" || len(later) == 0 {
			return joins
		}
		gap := after[:len(after)-len(next)]
		if gap != "" && !strings.Contains(gap, "\n") {
			joins = append(joins, len(value)-len(after))
		}
		rest = next
	}
}

func (d *decoder) followsSpace(n *yaml.Node) bool {
	return n.Line <= len(d.lines) && n.Column <= maxColumn && strings.HasPrefix(fromColumn(d.lines[n.Line-1], n.Column-1), " ")
}

func onlyCommaBetween(left, right *yaml.Node) bool {
	return left != nil && isPlain(left) && isPlain(right) && left.Line == right.Line &&
		left.Column+utf8.RuneCountInString(left.Value)+len(",") == right.Column
}
