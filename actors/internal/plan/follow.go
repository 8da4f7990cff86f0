package plan

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Origin is the step whose items this one has: itself, unless it follows others.
func (s *Step) Origin() *Step {
	if s.origin != nil {
		return s.origin
	}
	return s
}

// HasLateItems reports whether the step's items are known only once another step has succeeded.
func (s *Step) HasLateItems() bool { return s.Origin().From != nil }

// JobsSharing gives the jobs of another step with the same items that take any item of these jobs. They are the same
// indexes unless the steps differ in items_per_job, and then the span may reach past the other step's last job.
func (s *Step) JobsSharing(jobs indexset.Span, other *Step) indexset.Span {
	if jobs.Len() == 0 {
		return jobs
	}
	firstItem := (jobs.First-1)*s.ItemsPerJob() + 1
	lastItem := jobs.Last * s.ItemsPerJob()
	return indexset.Span{First: other.JobsFor(firstItem), Last: other.JobsFor(lastItem)}
}

// inheritItems gives a step the items of those that it follows, which have been compiled.
func (s *Step) inheritItems() error {
	if each := s.Spec.Each; each.From != "" || len(each.Sources) > 0 {
		return s.invalid("each", "follow gives a step its items, so each takes nothing beside it")
	}
	if s.IsGang() {
		return s.invalid("each", "a gang starts all at once, so it cannot follow a step item by item; use after")
	}
	for _, parent := range s.Follow {
		if err := s.checkFollowed(parent); err != nil {
			return err
		}
		s.followsOutputs = s.followsOutputs || parent.handsOnOutputs()
		// A step that is further along goes first. Otherwise the longer path of the first step would put all of its jobs
		// before any of the second's.
		s.Path = max(s.Path, min(parent.Path, math.MaxInt64-1)+1)
	}
	origin := s.Follow[0].Origin()
	if s.IsFunction() && len(origin.Columns) > 1 {
		return s.invalid("each", "a function has one argument, but an item of step %q has %d values", origin.Name, len(origin.Columns))
	}
	s.origin = origin
	s.Columns = origin.Columns
	s.sources = origin.sources
	s.Jobs = origin.items
	origin.Heirs = append(origin.Heirs, s)
	return nil
}

func (s *Step) checkFollowed(parent *Step) error {
	switch first := s.Follow[0]; {
	case parent.IsGang():
		return s.invalid("each", "step %q is a gang, which succeeds as a whole, so it cannot be followed item by item; use after", parent.Name)
	case len(parent.Columns) == 0:
		return s.invalid("each", "step %q has no items to follow; use after to wait for it, or from for the lines that it prints", parent.Name)
	case !haveSameItems(first.Origin(), parent.Origin()):
		return s.invalid("each", "steps %q and %q have different items, so they cannot be followed together; follow one, and name the other in after",
			first.Name, parent.Name)
	case parent.handsOnOutputs() && parent.ItemsPerJob() != s.ItemsPerJob():
		return s.invalid("items_per_job", "each job reads the outputs of one job of step %q, so give it items_per_job: %d as well",
			parent.Name, parent.ItemsPerJob())
	}
	return nil
}

func (s *Step) handsOnOutputs() bool { return s.followsOutputs || len(s.Spec.Outputs) > 0 }

func haveSameItems(a, b *Step) bool {
	return a == b || a.From == b.From && slices.EqualFunc(a.Spec.Each.Sources, b.Spec.Each.Sources, isSameSource)
}

func isSameSource(a, b *messages.Source) bool {
	if digest := a.Upload.GetDigest(); digest != "" {
		// Each step uploads its table under an id of its own.
		return digest == b.Upload.GetDigest() && a.Upload.Rows == b.Upload.Rows && a.Zip == b.Zip && slices.Equal(a.Columns, b.Columns)
	}
	return proto.Equal(a, b)
}

// Adopt turns, in place, values of the items of [Step.Origin] into this step's. They differ only between a command, which
// takes text, and a function, which takes an encoded value.
func (s *Step) Adopt(values []string) error {
	if s.IsFunction() == s.Origin().IsFunction() {
		return nil
	}
	for i, value := range values {
		adopted, err := s.AsItem([]byte(value), s.Origin().IsFunction())
		if err != nil {
			return err
		}
		values[i] = string(adopted)
	}
	return nil
}

// AsItem gives text, or an encoded value, in the form in which this step takes an item.
func (s *Step) AsItem(value []byte, encoded bool) ([]byte, error) {
	switch {
	case s.IsFunction() && !encoded:
		return wire.PackValue(wire.ValueBytes, value, messages.MaxPackedValue)
	case !s.IsFunction() && encoded:
		return AsText(value)
	}
	return value, nil
}

// AsText gives a function's value as a command is to see it: a string as itself, the rest as JSON.
func AsText(value []byte) ([]byte, error) {
	kind, data, err := wire.UnpackValue(value)
	var text string
	if kind == wire.ValueJSON && bytes.HasPrefix(data, []byte(`"`)) && json.Unmarshal(data, &text) == nil {
		return []byte(text), nil
	}
	return data, err
}
