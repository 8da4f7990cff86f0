package table

import "go.etcd.io/bbolt"

// residentBytes is about how much of the file a scan leaves in the process's memory. A smaller file is left alone.
const residentBytes = 32 << 20

// releasePages takes the pages of a large file out of the process's resident memory. Every page that was ever read through
// the map would otherwise stay there, and each snapshot reads them all. They remain in the system's cache for as long as
// there is room, so reading one again is cheap.
func releasePages(tx *bbolt.Tx) {
	// The file cannot be mapped anew while a transaction is open.
	if size := tx.Size(); size > 2*residentBytes {
		unmapPages(tx.DB().Info().Data, uintptr(size))
	}
}

// pageReleaser releases the pages that a scan of the whole file leaves behind it.
type pageReleaser struct {
	// data is nil if there is no file.
	data *bbolt.Bucket
	read int
}

func (r *pageReleaser) passed(key, value []byte) {
	const pairOverhead = 16
	r.read += len(key) + len(value) + pairOverhead
	if r.read >= residentBytes && r.data != nil {
		r.read = 0
		releasePages(r.data.Tx())
	}
}
