package staging_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestAJobIsGivenWhatItDeclaresAndNames(t *testing.T) {
	snapshot := strings.Fields("run.py conf.ini log lib/a.py lib/b.txt lib/.c.py lib/deep/d.py lib.x data/1 data/.2 empty/ unused")
	for want, s := range map[string]*messages.Step{
		"":                       step("s", "hostname /etc/hosts data"),
		"conf.ini run.py":        step("s", "python3 ./run.py --conf=conf.ini > log"),
		"data/.2 data/1 empty/":  reading(step("s", "true"), "data", "empty/", "/abs"),
		"lib/a.py lib/deep/d.py": reading(step("s", "true"), "**/[a-d].py"),
		"lib/.c.py":              reading(step("s", "true"), "lib/.*"),
		"lib/deep/d.py":          reading(step("s", "true"), "lib/d*"),
		"lib/a.py run.py":        {Name: "s", Cwd: "lib", Shell: "cat a.py ../run.py ../../x"},
		"data/.2":                reading(step("s", "cat data/1", "data/1"), "data/"),
	} {
		require.Equal(t, want, newCluster(t).submit(snapshot, s).given("s", 1), "%v", s)
	}
}

func TestAPathThatAJobMakesNeverComesFromTheSnapshot(t *testing.T) {
	tolerant := reading(step("sum", "cat out/a out/b"), "out/")
	tolerant.AfterAny = []string{"make"}
	strict := reading(step("strict", "true"), "out/b")
	strict.AfterAny = []string{"make"}
	w := newCluster(t).submit([]string{"out/a=stale", "out/b=stale", "out/mine"},
		over(step("make", "true", "out/{}"), "a", "b"), tolerant, strict, reading(step("beside", "cat out/a"), "out/"))
	w.succeed("make", 1, "out/a=fresh")
	require.Equal(t, "out/a out/mine", w.given("sum", 1))
	require.Equal(t, filesOf("out/a=fresh")[0].Hash, w.open("sum", 1).Inputs[0].Hash)
	require.Equal(t, "out/mine", w.given("beside", 1))
	require.Contains(t, w.open("strict", 1).Failure, `its input out/b is missing, because job 2 of step "make" ("b") did not succeed`)
}

func TestNamingAParentsFilesNarrowsWhatAJobIsGiven(t *testing.T) {
	w := newCluster(t).submit(nil,
		over(step("make", "true", "bam:o/{}.bam", "o/{}.bai"), "a", "b"),
		after("make", step("all", "true")),
		after("make", step("one", "cat o/b.bam")),
		after("make", step("glob", "cat o/b.bam o/*.bam")),
		following("make", step("next", "cat o/a.bam")),
		after("next", step("far", "cat o/a.bai")),
	)
	w.succeed("make", 1, "o/a.bam", "o/a.bai")
	w.succeed("make", 2, "o/b.bam", "o/b.bai")
	const all = "o/a.bai o/a.bam o/b.bai o/b.bam"
	require.Equal(t, all, w.given("all", 1))
	require.Equal(t, "o/b.bai o/b.bam", w.given("one", 1))
	require.Equal(t, all, w.given("glob", 1))
	require.Equal(t, "o/b.bai o/b.bam", w.given("next", 2), "it does not wait for the job of another item")
	require.Equal(t, "o/a.bai", w.given("far", 1))

	w.changeStep("make", func(record *wire.StepRecord) { record.RedoneIn = 1 })
	require.Empty(t, w.given("all", 1), "the successes were redone")
}

func TestAPatternOrAFolderInACommandFindsEarlierOutputs(t *testing.T) {
	w := newCluster(t).submit(nil,
		over(step("make", "true", "o/{}.bam", "log/{}"), "a", "b"),
		step("beside", "true", "o/c.bam"),
		after("make", step("check", "true")),
		after("check", step("glob", "cat o/*.bam | wc")),
		after("check", step("folder", "sum o", "o/sum")),
		after("make", step("both", "compare o/a.bam o/")),
		after("check", over(step("writer", "cp {} o/ .", "o/{}.copy"), "x")),
		following("make", step("next", "true")),
		following("next", step("last", "cat o/{}.* log/")),
	)
	w.succeed("make", 1, "o/a.bam", "log/a")
	w.succeed("make", 2, "o/b.bam", "log/b")
	w.succeed("beside", 1, "o/c.bam")
	require.Equal(t, "o/a.bam o/b.bam", w.given("glob", 1))
	require.Equal(t, "o/a.bam o/b.bam", w.given("folder", 1))
	require.Equal(t, "log/a o/a.bam o/b.bam", w.given("both", 1))
	require.Empty(t, w.given("writer", 1))
	require.Equal(t, "log/b o/b.bam", w.given("last", 2))
}

func TestAListOfFilesIsGivenWithThem(t *testing.T) {
	w := newCluster(t).submit(nil, step("make", "true", "made:a"), after("make", step("list", "xargs cat < {made:list}", "sum")))
	w.succeed("make", 1, "a")
	require.Equal(t, "a", w.given("list", 1))
}

func TestJobsBehindFrom(t *testing.T) {
	w := newCluster(t).submit([]string{"data/x", "res/1=stale"},
		step("split", "true", "parts/"),
		from("split", step("each", "cat {}", "res/{#}")),
		from("split", reading(step("declares", "true"), "{}")),
		reading(step("beside", "true"), "res/1"),
	)
	w.succeed("split", 1, "parts/1", "parts/2/a", "parts/2/b", "parts/last->2")
	items := []string{"parts/1", "parts/2", "parts/last/a", "data/x", "data/y", "../up"}
	w.expand("each", items...)
	w.expand("declares", items...)
	require.Equal(t, "parts/1", w.given("each", 1))
	require.Equal(t, "parts/2/a parts/2/b", w.given("each", 2))
	require.Equal(t, "parts/2/a parts/2/b parts/last", w.given("each", 3))
	require.Equal(t, "data/x parts/1 parts/2/a parts/2/b parts/last", w.given("each", 4))
	require.Contains(t, w.open("each", 6).Failure, `the item "../up" leaves the workflow's folder`)
	require.Contains(t, w.open("declares", 5).Failure, "declared without placeholders")
	require.Contains(t, w.open("declares", 6).Failure, `the input "../up" leaves`)
	require.Contains(t, w.open("beside", 1).Failure, `which it does not wait for; name step "each" in after`)
}

func TestAGangsOutputsCountOnceItHasSucceeded(t *testing.T) {
	gang := reading(step("train", "true", "model", "log.{#}"), "data")
	gang.Gang = &messages.Gang{Size: 2}
	report := &messages.Step{Name: "report", Shell: "true", AfterAny: []string{"train"}}
	w := newCluster(t).submit([]string{"data"}, gang, report)
	opened := w.open("train", 2)
	require.Len(t, opened.Inputs, 1)
	require.Empty(t, opened.ReuseKey)
	w.succeed("train", 1, "log.1", "model")
	w.succeed("train", 2, "log.2")
	require.Equal(t, "log.1 log.2 model", w.given("report", 1))
	w.changeStep("train", func(record *wire.StepRecord) { record.Counts.Succeeded = 0 })
	require.Empty(t, w.given("report", 1))
}

func TestOnlyTheRunningAttemptReadsAndOnlyItsInputs(t *testing.T) {
	w := newCluster(t).submit([]string{"mine", "other"}, step("s", "cat mine"))
	read := func(caller *wire.StagedCaller, name string) messages.Refusal_Code {
		return messages.CodeOf(w.reader.MayRead(w, caller, []*messages.FilePosition{{Hash: filesOf(name)[0].Hash}}))
	}
	const denied = messages.Refusal_CODE_DENIED
	earlier := w.place("s", 1)
	require.Zero(t, read(earlier, "mine"))
	require.Equal(t, denied, read(earlier, "other"))
	require.Equal(t, denied, messages.CodeOf(w.reader.MaySend(w, earlier)), "it has no outputs")
	later := w.place("s", 1)
	require.Equal(t, denied, read(earlier, "mine"))
	later.Caller.Instance++
	require.Equal(t, denied, read(later, "mine"))
	require.Equal(t, denied, read(nil, "mine"))
}

func TestTheWorkOfAJobDoesNotGrowWithTheFolderThatItReadsFrom(t *testing.T) {
	allocations := func(size int) float64 {
		var sent, made, items []string
		for i := range size {
			items = append(items, fmt.Sprint(i))
			sent, made = append(sent, "data/"+items[i]), append(made, "parts/"+items[i])
		}
		w := newCluster(t).submit(append(sent, "lib.py"), step("split", "true", "parts/"),
			from("split", reading(step("each", "grep '*x' data/{} parts/{}", "res/{}"), "*.py")))
		w.succeed("split", 1, made...)
		w.expand("each", items...)
		return testing.AllocsPerRun(3, func() { require.Equal(t, "data/7 lib.py parts/7", w.given("each", 8)) })
	}
	require.Less(t, allocations(5000), 1.2*allocations(500))
}
