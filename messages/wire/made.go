package wire

// MadeBytes is the length of [Result.Made].
const MadeBytes = 16

// AddMade gives the sum of two values of [Result.Made], either of which may be empty. The order of a sum's terms does not
// matter, so a step's sum does not depend on the order of its rows or of its results.
func AddMade(sum, made []byte) []byte {
	total := make([]byte, MadeBytes)
	copy(total, sum)
	// No two jobs have one output, so no term can cancel another.
	for i, b := range made[:min(len(made), MadeBytes)] {
		total[i] ^= b
	}
	return total
}
