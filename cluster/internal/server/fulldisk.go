package server

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/messages"
)

// diskInterval is how often a server whose cluster commits nothing asks the others about their disks.
const diskInterval = 500 * time.Millisecond

// diskVerdict says whether enough servers have disk space to commit.
type diskVerdict struct {
	// refusal is nil if enough of them have.
	refusal error
	// waits is cancelled, with the refusal as its cause, the next time that too few servers are found to have space.
	waits  context.Context
	refuse context.CancelCauseFunc
}

func cannotStore(address, cause string) string {
	if address == "" {
		return "the node cannot store its state: " + cause
	}
	return fmt.Sprintf("the server at %s cannot store its state: %s", address, cause)
}

// blameDisk replaces a refusal for unavailability with the disk error behind it, if there is one. A failed write ends
// the term, and it is then a matter of chance whether a request is refused for its commit, for the end of the term or
// for lack of a leader.
func (s *Server) blameDisk(err error) error {
	if messages.CodeOf(err) != messages.Refusal_CODE_UNAVAILABLE {
		return err
	}
	if refusal := s.disks.Load().refusal; refusal != nil {
		return refusal
	}
	if cause := s.store.DiskError(); cause != nil {
		return unavailable("%s", cannotStore(s.Address(), cause.Error()))
	}
	return err
}

// watchDisks handles two cases of full disks that raft does not. Followers with full disks keep answering heartbeats,
// so their leader would wait for ever without an error. And a leader that can append to its log stays the leader,
// whatever else it cannot write.
func (s *Server) watchDisks() {
	ticker := time.NewTicker(diskInterval)
	defer ticker.Stop()
	for before := uint64(0); ; {
		select {
		case <-ticker.C:
		case <-s.life.Done():
			return
		}
		if s.store.DiskError() != nil {
			s.handOver()
		}
		committed, waiting := s.store.Committed()
		var refusal error
		if leader := s.store.Leader(); leader == "" || leader == s.Address() && waiting && committed == before {
			refusal = s.countRoom()
		}
		s.judgeDisks(refusal)
		before = committed
	}
}

// countRoom gives a refusal if full disks are why no majority can store anything.
func (s *Server) countRoom() error {
	var full []string
	voters, able := 1, 0
	if err := s.store.DiskError(); err != nil {
		full = append(full, cannotStore(s.Address(), err.Error()))
	} else {
		able++
	}
	for server, roster := range s.probeOthers(s.life) {
		if !server.Voter {
			continue
		}
		voters++
		if roster.GetDiskError() != "" {
			full = append(full, cannotStore(server.Address, roster.GetDiskError()))
		} else if roster != nil {
			able++
		}
	}
	if voters == 1 || able > voters/2 || len(full) == 0 {
		return nil
	}
	slices.Sort(full)
	return unavailable("only %d of the %d servers can store anything, which is no quorum: %s", able, voters, strings.Join(full, "; "))
}

func (s *Server) judgeDisks(refusal error) {
	var next diskVerdict
	old := s.disks.Load()
	if old != nil && refusal == nil {
		next.waits, next.refuse = old.waits, old.refuse
	} else {
		next.refusal = refusal
		next.waits, next.refuse = context.WithCancelCause(context.Background())
	}
	s.disks.Store(&next)
	if refusal != nil {
		old.refuse(refusal)
	}
}
