package workflowfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/muster/muster/messages"
)

const (
	// maxFile is the most bytes in a workflow file.
	maxFile = messages.MaxRequest
	// maxExpanded bounds a file with its aliases and defaults written out, so that a small one cannot
	// take unbounded time or memory. Each node counts as its text and nodeWeight more.
	maxExpanded = 2 * maxFile
	nodeWeight  = 8
	// maxValues bounds what the parser builds, as each value takes some 200 bytes before any can be looked at.
	maxValues = 5_000_000
)

var (
	newerDirective = regexp.MustCompile(`\A((?:\s|#[^\r\n]*[\r\n])*%YAML[ \t]+)1\.2\b`)
	lineEnds       = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// document parses the one document in r into nodes, which keep every scalar as it was typed.
func (d *decoder) document(r io.Reader) *yaml.Node {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxFile+1))
	if err != nil {
		d.err = fmt.Errorf("cannot read the workflow file: %w", err)
		return nil
	}
	if len(text) > maxFile {
		d.err = fmt.Errorf("%s is over the limit of %d MiB for a workflow file; move long lists to files, with each: {lines: FILE}",
			d.path, maxFile>>20)
		return nil
	}
	if countValues(text) > maxValues {
		d.err = fmt.Errorf("%s is over the limit of %d values for a workflow file; move long lists to files, with each: {lines: FILE}",
			d.path, maxValues)
		return nil
	}
	text = joinSurrogates(text)
	// The parser knows only the directive of YAML 1.1. The versions differ in the types that they give to text, which stays as typed here.
	text = newerDirective.ReplaceAll(text, []byte("${1}1.1"))
	d.lines = strings.Split(lineEnds.Replace(string(text)), "\n")
	parser := yaml.NewDecoder(bytes.NewReader(text))
	var first, second yaml.Node
	if err = parser.Decode(&first); err == nil {
		err = parser.Decode(&second)
	}
	switch {
	case err == nil:
		d.failAt(second.Line, "a second document starts here; keep one workflow in a file, and remove the ---")
	case !errors.Is(err, io.EOF):
		d.failSyntax(err, text)
	case len(first.Content) == 0 || isEmpty(first.Content[0]):
		d.failAt(1, "the file is empty; start with steps: [{name: hello, run: [echo, hello]}]")
	default:
		d.expanded = d.weigh(first.Content[0], map[*yaml.Node]int{})
		return first.Content[0]
	}
	return nil
}

// countValues estimates the number of values in a file, by counting the marks that must precede a value or a
// pair. Marks within quotes are counted too.
func countValues(text []byte) (count int) {
	for _, mark := range []string{",", ":", "[", "{", "?", "- ", "-\t", "-\r", "-\n"} {
		count += bytes.Count(text, []byte(mark))
	}
	return count
}

var backslashOrSurrogates = regexp.MustCompile(`\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..`)

// joinSurrogates respells the one thing in JSON that the YAML parser refuses: a character escaped as
// two halves, which is how Python writes an emoji.
func joinSurrogates(text []byte) []byte {
	if !json.Valid(text) {
		return text
	}
	return backslashOrSurrogates.ReplaceAllFunc(text, func(escape []byte) []byte {
		var character string
		if json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &character) != nil || character == `\` {
			return escape
		}
		return []byte(character)
	})
}

const quotingAdvice = `quote text that starts with a symbol, as in "*.csv", and list entries with braces or a lone dash, ` +
	`as in [cat, "-", "{.}.txt"]`

var (
	markdownFence = regexp.MustCompile("^```")
	noBreakSpace  = regexp.MustCompile(`(^ *-?|:)\x{a0}`)
	// barePath finds a path with a placeholder that YAML takes for the start of a mapping.
	barePath  = regexp.MustCompile(`\b(in|out)puts: [^"']*(\{[^{}:]*\}[^\s,\]}]|[^\s,\[{]\{)`)
	tabIndent = regexp.MustCompile(`^ *\t`)
)

func (d *decoder) failSyntax(err error, text []byte) {
	wrong, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		d.failAt(1, "not valid YAML or JSON: %v", err)
		return
	}
	if wrong.Stage == yaml.ReaderStage {
		line := 1 + bytes.Count(text[:min(wrong.Mark.Index, len(text))], []byte("\n"))
		d.failAt(line, "%s; save the file as UTF-8 text", wrong.Message)
		return
	}
	problem := wrong.Message
	if from := wrong.ContextMark.Line; from > 0 && from != wrong.Mark.Line {
		problem += fmt.Sprintf(" (%s from line %d)", wrong.ContextMsg, from)
	}
	advice := "indent evenly, with spaces; close every quote and bracket; " + quotingAdvice
	lacksStart := bytes.HasPrefix(text, []byte("%")) && !bytes.Contains(text, []byte("---"))
	line := max(wrong.Mark.Line, 1)
	// The parser often notices a fault only on the line after it.
	nearby := d.lines[min(max(line-2, 0), len(d.lines)):min(line, len(d.lines))]
	switch {
	case slices.ContainsFunc(nearby, markdownFence.MatchString):
		advice = "the workflow is in a Markdown fence; delete the lines with ```"
	case len(nearby) > 0 && barePath.MatchString(nearby[len(nearby)-1]):
		advice = `put a path that has a placeholder in quotes, as in outputs: {counts: "out/{sample}.counts"}`
	case slices.ContainsFunc(nearby, noBreakSpace.MatchString):
		advice = "this line or the one before has a no-break space, as text from a web page does; type a plain one"
	case slices.ContainsFunc(nearby, tabIndent.MatchString) && !bytes.HasPrefix(text, []byte("{")):
		advice = "YAML takes no tab as indentation; indent with spaces"
	case strings.Contains(problem, "max depth"):
		advice = "a workflow needs only a few levels"
	case strings.Contains(problem, "incompatible YAML"), strings.Contains(problem, "directive"), lacksStart:
		advice = "a file may start with the lines %YAML 1.2 and ---, and needs neither"
	case strings.Contains(problem, "mapping values are not allowed"):
		advice = `quote text that holds ": ", or put it on the lines below a |; indent the keys of one mapping alike`
	}
	d.failAt(line, "not valid YAML or JSON: %s; %s", problem, advice)
}

// weigh gives the size of n with its aliases expanded, without expanding them. An anchor comes before
// its aliases, so one that has no weight yet encloses the alias.
func (d *decoder) weigh(n *yaml.Node, anchors map[*yaml.Node]int) int {
	if n.Kind == yaml.AliasNode {
		weight, ok := anchors[n.Alias]
		if !ok {
			d.fail(n, "the alias *%s is inside its own anchor; point it at another", n.Value)
		}
		return weight
	}
	// YAML would drop the ! of `shell: ! grep x` without a word.
	if n.Tag == "!" || n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str" {
		d.fail(n, "YAML reads %s as a tag, which a workflow has no use for; put the text in quotes", n.Tag)
	}
	weight := nodeWeight + len(n.Value)
	for _, child := range n.Content {
		weight += d.weigh(child, anchors)
		if weight > maxExpanded {
			d.failExpanded(child)
		}
		if d.err != nil {
			return 0
		}
	}
	if n.Anchor != "" {
		anchors[n] = weight
	}
	return weight
}

func (d *decoder) failExpanded(n *yaml.Node) {
	d.fail(n, "with its aliases and defaults written out, the file is over the limit of %d MiB; repeat less", maxExpanded>>20)
}
