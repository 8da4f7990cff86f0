package delivery

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"time"

	"github.com/gofrs/flock"

	"github.com/muster/muster/cluster/internal/ctxio"
	"github.com/muster/muster/cluster/internal/provenance"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	// incomingFolder holds what is being downloaded, named by its hash. What an interrupted delivery leaves there is resumed.
	incomingFolder = provenance.StateFolder + "/incoming"
	// workFolder is where an output is put together.
	workFolder   = incomingFolder + "/work"
	assembled    = workFolder + "/output"
	incomingLock = provenance.StateFolder + "/incoming.lock"
	// resumableFor is how long a part of a download is kept.
	resumableFor = 24 * time.Hour
	lockPoll     = 20 * time.Millisecond
)

// incoming is the [stock] in the folder of downloads, while this process holds its lock.
type incoming struct {
	*destination
	lock *flock.Flock
	// checked holds the contents that are there whole and have matched their hashes.
	checked map[wire.Hash]bool
	// uses counts how many more files are to be made of each content. The last one takes it away.
	uses map[wire.Hash]int
}

func incomingName(hash wire.Hash) string { return incomingFolder + "/" + hash.String() }

func (d *destination) openStock(ctx context.Context) (stock, error) {
	if err := d.PrepareRecords(); err != nil {
		return nil, err
	}
	if d.dir == nil {
		return &inMemory{d.Project, map[wire.Hash][]byte{}}, nil
	}
	// The lock is opened by its path, so the root first shows that this does not lead out of the folder.
	if err := d.Disk.Append(d.PathOf(incomingLock), nil); err != nil {
		return nil, err
	}
	in := &incoming{destination: d, lock: flock.New(d.PathOf(incomingLock)), checked: map[wire.Hash]bool{}, uses: map[wire.Hash]int{}}
	if _, err := in.lock.TryLockContext(ctx, lockPoll); err != nil {
		return nil, err
	}
	if err := in.clear(); err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

func (in *incoming) close() { _ = in.lock.Close() }

func (in *incoming) clear() error {
	if err := in.dir.RemoveAll(workFolder); err != nil {
		return err
	}
	return in.dir.MkdirAll(workFolder, 0o777)
}

// sweepIncoming removes the downloads that nobody has come back for in a day, and the folder if that leaves it empty.
func (d *destination) sweepIncoming() {
	if _, err := d.dir.Stat(incomingLock); err != nil {
		return
	}
	lock := flock.New(d.PathOf(incomingLock))
	defer func() { _ = lock.Close() }()
	if locked, _ := lock.TryLock(); !locked {
		return
	}
	_ = d.dir.RemoveAll(workFolder)
	entries, _ := d.Disk.ReadDir(d.PathOf(incomingFolder))
	for _, entry := range entries {
		name := path.Join(incomingFolder, entry.Name())
		if age, _ := d.AgeOf(d.PathOf(name)); age > resumableFor {
			_ = d.dir.RemoveAll(name)
		}
	}
	_ = d.dir.Remove(incomingFolder)
}

func (in *incoming) gather(ctx context.Context, from messages.Client, parcels []*parcel, progress func(done int64)) (downloaded int64, err error) {
	left, err := in.leftovers()
	if err != nil {
		return 0, err
	}
	var lacking []transfer.File
	listed := map[wire.Hash]bool{}
	for _, p := range parcels {
		for _, staged := range p.files {
			file := transfer.File{Hash: wire.Hash(staged.Hash), Size: staged.Size, Name: staged.Path}
			if in.checked[file.Hash] || listed[file.Hash] {
				continue
			}
			if local := p.atHand[provenance.Digest(file.Hash)]; local != "" {
				in.checked[file.Hash] = in.copyIn(ctx, local, file) == nil
			} else if size := left[file.Hash.String()]; size <= file.Size {
				file.Have = size
			}
			if !in.checked[file.Hash] {
				listed[file.Hash] = true
				lacking = append(lacking, file)
			}
		}
	}
	create := func(file transfer.File) (transfer.Target, error) {
		opened, err := in.openFor(file)
		return download{opened, func() {
			in.checked[file.Hash] = true
			downloaded++
		}}, err
	}
	options := transfer.Options{Pace: &in.pace, Progress: func(done, _ int64) { progress(done) }}
	err = transfer.Pull(ctx, transfer.ReadFrom(from), lacking, create, options)
	return downloaded, err
}

// leftovers gives the sizes of the regular files that are there, by their names.
func (in *incoming) leftovers() (map[string]int64, error) {
	entries, err := in.Disk.ReadDir(in.PathOf(incomingFolder))
	sizes := make(map[string]int64, len(entries))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			sizes[entry.Name()] = info.Size()
		}
	}
	return sizes, err
}

// openFor goes on with an interrupted download, or starts a new one.
func (in *incoming) openFor(file transfer.File) (*os.File, error) {
	if file.Have > 0 {
		return in.dir.OpenFile(incomingName(file.Hash), os.O_RDWR|os.O_APPEND, 0)
	}
	return in.create(file.Hash)
}

// create never writes through what is there, which could be a link.
func (in *incoming) create(hash wire.Hash) (*os.File, error) {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	file, err := in.dir.OpenFile(incomingName(hash), flags, 0o666)
	if errors.Is(err, os.ErrExist) && in.dir.RemoveAll(incomingName(hash)) == nil {
		return in.dir.OpenFile(incomingName(hash), flags, 0o666)
	}
	return file, err
}

// download is a file that is being fetched. One that is discarded stays, to be resumed or overwritten.
type download struct {
	*os.File
	kept func()
}

func (d download) Discard() { _ = d.Close() }

func (d download) Keep() error {
	if err := d.Close(); err != nil {
		return err
	}
	d.kept()
	return nil
}

var errOtherContent = errors.New("it has other content")

// copyIn takes a content from a file that had it a moment ago.
func (in *incoming) copyIn(ctx context.Context, local string, file transfer.File) error {
	source, err := in.Disk.Open(local)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	copied, err := in.create(file.Hash)
	if err != nil {
		return err
	}
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(copied, sum), ctxio.Reader(ctx, source))
	if err == nil && wire.Hash(sum.Sum(nil)) != file.Hash {
		err = errOtherContent
	}
	return errors.Join(err, copied.Close())
}

func (in *incoming) expect(parcels []*parcel) {
	for _, p := range parcels {
		for _, file := range p.files {
			in.uses[wire.Hash(file.Hash)]++
		}
	}
}

func (in *incoming) assemble(p *parcel) (string, error) {
	return in.PathOf(assembled), in.build(&p.top, assembled)
}

func (in *incoming) build(e *entry, name string) error {
	switch {
	case e.file.GetLink() != "":
		return in.dir.Symlink(e.file.Link, name)
	case e.file != nil:
		return in.buildFile(e.file, name)
	}
	if err := in.dir.Mkdir(name, 0o777); err != nil {
		return err
	}
	for part, child := range e.children {
		if err := in.build(child, name+"/"+part); err != nil {
			return err
		}
	}
	return nil
}

func (in *incoming) buildFile(file *messages.StagedFile, name string) error {
	hash := wire.Hash(file.Hash)
	if !in.checked[hash] {
		return fmt.Errorf("the content of %s has not arrived", file.Path)
	}
	in.uses[hash]--
	var err error
	if in.uses[hash] > 0 {
		err = in.copyFile(incomingName(hash), name, 0o666)
	} else {
		delete(in.checked, hash)
		err = in.dir.Rename(incomingName(hash), name)
	}
	if err != nil || !file.Executable {
		return err
	}
	info, err := in.dir.Lstat(name)
	if err != nil {
		return err
	}
	// Whoever the umask lets read it may run it.
	return in.dir.Chmod(name, info.Mode()|info.Mode()&0o444>>2)
}
