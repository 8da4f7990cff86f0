package filestore

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/cluster/internal/ctxio"
	"github.com/muster/muster/cluster/internal/state/disk"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	// maxParts is the most files that have partly arrived.
	maxParts = 4096
	// A part that nobody has asked about is removed after keptTime, or after idleTime if its room is needed.
	keptTime = 24 * time.Hour
	idleTime = time.Minute
)

// partID has the size in it, so that a sender who is wrong about that spoils nothing for the others.
type partID struct {
	hash wire.Hash
	size int64
}

func (id partID) name() string { return fmt.Sprintf("%s-%d", id.hash, id.size) }

// part is the beginning of a file. It is not synced: if a power loss damages it, the whole does not match, and is sent again.
type part struct {
	id   partID
	path string

	// writing is held while a piece is added, and guards sum. That is nil for a part from before a restart, which is hashed
	// once it is whole.
	writing sync.Mutex
	sum     hash.Hash

	// The depot's mu guards these. writers counts the calls that are adding pieces.
	arrived int64
	used    time.Time
	writers int
	// storing is set once the part is whole.
	storing *task
}

// load is called with mu held.
func (d *Depot) load() error {
	if d.parts != nil {
		return nil
	}
	entries, err := os.ReadDir(d.dir)
	if unlessAbsent(err) != nil {
		return err
	}
	d.parts = map[partID]*part{}
	for _, entry := range entries {
		name, digits, _ := strings.Cut(entry.Name(), "-")
		hash, ours := parseName(name)
		size, _ := strconv.ParseInt(digits, 10, 64)
		id := partID{hash, size}
		if info, err := entry.Info(); err == nil && ours && id.name() == entry.Name() {
			// The last byte is asked for again, so that a part that is whole is stored as any other is.
			arrived := max(min(info.Size(), size-1), 0)
			d.parts[id] = &part{id: id, path: filepath.Join(d.dir, id.name()), arrived: arrived, used: info.ModTime()}
		}
	}
	return nil
}

// Tidy removes the parts that have been abandoned. Call it now and then.
func (d *Depot) Tidy() { d.dropParts(keptTime) }

func (d *Depot) dropParts(idle time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.load() == nil {
		d.dropIdle(idle)
	}
}

// dropIdle is called with mu held.
func (d *Depot) dropIdle(idle time.Duration) (dropped int) {
	for _, p := range d.parts {
		if p.writers == 0 && !p.isBeingStored() && time.Since(p.used) >= idle {
			d.drop(p)
			dropped++
		}
	}
	return dropped
}

func (p *part) isBeingStored() bool {
	if p.storing == nil {
		return false
	}
	select {
	case <-p.storing.done:
		return false
	default:
		return true
	}
}

// drop is called with mu held.
func (d *Depot) drop(p *part) {
	if d.parts[p.id] != p {
		return
	}
	delete(d.parts, p.id)
	if err := unlessAbsent(os.Remove(p.path)); err != nil {
		d.config.Logger.Warn("a part of a file cannot be removed", "error", err)
	}
	d.noteMovement()
}

// noteMovement is called with mu held.
func (d *Depot) noteMovement() {
	close(d.moved)
	d.moved = make(chan struct{})
}

// addPieces passes over a piece if those before it have not come by the time that early ends.
func (d *Depot) addPieces(early context.Context, a *arrival) error {
	for _, piece := range a.pieces {
		if len(piece.GetData()) == 0 {
			continue
		}
		ready, err := d.awaitTurn(early, a, piece.GetOffset())
		if err == nil && ready {
			err = d.add(a.part, piece)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitTurn reports whether the arrival's part has reached the offset, and if so counts the caller among its writers.
func (d *Depot) awaitTurn(early context.Context, a *arrival, offset int64) (ready bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for {
		if a.part != nil && a.part.storing != nil {
			return false, nil
		}
		a.part = d.parts[a.id]
		if a.part == nil && offset == 0 {
			if a.part, err = d.begin(a.id); err != nil {
				return false, err
			}
		}
		var arrived int64
		if a.part != nil {
			arrived = a.part.arrived
		}
		if offset <= arrived {
			a.part.writers++
			return true, nil
		}
		if offset-arrived > earlyBytes || early.Err() != nil {
			return false, nil
		}
		moved := d.moved
		d.mu.Unlock()
		select {
		case <-moved:
		case <-early.Done():
		}
		d.mu.Lock()
	}
}

// begin is called with mu held.
func (d *Depot) begin(id partID) (*part, error) {
	if len(d.parts) >= maxParts && d.dropIdle(idleTime) == 0 {
		return nil, messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "the limit of %d files that are arriving at once has been reached", maxParts)
	}
	if err := disk.MakeDir(d.dir); err != nil {
		return nil, err
	}
	p := &part{id: id, path: filepath.Join(d.dir, id.name()), sum: sha256.New(), used: time.Now()}
	if err := os.WriteFile(p.path, nil, disk.FileMode); err != nil {
		return nil, err
	}
	d.parts[id] = p
	return p, nil
}

// add writes what is new in a piece, and starts to store the file if that makes it whole.
func (d *Depot) add(p *part, piece *messages.FilePiece) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	// Only the holder of writing changes arrived.
	data := piece.GetData()[min(p.arrived-piece.GetOffset(), int64(len(piece.GetData()))):]
	err := d.write(p, data)

	d.mu.Lock()
	defer d.mu.Unlock()
	p.writers--
	if errors.Is(err, os.ErrNotExist) {
		// Somebody has removed the part, so its sender has to begin again.
		d.drop(p)
		return nil
	}
	if err != nil || len(data) == 0 {
		return err
	}
	p.arrived += int64(len(data))
	p.used = time.Now()
	if p.arrived == p.id.size {
		p.storing = d.start(func(ctx context.Context) error { return d.storeWhole(ctx, p) })
	}
	d.noteMovement()
	return nil
}

func (d *Depot) write(p *part, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	release, err := d.room.take(amount{0, int64(len(data))})
	if err != nil {
		return err
	}
	defer release()
	f, err := os.OpenFile(p.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if _, err = d.config.Drive.WriteAt(f, data, p.arrived); err == nil && len(data) >= copySize/4 {
		disk.StartWriting(f, p.arrived, int64(len(data)))
	}
	if err = errors.Join(err, f.Close()); err == nil && p.sum != nil {
		p.sum.Write(data)
	}
	return err
}

// storeWhole leaves a part that it has failed to store, so that the next call about it is told why.
func (d *Depot) storeWhole(ctx context.Context, p *part) error {
	if err := p.check(ctx); err != nil {
		return err
	}
	whole := Incoming{Hash: p.id.hash, Size: p.id.size, Content: fileAt(p.path), checked: true, path: p.path}
	if err := d.store.Put(ctx, []Incoming{whole}); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.drop(p)
	return nil
}

func (p *part) check(ctx context.Context) error {
	if p.sum == nil {
		f, err := os.Open(p.path)
		if err != nil {
			return err
		}
		defer func() { _ = f.Close() }()
		return check(ctxio.Reader(ctx, f), p.id.hash, p.id.size)
	}
	if wire.Hash(p.sum.Sum(nil)) != p.id.hash {
		return ErrMismatch
	}
	return nil
}

// fileAt reads the file at a path without holding it open, which on Windows would keep it from being renamed.
type fileAt string

func (path fileAt) ReadAt(data []byte, offset int64) (int, error) {
	f, err := os.Open(string(path))
	if err != nil {
		return 0, err
	}
	defer func() { _ = f.Close() }()
	return f.ReadAt(data, offset)
}

// positionOf says how much of a file has arrived, or gives nil if it has been stored. It waits for one that is whole until
// patience ends.
func (d *Depot) positionOf(patience context.Context, a *arrival) (*messages.FilePosition, error) {
	position := &messages.FilePosition{Hash: a.id.hash[:]}
	if a.part == nil {
		return position, nil
	}
	d.mu.Lock()
	storing := a.part.storing
	if storing != nil || d.parts[a.id] == a.part {
		position.Offset = a.part.arrived
	}
	d.mu.Unlock()
	if storing == nil {
		return position, nil
	}
	select {
	case <-storing.done:
	case <-patience.Done():
		return position, nil
	}
	if storing.err == nil {
		return nil, nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case errors.Is(storing.err, ErrMismatch):
		d.drop(a.part)
		return &messages.FilePosition{Hash: position.Hash, Mismatch: true}, nil
	case d.parts[a.id] == a.part && d.life.Err() == nil:
		// The content is sound, so it need not be sent again: the last byte sets off another try. A store that has taken the
		// file and then failed has removed it, which that byte finds out.
		d.parts[a.id] = &part{id: a.id, path: a.part.path, arrived: a.id.size - 1, used: time.Now()}
	}
	return nil, storing.err
}
