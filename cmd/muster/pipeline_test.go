//go:build unix

package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// gatedPipeline has two steps. The job of the sample "slow" writes half of its output, and then waits while the file "hold" exists.
const gatedPipeline = `steps:
  - name: write
    each: {items: [slow, quick]}
    outputs: {text: "{}.txt"}
    run: [sh, write.sh, {}, {text}]
  - name: copy
    each: {follow: write}
    outputs: {copy: "{}.copy"}
    run: [cp, {text}, {copy}]
`

func newGatedPipeline(t *testing.T) bench {
	b := newBench(t)
	b.write("pipeline.yaml", gatedPipeline)
	b.write("write.sh", `echo $1 >> ran; echo half > $2
		if [ $1 = slow ] && [ -e hold ]; then echo $$ >> pids; cat hold; fi
		echo whole >> $2`)
	require.NoError(t, syscall.Mkfifo(b.path("hold"), 0o600))
	return b
}

func TestASlowSampleHoldsUpNoOtherAndASecondRunWaitsForTheFirst(t *testing.T) {
	b := newGatedPipeline(t)
	first := b.start("run", "-j", "2", "-f", "pipeline.yaml")
	b.pids(1)
	b.until("the quick sample is through", func() bool { return b.read("quick.copy") == "half\nwhole\n" })
	require.NoFileExists(t, b.path("slow.copy"))

	second := b.startLogged("second.log", "run", "-f", "pipeline.yaml")
	impatient := b.startLogged("third.log", "run", "-f", "pipeline.yaml")
	b.until("both wait", func() bool {
		return strings.Count(b.read("second.log")+b.read("third.log"), "waiting for another run") == 2
	})
	impatient.signal(syscall.SIGINT).exits(130)
	b.write("hold", "")
	first.exits(0)
	second.exits(0)
	require.Contains(t, b.read("second.log"), "4 jobs succeeded (4 reused)")
	require.Equal(t, "half\nwhole\n", b.read("slow.copy"))
}

func TestHalfAFileFromAKillIsNeverUsed(t *testing.T) {
	for name, flags := range map[string][]string{"in the project": nil, "with --dir": {"--dir", "state"}} {
		t.Run(name, func(t *testing.T) {
			b := newGatedPipeline(t)
			args := append([]string{"run", "-j", "2", "-f", "pipeline.yaml"}, flags...)
			first := b.start(args...)
			pids := b.pids(1)
			b.until("the quick sample is copied", func() bool { return b.read("quick.copy") != "" })
			first.signal(syscall.SIGKILL).exits(-1)
			b.until("the job has ended", func() bool { return !anyAlive(pids) })
			require.NoError(t, os.Remove(b.path("hold")))

			// The workflow that was killed still has the slow sample, which must not start again.
			b.write("pipeline.yaml", strings.Replace(gatedPipeline, "slow, quick", "quick", 1))
			b.muster(args...)
			require.Equal(t, 1, strings.Count(b.read("ran"), "slow"))

			b.write("pipeline.yaml", gatedPipeline)
			said := b.start(args...).exits(0).stderr.String()
			require.Equal(t, "half\nwhole\n", b.read("slow.copy"))
			require.Equal(t, 1, strings.Count(b.read("ran"), "quick"))
			require.NotContains(t, said, "aside")
		})
	}
}

func TestTheProjectsFolderDoesNotGrowWithTheRuns(t *testing.T) {
	b := newBench(t)
	sizeAfterRuns := func(runs int) (size int64) {
		for range runs {
			b.muster("run", "--rerun", "seq", "--output", "out", "--shell", "seq 100000 | tee out")
		}
		require.NoError(t, filepath.Walk(b.path(".muster"), func(_ string, info fs.FileInfo, err error) error {
			if err == nil {
				size += info.Size()
			}
			return err
		}))
		return size
	}
	first := sizeAfterRuns(1)
	require.Less(t, sizeAfterRuns(4), first+10_000)
}

func TestTheExamplePipelineRunsOnce(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip(err)
	}
	b := newBench(t)
	require.NoError(t, os.CopyFS(b.dir, os.DirFS(repository+"/docs/examples/word-count")))
	b.muster("run", "-f", "pipeline.yaml")
	require.True(t, strings.HasPrefix(b.read("report.tsv"), "rain\t4\ncame\t2\ndawn\t2\nwind\t2\n"), b.read("report.tsv"))
	require.Contains(t, b.start("run", "-f", "pipeline.yaml").exits(0).stderr.String(), "7 jobs succeeded (7 reused)")
	require.Contains(t, b.read("pipeline.yaml"), blocks(t, repository+"/docs/workflows.md", "yaml")[0])
}

func TestThePipelineBenchmarksCheckTheirResults(t *testing.T) {
	b := newBench(t)
	for _, workload := range []string{"pipeline", "rerun"} {
		require.Contains(t, b.muster("bench", workload, "3"), `"workload":"`+workload+`","n":3`)
	}
}
