package output

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

// restarting is a cluster of the first release. Its even jobs' output lies on a server that is down until backAt.
type restarting struct {
	farCluster
	backAt time.Time
}

func (c *restarting) Do(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
	if read, ok := request.(*messages.ReadLogRequest); ok && read.Attempt%2 == 0 && time.Now().Before(c.backAt) {
		return messages.Refuse(messages.Refusal_CODE_DATA_LOSS, "2 bytes of the log cannot be read: the server at lab1:7460 is down")
	}
	return c.farCluster.Do(ctx, request, receive)
}

const waiting = "muster: waiting for output, for up to 1m0s in all (--output-wait): 2 bytes of the log cannot be read: the server at lab1:7460 is down\n"

func TestOnlyALongWaitForOutputIsMentioned(t *testing.T) {
	for away, want := range map[time.Duration]string{time.Second: "1\n2\n3\n4\n", 30 * time.Second: "1\n" + waiting + "2\n3\n4\n"} {
		synctest.Test(t, func(t *testing.T) {
			printer, printed := printTo(t, &restarting{farCluster{jobs: 4}, time.Now().Add(away)})
			printer.Patience = time.Minute
			require.NoError(t, printAll(t.Context(), printer))
			require.NoError(t, printer.Err())
			require.Equal(t, want, printed())
		})
	}
}

func TestAServerThatStaysDownCostsOneWaitAndEveryLossIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		printer, printed := printTo(t, &restarting{farCluster{jobs: 3 * windowLogs}, start.Add(24 * time.Hour)})
		printer.Patience = time.Minute
		require.NoError(t, printAll(t.Context(), printer))
		require.Less(t, time.Since(start), 2*time.Minute)
		require.ErrorContains(t, printer.Err(), "3,072 jobs is missing")
		require.Contains(t, printed(), "muster: job 2 of s: 2 bytes of the log cannot be read")
		require.True(t, strings.HasSuffix(printed(), "\n6141\n6143\n"))
	})
}

func TestAnInterruptEndsTheWaitForOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		interrupted, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		printer, _ := printTo(t, &restarting{farCluster{jobs: 4}, start.Add(time.Hour)})
		printer.Patience, printer.Hurry = time.Hour, interrupted.Done()
		require.NoError(t, printAll(t.Context(), printer))
		require.Less(t, time.Since(start), time.Minute)
		require.ErrorContains(t, printer.Err(), "2 jobs is missing")
	})
}

// script is a cluster with one log, which is sent in these pieces. Those in capitals went to stderr.
type script []string

func (s script) Do(_ context.Context, request proto.Message, receive func(proto.Message) error) error {
	var end int64
	for _, piece := range s {
		end += int64(len(piece))
		if end <= request.(*messages.ReadLogRequest).Offset {
			continue
		}
		if err := receive(&messages.ReadLogResponse{Stderr: piece != strings.ToLower(piece), Data: []byte(piece), NextOffset: end}); err != nil {
			return err
		}
	}
	return nil
}

func TestALogKeepsItsStreamsWhetherOrNotItFitsItsRoom(t *testing.T) {
	for _, filler := range []string{"x", strings.Repeat("x", 2*unsizedAhead)} {
		printer, printed := printTo(t, script{"A", "b", filler, "C", "D", "e"})
		var stdout strings.Builder
		printer.Console.Stdout = &stdout
		lost := &messages.Attempt{Id: 1, Outcome: messages.Outcome_OUTCOME_LOST}
		require.NoError(t, printer.Print(t.Context(), job(1, messages.State_STATE_FAILED), lost))
		require.NoError(t, printer.Flush())
		require.Equal(t, "ACD", printed())
		require.Equal(t, "b"+filler+"e", stdout.String())
	}
}
