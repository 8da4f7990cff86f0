package filestore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/cluster/internal/state/disk"
	"github.com/muster/muster/messages/wire"
)

const (
	// From manyFiles on, a put syncs the whole file system once instead of each file. With fewer, the wait for what other
	// programs have written would not pay.
	manyFiles = 64
	// syncsAtOnce is how many files are synced together, so that the file system can merge their flushes.
	syncsAtOnce = 8
	copySize    = 1 << 20
	// draftMark stands between the hash and the number in the name of a draft.
	draftMark = ".draft-"
)

// draft is a file that has its content, and is yet to get its name.
type draft struct {
	hash wire.Hash
	size int64
	path string
}

// Put implements [Store]. It writes all the files, syncs them, renames them all, and syncs their folder.
func (d *Disk) Put(ctx context.Context, files []Incoming) error {
	if len(files) == 0 {
		return nil
	}
	var fresh, copied amount
	for _, file := range files {
		if err := file.Check(); err != nil {
			return err
		}
		if size, _ := d.sizeOf(file.Hash); size == Absent {
			fresh = fresh.plus(amount{1, file.Size})
		}
		if file.path == "" {
			copied = copied.plus(amount{1, file.Size})
		}
	}
	if err := d.promise(fresh); err != nil {
		return err
	}
	drafts, err := d.writeDrafts(ctx, files, copied)
	if err != nil {
		d.withdraw(fresh)
		return errors.Join(err, discard(drafts))
	}
	number, err := d.name(drafts, fresh)
	if err != nil {
		return errors.Join(err, discard(drafts))
	}
	if err := d.syncNames(); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, draft := range drafts {
		if d.unsynced[draft.hash] <= number {
			delete(d.unsynced, draft.hash)
		}
	}
	return nil
}

// promise counts files against the limits before they are written.
func (d *Disk) promise(fresh amount) error {
	d.counting.Lock()
	defer d.counting.Unlock()
	if err := d.fits(fresh); err != nil {
		return err
	}
	if !d.prepared {
		if err := errors.Join(disk.MakeDir(d.drafts), disk.MakeDir(d.stored), d.removeOldDrafts()); err != nil {
			return err
		}
		d.prepared = true
	}
	d.promised = d.promised.plus(fresh)
	return nil
}

// removeOldDrafts removes what a crash has left. It goes by their names, since a data directory may hold its user's own files.
func (d *Disk) removeOldDrafts() error {
	entries, err := os.ReadDir(d.drafts)
	for _, entry := range entries {
		name, number, _ := strings.Cut(entry.Name(), draftMark)
		if _, ours := parseName(name); ours && number != "" {
			err = cmp.Or(err, unlessAbsent(os.Remove(filepath.Join(d.drafts, entry.Name()))))
		}
	}
	return err
}

func (d *Disk) withdraw(promised amount) {
	d.counting.Lock()
	defer d.counting.Unlock()
	d.promised = d.promised.minus(promised)
}

// writeDrafts makes the content of the files durable. It gives the drafts that it has begun, also with an error.
func (d *Disk) writeDrafts(ctx context.Context, files []Incoming, copied amount) (drafts []draft, err error) {
	if copied.files > 0 {
		release, err := d.room.take(copied)
		if err != nil {
			return nil, err
		}
		defer release()
	}
	dir, err := os.Open(d.drafts)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	for _, file := range files {
		if file.path != "" {
			drafts = append(drafts, draft{file.Hash, file.Size, file.path})
			continue
		}
		path := filepath.Join(d.drafts, file.Hash.String()+draftMark+strconv.FormatUint(d.drafted.Add(1), 10))
		drafts = append(drafts, draft{file.Hash, file.Size, path})
		if err := d.write(ctx, path, file); err != nil {
			return drafts, err
		}
	}
	return drafts, d.syncDrafts(dir, drafts)
}

func (d *Disk) write(ctx context.Context, path string, file Incoming) (err error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, disk.FileMode)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	content := io.NewSectionReader(file.Content, 0, file.Size)
	buffer := make([]byte, min(file.Size, copySize))
	for offset := int64(0); offset < file.Size; offset += copySize {
		if err := ctx.Err(); err != nil {
			return err
		}
		data := buffer[:min(file.Size-offset, copySize)]
		if _, err := io.ReadFull(content, data); err != nil {
			return err
		}
		if _, err := d.config.Drive.WriteAt(f, data, offset); err != nil {
			return err
		}
		if len(data) == copySize {
			disk.StartWriting(f, offset, copySize)
		}
	}
	return nil
}

// syncDrafts takes their folder as it was opened before they were written, since only then does it learn of failed writes.
func (d *Disk) syncDrafts(dir *os.File, drafts []draft) error {
	if len(drafts) == 1 {
		return d.syncDraft(drafts[0])
	}
	if _, isReal := d.config.Drive.(disk.Real); isReal && len(drafts) >= manyFiles {
		if err := disk.SyncFileSystem(dir); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	var syncs errgroup.Group
	syncs.SetLimit(syncsAtOnce)
	for _, draft := range drafts {
		syncs.Go(func() error { return d.syncDraft(draft) })
	}
	return syncs.Wait()
}

func (d *Disk) syncDraft(draft draft) error {
	f, err := os.OpenFile(draft.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(d.config.Drive.Sync(f), f.Close())
}

func discard(drafts []draft) (err error) {
	for _, draft := range drafts {
		if failure := unlessAbsent(os.Remove(draft.path)); failure != nil {
			err = failure
		}
	}
	return err
}

// name renames the drafts, which then count in place of what was promised for them. It gives the number of the put.
func (d *Disk) name(drafts []draft, promised amount) (number uint64, err error) {
	d.counting.Lock()
	defer d.counting.Unlock()
	d.promised = d.promised.minus(promised)
	d.puts++
	for _, draft := range drafts {
		before, err := d.sizeOf(draft.hash)
		if err != nil {
			return 0, err
		}
		added := amount{0, draft.size - before}
		if before == Absent {
			added = amount{1, draft.size}
			d.mu.Lock()
			d.unsynced[draft.hash] = d.puts
			d.mu.Unlock()
		}
		if err := os.Rename(draft.path, d.pathOf(draft.hash)); err != nil {
			return 0, err
		}
		d.used = d.used.plus(added)
	}
	return d.puts, nil
}

func (d *Disk) syncNames() error {
	if _, isReal := d.config.Drive.(disk.Real); !isReal {
		return d.config.Drive.Delegate(d.stored, func() error { return nil })
	}
	return disk.SyncDir(d.stored)
}
