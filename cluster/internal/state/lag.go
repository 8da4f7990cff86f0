package state

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster/muster/cluster/internal/state/replication"
)

const (
	// A server is behind once it has lacked an entry for allowedDelay plus twice the store's patience.
	allowedDelay = 4 * time.Second
	// leaderPoll is how often a follower asks the leader where the log ends.
	leaderPoll = time.Second
)

// Follower is how a leader sees another server.
type Follower struct {
	// Lag is how many committed entries it lacks. It is nil until the server has answered this leader.
	Lag *uint64
	// Behind says that it has lacked one for some seconds.
	Behind bool
}

// lags is what the store knows of who is behind.
type lags struct {
	mu sync.Mutex
	// followers holds the state of each follower during term, in which this server leads.
	term      uint64
	followers map[string]*chase
	// ownCurrentAt is the latest time up to which this server is known to have applied everything.
	ownCurrentAt time.Time
}

type chase struct {
	replication.Pursuit
	since  time.Time
	behind bool
}

func (s *Store) tooLate(currentAt time.Time) bool {
	return time.Since(currentAt) > allowedDelay+2*s.Patience()
}

// Follower returns how far behind another server is. It returns the zero value unless this server leads.
func (s *Store) Follower(id string) (f Follower) {
	if s.raft.State() != raft.Leader {
		return f
	}
	if id == s.ID() {
		return Follower{Lag: new(uint64(0))}
	}
	committed := s.raft.CommitIndex()
	if reached, known := s.transport.Reached(raft.ServerID(id), s.raft.CurrentTerm()); known {
		f.Lag = new(committed - min(reached, committed))
	}
	s.lags.mu.Lock()
	defer s.lags.mu.Unlock()
	f.Behind = s.lags.followers[id] != nil && s.lags.followers[id].behind
	return f
}

// watchFollowers has a leader log each follower that falls behind, and again when it has caught up.
func (s *Store) watchFollowers() {
	s.lags.mu.Lock()
	defer s.lags.mu.Unlock()
	term, now := s.raft.CurrentTerm(), time.Now()
	before := s.lags.followers
	if term != s.lags.term {
		before = nil
	}
	s.lags.term, s.lags.followers = term, map[string]*chase{}
	if s.raft.State() != raft.Leader {
		return
	}
	s.lags.ownCurrentAt = now
	for _, server := range s.Servers() {
		if server.ID == s.ID() {
			continue
		}
		c := before[server.ID]
		if c == nil {
			c = &chase{since: now}
		}
		s.lags.followers[server.ID] = c
		s.watchFollower(server, term, c)
	}
}

func (s *Store) watchFollower(server Server, term uint64, c *chase) {
	committed := s.raft.CommitIndex()
	reached, known := s.transport.Reached(raft.ServerID(server.ID), term)
	if known {
		c.Observe(time.Now(), reached, committed)
	}
	behind := s.tooLate(c.since) && s.tooLate(c.CurrentAt())
	switch {
	case behind == c.behind:
	case !behind:
		s.cfg.Logger.Info("a server has caught up", "address", server.Address)
	case known:
		s.cfg.Logger.Warn("a server is behind; stop no other until it has caught up", "address", server.Address, "lag", committed-reached)
	default:
		s.cfg.Logger.Warn("a server does not answer; stop no other until it has caught up", "address", server.Address)
	}
	c.behind = behind
}

// CheckCurrent says why this server cannot be counted on to hold what was committed lately, or is nil.
func (s *Store) CheckCurrent() error {
	s.lags.mu.Lock()
	defer s.lags.mu.Unlock()
	switch currentAt := s.lags.ownCurrentAt; {
	case s.raft.State() == raft.Leader:
		return nil
	case currentAt.IsZero():
		return errors.New("the server has not caught up with the leader since it started")
	case s.tooLate(currentAt):
		return fmt.Errorf("the server is behind the leader, and last had everything %v ago", time.Since(currentAt).Round(time.Second))
	}
	return nil
}

// followLeader lets a follower find out whether it is keeping up. It has to ask the leader, because a follower that is
// stuck receives nothing that would tell it.
func (s *Store) followLeader() {
	for {
		changed := s.Changed()
		askedAt := time.Now()
		if goal, err := s.leadersEnd(); err == nil && s.awaitApplied(goal, changed) {
			s.noteCurrent(askedAt)
		}
		select {
		case <-time.After(leaderPoll - time.Since(askedAt)):
		case <-changed:
		case <-s.closing:
			return
		}
	}
}

func (s *Store) leadersEnd() (uint64, error) {
	address, id := s.knownLeader()
	if address == "" || string(id) == s.ID() {
		return 0, errors.New("this server follows nobody")
	}
	return s.probe(raft.Server{ID: id, Address: address})
}

// awaitApplied gives up when the leader may have changed, as a new one's log can be shorter.
func (s *Store) awaitApplied(index uint64, changed <-chan struct{}) bool {
	for s.raft.AppliedIndex() < index {
		select {
		case <-time.After(catchUpPoll):
		case <-changed:
			return false
		case <-s.closing:
			return false
		}
	}
	return true
}

func (s *Store) noteCurrent(at time.Time) {
	s.lags.mu.Lock()
	defer s.lags.mu.Unlock()
	if s.tooLate(at) {
		// Catching up took so long that the server is behind again on what arrived meanwhile.
		return
	}
	if s.tooLate(s.lags.ownCurrentAt) {
		s.cfg.Logger.Info("this server has caught up with the leader")
	}
	s.lags.ownCurrentAt = at
}
