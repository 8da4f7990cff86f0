package virtualtest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

const (
	atOnce           = 2
	starts, rateSpan = 3, 2 * time.Second
)

// shareALimit runs two workflows under one limit and one rate. The second of them has a delay.
func (s *sideLoads) shareALimit(ctx context.Context, random *rand.Rand) (bool, error) {
	naps := slices.Repeat([]time.Duration{pick(random, 300*time.Millisecond, 2*time.Second)}, 3)
	shared := []cluster.Option{cluster.Limit("database", atOnce), cluster.Rate("api", starts, rateSpan)}
	first, err := s.nap.Map(ctx, s.client, naps, shared...)
	if err != nil {
		return false, err
	}
	delay := pick(random, time.Second, 6*time.Second)
	earliest := time.Now().Add(delay)
	delayed, err := s.nap.Map(ctx, s.client, naps, append(shared, cluster.Delay(delay))...)
	if err != nil {
		return false, err
	}
	var deeds []deed
	for _, run := range []*cluster.Run{first.Run, delayed.Run} {
		kept, err := s.deedsNotLost(ctx, run)
		if err != nil {
			return false, err
		}
		deeds = append(deeds, kept...)
	}
	if early := earliest.Sub(s.diary.of(delayed.ID())[0].start); early > 0 {
		return false, fmt.Errorf("workflow %d started %v before its delay was over", delayed.ID(), early)
	}
	return checkLimitAndRate(deeds)
}

// deedsNotLost waits for a workflow. It leaves out the attempts that were given up with their worker, since only those may exceed a limit.
func (s *sideLoads) deedsNotLost(ctx context.Context, run *cluster.Run) ([]deed, error) {
	if err := run.Wait(ctx); err != nil {
		return nil, err
	}
	jobs, err := s.jobsOf(ctx, run)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(s.diary.of(run.ID()), func(d deed) bool {
		return jobs[d.Index-1].Attempts[d.Number-1].Outcome == messages.Outcome_OUTCOME_LOST
	}), nil
}

// checkLimitAndRate reports whether the limit was reached.
func checkLimitAndRate(deeds []deed) (reached bool, err error) {
	slices.SortFunc(deeds, func(a, b deed) int { return a.start.Compare(b.start) })
	for i, d := range deeds {
		running := 1
		for _, earlier := range deeds[:i] {
			if earlier.end.After(d.start) {
				running++
			}
		}
		if running > atOnce {
			return false, fmt.Errorf("job %d of workflow %d made %d run under a limit of %d, at %v", d.Index, d.Workflow, running, atOnce, d.start)
		}
		if i >= starts && d.start.Sub(deeds[i-starts].start) < rateSpan {
			return false, fmt.Errorf("job %d of workflow %d exceeded the rate at %v, after a start at %v", d.Index, d.Workflow, d.start, deeds[i-starts].start)
		}
		reached = reached || running == atOnce
	}
	return reached, nil
}
