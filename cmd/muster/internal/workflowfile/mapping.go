package workflowfile

import (
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v4"
)

// mapping gives a mapping's own fields, and then those that its merge key adds.
func (d *decoder) mapping(f field, want string) []field {
	return d.appendFields(nil, f, want, map[string]bool{})
}

func (d *decoder) appendFields(fields []field, f field, want string, taken map[string]bool) []field {
	if f.Kind != yaml.MappingNode {
		d.failType(f, want)
		return fields
	}
	var merged []field
	lines := make(map[string]int)
	var previous *yaml.Node
	for pair := range slices.Chunk(f.Content, 2) {
		if isEmpty(pair[1]) && onlyCommaBetween(previous, pair[0]) {
			d.fail(previous, "in braces a comma ends a value, so %q is cut off from %q; put the whole value in quotes", pair[0].Value, previous.Value)
		}
		previous = pair[1]
		key := field{"a key", pair[0].Line, resolve(pair[0])}
		entry := field{d.scalar(key, "a name"), key.line, resolve(pair[1])}
		if first, ok := lines[entry.key]; ok {
			d.failAt(entry.line, "%s is given twice, here and on line %d; keep one", entry.key, first)
		}
		lines[entry.key] = entry.line
		switch isMerge := entry.key == "<<" && isPlain(key.Node); {
		case isMerge && entry.Kind == yaml.SequenceNode:
			merged = d.list(entry, "")
		case isMerge:
			merged = []field{entry}
		case !taken[entry.key]:
			taken[entry.key] = true
			fields = append(fields, entry)
		}
	}
	for _, from := range merged {
		fields = d.appendFields(fields, from, "a mapping to merge, like *defaults", taken)
	}
	return fields
}

// keys says what each key of a mapping sets in a T.
type keys[T any] map[string]func(*decoder, T, field)

// apply sets each field in target. The owner, such as "a step", is what an error calls the mapping.
func (k keys[T]) apply(d *decoder, target T, owner string, fields []field) {
	for _, f := range fields {
		if d.err != nil {
			return
		}
		if set, ok := k[f.key]; ok {
			// Programs write null for what is unset. As text it would be a command or a name.
			if isPlain(f.Node) && f.Value == "null" {
				d.failAt(f.line, "%s is null; leave the key out, or put the word in quotes", f.key)
			}
			set(d, target, f)
			continue
		}
		known := slices.Sorted(maps.Keys(k))
		meant := suggest(f.key, known)
		if f.key == "stage" {
			d.failAt(f.line, "%s has no key \"stage\", since a workflow is staged as a whole; put stage: true at the top of the file", owner)
		} else if meant != "" {
			d.failAt(f.line, "%s has no key %q; did you mean %s?", owner, f.key, meant)
		} else {
			d.failAt(f.line, "%s has no key %.60q; its keys are %s", owner, f.key, strings.Join(known, ", "))
		}
	}
}

// otherNames are what flags and other tools call our keys.
var otherNames = map[string][]string{
	"steps":        {"jobs", "tasks"},
	"max_parallel": {"jobs", "j", "parallel", "concurrency"},
	"run":          {"command", "cmd", "args"},
	"shell":        {"script", "sh"},
	"after":        {"needs", "depends_on", "depends", "dependencies", "requires"},
	"each":         {"items", "array", "glob", "csv", "lines", "grid", "from", "follow", "follows", "foreach", "for_each", "matrix"},
	"grid":         {"matrix", "product"},
	"inputs":       {"in", "deps", "sources", "prerequisites"},
	"outputs":      {"out", "outs", "targets", "generates", "creates"},
	"cpus":         {"cores", "threads"},
	"memory":       {"mem", "ram"},
	"where":        {"labels"},
	"retries":      {"retry"},
	"cwd":          {"dir", "workdir", "working_directory"},
	"env":          {"environment"},
	"cancel_when":  {"cancel_file", "deadline"},
}

// suggest gives the known key that was probably meant, if any.
func suggest(typed string, known []string) string {
	const longest = 40
	if len(typed) > longest {
		return ""
	}
	typed = strings.ReplaceAll(strings.ToLower(typed), "-", "_")
	best, least := "", 3
	for _, key := range known {
		if slices.Contains(otherNames[key], typed) {
			return key
		}
		if distance := levenshtein.ComputeDistance(typed, key); distance < least && distance < len(typed) {
			best, least = key, distance
		}
	}
	return best
}

func positionOf(line int, fields []field) position {
	p := position{line: line, keys: make([]keyLine, len(fields))}
	for i, f := range fields {
		p.keys[i] = keyLine{f.key, f.line}
	}
	return p
}
