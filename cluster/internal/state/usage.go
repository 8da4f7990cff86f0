package state

import "os"

// Applied is the index of the last entry that views reflect.
func (s *Store) Applied() uint64 { return s.table.Applied() }

// Committed gives the index of the last entry that is known to be committed, and whether later ones wait for a majority.
func (s *Store) Committed() (index uint64, waiting bool) {
	index = s.raft.CommitIndex()
	return index, s.raft.LastIndex() > index
}

// DiskBytes is the size of the store's files.
func (s *Store) DiskBytes() (size int64) {
	files, _ := os.ReadDir(s.dir.path)
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			size += info.Size()
		}
	}
	return size
}
