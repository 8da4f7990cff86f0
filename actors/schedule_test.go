package actors_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// rareHeartbeats lets long spans of time pass in few steps.
func rareHeartbeats(interval time.Duration) testkit.Option {
	return testkit.Settings(&messages.Settings{HeartbeatInterval: dur(interval), HeartbeatTimeout: dur(4 * interval), ProraterInterval: dur(interval)})
}

func minutely() *messages.Schedule { return &messages.Schedule{Name: "report", Cron: "* * * * *"} }

func (s *scene) schedule(when *messages.Schedule, steps ...*messages.Step) *messages.PutScheduleResponse {
	return call(s, &messages.PutScheduleRequest{Schedule: when, Workflow: &messages.Workflow{Steps: steps}, Replace: true})
}

func (s *scene) onlySchedule() *messages.ScheduleStatus {
	list := call(s, &messages.ListSchedulesRequest{}).Schedules
	require.Len(s, list, 1)
	return list[0]
}

// dueMinutes gives the minute of the hour for which each command that has started was due.
func (s *scene) dueMinutes() (minutes []int) {
	for _, r := range s.ran {
		minutes = append(minutes, s.status(r.Workflow).DueAt.AsTime().Minute())
	}
	return minutes
}

func TestAYearOfADailyScheduleHas365Runs(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		// Berlin drops this time in March, and has it twice in October.
		s.schedule(&messages.Schedule{Name: "nightly", Cron: "30 2 * * *", TimeZone: "Europe/Berlin"}, batch("report", 1, time.Minute))
		s.Advance(365 * 24 * time.Hour)
		require.Len(s, s.ran, 365)
		start := s.Now().Add(-s.Elapsed())
		for i, r := range s.ran {
			require.Equal(s, i+1, start.Add(r.at).YearDay())
		}
		require.Empty(s, s.onlySchedule().Skips)
	}, rareHeartbeats(6*time.Hour))
}

func TestARunKnowsItsScheduleAndItsDueTime(t *testing.T) {
	explore(t, func(s *scene) {
		s.schedule(minutely(), batch("work", 1, time.Second))
		first := s.started(1)
		require.Contains(s, first.Env, "MUSTER_DUE_AT=2030-01-01T00:01:00Z")
		status := s.wait(first.Workflow)
		require.Equal(s, []string{"report", "report", "schedule/report/2030-01-01T00:01:00Z"}, []string{status.Name, status.Schedule, status.Key})
		require.Equal(s, succeeded, s.onlySchedule().LastRun.State)
	})
}

func TestADueTimeIsSkippedWhileTheLastRunIsGoingUnlessOverlapIsAllowed(t *testing.T) {
	for allowed, want := range map[bool][]int{false: {1, 4}, true: {1, 2, 3, 4}} {
		explore(t, func(s *scene) {
			when := minutely()
			when.AllowOverlap = allowed
			s.schedule(when, batch("slow", 1, 150*time.Second, needs(cpus(0))))
			s.Advance(270 * time.Second)
			require.Equal(s, want, s.dueMinutes())
			if skips := s.onlySchedule().Skips; !allowed {
				require.Len(s, skips, 1)
				require.Equal(s, "the last run, workflow 1, was still going", skips[0].Reason)
				require.Equal(s, []int{2, 3}, []int{skips[0].FirstDueAt.AsTime().Minute(), skips[0].LastDueAt.AsTime().Minute()})
			}
		})
	}
}

func TestASkipIsStoredAtOnceAndNoLaterLeaderMakesUpForIt(t *testing.T) {
	explore(t, func(s *scene) {
		s.schedule(minutely(), batch("slow", 1, 70*time.Second))
		s.Advance(140 * time.Second)
		require.Len(s, s.onlySchedule().Skips, 1)
		s.CrashLeader()
		s.StartLeader()
		s.Advance(30 * time.Second)
		require.Equal(s, []int{1}, s.dueMinutes())
	})
}

func TestDowntimeMakesOneRunOrNone(t *testing.T) {
	for skipMissed, want := range map[bool][]int{false: {15, 20}, true: {20}} {
		explore(t, func(s *scene) {
			s.schedule(&messages.Schedule{Name: "report", Cron: "*/5 * * * *", SkipMissed: skipMissed}, batch("work", 1, time.Second))
			s.CrashLeader()
			s.Advance(18 * time.Minute)
			s.StartLeader()
			s.Advance(3 * time.Minute)
			require.Equal(s, want, s.dueMinutes())
			skips := s.onlySchedule().Skips
			require.Len(s, skips, 1)
			require.Contains(s, skips[0].Reason, "missed")
		})
	}
}

func TestACrashAtTheCommitOfARunNeitherLosesNorDoublesIt(t *testing.T) {
	for _, crash := range []func(*testkit.Pool){(*testkit.Pool).CrashBeforeCommit, (*testkit.Pool).CrashAfterCommit} {
		explore(t, func(s *scene) {
			s.schedule(minutely(), batch("work", 1, time.Second))
			s.Advance(59 * time.Second)
			crash(s.Pool)
			s.Advance(100 * time.Second)
			require.Equal(s, []int{1, 2}, s.dueMinutes())
		})
	}
}

func TestAPauseOutlastsANewDefinitionAndIsNotCaughtUp(t *testing.T) {
	explore(t, func(s *scene) {
		s.schedule(minutely(), batch("old", 1, time.Second))
		s.Advance(90 * time.Second)
		call(s, &messages.PauseScheduleRequest{Name: "report"})
		s.RestartLeader()
		replaced := s.schedule(minutely(), batch("new", 1, time.Second))
		require.True(s, replaced.Replaced && replaced.Status.Paused)
		require.Equal(s, 1, replaced.Status.LastDueAt.AsTime().Minute())
		s.Advance(3 * time.Minute)
		call(s, &messages.PauseScheduleRequest{Name: "report", Undo: true})
		s.Advance(time.Minute)
		require.True(s, call(s, &messages.RemoveScheduleRequest{Name: "report"}).Removed)
		s.RestartLeader()
		s.Advance(3 * time.Minute)
		require.Equal(s, []int{1, 5}, s.dueMinutes())
		require.Equal(s, "new", s.ran[1].Step)
		require.False(s, call(s, &messages.RemoveScheduleRequest{Name: "report"}).Removed)
	})
}

func TestAnotherDefinitionIsRefusedUnlessItIsToReplace(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		request := &messages.PutScheduleRequest{Schedule: minutely(), Workflow: &messages.Workflow{Steps: []*messages.Step{batch("a", 1, 0)}}, Submitter: "ann@lab"}
		call(s, request)
		request.Submitter = "bob@lab"
		request.Schedule.TimeZone = "UTC"
		require.True(s, call(s, request).Existing)
		request.Workflow.Steps[0].Retries = 1
		_, err := messages.Call(s.Context(), s.Pool, request)
		require.Equal(s, messages.Refusal_CODE_CONFLICT, messages.CodeOf(err))
		require.ErrorContains(s, err, "ann@lab")
	})
}

func TestWhatSuitsOnlyOneRunCannotBeScheduled(t *testing.T) {
	withSource := func(source *messages.Source) func(*messages.Workflow) {
		return func(w *messages.Workflow) { w.Steps[0].Each = &messages.Each{Sources: []*messages.Source{source}} }
	}
	exploreSeeds(t, 1, func(s *scene) {
		for _, c := range []struct {
			refusal string
			edit    func(*messages.Workflow)
		}{
			{"after another", func(w *messages.Workflow) { w.After = []int64{1} }},
			{"update another", func(w *messages.Workflow) { w.Updates = 1 }},
			{"start time", func(w *messages.Workflow) { w.StartAt = timestamppb.New(s.Now()) }},
			{"no steps", func(w *messages.Workflow) { w.Steps = nil }},
			{"upload", withSource(&messages.Source{Upload: &messages.UploadedTable{Id: "a", Rows: 1}})},
			{"limit of 8 MiB", withSource(&messages.Source{Values: slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 9)})},
		} {
			workflow := &messages.Workflow{Steps: []*messages.Step{batch("a", 1, 0)}}
			c.edit(workflow)
			_, err := messages.Call(s.Context(), s.Pool, &messages.PutScheduleRequest{Schedule: minutely(), Workflow: workflow})
			require.ErrorContains(s, err, c.refusal)
		}
		require.Empty(s, call(s, &messages.ListSchedulesRequest{}).Schedules)
	})
}

func TestARunThatIsRefusedIsListedAndTheNextIsTried(t *testing.T) {
	explore(t, func(s *scene) {
		step := batch("make", 1, 90*time.Second)
		step.Cwd = "/project"
		step.Outputs = []*messages.Output{{Path: "report.pdf"}}
		s.submit(step)
		s.schedule(minutely(), step)
		s.Advance(125 * time.Second)
		status := s.onlySchedule()
		require.Len(s, status.Skips, 1)
		require.Regexp(s, "^refused: .*report.pdf", status.Skips[0].Reason)
		require.Equal(s, 2, status.LastRun.DueAt.AsTime().Minute())
	})
}

func TestARunThatKeepsCausingPanicsIsRefused(t *testing.T) {
	explore(t, func(s *scene) {
		s.schedule(minutely(), batch("work", 1, time.Second))
		s.PanicWhen(testkit.Admission, actors.IsScheduledRun)
		s.Advance(90 * time.Second)
		require.Contains(s, s.onlySchedule().Skips[0].Reason, "internal error")
		s.succeeds(s.submit(batch("innocent", 1, time.Second)))
	})
}

func TestManySchedulesThatAreDueTogetherEachMakeARun(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		const count = 100
		for i := range count {
			s.schedule(&messages.Schedule{Name: fmt.Sprint("customer/", i), Cron: "* * * * *"}, batch("work", 1, time.Millisecond))
		}
		s.Advance(70 * time.Second)
		require.Len(s, s.ran, count)
		first := call(s, &messages.ListSchedulesRequest{PageSize: 60})
		rest := call(s, &messages.ListSchedulesRequest{PageToken: first.NextPageToken})
		require.Len(s, slices.Concat(first.Schedules, rest.Schedules), count)
	})
}

func TestTheNumberOfSchedulesIsLimited(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		put := func(i int) error {
			when := &messages.Schedule{Name: fmt.Sprint("s", i), Cron: "@every 1d"}
			return s.Do(s.Context(), &messages.PutScheduleRequest{Schedule: when, Workflow: &messages.Workflow{Steps: []*messages.Step{batch("a", 1, 0)}}}, ignore)
		}
		for i := range messages.MaxSchedules {
			require.NoError(s, put(i))
		}
		require.ErrorContains(s, put(messages.MaxSchedules), "limit of 10000 schedules")
		require.NoError(s, put(0))
	})
}

func TestAFunctionLearnsItsDueTime(t *testing.T) {
	testkit.Check(t, 2, func(sim *testkit.Sim) {
		var dues []time.Time
		note := cluster.Func("note", func(ctx context.Context, _ int) (int, error) {
			dues = append(dues, cluster.Attempt(ctx).DueAt)
			return 0, nil
		})
		pool := sim.Cluster(testkit.Funcs(note))
		status, err := note.Schedule(sim.Context(), pool, "often", "@every 10s", 0)
		require.NoError(sim, err)
		sim.Await("a run", func() bool { return len(dues) > 0 })
		require.Equal(sim, status.NextDueAt.AsTime(), dues[0])
	})
}

func TestAJobCannotTouchSchedules(t *testing.T) {
	meddle := cluster.Func("meddle", func(ctx context.Context, _ int) (codes []messages.Refusal_Code, _ error) {
		client := cluster.ClientOf(ctx)
		_, put := nap.Schedule(ctx, client, "report", "@daily", 0)
		_, list := messages.Call(ctx, client, &messages.ListSchedulesRequest{})
		for _, err := range []error{put, list, cluster.PauseSchedule(ctx, client, "report"), cluster.RemoveSchedule(ctx, client, "report")} {
			codes = append(codes, messages.CodeOf(err))
		}
		return codes, nil
	})
	exploreSeeds(t, 1, func(s *scene) {
		future, err := meddle.Submit(s.Context(), s.Pool, 0)
		require.NoError(s, err)
		codes, err := future.Wait(s.Context())
		require.NoError(s, err)
		require.Equal(s, slices.Repeat([]messages.Refusal_Code{messages.Refusal_CODE_DENIED}, 4), codes)
	}, testkit.Funcs(meddle))
}

func TestADelayCountsFromEachRun(t *testing.T) {
	explore(t, func(s *scene) {
		workflow := &messages.Workflow{Steps: []*messages.Step{batch("work", 1, time.Second)}, StartIn: dur(20 * time.Second)}
		call(s, &messages.PutScheduleRequest{Schedule: minutely(), Workflow: workflow})
		require.Equal(s, 140*time.Second, s.started(2).at.Truncate(time.Second))
	})
}

// randomScheduleChange puts, pauses, unpauses or removes one of two schedules.
func (s *scene) randomScheduleChange(m mix, disk *testkit.Disk) {
	r := s.Rand()
	name := fmt.Sprint("schedule", r.IntN(2))
	var request proto.Message
	switch r.IntN(6) {
	case 0:
		request = &messages.RemoveScheduleRequest{Name: name}
	case 1, 2:
		request = &messages.PauseScheduleRequest{Name: name, Undo: r.IntN(2) == 0}
	default:
		cron := []string{"@every 7s", "@every 20s", "* * * * *"}[r.IntN(3)]
		if m.staging && r.IntN(2) == 0 {
			s.scheduleStaged(name, cron, disk)
			return
		}
		step := batch("scheduled", 1+r.Int64N(2), []time.Duration{time.Millisecond, 10 * time.Second}[r.IntN(2)], needs(cpus(0)))
		s.schedule(&messages.Schedule{Name: name, Cron: cron, AllowOverlap: r.IntN(2) == 0, SkipMissed: r.IntN(2) == 0}, step)
		return
	}
	if err := s.Do(s.Context(), request, ignore); err != nil {
		require.ErrorContains(s, err, "no schedule is named")
	}
}

func TestEachDueTimeIsRunOrListedAsSkippedUnderChaos(t *testing.T) {
	exploreSeeds(t, 30, func(s *scene) {
		const interval = 15
		when := &messages.Schedule{Name: "often", Cron: "@every 15s", AllowOverlap: s.Rand().IntN(2) == 0}
		first := s.schedule(when, batch("work", 1, 5*time.Second)).Status.NextDueAt
		s.Chaos(chaosLasts)
		s.Advance(chaosLasts + 20*time.Second)
		s.Heal()
		status := call(s, &messages.PauseScheduleRequest{Name: "often"}).Status
		accounted := map[int64]int{}
		for _, run := range call(s, &messages.ListWorkflowsRequest{}).Workflows {
			accounted[run.DueAt.Seconds]++
		}
		for _, skip := range status.Skips {
			for due := skip.FirstDueAt.Seconds; due <= skip.LastDueAt.Seconds; due += interval {
				accounted[due]++
			}
		}
		for due := first.Seconds; due <= status.LastDueAt.GetSeconds(); due += interval {
			require.Equal(s, 1, accounted[due], "the due time %d s after the first", due-first.Seconds)
		}
	})
}
