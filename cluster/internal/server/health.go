package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/metrics"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
)

// MetricsAddress is empty if the server serves no metrics.
func (s *Server) MetricsAddress() string {
	if s.metrics == nil {
		return ""
	}
	return s.metrics.Address()
}

// healthy returns the reason why this server is not healthy, or nil. It does not depend on other servers, because
// restarting this one would not bring them back.
func (s *Server) healthy() error {
	if cause := s.gaveUp.Load(); cause != nil {
		return *cause
	}
	if err := s.store.DiskError(); err != nil {
		return fmt.Errorf("the server cannot store its state: %w", err)
	}
	return nil
}

// ready says why a request that came now would not reach a leader, or why this server could not stand in for another.
func (s *Server) ready() error {
	switch now := s.leaderView.Load(); {
	case s.life.Err() != nil:
		return errors.New("the server is shutting down")
	case !s.memberIn(now.Roster).GetVoter():
		return errors.New("the server is not a voter: it has yet to catch up, or was removed")
	case now.Term == nil && now.Roster.GetLeader() == "":
		return errors.New("the server has no leader")
	case now.Term == nil && now.Roster.GetLeader() == s.Address():
		return errors.New("the server was elected, and has yet to commit what earlier leaders left")
	}
	return cmp.Or(s.healthy(), s.store.CheckCurrent(), s.hasFiles())
}

// report is the answer to a probe.
func (s *Server) report() *protocol.Roster {
	roster := proto.CloneOf(s.leaderView.Load().Roster)
	roster.Features = s.features
	roster.FileLocation = s.fileLocation()
	if s.ring != nil {
		roster.Rotations = s.ring.Keys().Rotations()
	}
	if err := s.store.DiskError(); err != nil {
		roster.DiskError = err.Error()
	}
	if err := s.ready(); err != nil {
		roster.NotReady = err.Error()
	}
	return roster
}

func (s *Server) reading(ctx context.Context) metrics.Reading {
	now := s.leaderView.Load()
	r := metrics.Reading{
		Leads: now.Term != nil, HasLeader: now.Roster.GetLeader() != "", AppliedIndex: s.store.Applied(), StateBytes: s.store.DiskBytes(),
	}
	r.Files = s.filesUsage()
	for _, member := range now.Roster.GetMembers() {
		if member.GetVoter() {
			r.Voters++
		}
	}
	if r.Leads {
		r.Tally = now.leader.Tally()
		r.Pool = sumWorkers(ctx, now.Term.Serve)
	}
	return r
}

func sumWorkers(ctx context.Context, serve rpc.Serve) *metrics.Pool {
	pool, next := &metrics.Pool{}, ""
	for more := true; more; more = next != "" {
		err := serve(ctx, &messages.ListWorkersRequest{PageToken: next}, func(response proto.Message) error {
			page := response.(*messages.ListWorkersResponse)
			for _, worker := range page.GetWorkers() {
				pool.Add(worker)
			}
			next = page.GetNextPageToken()
			return nil
		})
		if err != nil {
			return nil
		}
	}
	return pool
}
