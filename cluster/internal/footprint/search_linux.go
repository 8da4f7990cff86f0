package footprint

import (
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/cluster/internal/procfs"
)

// Not every kernel lists a process's children, and reading all of /proc for each of many commands would cost the square of
// their number. But ids are given out in rising order, and /proc/loadavg has the latest. So only the processes with ids since the
// last search are tried.
const (
	// The ids may go all the way round between two searches, which nothing shows. So every process is judged now and then: after
	// this long, or after censusRest times the cost of the last census if that is longer.
	censusInterval = 2 * time.Minute
	censusRest     = 40_000
	// clockLag is how late a process's CPU clock may show that it has run. A core without a tick updates it once a second.
	clockLag = 3 * time.Second
)

// search is how far the search for a command's processes has come.
type search struct {
	// seenTo was the latest id at the last reading, and triedTo at the one before. An id is tried twice, because it is given
	// out a moment before its process can be found.
	triedTo, seenTo int
	seenAt          time.Time
	// ranBefore says that a process had run at the last reading. It may have forked after the latest id was read.
	ranBefore bool
	censusAt  time.Time
}

// addNewcomers appends the descendants that are not yet members. latest is the latest id from before the members were last read,
// and ran says that one of them had run. While none does, none can fork, so a command that sleeps costs no search.
func (d *Descendants) addNewcomers(latest int, ran bool) {
	s := &d.search
	after := s.triedTo
	known := len(d.members)
	now := time.Now()
	if s.censusAt.IsZero() {
		s.censusAt = now.Add(censusInterval)
	}
	switch {
	case !ran && !s.ranBefore:
		// Ids are passed over only once they are too old to be of a fork that the clocks have yet to show.
		if now.Sub(s.seenAt) < clockLag {
			return
		}
	case latest == 0 || now.After(s.censusAt):
		// Some sandboxes make up /proc/loadavg, and every search is then a census.
		before := d.Spent()
		d.adopt(procfs.List(0, math.MaxInt32))
		s.censusAt = now.Add(max(censusInterval, (d.Spent()-before)*censusRest))
	case latest < after:
		// The ids have started again.
		d.adopt(append(procfs.List(after, math.MaxInt32), procfs.List(0, latest)...))
	case latest > after:
		d.adopt(procfs.List(after, latest))
	}
	s.triedTo = s.seenTo
	s.seenTo = latest
	s.seenAt = now
	s.ranBefore = ran || len(d.members) > known
}

// adopt appends those of the ids that are descendants, and not yet members.
func (d *Descendants) adopt(ids []int) {
	self := os.Getpid()
	// A session that a descendant has made holds only descendants, so one process decides for its whole session.
	kin := kinship{proc: &d.proc, ours: map[int]bool{self: true}}
	known := map[int]bool{self: true}
	for _, m := range d.members {
		known[m.pid] = true
		kin.ours[m.Session] = true
	}
	for _, id := range ids {
		if !known[id] && kin.isDescendant(id, 0) {
			d.members = append(d.members, member{pid: id})
		}
	}
}

// kinship tells descendants from strangers during one search.
type kinship struct {
	proc *procReader
	// ours says of each session met so far whether it is the command's.
	ours map[int]bool
}

// deepestSessions bounds the climb through sessions, which ids that are reused meanwhile could make endless.
const deepestSessions = 100

func (k kinship) isDescendant(id, depth int) bool {
	session, err := unix.Getsid(id)
	if err != nil || id == 0 || depth > deepestSessions {
		return false
	}
	if ours, judged := k.ours[session]; judged {
		return ours
	}
	// Climb to the first ancestor outside the session.
	for inside := true; inside; {
		now, alive := k.proc.stat(id)
		if !alive {
			return false
		}
		id = now.Parent
		above, err := unix.Getsid(id)
		if err != nil {
			// The parent has just ended, so the session is left for the next try.
			return false
		}
		inside = id != 0 && above == session
	}
	k.ours[session] = k.isDescendant(id, depth+1)
	return k.ours[session]
}
