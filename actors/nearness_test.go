package actors_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// large gives content that is large enough to guide placement, and differs by name.
var padding = strings.Repeat(".", messages.LargeFile)

func large(name string) string { return name + padding }

func reads(names ...string) func(*messages.Step) {
	return func(s *messages.Step) { s.Run = append(s.Run, names...) }
}

func (s *scene) workersOf(id int64, step string) map[int64]string {
	workers := map[int64]string{}
	for _, r := range s.runsOf(step) {
		if r.Workflow == id {
			workers[r.Index] = r.Worker.Name()
		}
	}
	return workers
}

func (s *scene) fetched() (total int64) {
	for _, w := range s.Workers() {
		total += w.Fetched()
	}
	return total
}

func TestAJobGoesWhereTheJobThatItFollowsMadeItsLargeFile(t *testing.T) {
	for name, memory := range map[string]int64{"light": 0, "checked first": 1 << 30} {
		t.Run(name, func(t *testing.T) {
			exploreOnDisk(t, func(s *scene, _ *testkit.Disk) {
				s.behave = func(c testkit.Command) testkit.Exit {
					if c.Step != "make" {
						return testkit.Exit{}
					}
					return testkit.Exit{After: time.Duration(10+c.Index) * time.Second, Writes: &testkit.Writes{c.Outputs[0]: large(c.Outputs[0])}}
				}
				use := batch("use", 1, time.Second, makesAFile, needs(&messages.Needs{Memory: &memory}))
				use.Each, use.Outputs[0].Path = &messages.Each{Follow: []string{"make"}}, "out/use.{#}"
				id := s.stage(batch("make", 5, time.Second, makesAFile), use)
				s.succeeds(id)
				require.Equal(s, s.workersOf(id, "make"), s.workersOf(id, "use"))
				require.Zero(s, s.fetched())
			}, testkit.Workers(4), testkit.Like(testkit.Machine{CPUs: 2}))
		})
	}
}

func TestJobsThatShareALargeInputStayWhereItIsCached(t *testing.T) {
	exploreOnDisk(t, func(s *scene, disk *testkit.Disk) {
		disk.Write("/project/model", large("model"))
		for round := range 3 {
			s.succeeds(s.stage(batch(fmt.Sprint("fit", round), 4, time.Second, reads("model"))))
			if round == 1 {
				s.RestartLeader()
				s.Advance(5 * time.Second)
			}
		}
		require.EqualValues(s, len(large("model")), s.fetched())
	}, testkit.Workers(5), testkit.Like(testkit.Machine{CPUs: 4}))
}

func TestASecondSubmitGivesEachJobTheWorkerThatHasItsInput(t *testing.T) {
	exploreOnDisk(t, func(s *scene, disk *testkit.Disk) {
		for i := range 4 {
			disk.Write(fmt.Sprint("/project/data/", i+1), large(fmt.Sprint(i)))
		}
		first := s.stage(batch("fit", 4, time.Second, reads("data/{}")))
		s.succeeds(first)
		second := s.stage(batch("fit", 4, time.Second, reads("data/{}")))
		s.succeeds(second)
		require.Equal(s, s.workersOf(first, "fit"), s.workersOf(second, "fit"))
	}, testkit.Workers(4))
}

func TestNoJobWaitsForTheWorkerThatHasItsInput(t *testing.T) {
	exploreOnDisk(t, func(s *scene, disk *testkit.Disk) {
		disk.Write("/project/model", large("model"))
		s.succeeds(s.stage(batch("warm", 1, time.Second, reads("model"))))
		s.stage(batch("fit", 6, time.Minute, reads("model")))
		s.Advance(time.Second)
		require.Len(s, s.runsOf("fit"), 6)
	}, testkit.Workers(3), testkit.Like(testkit.Machine{CPUs: 2}))
}

func TestLargeInputsChangeNeitherPrioritiesNorSharesNorTheOrderOfItems(t *testing.T) {
	exploreOnDisk(t, func(s *scene, disk *testkit.Disk) {
		disk.Write("/project/model", large("model"))
		urgent := batch("urgent", 2, time.Minute)
		urgent.Priority = 1
		fit := batch("fit", 6, time.Minute, reads("model"))
		fit.MaxParallel = 1
		id := s.stage(fit, urgent)
		s.Advance(time.Second)
		require.Len(s, s.runsOf("urgent"), 2)
		s.submit(batch("other", 1, time.Minute))
		s.Advance(time.Minute)
		require.Len(s, s.runsOf("other"), 1)
		s.succeeds(id)
		for i, r := range s.runsOf("fit") {
			require.EqualValues(s, i+1, r.Index)
		}
	}, testkit.Workers(2))
}

func TestJobsWhoseItemsArePrintedGoWhereTheirFilesWereMade(t *testing.T) {
	exploreOnDisk(t, func(s *scene, _ *testkit.Disk) {
		s.behave = func(c testkit.Command) testkit.Exit {
			if c.Step != "make" {
				return testkit.Exit{}
			}
			return testkit.Exit{Stdout: c.Outputs[0] + "\n", Writes: &testkit.Writes{c.Outputs[0]: large(c.Outputs[0])}}
		}
		use := batch("use", 1, time.Second, reads("{}"))
		use.Each = &messages.Each{From: "make"}
		id := s.stage(batch("make", 4, time.Second, makesAFile), use)
		s.succeeds(id)
		require.Equal(s, s.workersOf(id, "make"), s.workersOf(id, "use"))
	}, testkit.Workers(4))
}

func TestANewLeaderSendsAJobWhereItsInputWasMade(t *testing.T) {
	exploreOnDisk(t, func(s *scene, _ *testkit.Disk) {
		s.behave = func(c testkit.Command) testkit.Exit {
			if c.Step != "make" {
				return testkit.Exit{}
			}
			return testkit.Exit{Writes: &testkit.Writes{c.Outputs[0]: large("made")}}
		}
		id := s.stage(batch("make", 1, time.Second, makesAFile), batch("wait", 1, time.Minute), batch("use", 1, time.Second, after("make", "wait")))
		s.Advance(10 * time.Second)
		s.RestartLeader()
		s.succeeds(id)
		require.Equal(s, s.workersOf(id, "make"), s.workersOf(id, "use"))
	}, testkit.Workers(5))
}
