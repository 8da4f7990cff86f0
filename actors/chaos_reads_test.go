package actors_test

import (
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

// readAtRandom asks what a person or a pool would ask about work in any state, and checks what holds however it has moved since.
func (s *scene) readAtRandom(id int64) {
	reads := []func(int64){s.readUsage, s.readDemand, s.readWhy, s.readLimits, s.checkCounts}
	reads[s.Rand().IntN(len(reads))](id)
}

func (s *scene) readUsage(id int64) {
	version, steps := s.status(id).Version, s.steps(id)
	usage := call(s, &messages.GetUsageRequest{Workflow: ref(id)})
	if s.status(id).Version != version {
		return
	}
	for _, used := range usage.Steps {
		step := steps[used.Step]
		require.Positive(s, used.Jobs, used.Step)
		require.LessOrEqual(s, used.Jobs, step.Counts.Total()-step.Reused, used.Step)
		require.LessOrEqual(s, used.TimedOut+used.OutOfMemory, used.Jobs, used.Step)
	}
}

func (s *scene) readDemand(int64) {
	for _, demand := range call(s, &messages.GetDemandRequest{}).Demands {
		require.Positive(s, demand.Jobs)
		require.NotEmpty(s, demand.Needs)
		s.seen.note(sawDemand)
	}
}

func (s *scene) readWhy(id int64) {
	for _, wait := range call(s, &messages.WhyRequest{Workflow: ref(id)}).Waits {
		require.NotEmpty(s, wait.Reason, "why step %q waits", wait.Step)
		s.seen.note(sawWhy)
	}
}

func (s *scene) readLimits(int64) {
	for _, limit := range call(s, &messages.ListLimitsRequest{}).Limits {
		require.Positive(s, limit.Count, limit.Key)
		require.GreaterOrEqual(s, min(limit.Used, limit.Waiting), int64(0), limit.Key)
		if limit.Waiting > 0 {
			s.seen.note(sawHeldByLimit)
		}
	}
}
