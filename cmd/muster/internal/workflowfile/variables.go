package workflowfile

import (
	"go.yaml.in/yaml/v4"

	"github.com/muster/muster/messages"
)

// variables are the entries of an env.
type variables map[string]variable

type variable struct {
	value string
	// expand says that the worker replaces $NAME in the value.
	expand bool
}

func (d *decoder) variables(f field) variables {
	found := variables{}
	for _, entry := range d.mapping(f, "a mapping, like {NAME: value}") {
		if entry.Kind != yaml.MappingNode {
			found[entry.key] = variable{value: d.text(entry)}
			d.note(entry, Variable)
			continue
		}
		fields := d.mapping(entry, "")
		if len(fields) != 1 || fields[0].key != "expand" {
			d.failType(entry, `text (in quotes if it starts with a brace), or {expand: "TEXT with $NAME"}`)
			continue
		}
		text := field{entry.key, fields[0].line, fields[0].Node}
		found[entry.key] = variable{value: d.text(text), expand: true}
		d.note(text, ExpandedVariable)
	}
	return found
}

// setEnv gives a step its own variables, and those of the top level that it does not replace.
func (d *decoder) setEnv(step *messages.Step, own, defaults variables) {
	for name, v := range own {
		v.addTo(step, name)
	}
	for name, v := range defaults {
		if _, replaced := own[name]; !replaced {
			v.addTo(step, name)
			d.expanded += 2*nodeWeight + len(name) + len(v.value)
		}
	}
}

func (v variable) addTo(step *messages.Step, name string) {
	env := &step.Env
	if v.expand {
		env = &step.ExpandedEnv
	}
	if *env == nil {
		*env = map[string]string{}
	}
	(*env)[name] = v.value
}
