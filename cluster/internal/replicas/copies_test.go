package replicas_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/replicas"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestAFrozenServerHoldsNobodyUpAndSmallFilesShareCalls(t *testing.T) {
	run(t, "abc", func(w *world) {
		var sends atomic.Int64
		thaw := make(chan struct{})
		w.intercept(func(ctx context.Context, to string, request proto.Message) error {
			if _, ok := request.(*protocol.SendCopiesRequest); ok && to == "b" {
				sends.Add(1)
			} else if to == "c" {
				select {
				case <-thaw:
				case <-ctx.Done():
				}
			}
			return ctx.Err()
		})
		w.lead("a", replicas.Config{})
		var contents []string
		for i := range 100 {
			contents = append(contents, fmt.Sprint("file ", i))
		}
		began := time.Now()
		w.submit(contents...)
		require.Zero(t, time.Since(began))
		require.Equal(t, "ab", w.holders("file 99"))
		require.Less(t, sends.Load(), int64(20))
		require.NotEmpty(t, w.leader.Problem("c"))

		close(thaw)
		time.Sleep(5 * time.Second)
		require.Equal(t, "abc", w.holders("file 99"))
		require.Empty(t, w.leader.Problem("c"))
		require.NoError(t, w.shelves["c"].Ready())
	})
}

func TestAFileIsNotSafeOnAMinority(t *testing.T) {
	run(t, "abc", func(w *world) {
		w.lead("a", replicas.Config{})
		w.intercept(func(ctx context.Context, _ string, request proto.Message) error {
			if _, ok := request.(*protocol.SendCopiesRequest); ok {
				time.Sleep(5 * time.Second)
			}
			return nil
		})
		hash := hashOf("x")
		request := &messages.SendFilesRequest{Pieces: []*messages.FilePiece{{Hash: hash[:], Size: 1, Data: []byte("x")}}}
		response, err := w.leader.Send(w.t.Context(), request)
		require.NoError(t, err)
		require.EqualValues(t, 1, response.GetLacking()[0].GetOffset(), "it has arrived, and is being copied")
		_, err = w.leader.Missing(w.t.Context(), []wire.Hash{hash})
		requireRefusal(t, err, messages.Refusal_CODE_UNAVAILABLE, "still copying 1 staged file")
		time.Sleep(time.Minute)

		w.down("b", "c")
		requireRefusal(t, w.trySend("y"), messages.Refusal_CODE_UNAVAILABLE, "at b: connection refused; at c: connection refused")
		w.intercept(func(context.Context, string, proto.Message) error {
			return messages.Refuse(messages.Refusal_CODE_INVALID, "this server has no such method")
		})
		requireRefusal(t, w.trySend("y"), messages.Refusal_CODE_CONFLICT, "the server at b cannot take files, so upgrade Muster on it")
	})
}

func TestALeaderThatWasAwayUsesTheOthersCopies(t *testing.T) {
	run(t, "abc", func(w *world) {
		large := strings.Repeat("large", 1<<20)
		w.down("c")
		w.lead("a", replicas.Config{})
		w.send("read", "checked", large)

		w.down("a")
		w.lead("c", replicas.Config{})
		require.NoError(t, w.read("read"))
		missing, err := w.leader.Missing(w.t.Context(), []wire.Hash{hashOf("checked"), hashOf(large), hashOf("never sent")})
		require.NoError(t, err)
		require.Equal(t, []wire.Hash{hashOf("never sent")}, missing)
		for _, content := range []string{"read", "checked", large} {
			require.Equal(t, "abc", w.holders(content))
		}

		requireRefusal(t, w.read("never sent"), messages.Refusal_CODE_UNAVAILABLE, "is unavailable: no server that answers has it, and a may")
		w.down()
		requireRefusal(t, w.read("never sent"), messages.Refusal_CODE_DATA_LOSS, "is lost")
	})
}

func TestDamagedCopiesAreReplaced(t *testing.T) {
	run(t, "abc", func(w *world) {
		w.lead("a", replicas.Config{})
		w.submit("read", "cut short", "passed on", "never read")
		time.Sleep(5 * time.Second)

		w.overwrite("a", "read", "reed")
		w.overwrite("b", "read", "reed")
		require.NoError(t, w.read("read"))

		w.overwrite("a", "cut short", "cut")
		w.send("cut short")

		w.overwrite("a", "passed on", "passed up")
		require.NoError(t, os.Remove(w.path("b", "passed on")))
		w.send("passed on")

		w.overwrite("b", "never read", "never reed")
		ctx, cancel := context.WithTimeout(w.t.Context(), time.Hour+time.Minute)
		defer cancel()
		w.shelves["b"].Scrub(ctx, hclog.NewNullLogger())
		for _, content := range []string{"read", "cut short", "passed on", "never read"} {
			require.Equal(t, "abc", w.holders(content), content)
		}
	})
}

func TestAJoinerHasEveryFileBeforeItVotes(t *testing.T) {
	run(t, "a", func(w *world) {
		w.lead("a", replicas.Config{})
		w.submit("needed")
		w.send("about to be needed")
		w.add("b", false, 0)
		done, err := w.leader.PrepareVoter(w.t.Context(), "b")
		require.NoError(t, err)
		require.Equal(t, "ab", w.holders("needed"))
		require.Equal(t, "ab", w.holders("about to be needed"))

		w.down("b")
		require.Error(t, w.trySend("while it is promoted"), "it may be a voter by the time that the answer arrives")
		done()
		w.send("after it has failed to join")

		w.add("c", false, 1)
		_, err = w.leader.PrepareVoter(w.t.Context(), "c")
		requireRefusal(t, err, messages.Refusal_CODE_CONFLICT, "at c: the file store is full")
		require.Contains(t, w.leader.Problem("c"), "has no room")
	})
}

func TestAServerHandsOverItsFilesBeforeItIsRemoved(t *testing.T) {
	run(t, "abc", func(w *world) {
		w.lead("a", replicas.Config{})
		w.submit("x")
		time.Sleep(5 * time.Second)
		require.NoError(t, os.Remove(w.path("a", "x")))
		require.NoError(t, os.Remove(w.path("b", "x")))
		c := w.Servers()[2]

		w.down("c")
		_, err := w.leader.PrepareRemoval(w.t.Context(), c, false)
		requireRefusal(t, err, messages.Refusal_CODE_CONFLICT, "may have the only copy of 1 staged file")
		done, err := w.leader.PrepareRemoval(w.t.Context(), c, false)
		require.NoError(t, err, "its disk may be gone for good")
		done()

		w.down()
		_, err = w.leader.PrepareRemoval(w.t.Context(), c, true)
		require.NoError(t, err)
		require.Equal(t, "abc", w.holders("x"))
	})
}
