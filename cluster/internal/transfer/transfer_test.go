package transfer_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/filestore/storetest"
	"github.com/muster/muster/cluster/internal/state/disk/disktest"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// world is a sender's files, and a server that counts what it is sent.
type world struct {
	t        *testing.T
	files    []transfer.File
	contents map[string][]byte

	depot       atomic.Pointer[filestore.Depot]
	dir         string
	calls, sent atomic.Int64
	// before is called at the start of each call to send.
	before func()
}

func inWorld(t *testing.T, sizes []int, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, contents: map[string][]byte{}, before: func() {}}
		for i, size := range sizes {
			name, content := "file"+strconv.Itoa(i), storetest.Content(size)
			w.files = append(w.files, transfer.File{Hash: sha256.Sum256(content), Size: int64(size), Name: name})
			w.contents[name] = content
		}
		w.replaceServer()
		test(w)
	})
}

func (w *world) replaceServer() {
	w.dir = w.t.TempDir()
	config := filestore.Config{Drive: &disktest.Drive{}}
	depot := filestore.NewDepot(w.dir, filestore.NewDisk(w.dir, config), config)
	w.t.Cleanup(depot.Close)
	w.depot.Store(depot)
}

func (w *world) send(ctx context.Context, request *messages.SendFilesRequest) (*messages.SendFilesResponse, error) {
	w.before()
	w.calls.Add(1)
	for _, piece := range request.GetPieces() {
		w.sent.Add(int64(len(piece.GetData())))
	}
	return w.depot.Load().Send(ctx, request)
}

func (w *world) open(file transfer.File, offset int64) (io.ReadCloser, error) {
	content := w.contents[file.Name]
	return io.NopCloser(bytes.NewReader(content[min(int(offset), len(content)):])), nil
}

func (w *world) push(options transfer.Options) error {
	return transfer.Push(w.t.Context(), w.send, w.files, w.open, options)
}

type target struct {
	bytes.Buffer
	keep func([]byte)
}

func (t *target) Discard() {}
func (t *target) Keep() error {
	t.keep(t.Bytes())
	return nil
}

func (w *world) pull(read transfer.Read) error {
	kept := 0
	err := transfer.Pull(w.t.Context(), read, w.files, func(file transfer.File) (transfer.Target, error) {
		return &target{keep: func(content []byte) {
			assert.Equal(w.t, w.files[kept], file)
			assert.True(w.t, bytes.Equal(w.contents[file.Name], content), file.Name)
			kept++
		}}, nil
	}, transfer.Options{})
	if err == nil {
		assert.Equal(w.t, len(w.files), kept)
	}
	return err
}

func (w *world) storedPath(i int) string {
	return filepath.Join(w.dir, "files", "stored", w.files[i].Hash.String())
}

func TestOnlyWhatIsLackingIsSentAndAllComesBack(t *testing.T) {
	inWorld(t, []int{0, 10, 3_000_000, 10, 8192, 70_000, 0, 1}, func(w *world) {
		var done, total int64
		options := transfer.Options{Progress: func(d, all int64) {
			assert.GreaterOrEqual(t, d, done)
			done, total = d, all
		}}
		require.NoError(t, w.push(options))
		assert.EqualValues(t, 3_078_203, w.sent.Load())
		assert.EqualValues(t, 3_078_203, done)
		assert.EqualValues(t, 3_078_203, total)

		done = 0
		require.NoError(t, w.push(options))
		assert.EqualValues(t, 3_078_203, w.sent.Load())
		assert.Zero(t, total)
		require.NoError(t, w.pull(w.depot.Load().Read))
	})
}

func TestAnInlinePushMakesTheSameCallsEveryTime(t *testing.T) {
	inWorld(t, []int{5, 5_000_000, 6}, func(w *world) {
		require.NoError(t, w.push(transfer.Options{Inline: true}))
		assert.EqualValues(t, 7, w.calls.Load())
		require.NoError(t, w.pull(w.depot.Load().Read))
	})
}

func TestSmallFilesShareCalls(t *testing.T) {
	sizes := make([]int, 500)
	for i := range sizes {
		sizes[i] = i
	}
	inWorld(t, sizes, func(w *world) {
		require.NoError(t, w.push(transfer.Options{}))
		assert.Less(t, w.calls.Load(), int64(30))
		require.NoError(t, w.pull(w.depot.Load().Read))
	})
	inWorld(t, []int{100, 200}, func(w *world) {
		require.NoError(t, w.push(transfer.Options{LikelyNew: true}))
		assert.EqualValues(t, 1, w.calls.Load())
	})
}

func TestAPushThatWasEndedGoesOnWhereItWas(t *testing.T) {
	inWorld(t, []int{2_000_000}, func(w *world) {
		ctx, cancel := context.WithCancel(w.t.Context())
		defer cancel()
		err := transfer.Push(ctx, w.send, w.files, w.open, transfer.Options{Progress: func(done, _ int64) {
			if done > 100_000 {
				cancel()
			}
		}})
		if err != nil {
			require.ErrorIs(t, err, context.Canceled)
		}
		w.sent.Store(0)
		require.NoError(t, w.push(transfer.Options{}))
		assert.Less(t, w.sent.Load(), int64(1_900_000))
	})
}

func TestAPushBeginsAgainAtAServerThatHasNoneOfIt(t *testing.T) {
	inWorld(t, []int{2_000_000}, func(w *world) {
		replace := sync.OnceFunc(w.replaceServer)
		w.before = func() {
			if w.sent.Load() > 50_000 {
				replace()
			}
		}
		require.NoError(t, w.push(transfer.Options{}))
		require.NoError(t, w.pull(w.depot.Load().Read))
	})
}

func TestFilesThatDoNotFitTogetherAreRefusedBeforeAnyIsSent(t *testing.T) {
	inWorld(t, nil, func(w *world) {
		config := filestore.Config{Limit: 999 << 20}
		w.depot.Store(filestore.NewDepot(w.dir, filestore.NewDisk(w.dir, config), config))
		for i := range 1000 {
			w.files = append(w.files, transfer.File{Hash: sha256.Sum256([]byte(strconv.Itoa(i))), Size: 1 << 20})
		}
		assert.ErrorIs(t, w.push(transfer.Options{}), filestore.ErrFull)
		assert.Zero(t, w.sent.Load())
	})
}

func TestManySendersOfOneFileAllSucceed(t *testing.T) {
	inWorld(t, []int{5, 1_000_000}, func(w *world) {
		var senders sync.WaitGroup
		for range 4 {
			senders.Go(func() { assert.NoError(t, w.push(transfer.Options{})) })
		}
		senders.Wait()
		require.NoError(t, w.pull(w.depot.Load().Read))
	})
}

func TestAFileThatChangesIsNamedAndNotStored(t *testing.T) {
	for _, size := range []int{10, 500_000} {
		for _, changed := range [][]byte{make([]byte, size), storetest.Content(size)[:size/2]} {
			inWorld(t, []int{size}, func(w *world) {
				w.contents["file0"] = changed
				err := w.push(transfer.Options{})
				assert.ErrorIs(t, err, transfer.ErrChanged)
				assert.EqualError(t, err, "file0 changed while it was being sent")
				assert.NoFileExists(t, w.storedPath(0))

				// What was left of the changed file does not stop a sender who has the right one.
				w.contents["file0"] = storetest.Content(size)
				assert.NoError(t, w.push(transfer.Options{}))
			})
		}
	}
}

func TestALongPushAsksAgainAboutWhatItHasSent(t *testing.T) {
	inWorld(t, []int{10, 2_000_000}, func(w *world) {
		start := time.Now()
		var mu sync.Mutex
		asked := start
		send := func(ctx context.Context, request *messages.SendFilesRequest) (*messages.SendFilesResponse, error) {
			time.Sleep(20 * time.Second)
			mu.Lock()
			if wire.Hash(request.GetPieces()[0].GetHash()) == w.files[0].Hash {
				assert.Less(t, time.Since(asked), 6*time.Minute)
				asked = time.Now()
			}
			mu.Unlock()
			return w.send(ctx, request)
		}
		require.NoError(t, transfer.Push(w.t.Context(), send, w.files, w.open, transfer.Options{}))
		assert.Greater(t, time.Since(start), 15*time.Minute)
		assert.Less(t, time.Since(asked), time.Minute)
	})
}

func TestAPushWaitsForFilesThatAreStillBeingCopied(t *testing.T) {
	inWorld(t, []int{10}, func(w *world) {
		safeAt := time.Now().Add(30 * time.Second)
		send := func(ctx context.Context, request *messages.SendFilesRequest) (*messages.SendFilesResponse, error) {
			response, err := w.send(ctx, request)
			if err == nil && len(response.GetLacking()) == 0 && time.Now().Before(safeAt) {
				response.Lacking = []*messages.FilePosition{{Hash: w.files[0].Hash[:], Offset: 10}}
			}
			return response, err
		}
		require.NoError(t, transfer.Push(w.t.Context(), send, w.files, w.open, transfer.Options{}))
		assert.False(t, time.Now().Before(safeAt))
		assert.EqualValues(t, 10, w.sent.Load())
	})
}

func TestADamagedCopyIsReportedAndNeverKept(t *testing.T) {
	for _, damaged := range [][]byte{make([]byte, 300_000), make([]byte, 7)} {
		inWorld(t, []int{5, 300_000, 6}, func(w *world) {
			require.NoError(t, w.push(transfer.Options{}))
			sound, first := w.depot.Load(), w.storedPath(1)
			w.replaceServer()
			require.NoError(t, w.push(transfer.Options{}))
			require.NoError(t, os.WriteFile(w.storedPath(1), damaged, 0o600))
			require.NoError(t, w.pull(func(ctx context.Context, request *messages.ReadFilesRequest) (*messages.ReadFilesResponse, error) {
				if response, err := w.depot.Load().Read(ctx, request); err == nil {
					return response, nil
				}
				return sound.Read(ctx, request)
			}))
			assert.NoFileExists(t, w.storedPath(1))

			require.NoError(t, os.WriteFile(first, damaged, 0o600))
			err := w.pull(sound.Read)
			assert.Equal(t, messages.Refusal_CODE_DATA_LOSS, messages.CodeOf(err))
			assert.ErrorContains(t, err, "file1: ")
		})
	}
}

func TestAPullCopesWithAnswersThatFallShort(t *testing.T) {
	inWorld(t, []int{5, 0, 40_000, 6}, func(w *world) {
		require.NoError(t, w.push(transfer.Options{}))
		require.NoError(t, w.pull(func(ctx context.Context, request *messages.ReadFilesRequest) (*messages.ReadFilesResponse, error) {
			return w.depot.Load().Read(ctx, &messages.ReadFilesRequest{Files: request.GetFiles()[:1], MaxBytes: 3000})
		}))
		assert.ErrorContains(t, w.pull(func(context.Context, *messages.ReadFilesRequest) (*messages.ReadFilesResponse, error) {
			return &messages.ReadFilesResponse{}, nil
		}), "did not answer with the pieces")
	})
}
