package replicas_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/replicas"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// swept is long enough for a lease to run out and a round to follow.
const swept = lease + 2*time.Minute

func TestAFileStaysWhileItIsNeededOrAboutToBe(t *testing.T) {
	run(t, "abc", func(w *world) {
		w.lead("a", replicas.Config{})
		w.submit("needed")
		var ended atomic.Bool
		w.leader.HoldWhile(1, []wire.Hash{hashOf("an output")}, func() bool { return !ended.Load() })
		w.send("asked again", "an output", "spare")
		w.change(func() { w.reuses[hashOf("spare")], w.reuses[hashOf("needed")] = true, true })
		time.Sleep(lease - time.Second)
		require.Equal(t, "abc", w.holders("spare"))
		w.send("asked again")

		time.Sleep(2 * time.Minute)
		require.Empty(t, w.holders("spare"))
		w.change(func() { require.Equal(t, map[wire.Hash]bool{hashOf("needed"): true}, w.reuses) })
		for _, content := range []string{"needed", "asked again", "an output"} {
			require.Equal(t, "abc", w.holders(content), content)
		}

		ended.Store(true)
		resume := w.leader.Pause()
		time.Sleep(swept)
		require.Equal(t, "abc", w.holders("an output"), "a backup is running")
		resume()
		time.Sleep(2 * time.Minute)
		require.Empty(t, w.holders("an output"))
		require.Equal(t, "abc", w.holders("needed"))

		var surveys int
		w.change(func() { surveys = w.surveys })
		time.Sleep(time.Hour)
		w.change(func() { require.LessOrEqual(t, w.surveys, surveys+1, "an idle cluster lists nothing") })
	})
}

func TestALeaseOutlastsAChangeOfLeaderAndAnOutage(t *testing.T) {
	run(t, "abc", func(w *world) {
		w.lead("a", replicas.Config{})
		w.send("x")
		time.Sleep(time.Minute)
		w.lead("b", replicas.Config{})
		time.Sleep(lease - time.Minute)
		w.change(func() { w.stuck = true })
		time.Sleep(swept)
		require.Equal(t, "abc", w.holders("x"))
		w.change(func() { w.stuck = false })
		time.Sleep(3 * time.Minute)
		require.Empty(t, w.holders("x"))
	})
}

func TestAPrivateNodeSweepsAsItStarts(t *testing.T) {
	run(t, "a", func(w *world) {
		w.lead("a", replicas.Config{Private: true})
		w.send("x")
		require.Equal(t, "a", w.holders("x"))
		w.lead("a", replicas.Config{Private: true})
		require.Empty(t, w.holders("x"))
	})
}

func TestALateOrderRemovesNothing(t *testing.T) {
	for name, meanwhile := range map[string]func(w *world){
		"of the same leader":  func(*world) {},
		"of a deposed leader": func(w *world) { w.lead("c", replicas.Config{}) },
		"to a server that has been restarted": func(w *world) {
			w.change(func() { w.shelves["b"] = replicas.NewShelf("b", w.depots["b"], true) })
			w.depose()
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, "abc", func(w *world) {
				orders := make(chan proto.Message, 100)
				w.intercept(func(_ context.Context, to string, request proto.Message) error {
					if _, ok := request.(*protocol.RemoveCopiesRequest); ok && to == "b" {
						orders <- request
						return errors.New("no answer")
					}
					return nil
				})
				w.lead("a", replicas.Config{})
				w.send("x")
				late := <-orders
				require.Equal(t, "b", w.holders("x"))
				w.submit("x")
				require.Equal(t, "abc", w.holders("x"))
				meanwhile(w)
				synctest.Wait()

				w.intercept(nil)
				require.Error(t, w.Call(w.t.Context(), "b", late, func(proto.Message) error { return nil }))
				require.Equal(t, "abc", w.holders("x"))
			})
		})
	}
}

func TestAQuestionWaitsForAnOrderThatIsOnItsWay(t *testing.T) {
	run(t, "abc", func(w *world) {
		ordered := make(chan struct{}, 2)
		w.intercept(func(_ context.Context, _ string, request proto.Message) error {
			if _, ok := request.(*protocol.RemoveCopiesRequest); ok {
				ordered <- struct{}{}
				time.Sleep(time.Second)
			}
			return nil
		})
		w.lead("a", replicas.Config{})
		w.send("x")
		<-ordered
		require.Equal(t, "bc", w.holders("x"))
		missing, err := w.leader.Missing(w.t.Context(), []wire.Hash{hashOf("x")})
		require.NoError(t, err)
		require.Len(t, missing, 1)
	})
}

func TestAFileThatIsAskedAboutDuringARoundStays(t *testing.T) {
	run(t, "abc", func(w *world) {
		w.lead("a", replicas.Config{})
		w.send("x")
		time.Sleep(lease)
		listing := make(chan struct{}, 100)
		w.intercept(func(_ context.Context, _ string, request proto.Message) error {
			if _, ok := request.(*protocol.ListCopiesRequest); ok {
				listing <- struct{}{}
				time.Sleep(10 * time.Second)
			}
			return nil
		})
		<-listing
		missing, err := w.leader.Missing(w.t.Context(), []wire.Hash{hashOf("x")})
		require.NoError(t, err)
		require.Empty(t, missing)
		time.Sleep(time.Minute)
		require.Equal(t, "abc", w.holders("x"))
	})
}

func TestSpareFilesGiveWayInAFullStore(t *testing.T) {
	run(t, "", func(w *world) {
		content := func(letter string) string { return strings.Repeat(letter, 10_000) }
		w.add("a", true, 35_000)
		w.lead("a", replicas.Config{SpareBytes: 1 << 30})
		w.submit(content("n"))
		w.send(content("1"), content("2"))
		requireRefusal(t, w.trySend(content("3")), messages.Refusal_CODE_CONFLICT, "the file store is full")

		time.Sleep(time.Minute)
		w.send(content("1"))
		time.Sleep(swept)
		w.send(content("3"))
		require.Empty(t, w.holders(content("2")))
		require.Equal(t, "a", w.holders(content("1")))
		require.Equal(t, "a", w.holders(content("n")))
	})
}

func TestTheLeaderAloneSweepsAStoreThatAllShare(t *testing.T) {
	run(t, "abc", func(w *world) {
		w.intercept(func(_ context.Context, to string, request proto.Message) error {
			t.Errorf("%s was sent a %T", to, request)
			return nil
		})
		w.lead("a", replicas.Config{Shared: true})
		began := time.Now()
		w.submit("needed")
		require.Equal(t, 5*time.Second, time.Since(began), "the last order of an earlier leader had to expire")
		w.send("spare")
		time.Sleep(swept)
		require.Equal(t, "a", w.holders("needed"))
		require.Empty(t, w.holders("spare"))
		require.Empty(t, w.leader.Problem("b"))
	})
}

// slowRemover is a store that goes on with a removal after its caller has given up, as a bucket does.
type slowRemover struct {
	filestore.Store
	ordered chan struct{}
}

func (s slowRemover) Remove(ctx context.Context, hashes []wire.Hash) error {
	time.AfterFunc(20*time.Second, func() { _ = s.Store.Remove(context.Background(), hashes) })
	s.ordered <- struct{}{}
	<-ctx.Done()
	return ctx.Err()
}

func TestAFileIsNotPromisedWhileASharedStoreMayStillRemoveIt(t *testing.T) {
	run(t, "a", func(w *world) {
		store := slowRemover{w.depots["a"].Store(), make(chan struct{}, 100)}
		w.shelves["a"] = replicas.NewShelf("a", filestore.NewDepot(w.dirs["a"], store, filestore.Config{}), true)
		w.lead("a", replicas.Config{Shared: true})
		w.send("x")
		<-store.ordered
		w.submit("x")
		time.Sleep(swept)
		require.Equal(t, "a", w.holders("x"))
	})
}

func TestSpareFilesStayWhenAFileCouldNeverFit(t *testing.T) {
	run(t, "", func(w *world) {
		w.add("a", true, 35_000)
		w.lead("a", replicas.Config{SpareBytes: 1 << 30})
		w.send("spare")
		time.Sleep(swept)
		requireRefusal(t, w.trySend(strings.Repeat("x", 35_001)), messages.Refusal_CODE_CONFLICT, "the file store is full")
		require.Equal(t, "a", w.holders("spare"))
	})
}

func TestRecordsForReuseKeepToTheirBoundWhileAServerIsDown(t *testing.T) {
	run(t, "abc", func(w *world) {
		w.down("c")
		w.change(func() { w.reuses[hashOf("perhaps on c")] = true })
		w.lead("a", replicas.Config{})
		time.Sleep(swept)
		w.change(func() {
			require.NotZero(t, w.trims)
			require.Len(t, w.reuses, 1)
		})
	})
}
