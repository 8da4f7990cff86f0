package filestore_test

import (
	"crypto/sha256"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/filestore/storetest"
	"github.com/muster/muster/cluster/internal/state/disk"
	"github.com/muster/muster/cluster/internal/state/disk/disktest"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestTheDiskIsAStore(t *testing.T) {
	storetest.Run(t, func(t *testing.T) filestore.Store { return filestore.NewDisk(t.TempDir(), filestore.Config{}) })
}

// server is a depot over a disk, which can be restarted.
type server struct {
	*filestore.Depot
	t      *testing.T
	dir    string
	disk   *filestore.Disk
	drive  disktest.Drive
	config filestore.Config
}

// withServer runs a test in virtual time.
func withServer(t *testing.T, config filestore.Config, test func(s *server)) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{t: t, dir: t.TempDir(), config: config}
		s.config.Drive = &s.drive
		s.restart()
		defer func() { s.Close() }()
		test(s)
	})
}

func (s *server) restart() {
	if s.Depot != nil {
		s.Close()
	}
	s.disk = filestore.NewDisk(s.dir, s.config)
	s.Depot = filestore.NewDepot(s.dir, s.disk, s.config)
}

func pieceOf(content []byte, from, to int) *messages.FilePiece {
	hash := sha256.Sum256(content)
	return &messages.FilePiece{Hash: hash[:], Size: int64(len(content)), Offset: int64(from), Data: content[from:to]}
}

func (s *server) try(pieces ...*messages.FilePiece) ([]*messages.FilePosition, error) {
	response, err := s.Send(s.t.Context(), &messages.SendFilesRequest{Pieces: pieces})
	return response.GetLacking(), err
}

// These stand for answers that have no offset.
const (
	stored   = -1
	mismatch = -2
)

// send gives the offset at which the server wants the file to go on.
func (s *server) send(piece *messages.FilePiece) int {
	lacking, err := s.try(piece)
	assert.NoError(s.t, err)
	switch {
	case len(lacking) == 0:
		return stored
	case lacking[0].GetMismatch():
		return mismatch
	}
	return int(lacking[0].GetOffset())
}

func (s *server) files(folder string) []string {
	names, err := filepath.Glob(filepath.Join(s.dir, "files", folder, "*"))
	require.NoError(s.t, err)
	return names
}

func (s *server) read(maxBytes int32, positions ...*messages.FilePosition) (data []string, err error) {
	response, err := s.Read(s.t.Context(), &messages.ReadFilesRequest{Files: positions, MaxBytes: maxBytes})
	for _, piece := range response.GetPieces() {
		data = append(data, string(piece.GetData()))
	}
	return data, err
}

func at(content string, offset int64) *messages.FilePosition {
	hash := sha256.Sum256([]byte(content))
	return &messages.FilePosition{Hash: hash[:], Offset: offset}
}

func whole(content string) *messages.FilePiece { return pieceOf([]byte(content), 0, len(content)) }

func TestADirectoryThatIsOnlyAskedGainsNoFiles(t *testing.T) {
	withServer(t, filestore.Config{}, func(s *server) {
		assert.Equal(t, 0, s.send(pieceOf([]byte("text"), 0, 0)))
		_, err := s.read(0, at("text", 0))
		assert.Equal(t, messages.Refusal_CODE_DATA_LOSS, messages.CodeOf(err))
		s.Tidy()
		assert.NoDirExists(t, filepath.Join(s.dir, "files"))
	})
}

func TestAFileGoesOnAtItsOffsetAfterRepeatsGapsAndRestarts(t *testing.T) {
	withServer(t, filestore.Config{}, func(s *server) {
		content := storetest.Content(100)
		assert.Equal(t, 30, s.send(pieceOf(content, 0, 30)))
		assert.Equal(t, 30, s.send(pieceOf(content, 0, 10)))
		assert.Equal(t, 40, s.send(pieceOf(content, 20, 40)))
		assert.Equal(t, 40, s.send(pieceOf(content, 50, 60)))
		s.restart()
		assert.Equal(t, 40, s.send(pieceOf(content, 0, 0)))
		assert.Equal(t, stored, s.send(pieceOf(content, 40, 100)))
		assert.Equal(t, stored, s.send(pieceOf(content, 0, 10)))
		assert.Empty(t, s.files("parts"))
		assert.NoError(t, s.Verify(s.t.Context(), sha256.Sum256(content)))
	})
}

func TestAPieceThatOvertakesWaitsForThoseBeforeIt(t *testing.T) {
	withServer(t, filestore.Config{}, func(s *server) {
		content, last := storetest.Content(100), make(chan int)
		go func() { last <- s.send(pieceOf(content, 50, 100)) }()
		synctest.Wait()
		s.send(pieceOf(content, 0, 50))
		assert.Equal(t, stored, <-last)
	})
}

func TestWrongContentIsThrownAway(t *testing.T) {
	withServer(t, filestore.Config{}, func(s *server) {
		content := storetest.Content(100)
		wrong := pieceOf(content, 0, 0)
		wrong.Data = make([]byte, 100)
		assert.Equal(t, mismatch, s.send(wrong))
		wrong.Data = wrong.Data[:50]
		for _, meanwhile := range []func(){func() {}, s.restart} {
			assert.Equal(t, 50, s.send(wrong))
			meanwhile()
			assert.Equal(t, mismatch, s.send(pieceOf(content, 50, 100)))
			assert.Empty(t, s.files("*"))
		}
	})
}

func TestAFileCountsOnlyOnceItIsSynced(t *testing.T) {
	withServer(t, filestore.Config{}, func(s *server) {
		content := storetest.Content(100)
		s.drive.Set(disktest.Unsyncable)
		_, err := s.try(whole("small"))
		assert.ErrorIs(t, err, filestore.ErrFull)
		assert.Equal(t, 50, s.send(pieceOf(content, 0, 50)))
		_, err = s.try(pieceOf(content, 50, 100))
		assert.ErrorIs(t, err, filestore.ErrFull)
		assert.Empty(t, s.files("*"))

		s.drive.Set(disktest.Sound)
		assert.Equal(t, 0, s.send(pieceOf(content, 99, 100)))
		assert.Equal(t, stored, s.send(pieceOf(content, 0, 100)))
	})
}

func TestOnlyItsOwnDraftsAreRemovedAfterACrash(t *testing.T) {
	withServer(t, filestore.Config{}, func(s *server) {
		drafts := filepath.Join(s.dir, "files", "drafts")
		require.NoError(t, os.MkdirAll(drafts, 0o700))
		users := []string{filepath.Join(drafts, "1"), filepath.Join(drafts, "thesis.tex")}
		for _, path := range append(users, filepath.Join(drafts, wire.Hash{}.String()+".draft-7")) {
			require.NoError(t, os.WriteFile(path, nil, 0o600))
		}
		assert.Equal(t, stored, s.send(whole("text")))
		assert.Equal(t, users, s.files("drafts"))
	})
}

func TestAFullStoreRefusesAtTheFirstQuestion(t *testing.T) {
	withServer(t, filestore.Config{Limit: 1000}, func(s *server) {
		first, second := storetest.Content(600), storetest.Content(500)
		assert.Equal(t, stored, s.send(pieceOf(first, 0, 600)))
		s.restart()
		_, err := s.try(pieceOf(second, 0, 0))
		assert.ErrorIs(t, err, filestore.ErrFull)
		assert.Equal(t, messages.Refusal_CODE_CONFLICT, messages.CodeOf(err))
		assert.ErrorContains(t, err, "holds 600 bytes, and 500 bytes more would be over its limit of 1000 bytes; raise --files-size")
		assert.Equal(t, stored, s.send(pieceOf(first, 0, 0)))

		require.NoError(t, s.disk.Remove(s.t.Context(), []wire.Hash{sha256.Sum256(first)}))
		assert.Equal(t, stored, s.send(pieceOf(second, 0, 500)))
		usage, err := s.disk.Usage()
		require.NoError(t, err)
		assert.Equal(t, filestore.Usage{Files: 1, Bytes: 500, Limit: 1000}, usage)
	})
}

func TestFilesLeaveRoomForTheState(t *testing.T) {
	space := disk.Space{Total: 100 << 30, Free: 1<<30 + 1<<20}
	withServer(t, filestore.Config{Space: func() (disk.Space, bool) { return space, true }}, func(s *server) {
		_, err := s.try(pieceOf(make([]byte, 2<<20), 0, 0))
		assert.ErrorContains(t, err, "keeps 1.0 GiB for the state")
		assert.Equal(t, stored, s.send(whole("small")))
		space.TotalFiles = 1_000_000
		space.FreeFiles = 20_000
		_, err = s.try(whole("another"))
		assert.ErrorContains(t, err, "inodes")
	})
}

func TestAbandonedPartsGiveWayAndAreRemoved(t *testing.T) {
	withServer(t, filestore.Config{Limit: 1000}, func(s *server) {
		first, second := storetest.Content(900), storetest.Content(800)
		assert.Equal(t, 500, s.send(pieceOf(first, 0, 500)))
		_, err := s.try(pieceOf(second, 0, 100))
		assert.ErrorIs(t, err, filestore.ErrFull)
		time.Sleep(2 * time.Minute)
		assert.Equal(t, 100, s.send(pieceOf(second, 0, 100)))

		time.Sleep(23 * time.Hour)
		s.Tidy()
		assert.Len(t, s.files("parts"), 1)
		time.Sleep(time.Hour)
		s.Tidy()
		assert.Empty(t, s.files("parts"))
	})
}

func TestAReadStopsAtItsBudgetAndBeforeAFileThatIsAbsent(t *testing.T) {
	withServer(t, filestore.Config{}, func(s *server) {
		lacking, err := s.try(whole("first"), whole(""), whole("second"))
		require.NoError(t, err)
		require.Empty(t, lacking)
		for budget, want := range map[int32][]string{2: {"ir"}, 4: {"irst", ""}, 6: {"irst", "", "se"}, 0: {"irst", "", "second"}} {
			data, err := s.read(budget, at("first", 1), at("", 0), at("second", 0), at("absent", 0), at("first", 0))
			require.NoError(t, err)
			assert.Equal(t, want, data)
		}
	})
}

func TestACopyIsDroppedOnlyIfItIsDamaged(t *testing.T) {
	var dropped []wire.Hash
	withServer(t, filestore.Config{Dropped: func(hash wire.Hash) { dropped = append(dropped, hash) }}, func(s *server) {
		s.send(whole("text"))
		suspect := at("text", 0)
		suspect.Mismatch = true
		_, err := s.read(0, suspect)
		require.NoError(t, err)
		wrongSize := pieceOf([]byte("text"), 0, 0)
		wrongSize.Size = 9
		_, err = s.try(wrongSize)
		assert.ErrorContains(t, err, "has 4 bytes, not 9")

		require.NoError(t, os.WriteFile(s.files("stored")[0], []byte("test"), fs.ModePerm))
		_, err = s.read(0, suspect)
		assert.Equal(t, messages.Refusal_CODE_DATA_LOSS, messages.CodeOf(err))
		assert.Equal(t, stored, s.send(whole("text")))

		require.NoError(t, os.Truncate(s.files("stored")[0], 2))
		assert.Equal(t, 0, s.send(pieceOf([]byte("text"), 0, 0)))
		assert.Len(t, dropped, 2)
	})
}

func TestRequestsOverALimitAreRefused(t *testing.T) {
	withServer(t, filestore.Config{}, func(s *server) {
		hash := make([]byte, sha256.Size)
		for want, pieces := range map[string][]*messages.FilePiece{
			"32 of SHA-256":     {{Hash: hash[:3]}},
			"limit of 4096":     make([]*messages.FilePiece, messages.MaxFilePieces+1),
			"limit of 1024 GiB": {{Hash: hash, Size: messages.MaxFileSize + 1}},
			"within its size":   {{Hash: hash, Size: 2, Offset: 1, Data: []byte("ab")}},
			"limit of 4 MiB":    {{Hash: hash, Size: 1 << 30, Data: make([]byte, messages.MaxPieceBytes+1)}},
			"two sizes":         {{Hash: hash, Size: 1}, {Hash: hash, Size: 2}},
		} {
			_, err := s.try(pieces...)
			assert.ErrorContains(t, err, want)
			assert.Equal(t, messages.Refusal_CODE_INVALID, messages.CodeOf(err))
		}
		_, err := s.read(0, at("text", -1))
		assert.ErrorContains(t, err, "negative")
	})
}
