package sweep

import (
	"maps"
	"time"

	"github.com/muster/muster/messages/wire"
)

// Leases remembers when each file was last asked about. Its time is that for which one leader has been at work, so a
// lease does not run out while that leader is frozen or cannot commit. The zero value is ready.
type Leases struct {
	now    time.Duration
	used   map[wire.Hash]time.Duration
	latest time.Duration
}

// Now is the sum of what has been given to Advance.
func (l *Leases) Now() time.Duration { return l.now }

// Advance lets time pass.
func (l *Leases) Advance(by time.Duration) { l.now += by }

// Use notes that a call has asked about the files.
func (l *Leases) Use(hashes []wire.Hash) {
	if l.used == nil {
		l.used = map[wire.Hash]time.Duration{}
	}
	for _, hash := range hashes {
		l.used[hash] = l.now
	}
	l.latest = l.now
}

// Latest is the time of the last use of any file.
func (l *Leases) Latest() time.Duration { return l.latest }

// UsedSince reports whether the file was asked about at or after that time.
func (l *Leases) UsedSince(hash wire.Hash, since time.Duration) bool {
	at, known := l.used[hash]
	return known && at >= since
}

// Prune forgets the files that are not stored and have not been asked about since that time.
func (l *Leases) Prune(census *Census, since time.Duration) {
	maps.DeleteFunc(l.used, func(hash wire.Hash, at time.Duration) bool { return at < since && !census.Has(hash) })
}
