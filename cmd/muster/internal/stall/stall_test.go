package stall

import (
	"context"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

const told = "muster: nothing has run for 5s: step \"fit\" needs 1 cpu\n"

// scene is a cluster with one step that waits, and a notice that watches it in virtual time.
type scene struct {
	*testing.T
	notice *Notice
	screen string
	status atomic.Pointer[messages.WorkflowStatus]
}

func (s *scene) Do(_ context.Context, request proto.Message, receive func(proto.Message) error) error {
	if _, ok := request.(*messages.WhyRequest); ok {
		return receive(&messages.WhyResponse{Waits: []*messages.Wait{{Step: "fit", Reason: "needs 1 cpu"}}})
	}
	return receive(&messages.GetWorkflowResponse{Status: s.status.Load()})
}

func (s *scene) change(counts *messages.Counts) {
	s.status.Store(&messages.WorkflowStatus{Id: 1, Counts: counts})
	s.notice.Update(s.status.Load())
}

func (s *scene) saidAfter(d time.Duration) string {
	time.Sleep(d)
	synctest.Wait()
	text, err := os.ReadFile(s.screen)
	require.NoError(s, err)
	return string(text)
}

func play(t *testing.T, story func(*scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{T: t, screen: filepath.Join(t.TempDir(), "screen")}
		file, err := os.Create(s.screen)
		require.NoError(t, err)
		defer func() { require.NoError(t, file.Close()) }()
		s.notice = Start(t.Context(), s, terminal.NewConsole(file, file), &target.Flags{}, 1)
		defer s.notice.Stop()
		s.change(&messages.Counts{Waiting: 9})
		story(s)
	})
}

func TestAWorkflowThatStandsStillIsExplainedOnceAfterFiveSeconds(t *testing.T) {
	play(t, func(s *scene) {
		require.Empty(s, s.saidAfter(4*time.Second))
		require.Equal(s, told, s.saidAfter(time.Second))
		s.change(&messages.Counts{Waiting: 8, Succeeded: 1})
		require.Equal(s, told, s.saidAfter(time.Hour))
	})
}

func TestTheFiveSecondsCountFromTheEndOfTheLastJob(t *testing.T) {
	play(t, func(s *scene) {
		s.change(&messages.Counts{Waiting: 8, Running: 1})
		require.Empty(s, s.saidAfter(time.Hour+3*time.Second))
		s.change(&messages.Counts{Waiting: 9})
		require.Empty(s, s.saidAfter(4*time.Second))
		s.change(&messages.Counts{Waiting: 8, Failed: 1})
		require.Empty(s, s.saidAfter(4*time.Second))
		require.Equal(s, told, s.saidAfter(time.Second))
	})
}

func TestAWatchThatHasFallenBehindIsNoStall(t *testing.T) {
	play(t, func(s *scene) {
		s.status.Store(&messages.WorkflowStatus{Id: 1, Counts: &messages.Counts{Waiting: 5, Succeeded: 4}})
		require.Empty(s, s.saidAfter(time.Minute))
	})
}

func TestAJobThatIsHandedStraightBackHasNotRun(t *testing.T) {
	play(t, func(s *scene) {
		for range 4 {
			require.Empty(s, s.saidAfter(time.Second))
			s.change(&messages.Counts{Waiting: 8, Running: 1})
			require.Empty(s, s.saidAfter(10*time.Millisecond))
			s.change(&messages.Counts{Waiting: 9})
		}
		require.Equal(s, told, s.saidAfter(time.Second))
	})
}
