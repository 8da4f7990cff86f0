package workflowfile

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/muster/muster/cmd/muster/internal/starttime"
	"github.com/muster/muster/messages"
)

// A workflow is the top level of a file while it is read.
type workflow struct {
	*messages.Workflow
	// cwd and env are defaults for the steps, which are therefore read last.
	cwd   string
	env   variables
	steps []field
	// startAt is what the workflow's StartAt was made from.
	startAt starttime.Time
}

// Every table of keys has its twin in docs/workflow.schema.json.
var workflowKeys = keys[*workflow]{
	"$schema":     func(*decoder, *workflow, field) {},
	"name":        func(d *decoder, w *workflow, f field) { w.Name = d.text(f) },
	"cancel_when": func(d *decoder, w *workflow, f field) { w.CancelWhen = d.detector(f) },
	"start_in":    (*decoder).startIn,
	"start_at":    (*decoder).startAt,
	"keep":        func(d *decoder, w *workflow, f field) { w.Keep = d.keep(f) },
	"weight":      (*decoder).weight,
	"stage":       func(d *decoder, w *workflow, f field) { w.Stage = d.boolean(f) },
	"cwd":         func(d *decoder, w *workflow, f field) { w.cwd = d.absolutePath(f) },
	"env":         func(d *decoder, w *workflow, f field) { w.env = d.variables(f) },
	"steps":       func(d *decoder, w *workflow, f field) { w.steps = d.list(f, "a list, each step starting with a dash") },
}

var detectorKeys = keys[*messages.Detector]{
	"file":     func(d *decoder, c *messages.Detector, f field) { c.File = d.absolutePath(f) },
	"deadline": func(d *decoder, c *messages.Detector, f field) { c.Deadline = d.duration(f) },
	"interval": func(d *decoder, c *messages.Detector, f field) { c.Interval = d.duration(f) },
}

// weight refuses zero, which a workflow would take to mean one.
func (d *decoder) weight(w *workflow, f field) {
	w.Weight = *d.amount(f)
	if w.Weight == 0 {
		d.failType(f, "a number above zero, like 3 or 0.5")
	}
}

func (d *decoder) file(root *yaml.Node) *File {
	fields := d.mapping(field{"a workflow file", root.Line, root}, "a mapping with the key steps")
	// As in Compose, keys that start with x- are a place to define anchors.
	fields = slices.DeleteFunc(fields, func(f field) bool { return strings.HasPrefix(f.key, "x-") })
	w := &workflow{Workflow: &messages.Workflow{Name: d.name}, cwd: d.dir}
	workflowKeys.apply(d, w, "a workflow", fields)

	file := &File{Workflow: w.Workflow, StartAt: w.startAt, Folder: d.dir, path: d.path, top: positionOf(root.Line, fields)}
	switch line, _ := file.top.of("steps"); {
	case len(w.steps) == 0:
		d.failAt(line, "the workflow has no steps; list them under the key steps")
	case len(w.steps) > messages.MaxSteps:
		d.failAt(line, "the workflow has %d steps, over the limit of %d; use each to run one step over many items",
			len(w.steps), messages.MaxSteps)
	}
	for _, entry := range w.steps {
		if d.err != nil {
			break
		}
		step, at := d.step(entry, w)
		w.Steps, file.steps = append(w.Steps, step), append(file.steps, at)
	}
	if slices.ContainsFunc(w.Steps, HasFiles) {
		w.Project = d.dir
	}
	return file
}

func (d *decoder) detector(f field) *messages.Detector {
	detector := &messages.Detector{}
	detectorKeys.apply(d, detector, f.key, d.mapping(f, "a mapping, like {file: STOP, deadline: 12h}"))
	if detector.File == "" && detector.Deadline == nil {
		d.failAt(f.line, "%s has nothing to watch; give it a file or a deadline", f.key)
	}
	return detector
}
