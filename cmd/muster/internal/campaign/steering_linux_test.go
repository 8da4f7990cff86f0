package campaign

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

const steeredJobs = 5

// steeredScript leaves a mark as it starts, and waits for a gate. The first job never ends with the variable that it was
// submitted with, so the workflow hangs unless a cancellation really stops it.
const steeredScript = `
: > "started-$MUSTER_INDEX-$MUSTER_ATTEMPT"
if [ "$MUSTER_INDEX $VERSION" = "1 submitted" ]; then exec sleep ` + leftover + `; fi
until [ -e gate ]; do sleep 0.2; done
printf %s "$VERSION"
`

// steer pauses a workflow, changes it, cancels its first and last jobs, lets it go on, and retries those two.
func (s *sideLoads) steer(ctx context.Context, random *rand.Rand) error {
	dir, err := os.MkdirTemp(s.dir, "steered-")
	if err != nil {
		return err
	}
	run, err := s.submit(ctx, &messages.Workflow{Steps: []*messages.Step{{
		Name: "steered", Run: []string{"sh", "-c", steeredScript}, Cwd: dir, Env: map[string]string{"VERSION": "submitted"},
		Each: eachUpTo(steeredJobs), MaxParallel: 2, Needs: noCore(), Capture: true,
	}}})
	if err != nil {
		return err
	}
	time.Sleep(time.Duration(random.Int64N(int64(time.Second))))
	ends := cluster.Jobs("steered", 1, steeredJobs)
	placed, err := s.changeDuringPause(ctx, run, dir, ends)
	if err != nil {
		return fmt.Errorf("workflow %d: %w", run.ID(), err)
	}
	if err := run.Wait(ctx); !errors.Is(err, cluster.ErrCancelled) {
		return errors.Join(fmt.Errorf("workflow %d did not end as cancelled, though two of its jobs were", run.ID()), err)
	}
	if _, err := run.RetryJobs(ctx, ends, cluster.Env("VERSION", "retried")); err != nil {
		return err
	}
	if err := run.Wait(ctx); err != nil {
		return err
	}
	jobs, err := s.jobsOf(ctx, run)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		want := "set"
		if job.Index == 1 || job.Index == steeredJobs {
			want = "retried"
		} else if slices.ContainsFunc(placed[job.Index-1].Attempts, func(a *messages.Attempt) bool { return a.Id == accepted(job).Id }) {
			want = "submitted"
		}
		if string(job.Result) != want {
			return fmt.Errorf("job %d of workflow %d ran with the variable as %s, not as %s", job.Index, run.ID(), job.Result, want)
		}
	}
	s.seen.add("steered workflows")
	return nil
}

// changeDuringPause gives the jobs as they were once the pause had been acknowledged.
func (s *sideLoads) changeDuringPause(ctx context.Context, run *cluster.Run, dir string, unwanted cluster.JobSelection) (placed []*messages.Job, err error) {
	if err := run.Pause(ctx); err != nil {
		return nil, err
	}
	if placed, err = s.jobsOf(ctx, run); err != nil {
		return nil, err
	}
	if err := run.Set(ctx, cluster.Env("VERSION", "set")); err != nil {
		return nil, err
	}
	if _, err := run.CancelJobs(ctx, unwanted, "steered"); err != nil {
		return nil, err
	}
	// The jobs that run now end, and the others have time to show it if the pause does not hold them.
	if err := os.WriteFile(filepath.Join(dir, "gate"), nil, 0o600); err != nil {
		return nil, err
	}
	time.Sleep(2 * time.Second)
	for _, job := range placed {
		if _, err := os.Stat(filepath.Join(dir, fmt.Sprint("started-", job.Index, "-", len(job.Attempts)+1))); err == nil {
			return nil, fmt.Errorf("job %d was placed during a pause", job.Index)
		}
	}
	return placed, run.Unpause(ctx)
}
