package environment

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/actors/internal/expansion"
	"github.com/muster/muster/actors/internal/frames"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Complete returns a copy of a command's assignment whose Env is final, or whose EnvError says why it cannot be. It
// makes a copy because the assignment may be shared with a leader in the same process. The function own looks up the
// worker's own variables.
func Complete(assigned *wire.Assignment, slotNumber int, own expansion.Lookup) *wire.Assignment {
	added := [][2]string{{"MUSTER_SLOT", strconv.Itoa(slotNumber)}, {"MUSTER_CPUS", wholeCores(assigned.Resources)}}
	a := frames.WithoutFollowers(assigned)
	a.Env = make([]string, 0, len(added)+len(assigned.Env))
	for _, entry := range added {
		if !slices.ContainsFunc(assigned.Env, named(entry[0])) {
			a.Env = append(a.Env, entry[0]+"="+entry[1])
		}
	}
	a.Env = append(a.Env, assigned.Env...)
	for _, name := range a.WorkerOverrides {
		if _, isSet := own(name); isSet {
			a.Env = slices.DeleteFunc(a.Env, named(name))
		}
	}
	if err := expand(a, own); err != nil {
		a.EnvError = err.Error()
	}
	return a
}

// expand expands the values of ExpandedEnv, in order, and adds them to Env. Each can refer to the environment built so
// far.
func expand(a *wire.Assignment, own expansion.Lookup) error {
	if len(a.ExpandedEnv) == 0 {
		return nil
	}
	values := map[string]string{}
	if a.Stage {
		values["PWD"] = wire.StagedCwd
	} else if path.IsAbs(a.Cwd) {
		values["PWD"] = a.Cwd
	}
	for _, entry := range a.Env {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	lookup := func(name string) (string, bool) {
		if value, isSet := values[name]; isSet {
			return value, true
		}
		return own(name)
	}
	room := messages.MaxCommand
	expanded := map[string]bool{}
	var entries []string
	for _, entry := range a.ExpandedEnv {
		name, text, _ := strings.Cut(entry, "=")
		value, err := expansion.Expand(text, lookup, room)
		if err != nil {
			return fmt.Errorf("cannot set %.100s: %w", name, err)
		}
		room -= len(value)
		values[name] = value
		expanded[name] = true
		entries = append(entries, name+"="+value)
	}
	a.Env = slices.DeleteFunc(a.Env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return expanded[name]
	})
	a.Env = append(a.Env, entries...)
	return nil
}

// SlotNumbers gives each running command of a worker a number of its own. The zero value has none taken.
type SlotNumbers struct{ taken []bool }

// Take reserves and returns the lowest free number, starting from 1. So no number exceeds the most commands that have
// run at once.
func (s *SlotNumbers) Take() int {
	free := slices.Index(s.taken, false)
	if free < 0 {
		free = len(s.taken)
		s.taken = append(s.taken, false)
	}
	s.taken[free] = true
	return free + 1
}

// Release frees a number. Releasing zero does nothing.
func (s *SlotNumbers) Release(number int) {
	if number > 0 {
		s.taken[number-1] = false
	}
}
