package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/project"
	"github.com/muster/muster/cmd/muster/internal/resume"
)

// The workloads that run a workflow file: from nothing, again when there is nothing to do, and from nothing with --stage.
const (
	firstRun = "pipeline"
	rerun    = "rerun"
	staged   = "staged"
)

func isPipeline(name string) bool { return name == firstRun || name == rerun || name == staged }

const pipelineFile = `steps:
  - name: upper
    each: {csv: samples.csv}
    outputs: {upper: "upper/{sample}.txt"}
    shell: tr a-z A-Z < in/{sample}.txt > {upper}
  - name: sort
    each: {follow: upper}
    outputs: {sorted: "sorted/{sample}.txt"}
    shell: sort {upper} > {sorted}
  - name: unique
    each: {follow: sort}
    outputs: {unique: "unique/{sample}.txt"}
    shell: uniq {sorted} > {unique}
  - name: merge
    after: unique
    outputs: all.txt
    shell: cat unique/*.txt | sort > all.txt
`

// pipelineJobs is how many jobs the pipeline has for this many samples.
func pipelineJobs(samples int) int { return 3*samples + 1 }

// timePipeline times the whole of `muster run -f` as a process of its own, which is how make is timed.
func timePipeline(ctx context.Context, dir, name string, samples int) (time.Duration, error) {
	want, err := writeSamples(dir, samples)
	if err != nil {
		return 0, err
	}
	reused := 0
	if name == rerun {
		if err := runPipeline(ctx, dir); err != nil {
			return 0, fmt.Errorf("the first run: %w", err)
		}
		reused = pipelineJobs(samples)
	}
	var flags []string
	if name == staged {
		flags = []string{"--stage"}
	}
	start := time.Now()
	if err := runPipeline(ctx, dir, flags...); err != nil {
		return 0, err
	}
	took := time.Since(start)
	return took, errors.Join(checkMerged(dir, want), checkJobs(ctx, dir, pipelineJobs(samples), reused))
}

// writeSamples writes the project, and gives the lines that the pipeline must make of it.
func writeSamples(dir string, samples int) (lines []string, err error) {
	write := func(name, text string) error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600) }
	if err := os.Mkdir(filepath.Join(dir, "in"), 0o700); err != nil {
		return nil, err
	}
	var sheet strings.Builder
	sheet.WriteString("sample\n")
	for i := 1; i <= samples; i++ {
		if err := write(fmt.Sprintf("in/s%d.txt", i), fmt.Sprintf("pear %d\napple %[1]d\n", i)); err != nil {
			return nil, err
		}
		fmt.Fprintf(&sheet, "s%d\n", i)
		lines = append(lines, fmt.Sprintf("PEAR %d\n", i), fmt.Sprintf("APPLE %d\n", i))
	}
	return lines, errors.Join(write("samples.csv", sheet.String()), write("pipeline.yaml", pipelineFile))
}

func runPipeline(ctx context.Context, dir string, flags ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	run := exec.CommandContext(ctx, self, append([]string{"run", "--local", "-j", "2", "-f", "pipeline.yaml"}, flags...)...)
	run.Dir = dir
	// The peers are timed in this locale too. Loading another is much of what tr, sort and uniq do here.
	run.Env = append(os.Environ(), "LC_ALL=C")
	if said, err := run.CombinedOutput(); err != nil {
		return fmt.Errorf("muster run ended with %w: %s", err, said)
	}
	return nil
}

// checkMerged does not check the order of the lines, which depends on the locale.
func checkMerged(dir string, want []string) error {
	merged, err := os.ReadFile(filepath.Join(dir, "all.txt"))
	if err != nil {
		return err
	}
	slices.Sort(want)
	if !slices.Equal(slices.Sorted(strings.Lines(string(merged))), want) {
		return errors.New("all.txt does not hold the lines of the samples")
	}
	return nil
}

func checkJobs(ctx context.Context, dir string, jobs, reused int) error {
	archive, err := cluster.Inspect(project.StateDir(dir))
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()
	status, err := resume.Latest(ctx, archive)
	err = check("the number of jobs that succeeded", int(status.GetCounts().GetSucceeded()), jobs, err)
	return check("the number of jobs that were reused", int(status.GetReused()), reused, err)
}
