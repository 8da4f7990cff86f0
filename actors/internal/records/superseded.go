package records

import "slices"

// DropSuperseded removes each write of the cluster's record, a status or a step's record that a later write replaces.
// Those are written again by nearly every change, and several changes share a commit.
func (w *Writes) DropSuperseded() {
	// A step's key is the longest of the three, and padding the others makes no two equal. The longer keys of a step's
	// pages start with the same bytes, and are always kept.
	type paddedKey [13]byte
	writes := *w
	// Many small changes have about one such record in three writes, and a large one has very few.
	later := make(map[paddedKey]bool, min(len(writes)/3, 1024))
	kept := len(writes)
	for _, write := range slices.Backward(writes) {
		if letter := write.Key[0]; (letter == 'c' || letter == 'w' || letter == 's') && len(write.Key) <= len(paddedKey{}) {
			var key paddedKey
			copy(key[:], write.Key)
			if later[key] {
				continue
			}
			later[key] = true
		}
		kept--
		writes[kept] = write
	}
	*w = writes[kept:]
}
