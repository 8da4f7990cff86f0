package logread

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

const (
	alphabet = "abcdefghij"
	patience = time.Minute
)

// servers holds the alphabet. Each letter lies on the server named at its place in holders, or nowhere for a '-'.
type servers struct {
	holders string
	backAt  map[string]time.Time
	// released has it name the servers that are down only in its message.
	released bool
}

func (s *servers) down(name string, length time.Duration) *servers {
	if s.backAt == nil {
		s.backAt = map[string]time.Time{}
	}
	s.backAt[name] = time.Now().Add(length)
	return s
}

func (s *servers) try(_ context.Context, request *messages.ReadLogRequest, receive func(*messages.ReadLogResponse) error) error {
	end, missing := int64(len(alphabet)), false
	if request.Size > 0 {
		end = request.Size
	}
	for i := request.Offset; i < end; i++ {
		if holder := s.holders[i : i+1]; holder == "-" || time.Now().Before(s.backAt[holder]) {
			missing = true
		} else if err := receive(&messages.ReadLogResponse{Data: []byte{alphabet[i]}, NextOffset: i + 1}); err != nil {
			return err
		}
	}
	if !missing {
		return nil
	}
	refusal := messages.Refuse(messages.Refusal_CODE_DATA_LOSS, "a part is missing")
	for name, backAt := range s.backAt {
		switch {
		case !time.Now().Before(backAt):
		case s.released:
			refusal.Message += "; the server at " + name + " is down"
		default:
			refusal.Unreached = append(refusal.Unreached, name)
		}
	}
	return refusal
}

func (s *servers) read(ctx context.Context, r Reader) (text string, took time.Duration, err error) {
	start := time.Now()
	err = r.Read(ctx, s.try, &messages.ReadLogRequest{Size: int64(len(alphabet))}, func(piece *messages.ReadLogResponse) error {
		text += string(piece.Data)
		return nil
	})
	return text, time.Since(start), err
}

func newReader() Reader { return Reader{Patience: patience, Outages: &Outages{}} }

func TestAPartWhoseServerRestartsIsWaitedForInItsPlace(t *testing.T) {
	for _, holders := range []string{"AAAAAAAAAA", "AAABBBBBBB", "BBBAAABBBB", "BBBBBBBAAA", "ABABABABAB"} {
		for _, released := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				cluster := (&servers{holders: holders, released: released}).down("A", patience/2)
				text, _, err := cluster.read(t.Context(), newReader())
				require.NoError(t, err, holders)
				require.Equal(t, alphabet, text, holders)
			})
		}
	}
}

func TestWhatIsLostIsReportedAtOnceAfterTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text, took, err := (&servers{holders: "A--AA-AAA-"}).read(t.Context(), newReader())
		require.Equal(t, "adeghi", text)
		require.Zero(t, took)
		require.Equal(t, messages.Refusal_CODE_DATA_LOSS, messages.CodeOf(err))
		require.ErrorContains(t, err, "more is missing")
	})
}

func TestALossIsReportedEvenIfAnotherPartWasWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text, _, err := (&servers{holders: "B-BAAABBBB"}).down("A", time.Second).read(t.Context(), newReader())
		require.Equal(t, "acdefghij", text)
		require.Equal(t, messages.Refusal_CODE_DATA_LOSS, messages.CodeOf(err))
	})
}

func TestAServerThatStaysDownIsWaitedForOnceAndAnotherStillIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, cluster := newReader(), (&servers{holders: "BBAABBAABB"}).down("A", 24*time.Hour)
		for _, wait := range []time.Duration{patience, 0, 0} {
			text, took, err := cluster.read(t.Context(), r)
			require.Equal(t, "abefij", text)
			require.Equal(t, wait, took)
			require.Equal(t, messages.Refusal_CODE_DATA_LOSS, messages.CodeOf(err))
		}
		cluster.holders = "BBBBBBBBBB"
		text, _, err := cluster.down("B", patience/2).read(t.Context(), r)
		require.NoError(t, err)
		require.Equal(t, alphabet, text)
	})
}

func TestEachRestartOfAServerGetsTheWholePatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, cluster := newReader(), &servers{holders: "BBAABBAABB"}
		for range 3 {
			_, _, err := cluster.down("A", patience*3/4).read(t.Context(), r)
			require.NoError(t, err)
		}
	})
}

func TestAWaitCanBeEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := (&servers{holders: "BBAABBBBBB"}).down("A", time.Hour)
		r := newReader()
		r.Waiting = func(_ error, waited time.Duration) bool { return waited < time.Second }
		text, took, err := cluster.read(t.Context(), r)
		require.Equal(t, "abefghij", text)
		require.Less(t, took, time.Second+longestPause)
		require.Equal(t, messages.Refusal_CODE_DATA_LOSS, messages.CodeOf(err))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		text, _, err = cluster.read(ctx, newReader())
		require.Equal(t, "ab", text)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestTheReceiversErrorEndsTheReadWhateverItLooksLike(t *testing.T) {
	own := errors.Join(messages.Refuse(messages.Refusal_CODE_DATA_LOSS, "the server at A is down"))
	err := newReader().Read(t.Context(), (&servers{holders: "AAAAAAAAAA"}).try, &messages.ReadLogRequest{},
		func(*messages.ReadLogResponse) error { return own })
	require.Same(t, own, err)
}
