package table

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
	"os"
	"runtime"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.etcd.io/bbolt"

	"github.com/muster/muster/cluster/internal/state/disk"
)

// MaxKey is the most bytes in a key.
const MaxKey = bbolt.MaxKeySize

var (
	dataBucket = []byte("data")
	metaBucket = []byte("meta")
	markKey    = []byte("mark")
)

// mark says what a file holds.
type mark struct{ applied, digest uint64 }

func readMark(tx *bbolt.Tx) mark {
	b := tx.Bucket(metaBucket).Get(markKey)
	return mark{binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[8:])}
}

func hashPair(key, value []byte) uint64 {
	return (xxhash.Sum64(key) | 1) * (xxhash.Sum64(value) + 1)
}

// openFile maps far more than the file holds, because bbolt cannot grow its map while anyone reads:
// a long reader would stall the flush, and every new reader behind it.
func openFile(path string, readOnly bool) (db *bbolt.DB, err error) {
	options := bbolt.Options{
		ReadOnly: readOnly,
		// Wait for the lock, because a child process that has been forked but has not yet called
		// exec still shares it.
		Timeout:        5 * time.Second,
		NoFreelistSync: true,
		FreelistType:   bbolt.FreelistMapType,
		NoStatistics:   true,
	}
	sizes := []uint64{64 << 30, 1 << 30, 0} // The smaller sizes are for a limited address space.
	if readOnly || runtime.GOOS == "windows" || bits.UintSize < 64 {
		sizes = []uint64{0} // Windows grows the file to the size of its map.
	}
	for _, size := range sizes {
		options.InitialMmapSize = int(size)
		if db, err = bbolt.Open(path, disk.FileMode, &options); err == nil {
			db.AllocSize = 1 << 20
			break
		}
	}
	return db, err
}

// checkFile reads the whole file and gives its applied index. It uses a map of its own, so that the
// pages do not stay resident.
func checkFile(path string) (applied uint64, err error) {
	err = disk.Guard(path, func() error {
		if err := warm(path); err != nil {
			return err
		}
		db, err := openFile(path, true)
		if err != nil {
			return disk.Damaged(path, err)
		}
		defer func() { _ = db.Close() }()
		return db.View(func(tx *bbolt.Tx) error {
			want := readMark(tx)
			applied = want.applied
			if digest, ok := digestOf(tx.Bucket(dataBucket)); !ok || digest != want.digest {
				return disk.Damaged(path, errors.New("wrong checksum"))
			}
			return nil
		})
	})
	return applied, err
}

// digestOf also looks each key up, which checks the branch pages that a scan passes over.
func digestOf(data *bbolt.Bucket) (digest uint64, ok bool) {
	scan, lookup := data.Cursor(), data.Cursor()
	pages := pageReleaser{data: data}
	for key, value := scan.First(); key != nil; key, value = scan.Next() {
		if found, _ := lookup.Seek(key); !bytes.Equal(found, key) {
			return 0, false
		}
		digest += hashPair(key, value)
		pages.passed(key, value)
	}
	return digest, true
}

// warm reads a file in order. bbolt turns read-ahead off, so a cold scan would wait for every page.
func warm(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	for buffer := make([]byte, 256<<10); err == nil; {
		_, err = f.Read(buffer)
	}
	return f.Close()
}

// writeFile stores the changes, which come in key order, and the index that they bring the file to.
func writeFile(db *bbolt.DB, applied uint64, changes func(yield func(change) bool)) error {
	return db.Update(func(tx *bbolt.Tx) error {
		var digest uint64
		if tx.Bucket(metaBucket) != nil {
			digest = readMark(tx).digest
		}
		meta, err := tx.CreateBucketIfNotExists(metaBucket)
		if err != nil {
			return err
		}
		data, err := tx.CreateBucketIfNotExists(dataBucket)
		if err != nil {
			return err
		}
		data.FillPercent = 0.9 // Keys mostly arrive in order, so a split page seldom grows again.
		cursor := data.Cursor()
		// A seek finds the first stored key at or after a change. Later changes that sort before
		// that key must be new, and need no seek of their own.
		var key, old []byte
		sought := false
		for c := range changes {
			if !sought || key != nil && bytes.Compare(c.key, key) >= 0 {
				key, old = cursor.Seek(c.key)
			}
			present := bytes.Equal(key, c.key)
			sought = true
			if present {
				digest -= hashPair(key, old)
			}
			if c.value != nil {
				digest += hashPair(c.key, c.value)
				err = data.Put(c.key, c.value)
			} else if present {
				err = cursor.Delete()
			}
			if err != nil {
				return err
			}
		}
		releasePages(tx)
		b := binary.LittleEndian.AppendUint64(nil, applied)
		return meta.Put(markKey, binary.LittleEndian.AppendUint64(b, digest))
	})
}

// buildFile makes a file that appears at path only once fill has succeeded.
func buildFile(path string, fill func(*bbolt.DB) error) (*bbolt.DB, error) {
	draft := path + draftSuffix
	_ = os.Remove(draft)
	db, err := openFile(draft, false)
	if err == nil {
		err = errors.Join(fill(db), db.Close())
	}
	if err == nil {
		err = disk.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft)
		return nil, err
	}
	return openFile(path, false)
}
