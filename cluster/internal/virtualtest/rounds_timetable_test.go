package virtualtest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// keepATimetable lets a new cron schedule make runs for a while, and then compares them with the diary.
func (s *sideLoads) keepATimetable(ctx context.Context, random *rand.Rand) (bool, error) {
	name, overlaps := fmt.Sprint("timetable-", random.Uint64()), random.IntN(2) == 0
	var options []cluster.Option
	if overlaps {
		options = append(options, cluster.AllowOverlap())
	}
	if _, err := s.nap.Schedule(ctx, s.client, name, "@every 3s", 4*time.Second, options...); err != nil {
		return false, err
	}
	time.Sleep(7 * time.Second)
	select {
	case <-time.After(30 * time.Second):
	case <-s.ending:
	}
	if err := cluster.PauseSchedule(ctx, s.client, name); err != nil {
		return false, err
	}
	paused := time.Now()
	time.Sleep(3 * time.Second)
	runs, err := s.ended(ctx, &messages.ListWorkflowsRequest{Name: name})
	if err != nil {
		return false, err
	}
	for i, run := range runs {
		due := run.DueAt.AsTime()
		switch {
		case due.After(paused):
			return false, fmt.Errorf("workflow %d was made during its schedule's pause", run.Id)
		case i > 0 && !due.After(runs[i-1].DueAt.AsTime()):
			return false, fmt.Errorf("the due time of workflow %d had come before", run.Id)
		case i > 0 && !overlaps && run.SubmittedAt.AsTime().Before(runs[i-1].EndedAt.AsTime()):
			return false, fmt.Errorf("workflow %d was made beside its schedule's last run", run.Id)
		}
		for _, d := range s.diary.of(run.Id) {
			if !d.DueAt.Equal(due) || d.start.Before(due) {
				return false, fmt.Errorf("workflow %d was due at %v, and its job started at %v for %v", run.Id, due, d.start, d.DueAt)
			}
		}
	}
	return len(runs) > 1, nil
}
