package logs

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"slices"
	"time"

	"github.com/tidwall/btree"
	"go.etcd.io/bbolt"

	"github.com/muster/muster/cluster/internal/descriptors"
	"github.com/muster/muster/cluster/internal/state/disk"
)

var extentsBucket = []byte("extents")

// index finds the extents of one workflow: the recent ones in memory, and the rest in a file.
type index struct {
	path     string
	readOnly bool
	recent   *btree.BTreeG[extent]
	file     *bbolt.DB // nil until the first save
	// covered is how many bytes of the log the file describes.
	covered int64
}

func newIndex(path string, readOnly bool) *index {
	return &index{path: path, readOnly: readOnly, recent: btree.NewBTreeGOptions(extent.before, btree.Options{NoLocks: true})}
}

func (x *index) openFile() (err error) {
	x.file, err = bbolt.Open(x.path, disk.FileMode, &bbolt.Options{
		ReadOnly: x.readOnly,
		// Wait for the lock, because a child process that has been forked but has not yet called exec still shares it.
		Timeout:      5 * time.Second,
		FreelistType: bbolt.FreelistMapType,
		NoStatistics: true,
	})
	if err == nil {
		x.file.AllocSize = 1 << 20
	}
	return err
}

// load opens the index file if there is one, and drops it unless it is consistent with a log of this size. It returns
// an error only for a lack of descriptors, since that does not mean that the file is bad.
func (x *index) load(logSize int64) error {
	if _, err := os.Stat(x.path); err != nil {
		return nil
	}
	err := disk.Guard(x.path, func() error {
		if err := x.openFile(); err != nil {
			return err
		}
		return x.file.View(func(tx *bbolt.Tx) error {
			if bucket := tx.Bucket(extentsBucket); bucket != nil {
				x.covered = int64(bucket.Sequence())
			}
			return nil
		})
	})
	if descriptors.Short(err) {
		return err
	}
	if err != nil || x.covered <= 0 || x.covered > logSize {
		x.drop()
	}
	return nil
}

// drop forgets everything, so that the log is scanned again.
func (x *index) drop() {
	_ = x.close()
	if !x.readOnly {
		_ = os.Remove(x.path)
	}
	x.recent.Clear()
	x.covered = 0
}

func (x *index) close() error {
	file := x.file
	x.file = nil
	if file == nil {
		return nil
	}
	return file.Close()
}

func extentKey(attempt uint64, end int64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), attempt), uint64(end))
}

func extentSum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value[:20])
}

func encodeExtent(e extent) (key, value []byte) {
	key = extentKey(e.attempt, e.end)
	value = order.AppendUint64(make([]byte, 0, 24), uint64(e.offset))
	value = order.AppendUint32(order.AppendUint64(value, uint64(e.position)), e.length)
	return key, order.AppendUint32(value, extentSum(key, value))
}

func decodeExtent(key, value []byte) (extent, bool) {
	return extent{
		attempt:  binary.BigEndian.Uint64(key),
		end:      int64(binary.BigEndian.Uint64(key[8:])),
		offset:   int64(order.Uint64(value)),
		position: int64(order.Uint64(value[8:])),
		length:   order.Uint32(value[16:]),
	}, order.Uint32(value[20:]) == extentSum(key, value)
}

// find gives, in order, up to limit of the attempt's extents that end after from. Any error is a
// [disk.ErrDamaged].
func (x *index) find(attempt uint64, from int64, limit int) ([]extent, error) {
	var found []extent
	x.recent.Ascend(extent{attempt: attempt, end: from + 1}, func(e extent) bool {
		if e.attempt == attempt {
			found = append(found, e)
		}
		return e.attempt == attempt && len(found) < limit
	})
	if x.covered == 0 {
		return found, nil
	}
	most := len(found) + limit
	err := disk.Guard(x.path, func() error {
		return x.file.View(func(tx *bbolt.Tx) error {
			cursor := tx.Bucket(extentsBucket).Cursor()
			key, value := cursor.Seek(extentKey(attempt, from+1))
			for ; key != nil && binary.BigEndian.Uint64(key) == attempt && len(found) < most; key, value = cursor.Next() {
				e, ok := decodeExtent(key, value)
				if !ok {
					return errors.New("wrong checksum")
				}
				found = append(found, e)
			}
			return nil
		})
	})
	if err != nil && !errors.Is(err, disk.ErrDamaged) {
		err = disk.Damaged(x.path, err)
	}
	slices.SortFunc(found, func(a, b extent) int { return cmp.Compare(a.end, b.end) })
	return found[:min(len(found), limit)], err
}

// save moves the recent extents to the file. The log must be synced up to logSize.
func (x *index) save(logSize int64) error {
	err := disk.Guard(x.path, func() error {
		if x.file == nil {
			_ = os.Remove(x.path) // A full disk may have left half of one.
			if err := x.openFile(); err != nil {
				return err
			}
		}
		return x.file.Update(func(tx *bbolt.Tx) error {
			bucket, err := tx.CreateBucketIfNotExists(extentsBucket)
			if err != nil {
				return err
			}
			bucket.FillPercent = 0.9 // Attempts mostly arrive in order.
			for e := range x.recent.Scan {
				if err := bucket.Put(encodeExtent(e)); err != nil {
					return err
				}
			}
			return bucket.SetSequence(uint64(logSize))
		})
	})
	if err == nil {
		x.recent.Clear()
		x.covered = logSize
	}
	return err
}
