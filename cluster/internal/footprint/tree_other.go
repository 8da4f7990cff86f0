//go:build !linux

package footprint

import "time"

// Available reports whether processes can be measured while they run. Here they cannot.
func Available() bool { return false }

// Descendants is a [Tree] in which nothing is ever found.
type Descendants struct{}

// Begin does nothing.
func (*Descendants) Begin(int) {}

// Read implements [Tree].
func (*Descendants) Read() Reading { return Reading{} }

// Proportional implements [Tree].
func (*Descendants) Proportional() int64 { return 0 }

// Spent implements [Tree].
func (*Descendants) Spent() time.Duration { return 0 }
