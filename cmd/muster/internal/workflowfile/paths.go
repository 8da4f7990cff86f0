package workflowfile

import (
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/muster/muster/messages"
)

// HasFiles reports whether a step has inputs or outputs.
func HasFiles(step *messages.Step) bool { return len(step.Inputs)+len(step.Outputs) > 0 }

// HasOutputs reports whether a step's jobs could be reused.
func HasOutputs(step *messages.Step) bool { return len(step.Outputs) > 0 }

func (d *decoder) inputs(f field) []string {
	return d.jobPaths(f, `a path or a list of them, like [genome.fa, "reads/{sample}/"]`)
}

func (d *decoder) outputs(f field) []*messages.Output {
	const want = `a path, a list of them, or a mapping that names them, like {counts: "out/{sample}.counts"}`
	var outputs []*messages.Output
	if f.Kind == yaml.MappingNode && barePlaceholder(f.Node) == "" {
		for _, entry := range d.mapping(f, want) {
			outputs = append(outputs, &messages.Output{Name: entry.key, Path: d.jobPath(entry)})
		}
		return outputs
	}
	for _, path := range d.jobPaths(f, want) {
		outputs = append(outputs, &messages.Output{Path: path})
	}
	return outputs
}

// jobPaths reads one path or a list of them.
func (d *decoder) jobPaths(f field, want string) []string {
	switch placeholder := barePlaceholder(f.Node); {
	case placeholder == "{}":
		d.failAt(f.line, `%s: {} could mean none, or the item; leave the key out, or write "{}" in quotes`, f.key)
		return nil
	case placeholder != "", f.Kind == yaml.ScalarNode && !isEmpty(f.Node):
		return []string{d.jobPath(f)}
	}
	entries := d.list(f, want)
	paths := make([]string, len(entries))
	for i, entry := range entries {
		if entry.Kind == yaml.MappingNode && barePlaceholder(entry.Node) == "" {
			d.failAt(entry.line, "%s is a mapping; a list holds only paths, so to name outputs leave out the dashes or brackets", entry.key)
		}
		paths[i] = d.textOrPlaceholder(entry)
		d.checkPath(entry, paths[i])
	}
	d.noteList(f, Path, paths)
	return paths
}

// jobPath reads a path that stays as typed, since it has placeholders and starts at the job's working directory.
func (d *decoder) jobPath(f field) string {
	switch {
	case f.Kind == yaml.SequenceNode:
		d.failAt(f.line, "%s has a list, but a name stands for one path; give each path its own name, or name their folder", f.key)
	case isPlain(f.Node) && f.Value == "null":
		d.failAt(f.line, "%s is null; leave the key out, or put the word in quotes", f.key)
	case isPlain(f.Node) && strings.Contains(f.Value, ", "):
		d.failAt(f.line, "%s would be the one path %.60q; put a list in brackets, or this path in quotes", f.key, f.Value)
	}
	path := d.textOrPlaceholder(f)
	d.note(f, Path)
	d.checkPath(f, path)
	return path
}
