package commands

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cmd/muster/internal/bench"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/simulation"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

const surfaceFile = "testdata/surface.txt"

// surface gives the words of each subject, spelled as the head of surfaceFile describes.
type surface map[string][]string

func TestWhatScriptsRelyOnOnlyGrows(t *testing.T) {
	promised, present := promisedSurface(t), presentSurface(t)
	if gone := promised.less(present); gone != "" {
		t.Errorf("these were promised for good; put them back:\n%s", gone)
	}
	if added := present.less(promised); added != "" {
		t.Errorf("these are new; once you are sure of their names, add them to %s:\n%s", surfaceFile, added)
	}
}

// less gives the lines for what only s has.
func (s surface) less(other surface) string {
	var lines []string
	for _, subject := range slices.Sorted(maps.Keys(s)) {
		words, known := other[subject]
		only := slices.DeleteFunc(slices.Clone(s[subject]), func(word string) bool { return slices.Contains(words, word) })
		if !known || len(only) > 0 {
			lines = append(lines, subject+": "+strings.Join(only, " "))
		}
	}
	return strings.Join(lines, "\n")
}

func promisedSurface(t *testing.T) surface {
	text, err := os.ReadFile(surfaceFile)
	require.NoError(t, err)
	s := surface{}
	for line := range strings.Lines(string(text)) {
		if subject, words, found := strings.Cut(line, ":"); found && !strings.HasPrefix(line, "#") {
			s[subject] = append(s[subject], strings.Fields(words)...)
		}
	}
	return s
}

func presentSurface(t *testing.T) surface {
	s := surface{}
	eachCommand(newRoot(terminal.NewConsole(os.Stdout, os.Stderr)), func(command *cobra.Command) {
		words := slices.Clone(command.ValidArgs)
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.Shorthand != "" {
				words = append(words, "-"+flag.Shorthand)
			}
			words = append(words, "--"+flag.Name)
			if flag.NoOptDefVal == "" {
				words[len(words)-1] += "="
			}
		})
		s[command.CommandPath()] = words
	})
	// This command takes its other flags from submit, whose lines promise them.
	s["muster schedule add"] = slices.DeleteFunc(s["muster schedule add"], func(word string) bool { return slices.Contains(s["muster submit"], word) })
	for command, shape := range map[string]reflect.Type{
		"status": reflect.TypeFor[report.WorkflowJSON](), "jobs": reflect.TypeFor[report.JobJSON](),
		"workers": reflect.TypeFor[report.WorkerJSON](), "servers": reflect.TypeFor[report.ServerJSON](),
		"usage":         reflect.TypeFor[report.UsageJSON](),
		"schedule list": reflect.TypeFor[report.ScheduleJSON](),
		"why":           reflect.TypeFor[report.WaitJSON](), "simulate": reflect.TypeFor[simulation.OutcomeJSON](), "bench": reflect.TypeFor[bench.Result](),
	} {
		s.addObject("json "+command, shape)
	}
	var header strings.Builder
	require.NoError(t, report.JobsCSV(&header, &messages.Workflow{Updates: 1}, report.Each[*messages.Job](nil), false))
	s["csv jobs"] = strings.Split(strings.TrimSpace(header.String()), ",")
	s.addFileKeys(t)
	return s
}

// addFileKeys takes the keys of a workflow file from its schema, which a test of the parser holds to the parser's.
func (s surface) addFileKeys(t *testing.T) {
	type schema struct {
		Properties  map[string]json.RawMessage `json:"properties"`
		Definitions map[string]schema          `json:"$defs"`
	}
	text, err := os.ReadFile("../../../../docs/workflow.schema.json")
	require.NoError(t, err)
	var top schema
	require.NoError(t, json.Unmarshal(text, &top))
	s["file"] = slices.Sorted(maps.Keys(top.Properties))
	for name, definition := range top.Definitions {
		if len(definition.Properties) > 0 {
			s["file "+name] = slices.Sorted(maps.Keys(definition.Properties))
		}
	}
}

func (s surface) addObject(subject string, object reflect.Type) {
	for field := range object.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		word := name + "=" + s.kind(subject+"."+name, field.Type)
		if options != "" || field.Type.Kind() == reflect.Pointer {
			word += "?"
		}
		s[subject] = append(s[subject], word)
	}
}

func (s surface) kind(subject string, t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return "time"
	case kind == reflect.Pointer:
		return s.kind(subject, t.Elem())
	case kind == reflect.Slice:
		return "[" + s.kind(subject, t.Elem()) + "]"
	case kind == reflect.Map:
		return "{" + s.kind(subject, t.Elem()) + "}"
	case kind == reflect.Struct:
		s.addObject(subject, t)
		return "object"
	default:
		return strings.TrimRight(kind.String(), "0123456789")
	}
}
