// Package locality knows, in bounded memory, which large files a staged job reads and which workers hold them. All that it
// knows is a belief that only guides placement, so it may be incomplete or out of date.
//
// Placement by bytes matches paths, and reads no job's inputs. A job that follows another is placed in the commit of that one's
// result, before the store has its outputs. So the Workflow keeps the paths of its large files in memory, and offers each job
// that names one by itself. A workflow of small files is offered as counts, as any other.
package locality

import (
	"cmp"
	"container/list"
	"encoding/binary"
	"slices"
)

const (
	// maxFiles is the most files whose holders are remembered, and maxHolders the most holders of one. The latest stay.
	maxFiles   = 1 << 16
	maxHolders = 32
)

// ID stands for the content of a file. It is the start of the hash: two files that share it cost a download at worst.
type ID uint64

// IDOf takes a hash of any length.
func IDOf(hash []byte) ID {
	var start [8]byte
	copy(start[:], hash)
	return ID(binary.BigEndian.Uint64(start[:]))
}

// File is a large file.
type File struct {
	ID   ID
	Size int64
}

// Holdings is what the workers' caches are believed to hold. The zero value is empty.
type Holdings struct {
	caches map[string]*cache
	files  map[ID]*list.Element
	// byUse holds a *heldFile for each of files, the least recently used first.
	byUse list.List
}

// cache is one worker's. It is marked rather than searched for when all that it held is forgotten.
type cache struct {
	worker    string
	forgotten bool
}

type heldFile struct {
	id ID
	// holders has the latest last.
	holders []*cache
}

// Add notes that a worker holds a file, and reports whether that is news.
func (h *Holdings) Add(worker string, id ID) bool {
	if h.files == nil {
		h.caches = map[string]*cache{}
		h.files = map[ID]*list.Element{}
	}
	holder := h.caches[worker]
	if holder == nil {
		holder = &cache{worker: worker}
		h.caches[worker] = holder
	}
	file := h.use(id)
	known := slices.Contains(file.holders, holder)
	file.holders = slices.DeleteFunc(file.holders, func(other *cache) bool { return other == holder || other.forgotten })
	if len(file.holders) == maxHolders {
		file.holders = slices.Delete(file.holders, 0, 1)
	}
	file.holders = append(file.holders, holder)
	return !known
}

// use finds or makes a file's entry, which becomes the latest.
func (h *Holdings) use(id ID) *heldFile {
	if element := h.files[id]; element != nil {
		h.byUse.MoveToBack(element)
		return element.Value.(*heldFile)
	}
	if len(h.files) == maxFiles {
		oldest := h.byUse.Remove(h.byUse.Front()).(*heldFile)
		delete(h.files, oldest.id)
	}
	file := &heldFile{id: id}
	h.files[id] = h.byUse.PushBack(file)
	return file
}

// Remove notes that a worker does not hold a file.
func (h *Holdings) Remove(worker string, id ID) {
	if element := h.files[id]; element != nil {
		file := element.Value.(*heldFile)
		file.holders = slices.DeleteFunc(file.holders, func(holder *cache) bool { return holder.worker == worker })
	}
}

// Forget notes that a worker holds nothing.
func (h *Holdings) Forget(worker string) {
	if holder := h.caches[worker]; holder != nil {
		holder.forgotten = true
		delete(h.caches, worker)
	}
}

// Share is how many bytes of a job's files one worker holds.
type Share struct {
	Worker string
	Bytes  int64
}

// Shares lists the workers that hold any of the files, those with the most bytes first.
func (h *Holdings) Shares(files []File) []Share {
	var shares []Share
	places := map[*cache]int{}
	for _, file := range files {
		element := h.files[file.ID]
		if element == nil {
			continue
		}
		for _, holder := range element.Value.(*heldFile).holders {
			if holder.forgotten {
				continue
			}
			place, listed := places[holder]
			if !listed {
				place = len(shares)
				places[holder] = place
				shares = append(shares, Share{Worker: holder.worker})
			}
			shares[place].Bytes += file.Size
		}
	}
	slices.SortStableFunc(shares, func(a, b Share) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return shares
}
