package workflowfile

import (
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cmd/muster/internal/items"
	"github.com/muster/muster/cmd/muster/internal/units"
)

// A decoder turns nodes into values. It keeps the first error, and what its methods return after
// one means nothing, so callers check once.
type decoder struct {
	path string // as the user gave it
	dir  string // the file's folder, absolute
	name string // of the workflow, unless the file gives one
	err  error

	lines  []string // of the file, as typed
	sheets []*items.Sheet
	notes  [][]Text

	// Running totals, held to their limits.
	expanded, items, itemBytes, noted int
}

// A field is a value, and the key that it stands under.
type field struct {
	key  string
	line int // of the key
	*yaml.Node
}

func (d *decoder) failAt(line int, format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf("%s:%d: %w", d.path, line, fmt.Errorf(format, args...))
	}
}

func (d *decoder) fail(n *yaml.Node, format string, args ...any) { d.failAt(n.Line, format, args...) }

// check reports an error from reading f's value, if there is one.
func (d *decoder) check(f field, err error) {
	if err != nil {
		d.failAt(f.line, "%s: %w", f.key, err)
	}
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isPlain(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Style == 0 }

// isEmpty reports whether nothing at all was typed for n.
func isEmpty(n *yaml.Node) bool { return isPlain(n) && n.Value == "" }

func (d *decoder) failType(f field, want string) {
	found := fmt.Sprintf("%.60q", f.Value)
	switch {
	case f.Kind == yaml.MappingNode:
		found = "a mapping"
	case f.Kind == yaml.SequenceNode:
		found = "a list"
	case isEmpty(f.Node):
		found = "nothing"
	}
	d.failAt(f.line, "%s takes %s, but has %s", f.key, want, found)
}

// scalar gives a value as it was typed, whatever type YAML would give it.
func (d *decoder) scalar(f field, want string) string {
	if f.Kind != yaml.ScalarNode || isEmpty(f.Node) {
		d.failType(f, want)
	}
	return f.Value
}

func (d *decoder) text(f field) string {
	return d.scalar(f, `text (in quotes if it is empty, starts with a bracket or brace, or holds ": ")`)
}

// list gives the entries of a list, each as a field of its own.
func (d *decoder) list(f field, want string) []field {
	if f.Kind != yaml.SequenceNode {
		d.failType(f, want)
		return nil
	}
	key := "an entry of " + f.key
	entries := make([]field, len(f.Content))
	for i, n := range f.Content {
		entries[i] = field{key, n.Line, resolve(n)}
	}
	return entries
}

func (d *decoder) texts(f field, want string) []string {
	entries := d.list(f, want)
	texts := make([]string, len(entries))
	for i, entry := range entries {
		texts[i] = d.text(entry)
	}
	return texts
}

func (d *decoder) stepNames(f field) []string {
	const want = "a step's name or a list of them"
	if f.Kind == yaml.ScalarNode {
		return []string{d.scalar(f, want)}
	}
	return d.texts(f, want)
}

func (d *decoder) arguments(f field) []string {
	entries := d.list(f, "a list of arguments, like [gzip, -k, data.csv] (for one command line, use shell)")
	if len(entries) == 0 {
		d.failAt(f.line, "%s is empty; name a program", f.key)
	}
	args := make([]string, len(entries))
	for i, entry := range entries {
		args[i] = d.textOrPlaceholder(entry)
	}
	d.noteList(f, Argument, args)
	return args
}

func (d *decoder) textOrPlaceholder(f field) string {
	if placeholder := barePlaceholder(f.Node); placeholder != "" {
		return placeholder
	}
	return d.text(f)
}

// barePlaceholder gives back an unquoted {} or {.}, which YAML reads as a mapping with no value in it. For any other node it
// gives nothing.
func barePlaceholder(n *yaml.Node) string {
	switch inBraces := n.Kind == yaml.MappingNode && n.Style == yaml.FlowStyle; {
	case inBraces && len(n.Content) == 0:
		return "{}"
	case inBraces && len(n.Content) == 2 && isPlain(n.Content[0]) && isEmpty(n.Content[1]):
		return "{" + n.Content[0].Value + "}"
	}
	return ""
}

func (d *decoder) script(f field) string {
	d.note(f, Script)
	return d.text(f)
}

func (d *decoder) textMap(f field) map[string]string {
	texts := map[string]string{}
	for _, entry := range d.mapping(f, "a mapping, like {NAME: value}") {
		texts[entry.key] = d.text(entry)
	}
	return texts
}

// absolutePath gives a path that starts at the file's folder.
func (d *decoder) absolutePath(f field) string {
	path := d.scalar(f, "a path")
	d.note(f, Path)
	d.checkPath(f, path)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(d.dir, path)
}

func (d *decoder) checkPath(f field, path string) {
	switch {
	case path == "":
		d.failType(f, "a path")
	case path == "~" || strings.HasPrefix(path, "~/"):
		d.failAt(f.line, "%s starts with ~, which only a shell expands; write the path in full", f.key)
	}
}

func (d *decoder) integer(f field, least int32) int32 {
	want := "a whole number"
	if least == 0 {
		want += ", 0 or more"
	}
	// Programs that write JSON may spell 2 as 2.0.
	n, err := strconv.ParseInt(strings.TrimSuffix(d.scalar(f, want), ".0"), 10, 32)
	if err != nil || int32(n) < least {
		d.failType(f, want)
	}
	return int32(n)
}

func (d *decoder) amount(f field) *float64 {
	const want = "a number like 2 or 0.5"
	n, err := strconv.ParseFloat(d.scalar(f, want), 64)
	if err != nil || n < 0 || math.IsNaN(n) || math.IsInf(n, 0) {
		d.failType(f, want)
	}
	return &n
}

func (d *decoder) boolean(f field) bool {
	const want = "true or false"
	switch strings.ToLower(d.scalar(f, want)) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
	default:
		d.failType(f, want)
	}
	return false
}

func (d *decoder) duration(f field) *durationpb.Duration {
	duration, err := units.ParseDuration(d.scalar(f, "a duration like 90s or 2h"))
	d.check(f, err)
	return durationpb.New(duration)
}

func (d *decoder) size(f field) *int64 {
	size, err := units.ParseSize(d.scalar(f, "a size like 512M or 4G"))
	d.check(f, err)
	return &size
}
