package expansion

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxVariables bounds a step's expanded variables, and so how long a chain of them can be.
const maxVariables = 1000

// Order checks a step's expanded variables and returns them as NAME=VALUE, sorted so that each comes after those that
// it uses. A variable that refers to its own name gets the value that it would otherwise have, which may come from
// plain.
func Order(expanded, plain map[string]string) ([]string, error) {
	if len(expanded) == 0 {
		return nil, nil
	}
	if len(expanded) > maxVariables {
		return nil, fmt.Errorf("%d variables are expanded, over the limit of %d", len(expanded), maxVariables)
	}
	o := ordering{expanded: expanded, plain: plain, finished: map[string]bool{}}
	for _, name := range slices.Sorted(maps.Keys(expanded)) {
		if err := o.visit(name); err != nil {
			return nil, err
		}
	}
	return o.entries, nil
}

type ordering struct {
	expanded, plain map[string]string
	// finished holds false for a variable whose visit is under way.
	finished map[string]bool
	entries  []string
}

func (o *ordering) visit(name string) error {
	if finished, begun := o.finished[name]; finished {
		return nil
	} else if begun {
		return fmt.Errorf("the variable %.100s uses another that in turn uses it", name)
	}
	o.finished[name] = false
	used, err := o.check(name)
	if err != nil {
		return err
	}
	for _, other := range used {
		if _, isExpanded := o.expanded[other]; !isExpanded || other == name {
			continue
		}
		if err := o.visit(other); err != nil {
			return err
		}
	}
	o.finished[name] = true
	o.entries = append(o.entries, name+"="+o.expanded[name])
	return nil
}

// check validates one variable, and returns the names that it refers to.
func (o *ordering) check(name string) ([]string, error) {
	text := o.expanded[name]
	if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(text, 0) {
		return nil, fmt.Errorf("%.100q cannot be an environment variable: a name has no =, and nothing holds a NUL byte", name)
	}
	parts, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("in the variable %.100s, %w", name, err)
	}
	used := namesIn(parts)
	if slices.Contains(used, "MUSTER_TOKEN") {
		return nil, fmt.Errorf("the variable %.100s uses $MUSTER_TOKEN, which no job is given; give the job the path of a token file", name)
	}
	if _, isPlain := o.plain[name]; isPlain && !slices.Contains(used, name) {
		return nil, fmt.Errorf("the variable %.100s has both a plain and an expanded value; give it one", name)
	}
	return used, nil
}

func namesIn(parts []part) (names []string) {
	for _, p := range parts {
		if p.name != "" {
			names = append(append(names, p.name), namesIn(p.alternative)...)
		}
	}
	return names
}
