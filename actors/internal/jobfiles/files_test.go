package jobfiles_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

const (
	samples = `each {sources {columns: ["sample", "file"] values: ["a", "in/a.txt", "b c", "in/b's.txt"]}}`
	split   = `name: "split" run: ["words", "{file}", "{words}"] outputs {name: "words" path: "out/{sample}.words"} ` + samples
	count   = `name: "count" run: ["count", "{words}"] each {follow: "split"} outputs {name: "counts" path: "{words.}.counts"}`
)

func compile(t *testing.T, steps ...string) (*plan.Plan, error) {
	t.Helper()
	var workflow messages.Workflow
	require.NoError(t, prototext.Unmarshal([]byte("steps {"+strings.Join(steps, "} steps {")+"}"), &workflow))
	return plan.Compile(&workflow)
}

// lastJob gives the last job of the last step.
func lastJob(t *testing.T, steps ...string) *jobfiles.Job {
	t.Helper()
	p, err := compile(t, steps...)
	require.NoError(t, err)
	step := p.Steps[len(p.Steps)-1]
	item, err := step.Item(step.Jobs, nil)
	require.NoError(t, err)
	return &jobfiles.Job{Step: step, Index: step.Jobs, Item: item}
}

func build(t *testing.T, steps ...string) (*wire.Files, []string) {
	t.Helper()
	job := lastJob(t, steps...)
	files, err := jobfiles.NewBuilder(jobfiles.Supposed{}).Files(job)
	require.NoError(t, err)
	args, err := job.Command(0)
	require.NoError(t, err)
	return files, args
}

func TestAJobsPathsTakeItsItem(t *testing.T) {
	files, args := build(t, `name: "s" cwd: "/p" run: "tool" env {key: "A" value: "1"} rerun: true
		each {sources {values: "in/[x],*.wav"}}
		inputs: ["{}", "models/", "{.}.*.idx", "{//}/{a,b}.txt"] outputs [{path: "out/{/.}.mp3"}, {path: "logs/{#}/"}]`)
	assert.Equal(t, []string{"tool", "in/[x],*.wav"}, args)
	assert.Equal(t, []string{"out/[x],*.mp3", "logs/1/"}, files.Outputs)
	assert.Equal(t, []string{"in/[x],*.wav", "models/"}, files.Inputs)
	assert.Equal(t, []string{`in/\[x\]\,\*.*.idx`, "in/{a,b}.txt"}, files.Patterns)
	assert.Equal(t, []string{"/p", "s", "A", "a rerun was asked for"}, []string{files.Project, files.Workflow, files.EnvNames[0], files.MustRun})
}

func TestAJobWithSeveralItemsHasAPathForEach(t *testing.T) {
	files, args := build(t, `run: ["tool", "{out}", "--log={log}"] items_per_job: 2 each {sources {values: ["a.c", "b.c"]}}
		outputs [{name: "out" path: "{.}.o"}, {name: "log" path: "{#}.log"}]`)
	assert.Equal(t, []string{"a.o", "b.o", "1.log"}, files.Outputs)
	assert.Equal(t, []string{"tool", "a.o", "b.o", "--log=1.log"}, args)
}

func TestAnEmptyCellNamesNoInputAndNeverTheRoot(t *testing.T) {
	const blank = ` run: "tool" each {sources {columns: "extra" values: ""}}`
	files, _ := build(t, `inputs: "{extra}"`+blank)
	assert.Empty(t, files.Inputs)
	_, err := jobfiles.NewBuilder(jobfiles.Supposed{}).Files(lastJob(t, `inputs: "{extra}/**"`+blank))
	assert.ErrorContains(t, err, `in the input "{extra}/**", {extra} is empty`)
}

func TestANameReachesAllThatFollow(t *testing.T) {
	files, args := build(t, split, count, `name: "plot" each {follow: "count"} shell: "plot {Words/} \"{counts}\" > {dir}/{dir/}.png"
		outputs {name: "dir" path: "plots/{sample}/"}`)
	assert.Equal(t, `plot 'b c.words' ""'out/b c.counts'"" > 'plots/b c'/'b c'.png`, args[2])
	assert.Equal(t, []string{"out/b c.counts", "out/b c.words"}, files.MadeInputs)
	assert.Empty(t, files.Upstream)
	assert.Empty(t, files.MustRun)
}

func TestAFollowerThatDeclaresNothingStillReadsWhatItFollows(t *testing.T) {
	steps := []string{split, `name: "look" run: "look" each {follow: "split"}`}
	files, args := build(t, steps...)
	assert.Equal(t, []string{"look", "b c", "in/b's.txt"}, args)
	assert.Equal(t, []string{"out/b c.words"}, files.MadeInputs)
	assert.Contains(t, lastJob(t, steps...).Step.Candidates[0].Need.Features, feature.Files)
}

func TestANameAfterAStepStandsForAllItsFiles(t *testing.T) {
	merge := `name: "merge" after_any: "count" after: "split" outputs {path: "report"} inputs: ["{counts}", "{counts}.idx"]
		bash: "find {} {{words}} ${words}; merge {counts} --from {words:list}"`
	files, args := build(t, split, count, merge)
	marker := files.Lists[0].Marker
	assert.Contains(t, args[3], "find {} {words} ${words}; merge 'out/a.counts' 'out/b c.counts' --from '"+marker+"'")
	assert.Equal(t, []string{"out/a.counts", "out/b c.counts", "out/a.words", "out/b c.words"}, files.MadeInputs)
	assert.Equal(t, []string{"out/a.counts.idx", "out/b c.counts.idx"}, files.Inputs)
	assert.Equal(t, []int32{2, 2}, []int32{files.Lists[0].First, files.Lists[0].Count})
	assert.Equal(t, []string{"count", "split"}, []string{files.Upstream[0].Step, files.Upstream[1].Step})
	assert.Len(t, lastJob(t, split, count, merge).Step.SurvivorsOf, 2)
}

func TestTheItemIsAppendedUnlessSomethingElseTellsTheJobsApart(t *testing.T) {
	const formats = ` name: "plot" after: "split" each {sources {values: "png"}}`
	for command, want := range map[string]string{
		`run: ["plot", "{words}"]`:                                  "plot out/a.words out/b c.words png",
		`shell: "cat {words/} | plot {words/.} # so"`:               "sh -c cat 'a.words' 'b c.words' | plot 'a' 'b c' 'png' # so",
		`shell: "plot > {words:list}"`:                              "sh -c plot 'png' > '@muster-list:words@'",
		`run: ["plot", "{out}"] outputs {name: "out" path: "p.{}"}`: "plot p.png",
	} {
		_, args := build(t, split, command+formats)
		assert.Equal(t, want, strings.Join(args, " "))
	}
}

func TestANameLeadsToItsFileFromAnotherDirectory(t *testing.T) {
	for _, c := range []struct{ maker, reader, want string }{
		{"/p", "/p/", "out/b c.words"},
		{"/p/sub", "/p", "sub/out/b c.words"},
		{"/p", "/p/sub", "/p/out/b c.words"},
		{"", "sub", "../out/b c.words"},
	} {
		files, args := build(t, fmt.Sprintf("%s cwd: %q", split, c.maker), fmt.Sprintf("%s cwd: %q", count, c.reader))
		assert.Equal(t, []string{c.want, c.want}, []string{args[1], files.MadeInputs[0]})
	}
}

func TestAStepWithNoOutputsForcesThoseThatOnlyWaitForIt(t *testing.T) {
	for link, forced := range map[string]bool{
		`after: "pull"`:                true,
		`after_any: "pull"`:            true,
		`each {follow: "pull"}`:        true,
		`gather: "pull" after: "pull"`: true,
		`gather: "pull"`:               false,
		`each {from: "pull"}`:          false,
		`after: "pull" inputs: "src/"`: false,
	} {
		p, err := compile(t, `run: "pull" `+samples, `run: "build" outputs {path: "app"} `+link)
		require.NoError(t, err)
		assert.Equal(t, forced, p.Steps[1].Files.MustRun != "", link)
	}
}

func TestTooManyFilesForACommandLinePointToTheList(t *testing.T) {
	job := lastJob(t, `run: "make" outputs {name: "parts" path: "out/part-{}"} each {sources {range {first: 1 last: 10000}}}`,
		`shell: "cat {parts}" after: "make"`)
	_, err := jobfiles.NewBuilder(jobfiles.Supposed{}).Files(job)
	require.NoError(t, err)
	_, err = job.Command(0)
	assert.EqualError(t, err, "the 10000 files of {parts} are too many for a command line; write {parts:list} for a file that lists them")
}

func TestThePathsOfAJobHaveALimit(t *testing.T) {
	gather := func(jobs int) (*wire.Files, error) {
		folder := strings.Repeat(strings.Repeat("d", 199)+"/", 10)
		return jobfiles.NewBuilder(jobfiles.Supposed{}).Files(lastJob(t,
			fmt.Sprintf(`name: "a" run: "a" each {sources {range {first: 10001 last: %d}}} outputs {name: "part" path: "%s{}"}`, 10000+jobs, folder),
			`name: "b" shell: "cat {part:list}" after: "a"`))
	}
	one, err := gather(1)
	require.NoError(t, err)
	two, err := gather(2)
	require.NoError(t, err)
	most := 1 + (messages.MaxPathBytes-jobfiles.Size(one))/(jobfiles.Size(two)-jobfiles.Size(one))
	_, err = gather(most)
	require.NoError(t, err)
	_, err = gather(most + 1)
	require.ErrorContains(t, err, "limit of 20 MiB")
}

func TestMistakesInPathsAndNamesAreRefused(t *testing.T) {
	const follower, after = `run: "x" each {follow: "split"} `, `name: "x" after: "split" `
	for step, want := range map[string]string{
		follower + `outputs {name: "Sample" path: "{#}"}`:                       "{Sample} would stand for a column and for an output",
		follower + `outputs {name: "words" path: "{#}"}`:                        `{words} would stand for an output of step "split" and for one of step "x"`,
		follower + `outputs [{name: "a" path: "1"}, {name: "A" path: "2"}]`:     `two outputs are called "A"`,
		follower + `outputs [{name: "a" path: "{b}"}, {name: "b" path: "{a}"}]`: "a name that stands for itself",
		follower + `outputs {name: "2x" path: "{#}"}`:                           `"2x" cannot be an output's name`,
		follower + `outputs {path: "{smaple}"}`:                                 "did you mean {sample}",
		follower + `outputs {path: "{group}"}`:                                  "{group} names no column and no output",
		follower + `outputs {path: "{sample}.*"}`:                               "an output cannot be a pattern",
		follower + `outputs {}`:                                                 "the path is empty",
		follower + `inputs: "data[1"`:                                           "not a valid pattern",
		follower + `cwd: "/p"`:                                                  "give both steps absolute ones",
		after + `run: "x" outputs {path: "{.}.out"}`:                            "{.} stands for nothing, because the step has no items",
		after + `run: "x" outputs {path: "{words}.out"}`:                        "follow that step to have one for each job",
		after + `run: ["x", "{wrods/}"]`:                                        "{wrods/} names no output: did you mean {words/}",
		after + `run: ["x", "{words:lst}"]`:                                     "did you mean {words:list}",
		after + `run: ["x", "{o:list}"] outputs {name: "o" path: "o"}`:          "would list the step's own output",
		after + "shell: \"x `cat {words}`\"":                                    "between backquotes",
		after + `run: ["x", "{words}"] gang {size: 2}`:                          "a gang has no inputs",
		`run: ["x", "{words}"]`:                                                 `{words} is an output of step "split", which this step does not follow`,
		`function: "f" inputs: "a"`:                                             "a function has no inputs",
		`run: "x" gang {size: 2} outputs {path: "a"}`:                           "a gang has no outputs",
	} {
		_, err := compile(t, split, step)
		assert.ErrorContains(t, err, want, step)
	}
}

func TestACachedStepDoesNotKeepAnotherWorkflowsNames(t *testing.T) {
	var cache plan.Cache
	reader := &messages.Step{Run: []string{"cat", "{made}"}, After: []string{"make"}}
	for _, outputs := range [][]*messages.Output{nil, {{Name: "made", Path: "a"}}, nil} {
		p, err := cache.Compile(&messages.Workflow{Steps: []*messages.Step{{Run: []string{"make"}, Outputs: outputs}, reader}})
		require.NoError(t, err)
		assert.Len(t, p.Steps[1].Candidates[0].Command.Uses(), len(outputs))
	}
}
