package virtualtest

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// recite logs that many numbered lines, ten a second.
var recite = cluster.Func("recite", func(ctx context.Context, lines int) (int, error) {
	for line := range lines {
		cluster.Log(ctx).Info(fmt.Sprintf("<%d>", line))
		time.Sleep(100 * time.Millisecond)
	}
	return lines, nil
})

// logWhile runs recite, and meanwhile does something to the cluster. It gives the request for the whole log.
func (w *World) logWhile(client cluster.Client, lines int, meanwhile func()) *messages.ReadLogRequest {
	future, err := recite.Submit(w.Ctx, client, lines)
	require.NoError(w.T, err)
	meanwhile()
	_, err = future.Wait(w.Ctx)
	require.NoError(w.T, err)
	page, err := messages.Call(w.Ctx, client, &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: future.ID()}})
	require.NoError(w.T, err)
	require.Len(w.T, page.Jobs[0].Attempts, 1)
	attempt := page.Jobs[0].Attempts[0]
	return &messages.ReadLogRequest{Workflow: future.ID(), Attempt: attempt.Id, Size: attempt.LogBytes}
}

// readDuringRestart has read read while a server is away for that long, and gives all that it received.
func (w *World) readDuringRestart(s *Server, away time.Duration, read func(receive func(*messages.ReadLogResponse) error) error) string {
	s.Stop()
	var text strings.Builder
	done := make(chan error, 1)
	go func() {
		done <- read(func(piece *messages.ReadLogResponse) error {
			text.Write(piece.Data)
			return nil
		})
	}()
	time.Sleep(away)
	s.Start()
	require.NoError(w.T, <-done)
	return text.String()
}

func TestALogWrittenAndReadThroughRestartsIsWhole(t *testing.T) {
	Run(t, func(w *World) {
		const lines = 200
		servers := w.Cluster(3)
		w.Work("w", recite)
		client := w.Connect("c")
		request := w.logWhile(client, lines, func() {
			for range 3 {
				time.Sleep(3 * time.Second)
				leader, _ := w.Leader()
				leader.Stop()
				time.Sleep(time.Second)
				leader.Start()
			}
		})

		patient := &cluster.LogReader{OutputWait: time.Minute}
		for _, s := range servers {
			// A plain call, as a released client makes it, outlasts a quick restart.
			plain := w.readDuringRestart(s, time.Second, func(receive func(*messages.ReadLogResponse) error) error {
				return messages.Stream(w.Ctx, client, request, receive)
			})
			require.Len(t, plain, int(request.Size))
			require.Equal(t, lines, strings.Count(plain, "<"))
			require.Equal(t, plain, w.readDuringRestart(s, 30*time.Second, func(receive func(*messages.ReadLogResponse) error) error {
				return patient.Read(w.Ctx, client, request, receive)
			}))
			time.Sleep(time.Minute)
		}
	})
}
