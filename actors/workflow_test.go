package actors_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func from(name string) func(*messages.Step) {
	return func(s *messages.Step) { s.Each = &messages.Each{From: name} }
}

func gather(names ...string) func(*messages.Step) { return func(s *messages.Step) { s.Gather = names } }

func failing(steps ...string) func(testkit.Command) testkit.Exit {
	return func(c testkit.Command) testkit.Exit {
		if strings.Contains(strings.Join(steps, " "), c.Step) {
			return testkit.Exit{Code: 3}
		}
		return testkit.Exit{}
	}
}

func pipeline(s *scene, printed string) int64 {
	s.behave = func(c testkit.Command) testkit.Exit {
		switch {
		case c.Step == "split" && c.Attempt == 1:
			return testkit.Exit{Stdout: "half\ndone\n", Code: 1}
		case c.Step == "split":
			return testkit.Exit{Stdout: printed}
		case c.Step == "work":
			return testkit.Exit{Stdout: "<" + c.Args[1] + ">", After: time.Duration(1+s.Rand().IntN(1000)) * time.Millisecond}
		}
		return testkit.Exit{}
	}
	return s.submit(batch("split", 1, time.Second, retries(1)), batch("work", 1, 0, from("split")), batch("merge", 1, time.Second, gather("work")))
}

func TestFanOutAndGatherKeepItemOrderAndARetriedSplitCountsOnce(t *testing.T) {
	explore(t, func(s *scene) {
		s.succeeds(pipeline(s, "a\r\n\nb b\nc"))
		require.Len(s, s.runsOf("work"), 3)
		require.Equal(s, "<a><b b><c>", string(s.runsOf("merge")[0].Stdin))
	}, testkit.Workers(3))
}

func TestASplitThatPrintsNothingStillFinishes(t *testing.T) {
	explore(t, func(s *scene) {
		s.succeeds(pipeline(s, ""))
		require.Empty(s, s.runsOf("work"))
		require.Empty(s, s.runsOf("merge")[0].Stdin)
	})
}

func TestAGatherOfManyResults(t *testing.T) {
	var printed, want strings.Builder
	for i := range 20_000 {
		fmt.Fprintln(&printed, i)
		fmt.Fprintf(&want, "<%d>", i)
	}
	exploreSeeds(t, 1, func(s *scene) {
		s.succeeds(pipeline(s, printed.String()))
		require.Equal(s, want.String(), string(s.runsOf("merge")[0].Stdin))
	}, testkit.Like(testkit.Machine{CPUs: 1000}))
}

func TestAFailureSkipsWhatIsAfterItAndRetryRevivesThat(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = failing("build")
		id := s.submit(
			batch("fetch", 1, time.Second), batch("build", 2, time.Second, after("fetch")), batch("slow", 1, time.Minute),
			batch("test", 3, time.Second, after("build", "slow")), batch("ship", 1, time.Second, after("test")),
			batch("tidy", 1, time.Second, func(s *messages.Step) { s.AfterAny = []string{"ship"} }),
		)
		status := s.wait(id)
		require.Equal(s, failed, status.State)
		require.Equal(s, `step "build" failed: 2 of its 2 jobs failed, the first with: exit status 3`, status.Reason)
		require.Equal(s, skipped, s.steps(id)["ship"].State)
		require.Equal(s, status.Reason, s.steps(id)["ship"].Reason)
		require.GreaterOrEqual(s, s.runsOf("tidy")[0].at, time.Minute)

		s.behave, s.ran = nil, nil
		require.EqualValues(s, 6, s.retry(id))
		s.succeeds(id)
		require.Len(s, s.ran, 6)
		require.Equal(s, []string{"failed", "succeeded"}, s.outcomes(id)[1])
		require.Zero(s, s.retry(id))
	}, testkit.Workers(2))
}

func TestRetryCanChangeNeeds(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			if c.Worker.Name() == "small" {
				return testkit.Exit{Code: 137}
			}
			return testkit.Exit{}
		}
		id := s.submit(batch("fit", 1, time.Second))
		require.Equal(s, failed, s.wait(id).State)
		call(s, &messages.RetryRequest{Workflow: ref(id), Needs: &messages.Needs{Memory: proto.Int64(8 << 30)}})
		s.RestartLeader()
		s.Advance(time.Second)
		require.Equal(s, "needs 8.0 GiB of memory; the only worker has 1.0 GiB", s.why(id))
		s.AddWorker(testkit.Machine{Memory: 16 << 30})
		s.succeeds(id)
	}, testkit.Machines(testkit.Machine{Name: "small", Memory: 1 << 30}))
}

func TestRetryRevivesFailuresOfAWorkflowThatStillRuns(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			if c.Index%2 == 0 && c.Index <= 4 && c.Attempt == 1 {
				return testkit.Exit{Code: 1}
			}
			return testkit.Exit{}
		}
		id := s.submit(batch("job", 10, time.Second))
		s.started(6)
		require.EqualValues(s, 2, s.retry(id))
		s.succeeds(id)
		require.Len(s, s.ran, 12)
	})
}

func TestFailuresAreRetriedAndGroupedByCause(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			if c.Index <= 4 {
				return testkit.Exit{Code: 2, Stderr: fmt.Sprintf("starting\npid %d: cannot open %s\n", 41000+c.Index, c.Args[1])}
			}
			return testkit.Exit{After: testkit.Forever}
		}
		id := s.submit(batch("job", 5, time.Second, retries(2), func(s *messages.Step) { s.Timeout = dur(time.Hour) }))
		s.wait(id)
		groups := s.steps(id)["job"].Failures
		require.Len(s, groups, 2)
		require.Equal(s, "exit status 2: pid N: cannot open {}", groups[0].Cause)
		require.EqualValues(s, 4, groups[0].Count)
		require.Equal(s, "timed out after 1h0m0s", groups[1].Cause)
		require.Equal(s, []string{"timed_out", "timed_out", "timed_out"}, s.outcomes(id)[4])
	})
}

func TestMaxFailsSkipsTheRest(t *testing.T) {
	for _, limit := range []func(*messages.Step){func(s *messages.Step) { s.MaxFails = 3 }, func(s *messages.Step) { s.MaxFailsPercent = 2.5 }} {
		explore(t, func(s *scene) {
			s.behave = failing("job")
			counts := s.wait(s.submit(batch("job", 100, time.Millisecond, limit))).Counts
			require.Equal(s, []int64{3, 97}, []int64{counts.Failed, counts.Skipped})
		})
	}
}

func TestAWorkflowWaitsForThoseItIsAfter(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = failing("bad")
		good, bad := s.submit(batch("good", 1, time.Minute)), s.submit(batch("bad", 1, time.Minute))
		next := s.submitWorkflow(&messages.Workflow{After: []int64{good}, Steps: []*messages.Step{batch("next", 1, 0)}})
		never := s.submitWorkflow(&messages.Workflow{After: []int64{good, bad}, Steps: []*messages.Step{batch("never", 1, 0)}})
		require.Equal(s, "waits for workflow 1", s.why(next))
		s.RestartLeader()
		s.succeeds(next)
		require.GreaterOrEqual(s, s.runsOf("next")[0].at, time.Minute)
		require.Contains(s, s.wait(never).Reason, "after workflow 2, which ended as failed")
		require.Empty(s, s.runsOf("never"))
	}, testkit.Workers(3))
}

func TestARetryIsRefusedUntilWhatItIsAfterCanSucceed(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = failing("first")
		first := s.submit(batch("first", 1, time.Minute))
		follow := func() int64 {
			return s.submitWorkflow(&messages.Workflow{After: []int64{first}, Steps: []*messages.Step{batch("next", 1, 0)}})
		}
		second, third := follow(), follow()
		refused := func(id int64, message string) {
			before := s.wait(id)
			_, err := messages.Call(s.Context(), s.Pool, &messages.RetryRequest{Workflow: ref(id)})
			require.Equal(s, messages.Refusal_CODE_CONFLICT, messages.CodeOf(err))
			require.EqualError(s, err, message)
			require.Equal(s, before.Version, s.status(id).Version)
		}
		refused(second, "workflow 2 is after workflow 1, which ended as failed; retry that one first")

		s.behave = nil
		s.retry(first)
		require.EqualValues(s, 1, s.retry(second))
		require.Equal(s, "waits for workflow 1", s.why(second))
		s.succeeds(second)

		require.NoError(s, s.forget(first))
		refused(third, "workflow 3 is after workflow 1, which has been forgotten; submit it again without that")
	})
}

func TestAKeyMakesOneWorkflow(t *testing.T) {
	explore(t, func(s *scene) {
		request := func(jobs int64) *messages.SubmitRequest {
			return &messages.SubmitRequest{Key: "k", Workflow: &messages.Workflow{Steps: []*messages.Step{batch("job", jobs, 0)}}}
		}
		var raced []int64
		for range 2 {
			s.Go(func() { raced = append(raced, call(s, request(2)).Id) })
		}
		s.Await("both submits", func() bool { return len(raced) == 2 })
		s.RestartLeader()
		again := call(s, request(2))
		require.Equal(s, []int64{again.Id, again.Id}, raced)
		require.True(s, again.Existing)
		_, err := messages.Call(s.Context(), s.Pool, request(3))
		require.Equal(s, messages.Refusal_CODE_CONFLICT, messages.CodeOf(err))
	})
}

func TestUploadedItemsAppearAtOnce(t *testing.T) {
	explore(t, func(s *scene) {
		var values []string
		for i := range 600 {
			values = append(values, fmt.Sprint("file", i), "\xff")
		}
		step := &messages.Step{Run: []string{"echo", "{b}{a}"}, Each: &messages.Each{Sources: []*messages.Source{
			{Columns: []string{"a", "b"}, Upload: &messages.UploadedTable{Id: "u", Rows: 600}},
		}}}
		first := &messages.UploadRequest{Id: "u", Columns: 2, Values: values[:700]}
		call(s, first)
		call(s, first)
		_, err := messages.Call(s.Context(), s.Pool, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{step}}})
		require.ErrorContains(s, err, "350 rows")
		call(s, &messages.UploadRequest{Id: "u", Columns: 2, FirstRow: 350, Values: values[700:]})
		s.succeeds(s.submit(step))
		require.Len(s, s.ran, 600)
		for _, run := range s.ran {
			require.Equal(s, fmt.Sprint("\xfffile", run.Index-1), run.Args[1])
		}
	})
}

func TestAWatchGivesEachFinishedJobOnceAcrossLeaders(t *testing.T) {
	explore(t, func(s *scene) {
		id, seen := s.submit(batch("job", 30, time.Second)), map[int64]int{}
		s.After(5*time.Second, s.RestartLeader)
		require.NoError(s, messages.Stream(s.Context(), s.Pool, &messages.WatchRequest{Workflow: ref(id), WithJobs: true}, func(r *messages.WatchResponse) error {
			for _, job := range r.Jobs {
				seen[job.Index]++
				require.Equal(s, 1, seen[job.Index])
				require.Equal(s, fmt.Sprint(job.Index), job.Params[0].Value)
			}
			return nil
		}))
		require.Len(s, seen, 30)
	}, testkit.Workers(2))
}

func TestListsComeInPages(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		s.behave = failing("b")
		for range 5 {
			s.wait(s.submit(batch("a", 3, 0), batch("b", 4, 0), batch("c", 2, 0, after("b"))))
		}
		var ids []int64
		for request := (&messages.ListWorkflowsRequest{PageSize: 2}); request.PageToken != "" || ids == nil; {
			page := call(s, request)
			for _, status := range page.Workflows {
				ids = append(ids, status.Id)
			}
			request.PageToken = page.NextPageToken
		}
		require.Equal(s, []int64{5, 4, 3, 2, 1}, ids)
		var jobs []string
		for request := (&messages.ListJobsRequest{Workflow: ref(1), PageSize: 3, States: []messages.State{failed, skipped}}); request.PageToken != "" || jobs == nil; {
			page := call(s, request)
			for _, job := range page.Jobs {
				jobs = append(jobs, fmt.Sprint(job.Step, job.Index))
			}
			request.PageToken = page.NextPageToken
		}
		require.Equal(s, []string{"b1", "b2", "b3", "b4", "c1", "c2"}, jobs)
	})
}

func TestBadWorkflowsAreRefusedWhole(t *testing.T) {
	values := func(zip bool, values ...string) *messages.Source { return &messages.Source{Values: values, Zip: zip} }
	each := func(sources ...*messages.Source) func(*messages.Step) {
		return func(s *messages.Step) { s.Each = &messages.Each{Sources: sources} }
	}
	huge := &messages.Source{Range: &messages.Range{First: -1 << 63, Last: 1<<63 - 1}}
	cases := map[string][]*messages.Step{
		"has no steps":                    nil,
		"a -> b -> c -> a":                {batch("a", 1, 0, after("c")), batch("b", 1, 0, after("a")), batch("c", 1, 0, after("b")), batch("d", 1, 0, after("c"))},
		"a -> a":                          {batch("a", 1, 0, from("a"))},
		`did you mean "align"`:            {batch("align", 1, 0), batch("b", 1, 0, gather("algn"))},
		"step 1 has this name too":        {batch("a", 1, 0), batch("a", 1, 0)},
		"limit of 10000000 jobs":          {batch("a", 1, 0, each(huge, huge, huge))},
		"source 1 has 2 items and source": {batch("a", 1, 0, each(values(false, "1", "2"), values(true, "x")))},
		"NUL byte":                        {batch("a", 1, 0, each(values(false, "\x00")))},
		"cpus is -1":                      {batch("a", 1, 0, needs(cpus(-1)))},
		"a fraction of one GPU":           {batch("a", 1, 0, needs(&messages.Needs{Gpus: proto.Float64(1.5)}))},
		"there is no command":             {{Name: "a"}},
		"cannot be exclusive":             {{Function: "f", Exclusive: true}},
	}
	exploreSeeds(t, 1, func(s *scene) {
		for want, steps := range cases {
			_, err := messages.Call(s.Context(), s.Pool, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: steps}})
			require.ErrorContains(s, err, want)
			require.Equal(s, messages.Refusal_CODE_INVALID, messages.CodeOf(err))
		}
		require.Empty(s, call(s, &messages.ListWorkflowsRequest{}).Workflows)
	})
}

func TestSourcesMultiplyAndZip(t *testing.T) {
	jobs, err := actors.Preview(&messages.Workflow{Steps: []*messages.Step{{Run: []string{"x"}, Each: &messages.Each{Sources: []*messages.Source{
		{Values: []string{"a", "b"}}, {Values: []string{"A", "B"}, Zip: true}, {Range: &messages.Range{First: 8, Last: 11, Stride: 2, Width: 2}},
	}}}}})
	require.NoError(t, err)
	var commands []string
	for job := range jobs {
		commands = append(commands, strings.Join(job.Args, " "))
	}
	require.Equal(t, []string{"x a A 08", "x a A 10", "x b B 08", "x b B 10"}, commands)
}
