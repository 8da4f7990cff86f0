package actors_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func TestWorkerIsIdleCalculatingThenOffline(t *testing.T) {
	explore(t, func(s *scene) {
		require.Equal(s, "idle", s.worker("w1").State.Word())
		s.submit(batch("job", 1, time.Hour))
		s.started(1)
		require.Equal(s, "calculating", s.worker("w1").State.Word())
		s.Advance(10 * time.Minute)
		s.Worker(0).Partition()
		s.Advance(12 * time.Second)
		require.Equal(s, "calculating", s.worker("w1").State.Word())
		s.Advance(4 * time.Second)
		require.Equal(s, "offline", s.worker("w1").State.Word())
	})
}

func TestOnlyALostWorkersUnfinishedJobsRunAgain(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("job", 4, time.Minute))
		victim := s.started(4).Worker
		victim.Crash()
		s.succeeds(id)
		require.ElementsMatch(s, [][]string{{"succeeded"}, {"succeeded"}, {"succeeded"}, {"lost", "succeeded"}}, s.outcomes(id))
		require.Len(s, s.ran, 5)
	}, testkit.Workers(2))
}

func TestTheLeadersOwnMessagesDoNotKeepAWorkerOnline(t *testing.T) {
	explore(t, func(s *scene) {
		s.Worker(0).Partition()
		for range 16 {
			call(s, &messages.DrainRequest{Worker: "w1", Undo: true})
			s.Advance(time.Second)
		}
		require.Equal(s, "offline", s.worker("w1").State.Word())
	})
}

func TestAWorkerWhoseLinkClosedGetsNoWork(t *testing.T) {
	explore(t, func(s *scene) {
		s.Worker(0).Crash()
		s.Advance(time.Second)
		id := s.submit(batch("job", 6, time.Second))
		s.succeeds(id)
		for _, outcomes := range s.outcomes(id) {
			require.Equal(s, []string{"succeeded"}, outcomes)
		}
	}, testkit.Workers(2))
}

func TestANewLeaderAdoptsRunningJobs(t *testing.T) {
	faults := map[string]func(*scene){
		"restart":        func(s *scene) { s.RestartLeader() },
		"long outage":    func(s *scene) { s.CrashLeader(); s.Advance(5 * time.Minute); s.StartLeader() },
		"long pause":     func(s *scene) { s.PauseLeader(); s.Advance(5 * time.Minute); s.ResumeLeader() },
		"awkward pause":  func(s *scene) { s.PauseLeader(); s.Advance(13900 * time.Millisecond); s.ResumeLeader() },
		"frozen, ousted": func(s *scene) { s.PauseLeader(); s.Advance(2 * time.Second); s.ReplaceLeader() },
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			explore(t, func(s *scene) {
				id := s.submit(batch("job", 3, 3*time.Minute))
				s.started(3)
				fault(s)
				s.succeeds(id)
				require.Equal(s, [][]string{{"succeeded"}, {"succeeded"}, {"succeeded"}}, s.outcomes(id))
				require.Len(s, s.ran, 3)
			}, testkit.Workers(3))
		})
	}
}

func TestAResumedWorkersStaleAttemptIsAborted(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("job", 1, ages))
		frozen := s.started(1).Worker
		frozen.Pause()
		s.started(2)
		frozen.Resume()
		s.Advance(5 * time.Second)
		require.Zero(s, frozen.Running())
		s.succeeds(id)
		require.Equal(s, [][]string{{"lost", "succeeded"}}, s.outcomes(id))
	}, testkit.Workers(2))
}

func TestAStaleResultIsRefused(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			return testkit.Exit{After: time.Duration(c.Attempt*c.Attempt) * 20 * time.Second, Code: c.Attempt - 1}
		}
		id := s.submit(batch("job", 1, 0))
		first := s.started(1).Worker
		first.Partition()
		s.Advance(30 * time.Second)
		first.Reconnect()
		require.Equal(s, failed, s.wait(id).State)
		require.Equal(s, [][]string{{"lost", "failed"}}, s.outcomes(id))
	}, testkit.Workers(2))
}

func TestASilentWorkerLeavesTransfersForTheOthers(t *testing.T) {
	for _, limit := range []int32{1, 4} {
		explore(t, func(s *scene) {
			s.Worker(0).Partition()
			id := s.submit(batch("job", 40, 200*time.Millisecond))
			s.Advance(9 * time.Second)
			counts := s.status(id).Counts
			require.LessOrEqual(s, counts.Running, int64(max(1, limit/2)))
			require.Equal(s, 40-counts.Running, counts.Succeeded)
		}, testkit.Workers(2), testkit.Like(testkit.Machine{CPUs: 8}), testkit.Settings(&messages.Settings{MaxTransfers: limit}))
	}
}

func TestAnUnconfirmedAssignmentIsLostAfterFiveHeartbeats(t *testing.T) {
	explore(t, func(s *scene) {
		s.Worker(0).Partition()
		id := s.submit(batch("job", 1, time.Second))
		s.Advance(9 * time.Second)
		require.Equal(s, [][]string{{"running"}}, s.outcomes(id))
		s.Advance(4 * time.Second)
		require.Equal(s, "lost", s.outcomes(id)[0][0])
		require.Contains(s, s.jobs(id)[0].Attempts[0].Error, "did not confirm")
	}, testkit.Settings(&messages.Settings{HeartbeatTimeout: dur(time.Minute)}))
}

func TestAnAssignmentInFlightIsNotTakenForVanished(t *testing.T) {
	exploreSeeds(t, 20, func(s *scene) {
		s.SetNetwork(testkit.Network{Delay: 1500 * time.Millisecond, Repeat: 0.2})
		s.succeeds(s.submit(batch("job", 100, 300*time.Millisecond)))
		require.Len(s, s.ran, 100)
	}, testkit.Workers(2))
}

func TestAJobThatVanishesFromHeartbeatsRunsAgain(t *testing.T) {
	explore(t, func(s *scene) {
		s.SetNetwork(testkit.Network{Drop: 1})
		lost := s.submit(batch("dropped", 1, time.Minute))
		s.Advance(100 * time.Millisecond)
		s.SetNetwork(testkit.Network{})
		s.submit(batch("next", 1, time.Minute))
		s.Advance(3 * time.Second)
		require.Equal(s, [][]string{{"lost", "running"}}, s.outcomes(lost))
		require.Contains(s, s.jobs(lost)[0].Attempts[0].Error, "vanished")
	}, testkit.Like(testkit.Machine{CPUs: 2}))
}

func TestHeartbeatsWriteNothing(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("job", 2, time.Hour))
		s.Advance(time.Second)
		before := s.Commits()
		s.Worker(0).SetLoad(0.25)
		s.Advance(10 * time.Minute)
		require.Equal(s, before, s.Commits())
		require.InDelta(s, 0.75, s.worker("w1").Quality, 0.001)
		s.cancel(id)
	}, testkit.Workers(2))
}

func TestARestartedWorkersJobsWaitAgainAtOnce(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("job", 1, time.Minute))
		first := s.started(1)
		first.Worker.Restart()
		require.Less(s, s.started(2).at-first.at, time.Second)
		s.succeeds(id)
	})
}

func TestARebootedMachineTakesItsNameBack(t *testing.T) {
	explore(t, func(s *scene) {
		s.submit(batch("job", 1, time.Minute))
		first := s.started(1)
		first.Worker.Partition()
		first.Worker.Crash()
		s.Advance(time.Second)
		first.Worker.Reconnect()
		first.Worker.Start()
		require.Less(s, s.started(2).at-first.at, 6*time.Second)
	})
}

func TestASecondWorkerWithTheSameNameIsRefused(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("job", 1, time.Minute))
		twin := s.AddWorker(testkit.Machine{Name: "w1"})
		s.Advance(time.Second)
		require.ErrorContains(s, twin.Err(), `a worker named "w1" is already running`)
		s.succeeds(id)
		require.Len(s, s.ran, 1)
	})
}

func TestACutOffWorkerDeliversItsResultsLater(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("job", 1, 3*time.Second))
		s.Advance(time.Second)
		s.Worker(0).Partition()
		s.Advance(8 * time.Second)
		s.Worker(0).Reconnect()
		s.succeeds(id)
		attempts := s.jobs(id)[0].Attempts
		require.Len(s, attempts, 1)
		require.Equal(s, 3*time.Second, time.Duration(attempts[0].EndedUnixNano-attempts[0].StartedUnixNano))
	})
}

func TestExclusiveAttemptsNeverOverlap(t *testing.T) {
	for name, fault := range map[string]func(*testkit.Worker){"cut off": (*testkit.Worker).Partition, "frozen": (*testkit.Worker).Pause} {
		t.Run(name, func(t *testing.T) {
			explore(t, func(s *scene) {
				s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{IgnoresTerm: true} }
				id := s.submit(batch("job", 1, 5*time.Minute, exclusive))
				first := s.started(1).Worker
				s.Advance(time.Minute)
				require.Equal(s, 1, first.Running(), "heartbeats renew the lease")
				fault(first)
				s.started(2)
				require.Zero(s, first.Running())
				s.succeeds(id)
			}, testkit.Workers(2))
		})
	}
}

func TestLosingWorkersHasABudgetOfItsOwn(t *testing.T) {
	for losses, want := range map[int]messages.State{5: succeeded, 6: failed} {
		explore(t, func(s *scene) {
			id := s.submit(batch("job", 1, time.Minute))
			for i := range losses {
				s.started(i + 1).Worker.Restart()
			}
			status := s.wait(id)
			require.Equal(s, want, status.State)
			if want == failed {
				require.Contains(s, status.Reason, "lost its worker 6 times")
			}
		})
	}
}

func TestAJobThatKillsItsWorkersSparesItsNeighbours(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			if c.Index == 2 {
				s.After(time.Second, c.Worker.Restart)
			}
			return testkit.Exit{}
		}
		counts := s.wait(s.submit(batch("job", 8, time.Minute))).Counts
		require.Equal(s, []int64{7, 1}, []int64{counts.Succeeded, counts.Failed})
	}, testkit.Like(testkit.Machine{CPUs: 8}))
}

func TestShuttingDownHandsJobsBackFreeOfCharge(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("job", 1, time.Minute))
		for i := range 8 {
			w := s.started(i + 1).Worker
			w.Shutdown()
			s.Advance(time.Second)
			require.Equal(s, "offline", s.worker(w.Name()).State.Word())
			w.Start()
		}
		s.succeeds(id)
		require.Equal(s, "handed_back", s.outcomes(id)[0][7])
	})
}

func TestADrainedWorkerFinishesItsJobsAndTakesNoMore(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("job", 2, time.Minute))
		s.started(1)
		call(s, &messages.DrainRequest{Worker: "w1"})
		s.RestartLeader()
		s.Advance(5 * time.Minute)
		require.Equal(s, [][]string{{"succeeded"}, {}}, s.outcomes(id))
		require.Contains(s, s.why(id), "1 draining")
		call(s, &messages.DrainRequest{Worker: "w1", Undo: true})
		s.succeeds(id)
	})
}

func TestSettingsOutliveTheLeader(t *testing.T) {
	explore(t, func(s *scene) {
		require.NoError(s, s.Do(s.Context(), &messages.Settings{HeartbeatTimeout: dur(time.Minute)}, ignore))
		require.ErrorContains(s, s.Do(s.Context(), &messages.Settings{HeartbeatInterval: dur(time.Minute)}, ignore), "at least twice")
		s.RestartLeader()
		s.Advance(time.Second)
		s.Worker(0).Partition()
		s.Advance(55 * time.Second)
		require.Equal(s, "idle", s.worker("w1").State.Word())
		s.Advance(10 * time.Second)
		require.Equal(s, "offline", s.worker("w1").State.Word())
	})
}

func TestASlowDiskMakesNoWorkerLookDead(t *testing.T) {
	explore(t, func(s *scene) {
		s.succeeds(s.submit(batch("job", 12, time.Second)))
		require.Len(s, s.ran, 12)
	}, testkit.Workers(3), testkit.Latency(time.Millisecond, 40*time.Second))
}

func TestANewLeadersFirstAnswerListsEveryKnownWorker(t *testing.T) {
	exploreSeeds(t, 30, func(s *scene) {
		s.RestartLeader()
		require.Len(s, call(s, &messages.ListWorkersRequest{}).Workers, 8)
	}, testkit.Workers(8))
}
