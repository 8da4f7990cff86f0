package carryover

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

type jobID struct {
	step  string
	index int64
}

// workflow is a [Workflow] in memory. A job's result is its item, and a step with from has its parent's results as items.
type workflow struct {
	plan      *plan.Plan
	successes map[jobID]*Success
	lateItems map[*plan.Step][]string
	// reads counts the jobs that have been read.
	reads int
}

func newWorkflow(t *testing.T, spec *messages.Workflow) *workflow {
	compiled, err := plan.Compile(spec)
	require.NoError(t, err)
	return &workflow{plan: compiled, successes: map[jobID]*Success{}, lateItems: map[*plan.Step][]string{}}
}

func (w *workflow) Counts(step *plan.Step) (*messages.Counts, error) {
	jobs := step.Jobs
	if items, known := w.lateItems[step.Origin()]; known {
		jobs = int64(len(items))
	} else if step.HasLateItems() {
		return nil, nil
	}
	counts := &messages.Counts{}
	for index := range jobs {
		if w.successes[jobID{step.Name, index + 1}] != nil {
			counts.Succeeded++
		}
	}
	counts.Waiting = jobs - counts.Succeeded
	return counts, nil
}

func (w *workflow) Item(step *plan.Step, index int64) ([]string, error) {
	w.reads++
	if step.HasLateItems() {
		return w.lateItems[step.Origin()][index-1 : index], nil
	}
	return step.Item(index, nil)
}

func (w *workflow) results(step *plan.Step) (results []string) {
	for index := range step.Jobs {
		if success := w.successes[jobID{step.Name, index + 1}]; success != nil {
			results = append(results, string(success.Result))
		}
	}
	return results
}

func (w *workflow) Gathered(step *plan.Step) (all []byte, err error) {
	for _, parent := range step.Gather {
		all = fmt.Append(all, w.results(parent))
	}
	if strings.Contains(string(all), "huge") {
		return nil, errors.New("it is too large")
	}
	return all, nil
}

func (w *workflow) Success(step *plan.Step, index int64) (*Success, error) {
	return w.successes[jobID{step.Name, index}], nil
}

// finished gives a workflow in which every job has succeeded, except those that are named, as in "fit 2".
func finished(t *testing.T, spec *messages.Workflow, failed ...string) *workflow {
	w := newWorkflow(t, spec)
	for _, step := range parentsFirst(w.plan) {
		if step.From != nil {
			w.lateItems[step] = w.results(step.From)
		}
		counts, _ := w.Counts(step)
		for index := int64(1); index <= counts.Total(); index++ {
			if item, _ := w.Item(step, index); !slices.Contains(failed, fmt.Sprint(step.Name, " ", index)) {
				w.successes[jobID{step.Name, index}] = &Success{Result: []byte(strings.Join(item, " "))}
			}
		}
	}
	return w
}

// keep surveys an update as its leader would, and gives the update as it then is, and the size of each portion.
func keep(t *testing.T, earlier *workflow, spec *messages.Workflow) (later *workflow, portions []int) {
	later = newWorkflow(t, spec)
	survey := NewSurvey(earlier.plan, later.plan)
	for done := false; !done; {
		decisions, err := survey.Continue(earlier, later)
		require.NoError(t, err)
		for _, kept := range decisions.Kept {
			id := jobID{later.plan.Steps[kept.Step].Name, kept.Index}
			require.Nil(t, later.successes[id], "%v was kept twice", id)
			later.successes[id] = &kept.Success
		}
		if step := decisions.Expand; step != nil {
			later.lateItems[step] = later.results(step.From)
		}
		portions = append(portions, len(decisions.Kept))
		done = decisions.Done
	}
	return later, portions
}

func (w *workflow) kept() string {
	var jobs []string
	for id := range w.successes {
		jobs = append(jobs, fmt.Sprint(id.step, " ", id.index))
	}
	slices.Sort(jobs)
	return strings.Join(jobs, ", ")
}

// each gives the items that are the letters of a word.
func each(letters string) *messages.Each {
	return &messages.Each{Sources: []*messages.Source{{Values: strings.Split(letters, "")}}}
}

func follow(names ...string) *messages.Each { return &messages.Each{Follow: names} }

// step gives a step that runs its name, with whatever else the edits set.
func step(name string, items *messages.Each, edits ...*messages.Step) *messages.Step {
	s := &messages.Step{Name: name, Each: items}
	for _, edit := range edits {
		proto.Merge(s, edit)
	}
	if s.Run == nil && s.Shell+s.Bash+s.Function == "" && s.Candidates == nil {
		s.Run = []string{name}
	}
	return s
}

type (
	with  = messages.Step
	steps = []*messages.Step
)

func words(text string) []string { return strings.Fields(text) }

func TestWhatIsKept(t *testing.T) {
	var (
		fit      = step("fit", each("abc"))
		changed  = step("fit", each("abc"), &with{Run: words("fit -v")})
		check    = step("check", follow("fit"))
		plot     = step("plot", nil, &with{After: words("fit")})
		merge    = step("merge", nil, &with{Gather: words("fit")})
		survive  = step("merge", nil, &with{GatherAny: words("fit")})
		fetch    = step("fetch", &messages.Each{From: "fit"})
		ignoring = &with{Shell: ": {#}{}; true"}
		output   = &with{Outputs: []*messages.Output{{Path: "out/{}"}}}
		gang     = func(size int32, master string) *messages.Step {
			return step("train", nil, &with{Gang: &messages.Gang{Size: size, Master: &messages.Candidate{Run: words(master)}}})
		}
		table = func(command string, values string) *messages.Step {
			return step("fit", &messages.Each{Sources: []*messages.Source{{Columns: words("x y"), Values: words(values)}}}, &with{Run: words(command)})
		}
		pairs = func(s *messages.Step) *messages.Step { return step(s.Name, nil, s, &with{ItemsPerJob: 2}) }
	)
	const all = "fit 1, fit 2, fit 3"
	for _, c := range []struct {
		name        string
		before, now steps
		failed      []string
		kept        string
	}{
		{"all but a failure", steps{fit}, steps{fit}, []string{"fit 2"}, "fit 1, fit 3"},
		{"rows that moved", steps{fit}, steps{step("fit", each("xcba"))}, []string{"fit 2"}, "fit 2, fit 4"},
		{"each duplicate once", steps{step("fit", each("aaxa"))}, steps{step("fit", each("yaaaa"))}, nil, "fit 2, fit 3, fit 4"},
		{"a duplicate in its own place", steps{step("fit", each("aaa"))}, steps{step("fit", each("aaa"))}, []string{"fit 1"}, "fit 2, fit 3"},
		{"rows whose unused column changed", steps{table("fit {x}", "a 1 b 2")}, steps{table("fit {x}", "b 3 a 4")}, nil, "fit 1, fit 2"},
		{"a value that moved into the command", steps{table("fit {x} {y}", "a 1 b 2")}, steps{table("fit {x} 1", "a 1 b 2")}, nil, "fit 1"},
		{"no words that were joined", steps{step("fit", nil, &with{Run: words("a b")})}, steps{step("fit", nil, &with{Run: []string{"a b"}})}, nil, ""},
		{"not under another command", steps{fit}, steps{changed}, nil, ""},
		{"not in another directory", steps{fit}, steps{step("fit", each("abc"), &with{Cwd: "/x"})}, nil, ""},
		{"not with another variable", steps{fit}, steps{step("fit", each("abc"), &with{Env: map[string]string{"A": "1"}})}, nil, ""},
		{"not with an expanded one", steps{fit}, steps{step("fit", each("abc"), &with{ExpandedEnv: map[string]string{"A": "1"}})}, nil, ""},
		{"not in another shell", steps{step("fit", nil, &with{Shell: "x"})}, steps{step("fit", nil, &with{Bash: "x"})}, nil, ""},
		{"not under --rerun", steps{fit, plot}, steps{step("fit", each("abc"), &with{Rerun: true}), plot}, nil, ""},
		{
			"all with other settings", steps{fit},
			steps{step("fit", each("abc"), &with{Retries: 3, Timeout: durationpb.New(1), Needs: &messages.Needs{Gpus: new(1.0)}, MaxParallel: 1})}, nil, all,
		},
		{"by index if that is a placeholder", steps{step("fit", each("abc"), ignoring)}, steps{step("fit", each("cba"), ignoring)}, nil, "fit 2"},
		{
			"by index if the command reads that", steps{step("fit", each("abc"), &with{Shell: "fit $MUSTER_INDEX"})},
			steps{step("fit", each("cba"), &with{Shell: "fit $MUSTER_INDEX"})}, nil, "fit 2",
		},
		{"a function by its argument", steps{step("f", each("ab"), &with{Function: "f"})}, steps{step("f", each("bx"), &with{Function: "f"})}, nil, "f 1"},

		{"what is after kept jobs", steps{fit, plot}, steps{plot, step("fit", each("ca"))}, nil, "fit 1, fit 2, plot 1"},
		{"nothing after a new job", steps{fit, plot}, steps{step("fit", each("abcd")), plot}, nil, all},
		{"nothing after a second try", steps{fit, survive}, steps{fit, survive}, []string{"fit 2"}, "fit 1, fit 3"},
		{
			"nothing that is further down, behind no jobs", steps{fit, step("none", each(""), &with{After: words("fit")}), step("z", nil, &with{After: words("none")})},
			steps{changed, step("none", each(""), &with{After: words("fit")}), step("z", nil, &with{After: words("none")})}, nil, "",
		},
		{"nothing that may have run before its new parent", steps{fit, step("plot", nil)}, steps{fit, plot}, nil, all},
		{"nothing whose order was reversed", steps{fit, plot}, steps{step("fit", each("abc"), &with{After: words("plot")}), step("plot", nil)}, nil, "plot 1"},
		{"no follower that did not follow", steps{fit, step("check", each("abc"))}, steps{fit, check}, nil, all},
		{"no follower that now waits for all", steps{fit, check}, steps{fit, step("check", follow("fit"), &with{After: words("fit")})}, nil, all},
		{
			"what waited for its new parent through another step", steps{fit, check, step("plot", nil, &with{After: words("check")})},
			steps{fit, plot}, nil, all + ", plot 1",
		},
		{"followers item by item", steps{fit, check}, steps{step("fit", each("cxa")), check}, nil, "check 1, check 3, fit 1, fit 3"},
		{"no follower of a changed job", steps{fit, check}, steps{changed, check}, nil, ""},
		{"no follower if one of its items ran", steps{fit, pairs(check)}, steps{fit, pairs(check)}, []string{"fit 2"}, "check 2, fit 1, fit 3"},
		{"followers of a job with several items", steps{pairs(fit), check}, steps{pairs(fit), check}, []string{"fit 1"}, "check 3, fit 2"},
		{"what gathers the same", steps{fit, merge}, steps{fit, merge}, nil, all + ", merge 1"},
		{"not what gathers less", steps{fit, merge}, steps{step("fit", each("ab")), merge}, nil, "fit 1, fit 2"},
		{"not what gathers in another order", steps{fit, merge}, steps{step("fit", each("cba")), merge}, nil, all},
		{"what gathers the same survivors", steps{fit, survive}, steps{step("fit", each("ac")), survive}, []string{"fit 2"}, "fit 1, fit 2, merge 1"},
		{"not if the result is wanted only now", steps{fit}, steps{fit, merge}, nil, ""},
		{"items from kept results", steps{fit, fetch}, steps{step("fit", each("cb")), fetch}, []string{"fetch 2"}, "fetch 1, fit 1, fit 2"},
		{"no items from a step that runs", steps{fit, fetch}, steps{step("fit", each("abcd")), fetch}, nil, all},
		{"nothing at or below outputs", steps{fit, plot}, steps{step("fit", each("abc"), output), plot}, nil, ""},
		{"what is above outputs", steps{fit, step("x", follow("fit"), output)}, steps{fit, step("x", follow("fit"), output)}, nil, all},

		{"a whole gang", steps{gang(2, "")}, steps{gang(2, "")}, nil, "train 1, train 2"},
		{"no gang of another size", steps{gang(2, "")}, steps{gang(3, "")}, nil, ""},
		{"no mapper under another master", steps{gang(2, "a")}, steps{gang(2, "b")}, nil, ""},
		{
			"renamed steps", steps{fit, plot},
			steps{step("a", each("b"), &with{Run: words("fit")}), step("b", nil, &with{Run: words("plot"), After: words("a")})}, nil, "a 1, b 1",
		},
		{
			"no command at another place in the graph", steps{step("make", nil), step("patch", nil, &with{After: words("make")})},
			steps{step("patch", nil), step("again", nil, &with{Run: words("make"), After: words("patch")})}, nil, "patch 1",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			later, _ := keep(t, finished(t, &messages.Workflow{Steps: c.before}, c.failed...), &messages.Workflow{Steps: c.now})
			require.Equal(t, c.kept, later.kept())
		})
	}
}

func TestAJobIsKeptIfAnyCandidateRunsWhatItRan(t *testing.T) {
	over := func(programs string) *messages.Workflow {
		s := &with{}
		for _, program := range words(programs) {
			s.Candidates = append(s.Candidates, &messages.Candidate{Run: []string{program}})
		}
		return &messages.Workflow{Steps: steps{step("fit", each("ab"), s)}}
	}
	earlier := finished(t, over("gpu cpu"))
	earlier.successes[jobID{"fit", 2}].Candidate = 1
	later, _ := keep(t, earlier, over("tpu new cpu"))
	require.Equal(t, map[jobID]*Success{{"fit", 2}: {Candidate: 2}}, later.successes)
}

func TestNothingIsKeptAfterANewWorkflow(t *testing.T) {
	after := func(ids ...int64) *messages.Workflow {
		return &messages.Workflow{Steps: steps{step("fit", nil)}, After: ids}
	}
	later, _ := keep(t, finished(t, after(2, 1)), after(1))
	require.Equal(t, "fit 1", later.kept())
	later, _ = keep(t, finished(t, after(2, 1)), after(1, 3))
	require.Empty(t, later.kept())
}

func TestAStepWhoseInputCannotBeGatheredRuns(t *testing.T) {
	spec := &messages.Workflow{Steps: steps{
		step("fit", &messages.Each{Sources: []*messages.Source{{Values: words("huge")}}}), step("merge", nil, &with{Gather: words("fit")}),
	}}
	later, _ := keep(t, finished(t, spec), spec)
	require.Equal(t, "fit 1", later.kept())
}

func TestManyJobsAreReadAFewTimesEachAndInBoundedPortions(t *testing.T) {
	const jobs = 4 * portionJobs
	from := func(first int64) *messages.Workflow {
		return &messages.Workflow{Steps: steps{step("fit", &messages.Each{Sources: []*messages.Source{{Range: &messages.Range{First: first, Last: jobs}}}})}}
	}
	earlier := finished(t, from(1))
	earlier.reads = 0
	later, portions := keep(t, earlier, from(0))
	require.Len(t, later.successes, jobs)
	require.LessOrEqual(t, slices.Max(portions), portionJobs)
	require.LessOrEqual(t, earlier.reads+later.reads, 3*(jobs+1))
}

func TestLargeResultsEndAPortion(t *testing.T) {
	spec := &messages.Workflow{Steps: steps{step("fit", each("abc"), &with{Capture: true})}}
	earlier := finished(t, spec)
	for _, success := range earlier.successes {
		success.Result = make([]byte, portionBytes)
	}
	_, portions := keep(t, earlier, spec)
	require.Equal(t, []int{1, 1, 1}, portions)
}
