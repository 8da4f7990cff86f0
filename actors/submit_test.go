package actors_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func TestOnlyOneOfTwoRacingSubmitsGetsAnUpload(t *testing.T) {
	explore(t, func(s *scene) {
		call(s, &messages.UploadRequest{Id: "u", Values: []string{"a"}})
		step := &messages.Step{Run: []string{"echo"}, Each: &messages.Each{Sources: []*messages.Source{{Upload: &messages.UploadedTable{Id: "u", Rows: 1}}}}}
		var errs []error
		for range 2 {
			s.Go(func() {
				_, err := messages.Call(s.Context(), s.Pool, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{step}}})
				errs = append(errs, err)
			})
		}
		s.Await("both submits", func() bool { return len(errs) == 2 })
		require.ErrorContains(s, errs[0], "belongs to workflow 1")
		require.NoError(s, errs[1])
	})
}

func TestRetryChangesTheNeedsOfAGangsMasterToo(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(gang("job", 2, time.Second, func(step *messages.Step) { step.Gang.Master = &messages.Candidate{Needs: cpus(64)} }))
		s.Advance(time.Second)
		call(s, &messages.RetryRequest{Workflow: ref(id), Needs: cpus(1)})
		s.succeeds(id)
	}, testkit.Workers(2))
}

func TestLimitsHoldExactly(t *testing.T) {
	steps := func(n int) (all []*messages.Step) {
		for range n {
			all = append(all, &messages.Step{Name: string(rune(0x10000 + len(all))), Function: "absent"})
		}
		return all
	}
	limits := map[string]func(over int) []*messages.Step{
		"100000": func(over int) []*messages.Step { return steps(messages.MaxSteps + over) },
		"10000000 jobs": func(over int) []*messages.Step {
			return []*messages.Step{batch("a", messages.MaxJobs-2, time.Hour), batch("b", int64(2+over), time.Hour)}
		},
		"1000": func(over int) []*messages.Step {
			return []*messages.Step{batch("a", 1, 0, retries(int32(messages.MaxRetries+over)))}
		},
		"4 MiB": func(over int) []*messages.Step {
			return []*messages.Step{{Function: "absent", Input: string(make([]byte, messages.MaxPackedValue+over))}}
		},
		"1024 members": func(over int) []*messages.Step {
			return []*messages.Step{{Run: []string{"a"}, Gang: &messages.Gang{Size: int32(messages.MaxGang + over)}}}
		},
		"256": func(over int) []*messages.Step {
			return []*messages.Step{{Name: strings.Repeat("n", messages.MaxName+over), Function: "absent"}}
		},
		"2 MiB": func(over int) []*messages.Step {
			return []*messages.Step{{Name: "a", Run: []string{strings.Repeat("c", messages.MaxCommand+over)}}}
		},
		"16384": func(over int) []*messages.Step {
			wide := &messages.Source{Columns: make([]string, 16_384+over), Values: make([]string, 16_384+over)}
			return []*messages.Step{{Run: []string{"a"}, Each: &messages.Each{Sources: []*messages.Source{wide}}}}
		},
		"16": func(over int) []*messages.Step {
			return []*messages.Step{{Run: []string{"a"}, Candidates: make([]*messages.Candidate, messages.MaxCandidates+over)}}
		},
	}
	require.NoError(t, testkit.Run(1, func(sim *testkit.Sim) {
		s := newScene(sim)
		for limit, steps := range limits {
			s.cancel(s.submit(steps(0)...))
			_, err := messages.Call(s.Context(), s.Pool, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: steps(1)}})
			require.ErrorContains(s, err, "limit of "+limit)
		}
	}))
}

func TestCandidatesCannotMultiplyACommandWithoutLimit(t *testing.T) {
	step := &messages.Step{Shell: strings.Repeat("{}", 600_000), Candidates: make([]*messages.Candidate, messages.MaxCandidates)}
	require.NoError(t, testkit.Run(1, func(sim *testkit.Sim) {
		s := newScene(sim)
		_, err := messages.Call(s.Context(), s.Pool, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{step}}})
		require.ErrorContains(s, err, "limit of 512 MiB")
	}))
}

func TestLimitsOfAnUploadHoldExactly(t *testing.T) {
	limits := map[string]func(over int) *messages.UploadRequest{
		"4 MiB": func(over int) *messages.UploadRequest {
			return &messages.UploadRequest{Values: []string{strings.Repeat("i", messages.MaxPackedValue+over)}}
		},
		"16384": func(over int) *messages.UploadRequest {
			return &messages.UploadRequest{Columns: int32(16_384 + over), Values: make([]string, 16_384+over)}
		},
	}
	require.NoError(t, testkit.Run(1, func(sim *testkit.Sim) {
		s := newScene(sim)
		for limit, piece := range limits {
			fits, over := piece(0), piece(1)
			fits.Id, over.Id = limit, "over"
			call(s, fits)
			_, err := messages.Call(s.Context(), s.Pool, over)
			require.ErrorContains(s, err, "limit of "+limit)
		}
	}))
}

func TestRetryCanMendTheNeedsOfAGangThatHasRun(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = failing("job")
		id := s.submit(gang("job", 2, time.Second))
		s.wait(id)
		s.behave = nil
		call(s, &messages.RetryRequest{Workflow: ref(id), Needs: cpus(64)})
		s.Advance(time.Duration(s.Rand().IntN(10)) * time.Millisecond)
		call(s, &messages.RetryRequest{Workflow: ref(id), Needs: cpus(1)})
		s.succeeds(id)
	}, testkit.Workers(2))
}
