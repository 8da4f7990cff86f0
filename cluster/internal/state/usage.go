package state

import "os"

// Applied is the index of the last entry that views reflect.
func (s *Store) Applied() uint64 { return s.table.Applied() }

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
