package resume

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster/muster/messages"
)

// changeable holds the fields of a step that set and retry change.
var changeable = []protoreflect.Name{"needs", "candidates", "gang", "max_parallel", "timeout", "retries", "env", "expanded_env"}

// keepChanges gives the steps of given what has been changed since the submit, wherever given only repeats the submit. So the
// same command line resumes the workflow as it is now. The notes say what was kept.
func keepChanges(stored *messages.GetWorkflowResponse, given *messages.Workflow) (notes []string) {
	for i, submitted := range stored.SubmittedSpec.GetSteps() {
		var kept []string
		now, step := stored.Spec.Steps[i].ProtoReflect(), given.Steps[i].ProtoReflect()
		for _, name := range changeable {
			field := step.Descriptor().Fields().ByName(name)
			was := submitted.ProtoReflect().Get(field)
			if was.Equal(now.Get(field)) || !sameSetting(was, step.Get(field)) {
				continue
			}
			step.Clear(field)
			if now.Has(field) {
				step.Set(field, now.Get(field))
			}
			// Only the needs in these two can change.
			if name != "candidates" && name != "gang" {
				kept = append(kept, string(name))
			}
		}
		if status := stored.Steps[i]; len(kept) > 0 && status.State != messages.State_STATE_SUCCEEDED && len(notes) < mostNotes {
			notes = append(notes, fmt.Sprintf("step %q keeps the %s that it was changed to", status.Name, strings.Join(kept, " and ")))
		}
	}
	return notes
}

// sameSetting takes an empty message for one that is not set.
func sameSetting(a, b protoreflect.Value) bool {
	if first, isMessage := a.Interface().(protoreflect.Message); isMessage && proto.Size(first.Interface()) == 0 {
		return proto.Size(b.Message().Interface()) == 0
	}
	return a.Equal(b)
}
