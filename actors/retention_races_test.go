package actors_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// slowDisk leaves requests plenty of time to meet each other's commits.
const slowDisk = 100 * time.Millisecond

var withSlowDisk = testkit.Latency(time.Millisecond, slowDisk)

// rest waits in a task, which cannot call Advance.
func (s *scene) rest(d time.Duration) {
	rested := false
	s.After(d, func() { rested = true })
	s.Await("a rest", func() bool { return rested })
}

// race runs clients side by side. They start at the same instant for some seeds, and within a commit for the others.
func (s *scene) race(clients ...func()) {
	spread := time.Duration(s.Rand().IntN(2)) * slowDisk
	left := len(clients)
	for _, client := range clients {
		s.Go(func() {
			s.rest(time.Duration(s.Rand().Float64() * float64(spread)))
			client()
			left--
		})
	}
	s.Await("the clients", func() bool { return left == 0 })
}

// observe shows see each message that an actor of this kind is about to get.
func (s *scene) observe(kind testkit.ActorKind, see func(message any)) {
	s.PanicWhen(kind, func(message any) bool {
		see(message)
		return false
	})
}

// awaitMessage returns once an actor of this kind has got a message that matches.
func (s *scene) awaitMessage(kind testkit.ActorKind, matches func(message any) bool) {
	seen := false
	s.observe(kind, func(message any) { seen = seen || matches(message) })
	s.Await("a message", func() bool { return seen })
}

// exploreRace runs a scenario that says whether a removal won its race, and demands that each side wins for some seed.
func exploreRace(t *testing.T, scenario func(*scene) (removed bool), options ...testkit.Option) {
	t.Helper()
	winners := map[bool]bool{}
	exploreAllSeeds(t, 30, func(s *scene) { winners[scenario(s)] = true }, append(options, withSlowDisk)...)
	if os.Getenv("MUSTER_SEED") == "" {
		require.Len(t, winners, 2)
	}
}

// failedOnce gives a workflow that has failed, and that succeeds if it is retried.
func (s *scene) failedOnce() int64 {
	s.behave = failing("job")
	id := s.submit(batch("job", 1, time.Second))
	require.Equal(s, failed, s.wait(id).State)
	s.behave = nil
	return id
}

func (s *scene) tryRetry(id int64) error {
	_, err := messages.Call(s.Context(), s.Pool, &messages.RetryRequest{Workflow: ref(id)})
	return err
}

func (s *scene) trySubmit(w *messages.Workflow) (*messages.SubmitResponse, error) {
	return messages.Call(s.Context(), s.Pool, &messages.SubmitRequest{Workflow: w})
}

func TestOfAForgetAndARetryExactlyOneTakesEffect(t *testing.T) {
	exploreRace(t, func(s *scene) bool {
		id := s.failedOnce()
		var forgetErr, retryErr error
		s.race(func() { forgetErr = s.forget(id) }, func() { retryErr = s.tryRetry(id) })
		if forgetErr == nil {
			require.Equal(s, messages.Refusal_CODE_FORGOTTEN, messages.CodeOf(retryErr))
			return true
		}
		require.ErrorContains(s, forgetErr, "has not ended")
		require.NoError(s, retryErr)
		s.succeeds(id)
		return false
	})
}

func TestAWorkflowThatIsRetriedAsItExpiresIsKeptWholeOrGone(t *testing.T) {
	exploreRace(t, func(s *scene) bool {
		id := s.failedOnce()
		// It expires between this tick and the next, which comes a second later.
		s.awaitMessage(testkit.Retention, actors.IsRetentionTick)
		s.Advance(time.Second - slowDisk/2)
		var err error
		s.race(func() { err = s.tryRetry(id) })
		if err != nil {
			require.Equal(s, messages.Refusal_CODE_FORGOTTEN, messages.CodeOf(err))
			return true
		}
		s.succeeds(id)
		return false
	}, keeping(time.Second))
}

func TestOfAForgetAndASubmitThatIsAfterItExactlyOneTakesEffect(t *testing.T) {
	exploreRace(t, func(s *scene) bool {
		first := s.submit(batch("first", 1, time.Second))
		s.succeeds(first)
		var second *messages.SubmitResponse
		var forgetErr, submitErr error
		s.race(func() { forgetErr = s.forget(first) }, func() {
			second, submitErr = s.trySubmit(&messages.Workflow{After: []int64{first}, Steps: []*messages.Step{batch("second", 1, time.Second)}})
		})
		if forgetErr == nil {
			require.ErrorContains(s, submitErr, "workflow 1 has been forgotten")
			return true
		}
		require.ErrorContains(s, forgetErr, "workflow 2 is after workflow 1")
		require.NoError(s, submitErr)
		s.succeeds(second.Id)
		return false
	})
}

func TestAKeyThatIsReusedWhileItsWorkflowIsBeingForgottenMakesANewOne(t *testing.T) {
	explore(t, func(s *scene) {
		request := &messages.SubmitRequest{Key: "k", Workflow: &messages.Workflow{Steps: []*messages.Step{batch("job", 1, time.Second)}}}
		id := call(s, request).Id
		s.succeeds(id)
		s.Go(func() { require.NoError(s, s.forget(id)) })
		s.awaitMessage(testkit.Journal, actors.Removes)
		again := call(s, request)
		require.False(s, again.Existing)
		s.succeeds(again.Id)
		require.Equal(s, again.Id, call(s, request).Id)
	}, withSlowDisk)
}

func TestTwoRetriesAtOnceReviveAWorkflowOnce(t *testing.T) {
	exploreSeeds(t, 20, func(s *scene) {
		id := s.failedOnce()
		var revived int64
		retry := func() {
			jobs := s.retry(id)
			revived += jobs
		}
		s.race(retry, retry)
		s.succeeds(id)
		require.EqualValues(s, 1, revived)
		require.Len(s, s.ran, 2)
	}, withSlowDisk)
}

// nearExpiry returns just before the tick at which an upload from the start of the run expires.
func (s *scene) nearExpiry() {
	s.Advance(23*time.Hour + 30*time.Minute)
	s.awaitMessage(testkit.Retention, actors.IsRetentionTick)
	s.Advance(time.Hour - slowDisk/2)
}

func TestAnUploadThatIsClaimedAsItExpiresIsKeptWholeOrRefused(t *testing.T) {
	exploreRace(t, func(s *scene) bool {
		s.Advance(time.Minute)
		step := s.uploaded("table", 3)
		s.nearExpiry()
		var response *messages.SubmitResponse
		var err error
		s.race(func() { response, err = s.trySubmit(&messages.Workflow{Steps: []*messages.Step{step}}) })
		if err != nil {
			require.ErrorContains(s, err, "0 rows of 0 columns have arrived")
			return true
		}
		s.succeeds(response.Id)
		s.Advance(2 * time.Hour)
		require.Equal(s, "table", s.jobs(response.Id)[2].Params[0].Value)
		return false
	}, slowly(&messages.Settings{}))
}

func TestAnUploadThatGrowsAsItExpiresIsKeptWholeOrRefused(t *testing.T) {
	exploreRace(t, func(s *scene) bool {
		s.Advance(time.Minute)
		step := s.uploaded("table", 3)
		s.nearExpiry()
		var err error
		s.race(func() {
			_, err = messages.Call(s.Context(), s.Pool, &messages.UploadRequest{Id: "table", FirstRow: 3, Values: []string{"last"}})
		})
		if err != nil {
			require.ErrorContains(s, err, "the upload has 0 rows")
			return true
		}
		s.Advance(time.Minute)
		step.Each.Sources[0].Upload.Rows = 4
		s.succeeds(s.submit(step))
		return false
	}, slowly(&messages.Settings{}))
}

func TestOfAClaimAndAPieceThatGrowsTheUploadExactlyOneTakesEffect(t *testing.T) {
	exploreSeeds(t, 20, func(s *scene) {
		step := s.uploaded("table", 3)
		var submitErr, pieceErr error
		s.race(func() { _, submitErr = s.trySubmit(&messages.Workflow{Steps: []*messages.Step{step}}) }, func() {
			_, pieceErr = messages.Call(s.Context(), s.Pool, &messages.UploadRequest{Id: "table", FirstRow: 3, Values: []string{"last"}})
		})
		if submitErr == nil {
			require.ErrorContains(s, pieceErr, "cannot grow")
		} else {
			require.ErrorContains(s, submitErr, "but 4 rows")
			require.NoError(s, pieceErr)
		}
	}, withSlowDisk)
}
