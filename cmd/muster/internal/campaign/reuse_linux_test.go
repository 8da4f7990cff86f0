package campaign

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/messages"
)

// inPlacePipeline copies each part and joins the copies, in a folder that all workers share. Each job notes that it has run.
func inPlacePipeline(project string) *messages.Workflow {
	step := func(name, output, input string) *messages.Step {
		const script = `echo "$MUSTER_WORKFLOW $0" >> ../ran; sleep 0.3; cat "$@" > "$0"`
		return &messages.Step{
			Name: name, Run: []string{"sh", "-c", script, "{" + name + "}", input}, Cwd: project, Needs: noCore(),
			Outputs: []*messages.Output{{Name: name, Path: output}},
		}
	}
	copies, join := step("copy", "copies/{}", "part-{}"), step("join", "joined", "{copy}")
	copies.Each = eachUpTo(3)
	join.After = []string{"copy"}
	return &messages.Workflow{Project: project, Steps: []*messages.Step{copies, join}}
}

// editAndRunAgain runs a pipeline, edits one of its inputs, and sees that a second run does just what is needed.
func (s *sideLoads) editAndRunAgain(ctx context.Context, random *rand.Rand) error {
	dir, err := os.MkdirTemp(s.dir, "in-place-")
	if err != nil {
		return err
	}
	parts := []string{"one\n", "two\n", "six\n"}
	if undisturbed, err := s.runInPlace(ctx, dir, parts, "copies/1", "copies/2", "copies/3", "joined"); !undisturbed {
		return err
	}
	edited := random.IntN(len(parts))
	// The size stays, so that only the content tells.
	parts[edited] = strings.ToUpper(parts[edited])
	if undisturbed, err := s.runInPlace(ctx, dir, parts, fmt.Sprint("copies/", edited+1), "joined"); !undisturbed {
		return err
	}
	s.seen.add("pipelines reused in place")
	return os.RemoveAll(dir)
}

// runInPlace runs the pipeline, in which exactly the stale outputs must be made. An attempt that was lost may go on writing into
// the folder, so after one it checks nothing more, and reports false.
func (s *sideLoads) runInPlace(ctx context.Context, dir string, parts []string, stale ...string) (undisturbed bool, err error) {
	project := filepath.Join(dir, "project")
	if err := os.MkdirAll(project, 0o700); err != nil {
		return false, err
	}
	for i, part := range parts {
		if err := os.WriteFile(filepath.Join(project, fmt.Sprint("part-", i+1)), []byte(part), 0o600); err != nil {
			return false, err
		}
	}
	run, err := s.submit(ctx, inPlacePipeline(project))
	if err != nil {
		return false, err
	}
	failure := run.Wait(ctx)
	jobs, err := s.jobsOf(ctx, run)
	if err != nil || slices.ContainsFunc(jobs, hasLostAnAttempt) {
		return false, err
	}
	if failure != nil {
		return false, failure
	}
	if joined, _ := os.ReadFile(filepath.Join(project, "joined")); string(joined) != strings.Join(parts, "") {
		return false, fmt.Errorf("workflow %d has joined %q into %q", run.ID(), parts, joined)
	}
	notes, err := os.ReadFile(filepath.Join(dir, "ran"))
	if err != nil {
		return false, err
	}
	var made []string
	for line := range strings.Lines(string(notes)) {
		if output, isOwn := strings.CutPrefix(line, fmt.Sprint(run.ID(), " ")); isOwn {
			made = append(made, strings.TrimSpace(output))
		}
	}
	// A job that was handed back has noted itself twice.
	slices.Sort(made)
	if !slices.Equal(slices.Compact(made), stale) {
		return false, fmt.Errorf("workflow %d made %q, where %q were out of date", run.ID(), made, stale)
	}
	return true, nil
}

func hasLostAnAttempt(job *messages.Job) bool {
	return slices.ContainsFunc(job.Attempts, func(a *messages.Attempt) bool { return a.Outcome == messages.Outcome_OUTCOME_LOST })
}
