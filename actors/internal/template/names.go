package template

import (
	"fmt"
	"regexp"
	"strings"
)

// Name is a named output, as one step sees it.
type Name struct {
	Text string
	// Gathered says that it stands for the files of all the jobs of another step, and so is the same for each item.
	Gathered bool
	// Own says that the job itself makes it.
	Own bool
}

// Use is a mention of a name.
type Use struct {
	// Name is the place in [Items.Names].
	Name int
	// List says that it is written {name:list}.
	List bool
}

const listSuffix = "list"

var validName = regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`)

// IsName reports whether an output can be called so.
func IsName(text string) bool { return validName.MatchString(text) }

// ListMarker is what {name:list} expands to. The worker replaces it with the path of the list. No marker is part of
// another, because a name has no @.
func ListMarker(name string) string { return "@muster-list:" + name + "@" }

// Uses lists the mentions of names in the command.
func (c *Command) Uses() []Use {
	var uses []Use
	for _, w := range c.words {
		uses = append(uses, w.uses()...)
	}
	return uses
}

func (w word) uses() []Use {
	var uses []Use
	for _, hole := range w.holes {
		if hole.value == namedPaths || hole.value == namedList {
			uses = append(uses, Use{Name: hole.name, List: hole.value == namedList})
		}
	}
	return uses
}

// outputNames finds named outputs by the same rules as columns.
type outputNames struct {
	names  []Name
	index  columnNames
	hidden func(name string) error
}

func newOutputNames(items Items) outputNames {
	if len(items.Names) == 0 {
		return outputNames{hidden: items.Hidden}
	}
	texts := make([]string, len(items.Names))
	for i, name := range items.Names {
		texts[i] = name.Text
	}
	return outputNames{names: items.Names, index: newColumnNames(texts), hidden: items.Hidden}
}

func (o outputNames) any() bool { return len(o.names) > 0 || o.hidden != nil }

// splitName takes apart {name}, {name/.} or {name:form}. Braces with spaces around a name are a program's own, as in
// jq's { name }, so the name is not trimmed.
func splitName(typed string) (name string, p part, form string, hasForm bool) {
	body, form, hasForm := strings.Cut(typed[1:len(typed)-1], ":")
	name, p = cutSuffix(body)
	return name, p, form, hasForm
}

// resolve reports whether a pair of braces is meant as a named output.
func (o outputNames) resolve(typed string) (placeholder, bool, error) {
	if len(o.names) == 0 {
		return placeholder{}, false, nil
	}
	name, part, form, hasForm := splitName(typed)
	at, found, _ := o.index.find(name)
	if !found || !IsName(name) {
		return placeholder{}, false, nil
	}
	output := o.names[at]
	hole := placeholder{typed: typed, value: namedPaths, part: part, name: at, gathered: output.Gathered}
	if !hasForm {
		return hole, true, nil
	}
	_, nearList := mistyped(strings.ToLower(form), listSuffix)
	switch {
	case !nearList:
		return placeholder{}, false, nil
	case form != listSuffix || part != wholePath:
		return placeholder{}, true, fmt.Errorf("%s is no placeholder: did you mean {%s:%s}", typed, name, listSuffix)
	case output.Own:
		return placeholder{}, true, fmt.Errorf("%s would list the step's own output: write {%s}", typed, name)
	}
	hole.value = namedList
	hole.marker = ListMarker(output.Text)
	return hole, true, nil
}

// mistake gives an error for braces that are no placeholder, and yet seem meant as a named output.
func (o outputNames) mistake(typed string) error {
	if !o.any() {
		return nil
	}
	name, _, form, hasForm := splitName(typed)
	if !IsName(name) || hasForm && form != listSuffix {
		return nil
	}
	if o.hidden != nil {
		if err := o.hidden(Fold(name)); err != nil {
			return fmt.Errorf("%s %w", typed, err)
		}
	}
	if near, ok := o.index.nearest(name); ok {
		return fmt.Errorf("%s names no output: did you mean {%s%s", typed, near, typed[1+len(name):])
	}
	if hasForm {
		return fmt.Errorf("%s names no output of a step that this one follows or is after", typed)
	}
	return nil
}
