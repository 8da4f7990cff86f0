package state

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// peerPoll is how often the store looks at how far away and how far behind the other servers are.
const peerPoll = 250 * time.Millisecond

// local adapts the store to the interface that its transport needs.
type local struct{ *Store }

func (l local) Replicates(to raft.ServerID, term uint64) bool {
	<-l.started
	isTarget := func(server Server) bool { return server.ID == string(to) }
	return l.raft.State() == raft.Leader && l.raft.CurrentTerm() == term && slices.ContainsFunc(l.Servers(), isTarget)
}

func (l local) Entry(index, term uint64) *raft.Log {
	<-l.started
	entry := new(raft.Log)
	if index > l.raft.LastIndex() || l.log.GetLog(index, entry) != nil {
		return nil
	}
	// Entries are replaced only after a later term has begun. So if the term is unchanged after the read, the entry is
	// the one that this server held as leader.
	if l.raft.CurrentTerm() != term {
		return nil
	}
	return entry
}

// Patience is how long this server waits for a leader before it stands for election. It grows with the time that
// messages between the servers take.
func (s *Store) Patience() time.Duration { return s.transport.Patience() }

// Sending reports whether entries are on their way to a follower that answers.
func (s *Store) Sending() bool { return s.transport.Sending() }

// CommitMoving gives a channel that closes when a commit is next seen to be on its way to the followers. Over a slow link
// that can last for minutes, and those who wait for it should not be given up.
func (s *Store) CommitMoving() <-chan struct{} { return s.moving.next() }

func (s *Store) watchPeers() {
	ticker := time.NewTicker(peerPoll)
	defer ticker.Stop()
	for {
		changed := s.Changed()
		s.adaptTimeouts()
		s.watchFollowers()
		if s.Committing() && s.Sending() {
			s.moving.notify()
		}
		select {
		case <-ticker.C:
		case <-changed:
		case <-s.closing:
			return
		}
	}
}

func (s *Store) adaptTimeouts() {
	current := s.raft.ReloadableConfig()
	wanted := current
	wanted.ElectionTimeout = s.Patience()
	wanted.HeartbeatTimeout = wanted.ElectionTimeout
	if s.raft.State() == raft.Leader {
		// A leader sends ten heartbeats in this timeout. It keeps the configured value, so that a distant follower does
		// not cause nearby ones to get fewer heartbeats.
		wanted.HeartbeatTimeout = s.cfg.ElectionTimeout
	}
	// Ignore the nanosecond that electNow changes, because reloading the configuration can make raft check its timer.
	if wanted.ElectionTimeout == current.ElectionTimeout.Truncate(time.Microsecond) &&
		wanted.HeartbeatTimeout == current.HeartbeatTimeout.Truncate(time.Microsecond) {
		return
	}
	if err := s.raft.ReloadConfig(wanted); err != nil {
		s.cfg.Logger.Error("cannot adapt the election timeout", "error", err)
	}
}
