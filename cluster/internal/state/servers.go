package state

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

const (
	catchUpPoll = 20 * time.Millisecond
	// changeWait is how long a change of servers waits for the one before it to commit.
	changeWait = 10 * time.Second
)

// Server is a member of the cluster.
type Server struct {
	ID, Address string
	// Voter is false while the server is catching up.
	Voter  bool
	Leader bool
}

// Servers lists the cluster as this server knows it. It is empty for one that has not yet joined.
func (s *Store) Servers() []Server {
	_, leader := s.knownLeader()
	var servers []Server
	for _, server := range s.raft.GetConfiguration().Configuration().Servers {
		servers = append(servers, Server{
			ID:      string(server.ID),
			Address: string(server.Address),
			Voter:   server.Suffrage == raft.Voter,
			Leader:  server.ID == leader,
		})
	}
	return servers
}

// Leader gives the address of the leader, or "" if none is known.
func (s *Store) Leader() string {
	address, _ := s.knownLeader()
	return string(address)
}

// knownLeader gives nobody while this server stands for election. A leader's last heartbeat can overtake its handing over,
// and raft then names that leader until an election is won, which without a majority is never.
func (s *Store) knownLeader() (raft.ServerAddress, raft.ServerID) {
	if s.raft.State() == raft.Candidate {
		return "", ""
	}
	return s.raft.LeaderWithID()
}

// IsVoter reports whether this server counts towards a majority.
func (s *Store) IsVoter() bool {
	return slices.ContainsFunc(s.Servers(), func(server Server) bool { return server.ID == s.ID() && server.Voter })
}

// AddServer, on the leader, adds the running server with this id and returns once it has caught up
// and votes. For a known id it records a new address, and a known address with a new id replaces the
// server that was there.
//
// Unless prepare is nil, it is called once the server is among the servers, and must succeed before that may vote.
// If it fails midway the server stays as a non-voter, until it is added again or removed.
func (s *Store) AddServer(ctx context.Context, id, address string, prepare func() error) error {
	switch {
	case s.private():
		return errors.New("a private node has no port that a server could join")
	case s.raft.State() != raft.Leader:
		return s.notLeader()
	case (id == s.ID()) != (address == string(s.transport.LocalAddr())):
		return fmt.Errorf("the server at %s has the leader's own address or a copy of its directory", address)
	case id == s.ID():
		return nil
	}
	peer := raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(address)}
	reached, err := s.probe(peer)
	if err != nil {
		return fmt.Errorf("the leader cannot reach %s: %w", address, err)
	}
	servers := s.Servers()
	known := slices.ContainsFunc(servers, func(server Server) bool { return server.ID == id || server.Address == address })
	if !known && reached > 0 {
		// Refuse a stranger's log, because raft would assume that entries with the same index and term are the same
		// entries.
		return fmt.Errorf("the server at %s already holds state; join with an empty directory", address)
	}
	for _, server := range servers {
		if server.Address == address && server.ID != id {
			if err := s.RemoveServer(ctx, server.ID); err != nil {
				return err
			}
		}
	}
	// AddNonvoter does not demote a server that is already a voter.
	err = s.change(ctx, func() raft.Future { return s.raft.AddNonvoter(peer.ID, peer.Address, 0, changeWait) })
	if err != nil {
		return err
	}
	if prepare != nil {
		if err := prepare(); err != nil {
			return err
		}
	}
	if err := s.awaitCatchUp(ctx, peer); err != nil {
		return err
	}
	return s.change(ctx, func() raft.Future { return s.raft.AddVoter(peer.ID, peer.Address, 0, changeWait) })
}

// RemoveServer, on the leader, removes a server. A leader that removes itself ends its term.
func (s *Store) RemoveServer(ctx context.Context, id string) error {
	if s.raft.State() != raft.Leader {
		return s.notLeader()
	}
	servers := s.Servers()
	if !slices.ContainsFunc(servers, func(server Server) bool { return server.ID != id && server.Voter }) {
		return errors.New("the only voting server cannot be removed")
	}
	if !slices.ContainsFunc(servers, func(server Server) bool { return server.ID == id }) {
		return nil
	}
	return s.change(ctx, func() raft.Future { return s.raft.RemoveServer(raft.ServerID(id), 0, changeWait) })
}

func (s *Store) change(ctx context.Context, ask func() raft.Future) error {
	select {
	case err := <-s.call(ask):
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.stopped:
		return ErrClosed
	}
}

// probe returns the last index that a peer holds. raft has no request for that, but a server includes it in its answer
// when it refuses a request from term 0.
func (s *Store) probe(peer raft.Server) (uint64, error) {
	request := raft.AppendEntriesRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}
	var response raft.AppendEntriesResponse
	err := s.transport.Carrier.AppendEntries(peer.ID, peer.Address, &request, &response)
	return response.LastLog, err
}

// awaitCatchUp returns once the peer is no more than one election timeout behind the leader, so that its vote will not
// hold up commits.
func (s *Store) awaitCatchUp(ctx context.Context, peer raft.Server) error {
	goal, since := s.raft.LastIndex(), time.Now()
	for s.raft.State() == raft.Leader {
		// A peer that is installing a snapshot may not answer.
		reached, err := s.probe(peer)
		if err == nil && reached >= goal {
			if time.Since(since) <= s.Patience() || reached >= s.raft.LastIndex() {
				return nil
			}
			goal, since = s.raft.LastIndex(), time.Now()
		}
		select {
		case <-time.After(catchUpPoll):
		case <-ctx.Done():
			return fmt.Errorf("the server at %s has not caught up: %w", peer.Address, context.Cause(ctx))
		case <-s.closing:
			return ErrClosed
		}
	}
	return s.notLeader()
}

// recordOwnAddress lets a leader that has moved, or that was private, be found by others.
func (s *Store) recordOwnAddress() {
	address := s.transport.LocalAddr()
	moved := func(server Server) bool { return server.ID == s.ID() && server.Address != string(address) }
	if s.private() || !slices.ContainsFunc(s.Servers(), moved) {
		return
	}
	ask := func() raft.Future { return s.raft.AddVoter(raft.ServerID(s.ID()), address, 0, changeWait) }
	if err := s.await(s.call(ask)); err != nil {
		s.cfg.Logger.Warn("cannot record this server's new address", "address", address, "error", err)
	}
}
