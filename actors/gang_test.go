package actors_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func gang(name string, size int32, takes time.Duration, edits ...func(*messages.Step)) *messages.Step {
	return batch(name, 1, takes, append([]func(*messages.Step){func(s *messages.Step) { s.Gang = &messages.Gang{Size: size} }}, edits...)...)
}

func (r run) env(name string) string {
	entry := r.Env[slices.IndexFunc(r.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })]
	return entry[len(name)+1:]
}

// generation waits for the n-th lot of size members to start, and gives it by rank.
func (s *scene) generation(n, size int) []run {
	s.started(n * size)
	return slices.SortedFunc(slices.Values(s.ran[(n-1)*size:n*size]), func(a, b run) int { return int(a.Index - b.Index) })
}

func TestAGangStartsOnlyWhenAllItsMembersArePlaced(t *testing.T) {
	explore(t, func(s *scene) {
		s.submit(batch("blocker", 1, time.Minute, needs(cpus(2))))
		s.started(1)
		s.ran = nil
		id := s.submit(gang("mapper", 3, time.Second, func(step *messages.Step) {
			step.Gang.Master = &messages.Candidate{Needs: cpus(2), Run: []string{"master"}}
		}))
		s.Advance(time.Second)
		require.Contains(s, s.why(id), "0 of 3 places are held")
		members := s.generation(1, 3)
		var seen []string
		for _, m := range members {
			require.Greater(s, m.at, time.Minute)
			require.Equal(s, members[0].Worker.Name(), m.env("MASTER_ADDR"))
			require.Equal(s, members[0].env("MASTER_PORT"), m.env("MASTER_PORT"))
			seen = append(seen, m.Args[0]+" "+m.env("RANK")+"/"+m.env("WORLD_SIZE")+" "+m.env("LOCAL_RANK")+"/"+m.env("LOCAL_WORLD_SIZE"))
		}
		require.Equal(s, []string{"master 0/3 0/1", "mapper 1/3 0/2", "mapper 2/3 1/2"}, seen)
		s.succeeds(id)
		require.Zero(s, s.jobs(id)[0].Attempts[0].Candidate, "a gang has no candidates")
	}, testkit.Workers(2), testkit.Like(testkit.Machine{CPUs: 2}))
}

func TestSpreadGivesEachMemberAWorker(t *testing.T) {
	explore(t, func(s *scene) {
		s.submit(gang("job", 3, time.Minute, func(step *messages.Step) { step.Gang.Spread = true }))
		for _, m := range s.generation(1, 3) {
			require.Equal(s, 1, m.Worker.Running())
		}
	}, testkit.Workers(3), testkit.Like(testkit.Machine{CPUs: 8}))
}

func TestAGangLargerThanThePoolWaitsAndHoldsNothing(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(gang("job", 5, time.Second))
		require.Equal(s, "is a gang of 5 that needs 1 cpu for each member; the 4 known workers could hold 4, and it holds no place meanwhile", s.why(id))
		s.succeeds(s.submit(batch("small", 400, time.Second)))
		require.Less(s, s.Elapsed(), 102*time.Second)
		s.AddWorker(testkit.Machine{})
		s.succeeds(id)
	}, testkit.Workers(4))
}

func TestAGangRecoversOnASpareThoughItsMembersFailWithTheirPeer(t *testing.T) {
	for victim := range 3 {
		explore(t, func(s *scene) {
			s.behave = func(c testkit.Command) testkit.Exit {
				if c.Attempt == 1 {
					return testkit.Exit{After: 11 * time.Second, Code: 1, Stderr: "connection reset"}
				}
				return testkit.Exit{}
			}
			id := s.submit(gang("job", 3, time.Minute))
			first := s.generation(1, 3)
			s.Advance(10 * time.Second)
			first[victim].Worker.Crash()
			for rank, m := range s.generation(2, 3) {
				require.Equal(s, rank != victim, m.Worker == first[rank].Worker, "survivors keep their places")
				require.Equal(s, "2", m.env("MUSTER_GENERATION"))
				require.NotEqual(s, first[0].env("MASTER_PORT"), m.env("MASTER_PORT"))
			}
			s.succeeds(id)
			status := s.steps(id)["job"].Gang
			require.EqualValues(s, victim, status.CauseRank)
			require.Contains(s, status.Cause, "was lost")
			require.Equal(s, []int32{2, 1, 0}, []int32{status.Generation, status.Restarts, status.Failures})
		}, testkit.Workers(4))
	}
}

func TestExactlyTheAllowedFailuresRecover(t *testing.T) {
	allowTwo := func(step *messages.Step) { step.Gang.AllowedFailures = proto.Int32(2) }
	explore(t, func(s *scene) {
		id := s.submit(gang("job", 4, time.Hour, allowTwo))
		for n, losses := range []int{2, 2, 3} {
			for _, m := range s.generation(n+1, 4)[:losses] {
				m.Worker.Crash()
				s.Advance(time.Second)
			}
		}
		require.Contains(s, s.wait(id).Reason, "the gang lost 3 of its 4 members, and allowed_failures is 2")
	}, testkit.Workers(12))
}

func TestAGangRestartsOnlySoOften(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(gang("job", 2, time.Minute, func(step *messages.Step) { step.Gang.Restarts = proto.Int32(2) }))
		s.generation(1, 2)[0].Worker.Shutdown()
		for n := 2; n <= 4; n++ {
			s.generation(n, 2)[1].Worker.Restart()
		}
		require.Contains(s, s.wait(id).Reason, "used all 2 of its restarts")
		s.retry(id)
		s.succeeds(id)
	}, testkit.Workers(3))
}

func TestAGangsOwnFailureUsesItsRetriesAndNamesTheFirstCause(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			return []testkit.Exit{{IgnoresTerm: true}, {After: 1001 * time.Millisecond, Code: 1}, {After: 990 * time.Millisecond, Code: 7}}[c.Index-1]
		}
		status := s.wait(s.submit(gang("job", 3, time.Hour, retries(1))))
		require.Equal(s, `step "job" failed: rank 2 failed: exit status 7`, status.Reason)
		require.Len(s, s.ran, 6)
		require.Greater(s, s.ran[3].at, 11*time.Second, "old members are gone first")
	}, testkit.Workers(3))
}

func TestAGangSurvivesItsLeaderAndItsActor(t *testing.T) {
	exploreSeeds(t, 30, func(s *scene) {
		id := s.submit(gang("job", 3, time.Minute))
		s.Advance(time.Duration(s.Rand().IntN(12)) * time.Millisecond)
		s.RestartLeader()
		s.started(3)
		s.Panic(testkit.Gang)
		s.ReplaceLeader()
		s.Panic(testkit.Gang)
		s.succeeds(id)
		require.Len(s, s.ran, 3)
		require.Equal(s, 1, s.Panics())
	}, testkit.Workers(3))
}

func TestAGangCancelsCleanlyInEveryState(t *testing.T) {
	exploreSeeds(t, 100, func(s *scene) {
		id := s.submit(gang("job", 3, time.Hour))
		if s.Rand().IntN(2) == 0 {
			s.generation(1, 3)[s.Rand().IntN(3)].Worker.Restart()
		}
		s.Advance(time.Duration(s.Rand().IntN(25_000)) * time.Microsecond)
		s.cancel(id)
		require.EqualValues(s, 3, s.wait(id).Counts.Cancelled)
		s.Advance(time.Second)
		for _, w := range s.Workers() {
			require.Zero(s, s.worker(w.Name()).Running, "no place is still held")
		}
	}, testkit.Workers(3))
}

func TestTheYoungerOfTwoRecoveringGangsLetsGo(t *testing.T) {
	explore(t, func(s *scene) {
		older := s.submit(gang("older", 3, time.Minute))
		first := s.generation(1, 3)
		younger := s.submit(gang("younger", 3, time.Minute))
		second := s.generation(2, 3)
		first[1].Worker.Crash()
		second[1].Worker.Crash()
		s.succeeds(older)
		s.succeeds(younger)
		require.Less(s, s.Elapsed(), 140*time.Second)
	}, testkit.Workers(6))
}

func TestCompetingGangsNeitherDeadlockNorStarve(t *testing.T) {
	exploreSeeds(t, 60, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			if c.Step == "small" {
				return testkit.Exit{After: time.Duration(1+s.Rand().IntN(20)) * time.Second}
			}
			return testkit.Exit{}
		}
		s.Chaos(2 * time.Minute)
		endless := s.submit(batch("small", 1_000_000, 10*time.Second))
		patient := func(step *messages.Step) { step.Gang.Restarts = proto.Int32(100) }
		a := s.submit(gang("a", 3, 30*time.Second, needs(cpus(2)), patient))
		b := s.submit(gang("b", 5, 30*time.Second, patient))
		s.succeeds(a)
		s.succeeds(b)
		require.Less(s, s.Elapsed(), 10*time.Minute)
		s.cancel(endless)
	}, testkit.Workers(3), testkit.Like(testkit.Machine{CPUs: 2}))
}

func TestAGangOfABadSizeIsRefused(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		for _, size := range []int32{0, -1, messages.MaxGang + 1} {
			_, err := messages.Call(s.Context(), s.Pool, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{gang("job", size, 0)}}})
			require.ErrorContains(s, err, "from 1 to the limit of 1024 members")
		}
		s.succeeds(s.submit(gang("job", messages.MaxGang, time.Second)))
	}, testkit.Workers(16), testkit.Like(testkit.Machine{CPUs: 64}))
}
