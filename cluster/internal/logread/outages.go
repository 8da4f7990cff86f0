package logread

import (
	"math"
	"slices"
	"sync"
	"time"
)

// An outage is remembered for this many times a reader's patience after a read last ran into it. After that, the
// server may well have been back in between.
const remembered = 10

// Outages knows since when servers have been out of reach, so that one which stays away costs one wait and not one for
// each log. Its zero value is ready, and it may be used from many goroutines.
type Outages struct {
	mu       sync.Mutex
	byServer map[string]outage
}

type outage struct{ first, last time.Time }

// End notes that a server has answered.
func (o *Outages) End(server string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.byServer, server)
}

// endAllBut ends the outages of the servers that a read was waiting for, and no longer is.
func (o *Outages) endAllBut(before, now []string) {
	for _, server := range before {
		if !slices.Contains(now, server) {
			o.End(server)
		}
	}
}

// youngest records that the servers are out of reach, and returns the length of the shortest of their outages.
func (o *Outages) youngest(servers []string, patience time.Duration) time.Duration {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byServer == nil {
		o.byServer = map[string]outage{}
	}
	now, least := time.Now(), time.Duration(math.MaxInt64)
	for _, server := range servers {
		known, ok := o.byServer[server]
		if !ok || now.Sub(known.last)/remembered > patience {
			known.first = now
		}
		known.last = now
		o.byServer[server] = known
		least = min(least, now.Sub(known.first))
	}
	return least
}
