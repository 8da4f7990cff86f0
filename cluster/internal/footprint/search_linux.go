package footprint

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Not every kernel lists a process's children, and reading all of /proc for each of many commands would cost the square of
// their number. But ids are given out in rising order, and /proc/loadavg has the latest. So only the ids since the last search
// are tried.
const (
	// mostProbes is the number of ids from which listing /proc is cheaper than trying each.
	mostProbes = 4096
	// The ids may go all the way round between two searches, and some containers make up /proc/loadavg. So /proc is listed
	// now and then in any case: after this long, or after listRest times the cost of the last list if that is longer.
	listInterval = 20 * time.Second
	listRest     = 40_000
)

// search is how far the search for a command's processes has come.
type search struct {
	// seenTo was the latest id at the last search, and probedTo at the one before. An id is tried twice, because it is given
	// out a moment before its process can be found.
	probedTo, seenTo int
	listAt           time.Time
}

// addNewcomers appends the descendants that are not yet members.
func (d *Descendants) addNewcomers() {
	ids := d.idsToTry()
	if len(ids) == 0 {
		return
	}
	self := os.Getpid()
	// A session that a descendant has made holds only descendants, so one process decides for its whole session.
	kin := kinship{proc: &d.proc, ours: map[int]bool{self: true}, known: map[int]bool{self: true}}
	for _, m := range d.members {
		kin.known[m.pid] = true
		kin.ours[m.session] = true
	}
	for _, id := range ids {
		if !kin.known[id] && kin.isDescendant(id, 0) && isProcess(id) {
			d.members = append(d.members, member{pid: id})
		}
	}
}

// idsToTry returns ids among which are all the processes that have started since the last search.
func (d *Descendants) idsToTry() []int {
	s := &d.search
	now := time.Now()
	if s.listAt.IsZero() {
		s.listAt = now.Add(listInterval)
	}
	latest := d.proc.latestID()
	first := s.probedTo + 1
	wrapped := latest < s.seenTo || latest == 0
	s.probedTo = min(s.seenTo, latest)
	s.seenTo = latest
	if wrapped || latest-first > mostProbes || now.After(s.listAt) {
		before := d.Spent()
		ids := listProcesses()
		// Judging the ids costs a few times as much as listing them, which listRest allows for.
		s.listAt = now.Add(max(listInterval, (d.Spent()-before)*listRest))
		return ids
	}
	var ids []int
	for id := first; id <= latest; id++ {
		ids = append(ids, id)
	}
	return ids
}

func listProcesses() []int {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer func() { _ = dir.Close() }()
	names, _ := dir.Readdirnames(-1)
	var ids []int
	for _, name := range names {
		if id, err := strconv.Atoi(name); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// kinship tells descendants from strangers during one search.
type kinship struct {
	proc *procReader
	// known holds the members, and ours says of each session met so far whether it is the command's.
	known, ours map[int]bool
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
	for {
		now, alive := k.proc.stat(id)
		if !alive {
			return false
		}
		if now.session != session {
			break
		}
		id = now.parent
		if id == 0 {
			break
		}
	}
	k.ours[session] = k.isDescendant(id, depth+1)
	return k.ours[session]
}

// isProcess tells a process from a thread, whose id comes from the same counter. Only a process is a thread of the group with
// its own id. Signal 0 is never delivered.
func isProcess(id int) bool { return unix.Tgkill(id, id, 0) != unix.ESRCH }
