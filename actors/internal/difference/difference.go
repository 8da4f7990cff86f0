// Package difference names what differs between two workflows that were submitted with one key.
package difference

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/messages"
)

// most is how many differences are named.
const most = 4

// Describe lists the fields in which given differs from stored, such as "retries (2, now 5) and input". It shows only
// numbers and durations, because text may be long or secret.
func Describe(stored, given *messages.Workflow) string {
	var found list
	found.compareWorkflows(stored, given)
	switch last := len(found) - 1; {
	case last < 0:
		// A retry with other needs has changed the stored workflow into the given one.
		return "the needs with which it was first submitted"
	case last == 0:
		return found[0]
	case last >= most:
		return strings.Join(found[:most], ", ") + " and more"
	default:
		return strings.Join(found[:last], ", ") + " and " + found[last]
	}
}

type list []string

func (l *list) compareWorkflows(stored, given *messages.Workflow) {
	l.compareFields(stored.ProtoReflect(), given.ProtoReflect(), "", "")
	if len(stored.Steps) != len(given.Steps) {
		*l = append(*l, fmt.Sprintf("the number of steps (%d, now %d)", len(stored.Steps), len(given.Steps)))
		return
	}
	for i := 0; i < len(stored.Steps) && len(*l) <= most; i++ {
		ofStep := ""
		if name := stored.Steps[i].GetName(); len(stored.Steps) > 1 && name != "" {
			ofStep = fmt.Sprintf(" of step %q", name)
		} else if len(stored.Steps) > 1 {
			ofStep = fmt.Sprintf(" of step %d", i+1)
		}
		l.compareFields(stored.Steps[i].ProtoReflect(), given.Steps[i].ProtoReflect(), "", ofStep)
	}
}

func (l *list) compareFields(stored, given protoreflect.Message, prefix, suffix string) {
	fields := stored.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		name := prefix + string(field.Name())
		if stored.Has(field) == given.Has(field) && stored.Get(field).Equal(given.Get(field)) {
			continue
		}
		switch name {
		case "steps", "meta":
			// Steps are compared one by one, and meta plays no part.
		case "each":
			*l = append(*l, "the items"+suffix)
		case "needs":
			l.compareFields(stored.Get(field).Message(), given.Get(field).Message(), prefix, suffix)
		case "gang", "cancel_when", "retry_delay":
			l.compareFields(stored.Get(field).Message(), given.Get(field).Message(), name+".", suffix)
		default:
			*l = append(*l, name+suffix+change(field, stored, given))
		}
	}
}

// change gives the old and the new value in brackets, or nothing for a field whose values are not shown.
func change(field protoreflect.FieldDescriptor, stored, given protoreflect.Message) string {
	before, shown := show(field, stored)
	after, _ := show(field, given)
	if !shown {
		return ""
	}
	return fmt.Sprintf(" (%s, now %s)", before, after)
}

func show(field protoreflect.FieldDescriptor, message protoreflect.Message) (text string, shown bool) {
	switch value := message.Get(field).Interface().(type) {
	case bool, int32, int64, float64:
		text = fmt.Sprint(value)
	case protoreflect.Message:
		duration, isDuration := value.Interface().(*durationpb.Duration)
		if !isDuration {
			return "", false
		}
		text = duration.AsDuration().String()
	default:
		return "", false
	}
	if field.HasPresence() && !message.Has(field) {
		return "unset", true
	}
	return text, true
}
