package feature_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

func TestAWorkflowUsesWhatAnyOfItsStepsDoes(t *testing.T) {
	plain := &messages.Step{Shell: "true", Env: map[string]string{"A": "$B"}, Gang: &messages.Gang{Size: 2}}
	impatient := &messages.Step{Bash: "true", Linger: durationpb.New(0)}
	require.Empty(t, feature.UsedBy(nil))
	require.Empty(t, feature.UsedBy(&messages.Workflow{Steps: []*messages.Step{plain, nil}}))
	require.Equal(t, []string{"bash", "linger"}, feature.UsedBy(&messages.Workflow{Steps: []*messages.Step{plain, impatient, impatient}}))
	require.Equal(t, []string{"linger"}, feature.NeededOnWorker(impatient))
	require.Empty(t, feature.NeededOnWorker(plain))
}

func TestMissingFeaturesAreNamed(t *testing.T) {
	require.Empty(t, feature.Missing([]string{"a"}, []string{"b", "a"}))
	require.Equal(t, "the feature c", feature.Phrase(feature.Missing([]string{"a", "c"}, []string{"a", "b"})))
	require.Equal(t, "the features a, b and c", feature.Phrase(feature.Missing([]string{"a", "b", "c"}, nil)))
}

func TestNamesAreSingleWords(t *testing.T) {
	for _, name := range feature.OfServer() {
		require.Regexp(t, `^[a-z0-9_]+$`, name)
	}
}

// lastReleasedField is the highest field number that the first release knows in each message of a workflow.
var lastReleasedField = map[protoreflect.Name]protoreflect.FieldNumber{
	"Workflow": 4, "Detector": 5, "Step": 24, "Gang": 5, "Needs": 4, "Candidate": 3, "Each": 2, "Source": 5, "Range": 4,
	"UploadedTable": 3, "Duration": 2,
}

func TestEveryFieldAddedSinceTheFirstReleaseBelongsToAFeature(t *testing.T) {
	workflow := &messages.Workflow{}
	checked := 0
	var visit func(message protoreflect.Message, path string)
	visit = func(message protoreflect.Message, path string) {
		fields := message.Descriptor().Fields()
		for i := range fields.Len() {
			field := fields.Get(i)
			fieldPath := path + "." + string(field.Name())
			value := fill(message, field)
			if field.Number() > lastReleasedField[message.Descriptor().Name()] {
				checked++
				require.NotEmpty(t, feature.UsedBy(workflow), "%s needs a line in the table, or older servers will ignore it", fieldPath)
			} else if inner, isMessage := value.Interface().(protoreflect.Message); isMessage {
				visit(inner, fieldPath)
			}
			message.Clear(field)
		}
	}
	visit(workflow.ProtoReflect(), "workflow")
	require.GreaterOrEqual(t, checked, len(feature.Missing(feature.OfServer(), []string{feature.Runs, feature.Schedules})))
}

// fill gives the field one value that is not its default, and returns that value.
func fill(message protoreflect.Message, field protoreflect.FieldDescriptor) protoreflect.Value {
	var value protoreflect.Value
	switch {
	case field.IsMap():
		entries := message.Mutable(field).Map()
		value = nonZero(entries.NewValue())
		entries.Set(nonZero(field.MapKey().Default()).MapKey(), value)
	case field.IsList():
		list := message.Mutable(field).List()
		value = nonZero(list.NewElement())
		list.Append(value)
	default:
		value = nonZero(message.NewField(field))
		message.Set(field, value)
	}
	return value
}

func nonZero(zero protoreflect.Value) protoreflect.Value {
	switch zero.Interface().(type) {
	case bool:
		return protoreflect.ValueOfBool(true)
	case string:
		return protoreflect.ValueOfString("x")
	case int32:
		return protoreflect.ValueOfInt32(2)
	case int64:
		return protoreflect.ValueOfInt64(2)
	case float64:
		return protoreflect.ValueOfFloat64(2)
	case protoreflect.EnumNumber:
		return protoreflect.ValueOfEnum(1)
	}
	return zero
}
