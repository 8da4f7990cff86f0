package output

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// chatty is a cluster with one job, which never ends and always has a new line.
type chatty struct{}

func (chatty) Do(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
	switch request := request.(type) {
	case *messages.ListJobsRequest:
		return receive(&messages.ListJobsResponse{Jobs: []*messages.Job{job(1, messages.State_STATE_RUNNING)}})
	case *messages.ReadLogRequest:
		return receive(&messages.ReadLogResponse{Data: []byte("\n"), NextOffset: request.Offset + 1})
	}
	<-ctx.Done()
	return ctx.Err()
}

// pager takes a write only when the test receives it.
type pager chan struct{}

func (p pager) Write(data []byte) (int, error) {
	p <- struct{}{}
	return len(data), nil
}

func TestFollowingGoesOnSoonAfterItsReaderHasPaused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		screen, ended := make(pager), make(chan error)
		printer := &Printer{Client: chatty{}, Console: &terminal.Console{Stdout: screen}}
		go func() { ended <- printer.Follow(ctx, Selection{}, 0) }()

		<-time.After(time.Hour)
		<-screen
		resumed := time.Now()
		<-screen
		stop()
		require.ErrorIs(t, <-ended, context.Canceled)
		require.Less(t, time.Since(resumed), time.Minute)
	})
}
