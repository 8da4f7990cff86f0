package actors_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
	"github.com/muster/muster/testkit"
)

func submitOf(key string, step *messages.Step) *messages.SubmitRequest {
	return &messages.SubmitRequest{Key: key, Workflow: &messages.Workflow{Steps: []*messages.Step{step}}}
}

func TestTheSubmitsOfOneCallAreAcceptedOrRefusedEachByItself(t *testing.T) {
	explore(t, func(s *scene) {
		earlier := call(s, submitOf("earlier", batch("a", 1, time.Second))).Id
		s.succeeds(earlier)
		s.CrashAfterCommit()
		s.After(time.Second, s.RestartLeader)
		answers := call(s, &messages.SubmitManyRequest{Submits: []*messages.SubmitRequest{
			submitOf("", batch("b", 1, time.Second)),
			submitOf("", &messages.Step{Name: "no command"}),
			submitOf("twice", batch("c", 1, time.Second)),
			submitOf("twice", batch("c", 1, time.Second)),
			submitOf("earlier", batch("other", 1, time.Second)),
			submitOf("earlier", batch("a", 1, time.Second)),
		}}).Answers
		require.Equal(s, messages.Refusal_CODE_INVALID, answers[1].Refusal.GetCode())
		require.Equal(s, messages.Refusal_CODE_CONFLICT, answers[4].Refusal.GetCode())
		require.Equal(s, answers[2].Response.Id, answers[3].Response.Id)
		require.Equal(s, earlier, answers[5].Response.Id)
		s.succeeds(answers[0].Response.Id)
		s.succeeds(answers[2].Response.Id)
		require.Len(s, call(s, &messages.ListWorkflowsRequest{}).Workflows, 3)
	})
}

func TestACallForTooManyIsRefusedWithItsLimit(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		submits := slices.Repeat([]*messages.SubmitRequest{submitOf("", batch("a", 1, 0))}, messages.MaxSubmits+1)
		require.ErrorContains(s, s.Do(s.Context(), &messages.SubmitManyRequest{Submits: submits}, ignore), "limit of 512")
		waits := &messages.WatchOutcomesRequest{Workflows: make([]int64, messages.MaxOutcomes+1)}
		require.ErrorContains(s, s.Do(s.Context(), waits, ignore), "limit of 4096")
	})
}

func TestEachOutcomeComesWhenItsWorkflowEndsWhoeverLeads(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			if c.Step == "bad" {
				return testkit.Exit{Code: 3}
			}
			return testkit.Exit{}
		}
		long, short, bad := s.submit(batch("long", 1, ages)), s.submit(batch("short", 1, time.Second)), s.submit(batch("bad", 1, time.Minute))
		const unknown = 99
		s.After(30*time.Second, s.RestartLeader)
		var order []int64
		last := map[int64]*messages.WatchOutcomesResponse_Answer{}
		request := &messages.WatchOutcomesRequest{Workflows: []int64{long, short, bad, unknown, short}, WithJobs: true}
		require.NoError(s, messages.Stream(s.Context(), s.Pool, request, func(response *messages.WatchOutcomesResponse) error {
			for _, answer := range response.Answers {
				if ended := answer.Response.GetStatus().GetEndedAt(); ended != nil {
					require.WithinDuration(s, ended.AsTime(), s.Now(), time.Second)
				} else if answer.Refusal == nil {
					continue
				}
				order, last[answer.Workflow] = append(order, answer.Workflow), answer
			}
			return nil
		}))
		require.Equal(s, []int64{unknown, short, bad, long}, order)
		require.Equal(s, messages.Refusal_CODE_NOT_FOUND, last[unknown].Refusal.Code)
		require.Equal(s, succeeded, last[short].Response.Jobs[0].State)
		require.Equal(s, s.jobs(bad)[0].Error, last[bad].Response.Jobs[0].Error)
	}, testkit.Workers(3))
}

// A leader of the first release ignores only_outcome, and sends only the jobs that finished after the version.
func TestAWatchForAnOutcomeCanBeResumedAsAnOrdinaryOne(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("first", 1, time.Second), batch("second", 1, ages))
		s.Advance(time.Minute)
		var responses []*messages.WatchResponse
		require.NoError(s, s.Do(s.Context(), &messages.WatchRequest{Workflow: ref(id), WithJobs: true, OnlyOutcome: true}, func(response proto.Message) error {
			responses = append(responses, response.(*messages.WatchResponse))
			return nil
		}))
		require.Len(s, responses, 2)
		require.Empty(s, responses[0].Jobs)
		require.Len(s, call(s, &messages.WatchRequest{Workflow: ref(id), WithJobs: true, AfterVersion: responses[0].Version}).Jobs, 2)
	}, testkit.Workers(2))
}

func TestAWatchHearsOfAWorkflowThatARebuildGivesUp(t *testing.T) {
	explore(t, func(s *scene) {
		doomed := s.submit(batch("doomed", 100, time.Second))
		s.PanicWhen(testkit.Workflow, func(any) bool { return true })
		status := call(s, &messages.WatchRequest{Workflow: ref(doomed), OnlyOutcome: true}).Status
		require.Contains(s, status.Reason, "panicked 3 times")
	})
}

func TestServeStillTakesWhatTheFirstReleaseDocumented(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		s.succeeds(s.submit(batch("job", 2, time.Second)))
		answerTo := func(request proto.Message) (response proto.Message) {
			require.NoError(s, s.Do(s.Context(), request, func(received proto.Message) error {
				response = received
				return nil
			}))
			return response
		}
		require.EqualValues(s, 2, answerTo(&wire.Tally{}).(*wire.Tally).Jobs.Succeeded)
		require.Equal(s, "w1", answerTo(&messages.WorkerInfo{Name: "w1"}).(*messages.WorkerInfo).Name)
		require.EqualValues(s, 7, answerTo(&messages.Settings{MaxTransfers: 7}).(*messages.Settings).MaxTransfers)
	})
}
