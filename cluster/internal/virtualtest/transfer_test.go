package virtualtest

import (
	"bytes"
	"crypto/sha256"
	"io"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/internal/network/virtual"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
)

// parcel is the content of one file, to be sent and fetched.
type parcel []byte

func (p parcel) files() []transfer.File {
	return []transfer.File{{Hash: sha256.Sum256(p), Size: int64(len(p)), Name: "parcel"}}
}

func (p parcel) push(w *World, to cluster.Client) error {
	open := func(_ transfer.File, offset int64) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(p[offset:])), nil
	}
	return transfer.Push(w.Ctx, transfer.SendTo(to), p.files(), open, transfer.Options{})
}

// nowhere drops what is fetched. Its hash is checked all the same.
type nowhere struct{ io.Writer }

func (nowhere) Keep() error { return nil }
func (nowhere) Discard()    {}

func (p parcel) pull(w *World, from cluster.Client) error {
	create := func(transfer.File) (transfer.Target, error) { return nowhere{io.Discard}, nil }
	return transfer.Pull(w.Ctx, transfer.ReadFrom(from), p.files(), create, transfer.Options{})
}

// longestCallDuring makes small calls on the client's connection, where they cannot overtake what is already on its way.
// That is how a heartbeat fares on a network with one queue for all connections.
func (w *World) longestCallDuring(client cluster.Client, do func() error) (longest, took time.Duration) {
	start, done := time.Now(), make(chan error, 1)
	go func() {
		err := do()
		took = time.Since(start)
		done <- err
	}()
	for {
		select {
		case err := <-done:
			require.NoError(w.T, err)
			return longest, took
		case <-time.After(300 * time.Millisecond):
		}
		asked := time.Now()
		_, err := messages.Call(w.Ctx, client, &messages.ListWorkersRequest{})
		require.NoError(w.T, err)
		longest = max(longest, time.Since(asked))
	}
}

func TestATransferFillsASlowLinkAndHoldsUpNothingOnIt(t *testing.T) {
	for _, path := range []virtual.Path{poorPath, {Rate: 1_000_000, Delay: 10 * time.Millisecond}} {
		Run(t, func(w *World) {
			w.farWorker(total)
			w.Net.Set("far", "s1", path)
			client := w.Connect("far")
			// It could be compressed to nothing, so the time shows that it is not.
			content := make(parcel, 30*min(path.Rate, 200_000))
			crossing := time.Duration(len(content)/path.Rate) * time.Second
			for _, move := range []func(*World, cluster.Client) error{content.push, content.pull} {
				longest, took := w.longestCallDuring(client, func() error { return move(w, client) })
				t.Log(path, longest, took, crossing)
				assert.Less(t, longest, 4*path.Delay+600*time.Millisecond)
				assert.Greater(t, took, crossing)
				assert.Less(t, took, crossing*5/4)
			}
			w.requireLinksHeld()
		})
	}
}

func TestATransferGoesOnAfterAResetAndARestart(t *testing.T) {
	Run(t, func(w *World) {
		server := w.Cluster(1)[0]
		w.Net.Set("laptop", "s1", virtual.Path{Rate: 200_000, Delay: time.Millisecond})
		client, content := w.Connect("laptop"), parcel(noise(3_000_000))
		for _, move := range []func(*World, cluster.Client) error{content.push, content.pull} {
			var moving sync.WaitGroup
			moving.Go(func() { assert.NoError(t, move(w, client)) })
			time.Sleep(5 * time.Second)
			w.Net.Reset("laptop", "s1")
			time.Sleep(5 * time.Second)
			server.Stop()
			server.Start()
			moving.Wait()
		}
		assert.Less(t, w.Net.Carried("laptop", "s1"), int64(3_400_000))
		assert.Less(t, w.Net.Carried("s1", "laptop"), int64(3_400_000))
	})
}

func TestATransferThroughAFollowerOutlastsItsLeader(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		leader, followers := w.Leader()
		w.SetServers(virtual.Path{Rate: 500_000, Delay: time.Millisecond})
		content := parcel(noise(2_000_000))
		var moving sync.WaitGroup
		moving.Go(func() { assert.NoError(t, content.push(w, followers[0].Node)) })
		time.Sleep(2 * time.Second)
		leader.Stop()
		moving.Wait()
		for _, follower := range followers {
			require.NoError(t, content.pull(w, follower.Node))
		}
	})
}

func TestAPrivateNodeStoresFilesWithinItsLimitAndItsDirectoryGivesThem(t *testing.T) {
	Run(t, func(w *World) {
		dir, content := t.TempDir(), parcel(noise(100_000))
		node, err := cluster.Open(w.On("here"), cluster.Config{Dir: dir, NoWorker: true, NoSocket: true, FilesSize: 150_000})
		require.NoError(t, err)
		assert.NoDirExists(t, filepath.Join(dir, "files"))
		assert.NoError(t, content.push(w, node))
		assert.ErrorContains(t, parcel(noise(200_000)).push(w, node), "raise --files-size")
		require.NoError(t, node.Close())

		archive, err := cluster.Inspect(dir)
		require.NoError(t, err)
		assert.NoError(t, content.pull(w, archive))
		assert.Equal(t, messages.Refusal_CODE_DATA_LOSS, messages.CodeOf(parcel("other").pull(w, archive)))
		assert.Equal(t, messages.Refusal_CODE_CONFLICT, messages.CodeOf(content.push(w, archive)))
		require.NoError(t, archive.Close())
	})
}

func TestAServerThatCannotStoreFilesAsksToBeUpgraded(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(1)[0].restartWithout("stage", "SendFiles", "ReadFiles")
		client := w.Connect("laptop")
		assert.ErrorContains(t, parcel("text").push(w, client), "upgrade Muster on every server")
		assert.ErrorContains(t, parcel("text").pull(w, client), "upgrade Muster on every server")
	})
}
