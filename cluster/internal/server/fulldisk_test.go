//go:build unix

package server

import (
	"context"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/cluster/internal/state/disk/disktest"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// stoppedClock fires no timer, so the actors commit only what they are asked to.
type stoppedClock struct{}

func (stoppedClock) Now() time.Time                     { return time.Now() }
func (stoppedClock) After(time.Duration, func()) func() { return func() {} }

func privateConfig(t *testing.T) Config {
	logger := hclog.NewNullLogger()
	rt := actors.Runtime{System: actors.NewSystem(logger), Clock: stoppedClock{}, Logger: logger}
	t.Cleanup(rt.System.Shutdown)
	return Config{Dir: t.TempDir(), Runtime: rt}
}

func openPrivate(t *testing.T) *Server {
	s, err := Open(t.Context(), privateConfig(t))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func submitOf(argument string) *messages.SubmitRequest {
	return &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{{Run: []string{"echo", argument}}}}}
}

func discard(proto.Message) error { return nil }

func requireDiskNamed(t *testing.T, s *Server, err error) {
	t.Helper()
	require.ErrorContains(t, err, syscall.EFBIG.Error())
	require.ErrorContains(t, err, filepath.Join(s.config.Dir, "muster-state", "log-"))
	require.Equal(t, messages.Refusal_CODE_UNAVAILABLE, messages.CodeOf(err))
}

func TestATermThatAFullDiskEndsRefusesItsRequestsByThatCause(t *testing.T) {
	if !disktest.InOwnProcess(t) {
		return
	}
	s, large := openPrivate(t), strings.Repeat("x", 100<<10)
	waiting, err := messages.Call(t.Context(), s, submitOf("no worker runs this"))
	require.NoError(t, err)
	defer disktest.Fill(t)()

	// The commit is not the actors', so all that they learn is that the term is over.
	watch := &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: waiting.Id}}
	requireDiskNamed(t, s, s.serve(t.Context(), watch, func(proto.Message) error {
		require.Error(t, s.commit(t.Context(), &wire.Write{Key: []byte("large"), Value: []byte(large)}))
		return nil
	}))

	// Each new term finds room for its first few bytes, and then none for the submit.
	retrier := client.Retrier{Life: context.Background(), Patience: time.Nanosecond, Logger: s.logger}
	requireDiskNamed(t, s, retrier.Do(t.Context(), submitOf(large), discard, s.serve))
	require.Error(t, s.healthy())
}

func TestAServerTooFullToBeginATermSaysSoAndRecovers(t *testing.T) {
	if !disktest.InOwnProcess(t) {
		return
	}
	s := openPrivate(t)
	require.NoError(t, s.Do(t.Context(), submitOf(strings.Repeat("x", 100<<10)), discard))
	free := disktest.Fill(t)
	requireDiskNamed(t, s, s.serve(t.Context(), submitOf("refused"), discard))
	require.NoError(t, s.await(t.Context(), func(now *leaderView) bool { return now.Term == nil }))
	requireDiskNamed(t, s, s.serve(t.Context(), submitOf("between terms"), discard))

	free()
	require.NoError(t, s.Do(t.Context(), submitOf("stored"), discard))
}
