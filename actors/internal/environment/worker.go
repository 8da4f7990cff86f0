package environment

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/expansion"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Complete gives a copy of a command's assignment whose Env is final, or whose EnvError says why it cannot be. The
// assignment itself may be shared with a leader in the same process. A nil own means that the worker has no variables.
func Complete(assigned *wire.Assignment, slotNumber int, own expansion.Lookup) *wire.Assignment {
	if own == nil {
		own = func(string) (string, bool) { return "", false }
	}
	a := proto.CloneOf(assigned)
	for _, name := range a.WorkerOverrides {
		if _, isSet := own(name); isSet {
			a.Env = slices.DeleteFunc(a.Env, named(name))
		}
	}
	for _, entry := range [][2]string{{"MUSTER_SLOT", strconv.Itoa(slotNumber)}, {"MUSTER_CPUS", wholeCores(a.Resources)}} {
		if !slices.ContainsFunc(a.Env, named(entry[0])) {
			a.Env = slices.Insert(a.Env, 0, entry[0]+"="+entry[1])
		}
	}
	if err := expand(a, own); err != nil {
		a.EnvError = err.Error()
	}
	return a
}

// expand moves the values of ExpandedEnv into Env. Each sees the environment that the job would have so far.
func expand(a *wire.Assignment, own expansion.Lookup) error {
	if len(a.ExpandedEnv) == 0 {
		return nil
	}
	values := map[string]string{}
	if path.IsAbs(a.Cwd) {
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

// Take gives the lowest free number, from 1. So none is higher than the count of commands that have run at once.
func (s *SlotNumbers) Take() int {
	free := slices.Index(s.taken, false)
	if free < 0 {
		free = len(s.taken)
		s.taken = append(s.taken, false)
	}
	s.taken[free] = true
	return free + 1
}

// Release frees a number. Zero stands for none.
func (s *SlotNumbers) Release(number int) {
	if number > 0 {
		s.taken[number-1] = false
	}
}
