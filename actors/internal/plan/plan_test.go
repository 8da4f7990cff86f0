package plan_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

var echo = []string{"echo"}

func compile(t require.TestingT, steps ...*messages.Step) *plan.Plan {
	spec := &messages.Workflow{Steps: steps}
	before := proto.Clone(spec)
	compiled, err := plan.Compile(spec)
	require.NoError(t, err)
	require.True(t, proto.Equal(before, spec), "compiling changed the workflow")
	return compiled
}

func compileStep(t require.TestingT, step *messages.Step) *plan.Step {
	return compile(t, step).Steps[0]
}

func refusalOf(t require.TestingT, spec *messages.Workflow) *messages.Refusal {
	_, err := plan.Compile(spec)
	var refusal *messages.Refusal
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, messages.Refusal_CODE_INVALID, refusal.Code)
	return refusal
}

func each(sources ...*messages.Source) *messages.Each { return &messages.Each{Sources: sources} }

func values(values ...string) *messages.Source { return &messages.Source{Values: values} }

func numbers(first, last int64) *messages.Source {
	return &messages.Source{Range: &messages.Range{First: first, Last: last}}
}

func TestARefusalNamesTheStepAndTheField(t *testing.T) {
	type step = messages.Step
	negative := durationpb.New(-1)
	pair := &messages.Gang{Size: 2}
	for _, c := range []struct {
		field, says string
		step        *step
	}{
		{"", "empty", nil},
		{"name", "control character", &step{Run: echo, Name: "a\nb"}},
		{"name", "over the limit", &step{Run: echo, Name: strings.Repeat("n", messages.MaxName+1)}},
		{"name", "step 1 has this name", &step{Run: echo, Name: "first"}},
		{"run", "no command", &step{}},
		{"run", "NUL", &step{Run: []string{"echo", "\x00"}}},
		{"run", "only one", &step{Run: echo, Function: "f"}},
		{"shell", "only one", &step{Run: echo, Shell: "true"}},
		{"bash", "only one", &step{Bash: "true", Shell: "true"}},
		{"retries", "limit", &step{Run: echo, Retries: messages.MaxRetries + 1}},
		{"max_parallel", "negative", &step{Run: echo, MaxParallel: -1}},
		{"max_fails", "percentage", &step{Run: echo, MaxFailsPercent: math.NaN()}},
		{"timeout", "ten years", &step{Run: echo, Timeout: durationpb.New(math.MaxInt64)}},
		{"kill_after", "from zero", &step{Run: echo, KillAfter: negative}},
		{"linger", "from zero", &step{Run: echo, Linger: negative}},
		{"estimate", "from zero", &step{Run: echo, Estimate: negative}},
		{"exclusive", "function", &step{Function: "f", Exclusive: true}},
		{"cwd", "NUL", &step{Run: echo, Cwd: "\x00"}},
		{"env", "A=B", &step{Run: echo, Env: map[string]string{"A=B": ""}}},
		{"cpus", "NaN", &step{Run: echo, Needs: &messages.Needs{Cpus: new(math.NaN())}}},
		{"gpus", "whole number", &step{Run: echo, Needs: &messages.Needs{Gpus: new(1.5)}}},
		{"memory", "-1", &step{Run: echo, Needs: &messages.Needs{Memory: new(int64(-1))}}},
		{"where", "label", &step{Run: echo, Needs: &messages.Needs{Where: map[string]string{"a": "\n"}}}},
		{"candidates", "cpus", &step{Run: echo, Candidates: []*messages.Candidate{{Needs: &messages.Needs{Cpus: new(-1.0)}}}}},
		{"candidates", "limit", &step{Run: echo, Candidates: slices.Repeat([]*messages.Candidate{{}}, messages.MaxCandidates+1)}},
		{"after", `did you mean "first"`, &step{Run: echo, After: []string{"Firt"}}},
		{"after_any", "not a step", &step{Run: echo, AfterAny: []string{"other"}}},
		{"gather", "not both", &step{Function: "f", Gather: []string{"first"}, Each: each(values("1"))}},
		{"each", "not a step", &step{Run: echo, Each: &messages.Each{From: "other"}}},
		{"each", "not both", &step{Run: echo, Each: &messages.Each{From: "first", Sources: []*messages.Source{values("a")}}}},
		{"each", "upwards", &step{Run: echo, Each: each(numbers(2, 1))}},
		{"each", "NUL", &step{Run: echo, Each: each(values("\x00"))}},
		{"each", "none before it", &step{Run: echo, Each: each(&messages.Source{Zip: true})}},
		{"each", "equally long", &step{Run: echo, Each: each(values("a"), &messages.Source{Zip: true})}},
		{"each", "fill rows", &step{Run: echo, Each: each(&messages.Source{Columns: []string{"a", "b"}, Values: []string{"1"}})}},
		{"each", "one argument", &step{Function: "f", Each: each(values("1"), values("2"))}},
		{"each", "limit", &step{Run: echo, Each: each(numbers(1, messages.MaxJobs))}},
		{"each", "limit", &step{Run: echo, Each: each(numbers(math.MinInt64, math.MaxInt64))}},
		{"each", "limit", &step{Run: echo, Each: each(slices.Repeat([]*messages.Source{numbers(1, 1<<16)}, 4)...)}},
		{"each", "limit", &step{Run: echo, Each: each(numbers(0, messages.MaxJobs)), ItemsPerJob: 10}},
		{"items_per_job", "negative", &step{Run: echo, ItemsPerJob: -1}},
		{"items_per_job", "there are none", &step{Run: echo, ItemsPerJob: 2}},
		{"items_per_job", "one argument", &step{Function: "f", Each: each(values("1")), ItemsPerJob: 2}},
		{"items_per_job", "limit", &step{Run: echo, Each: each(values("a")), ItemsPerJob: plan.MaxColumns + 1}},
		{"gang", "members", &step{Run: echo, Gang: &messages.Gang{}}},
		{"gang", "members", &step{Run: echo, Gang: &messages.Gang{Size: messages.MaxGang + 1}}},
		{"gang", "torchrun", &step{Function: "f", Gang: &messages.Gang{Size: 2, Torchrun: true}}},
		{"max_parallel", "all at once", &step{Run: echo, Gang: pair, MaxParallel: 1}},
		{"max_fails", "as a whole", &step{Run: echo, Gang: pair, MaxFails: 1}},
		{"each", "no items", &step{Run: echo, Gang: pair, Each: each(values("a"))}},
		{"each", "each of its mappers", &step{Function: "f", Gang: pair, Each: each(values("1", "2"))}},
	} {
		t.Run(c.field+" "+c.says, func(t *testing.T) {
			refusal := refusalOf(t, &messages.Workflow{Steps: []*step{{Name: "first", Run: echo}, c.step}})
			require.Contains(t, refusal.Message, c.says)
			require.Equal(t, c.field, refusal.Field)
			require.EqualValues(t, 2, refusal.Step)
		})
	}
}

func TestARefusalOfTheWholeWorkflowNamesNoStep(t *testing.T) {
	steps := []*messages.Step{{Run: echo}}
	huge := &messages.Step{Shell: strings.Repeat("x", 1<<20), Candidates: make([]*messages.Candidate, messages.MaxCandidates)}
	for _, c := range []struct {
		field string
		spec  *messages.Workflow
	}{
		{"steps", nil},
		{"steps", &messages.Workflow{Steps: make([]*messages.Step, messages.MaxSteps+1)}},
		{"steps", &messages.Workflow{Steps: slices.Repeat([]*messages.Step{huge}, 40)}},
		{"name", &messages.Workflow{Steps: steps, Name: "\x00"}},
		{"cancel_when", &messages.Workflow{Steps: steps, CancelWhen: &messages.Detector{Deadline: durationpb.New(0)}}},
	} {
		refusal := refusalOf(t, c.spec)
		require.Equal(t, c.field, refusal.Field, refusal.Message)
		require.Zero(t, refusal.Step, refusal.Message)
	}
}

func TestALimitItselfIsAllowed(t *testing.T) {
	step := compileStep(t, &messages.Step{
		Name: strings.Repeat("n", messages.MaxName), Run: echo, Retries: messages.MaxRetries, Each: each(numbers(1, messages.MaxJobs)),
	})
	require.EqualValues(t, messages.MaxJobs, step.Jobs)
}

func TestAStepAndItsWorkflowAreNamedAfterWhatItRuns(t *testing.T) {
	for want, step := range map[string]*messages.Step{
		"given":   {Name: "given", Run: echo},
		"resize":  {Function: "resize"},
		"gzip":    {Run: []string{"/bin/gzip", "-9"}},
		"make":    {Bash: " make all"},
		"command": {Run: []string{"{}"}, Each: each(values("ls"))},
	} {
		compiled := compile(t, step)
		require.Equal(t, want, compiled.Name())
		require.Same(t, compiled.Steps[0], compiled.Step(want))
		require.Nil(t, compiled.Step("other"))
	}
}

func TestAScriptForBashIsNotNamedAfterItsSyntax(t *testing.T) {
	for _, script := range []string{"if true; then make; fi", "[[ -e a ]] || make", "for i in 1 2; do make; done", "(cd a && make)"} {
		require.Equal(t, "command", compile(t, &messages.Step{Bash: script}).Name(), script)
	}
}

func TestAScriptForShKeepsTheNameThatTheFirstReleaseGaveIt(t *testing.T) {
	require.Equal(t, "if", compile(t, &messages.Step{Shell: "if true; then make; fi"}).Name())
}

func TestSettingsHaveDefaultsAndAFixedOrder(t *testing.T) {
	step := compileStep(t, &messages.Step{Run: echo, Env: map[string]string{"C": "3", "A": "1", "B": "="}})
	require.Equal(t, []string{"A=1", "B==", "C=3"}, step.Env)
	require.Equal(t, 10*time.Second, step.KillAfter)
	require.Zero(t, compileStep(t, &messages.Step{Run: echo, KillAfter: durationpb.New(0)}).KillAfter)
}

func TestAStepStopsAtItsCountOrShareOfFailures(t *testing.T) {
	for failures, spec := range map[int64]*messages.Step{
		3:  {Run: echo, MaxFails: 3},
		10: {Run: echo, MaxFailsPercent: 5},
		2:  {Run: echo, MaxFails: 50, MaxFailsPercent: 0.6},
	} {
		step := compileStep(t, spec)
		require.False(t, step.TooManyFailed(failures-1, 200))
		require.True(t, step.TooManyFailed(failures, 200))
	}
	require.False(t, compileStep(t, &messages.Step{Run: echo}).TooManyFailed(200, 200))
}
