package virtualtest

import (
	"fmt"
	"time"

	"github.com/muster/muster/cluster/internal/network/virtual"
	"github.com/muster/muster/cluster/internal/state/disk/disktest"
)

// victim is the leader half of the time, as that is where faults hurt.
func (s *schedule) victim() *Server {
	victim, preferLeader := pick(s.random, s.Servers...), s.random.IntN(2) == 0
	for _, server := range s.Servers {
		if preferLeader && server.Roster().GetLeader() == server.Address() {
			return server
		}
	}
	return victim
}

func (s *schedule) fault() {
	victim, other := s.victim(), pick(s.random, s.Hosts()...)
	path := virtual.Path{
		Rate:  pick(s.random, 0, 30_000, 100_000, 1_000_000),
		Delay: pick(s.random, 0, 5*time.Millisecond, 150*time.Millisecond, 300*time.Millisecond),
	}
	condition := pick(s.random, disktest.Full, disktest.Unwritable, disktest.Unsyncable)
	type fault struct {
		name string
		do   func()
	}
	chosen := pick(s.random,
		fault{"slow", func() { s.SetHost(victim.Host, path) }},
		fault{"slow to the other", func() { s.Net.Set(victim.Host, other, path) }},
		fault{"all servers slow", func() { s.SetServers(path) }},
		fault{"cut off", func() { s.SetHost(victim.Host, virtual.Path{Cut: true}) }},
		fault{"cut towards the other", func() { s.Net.SetOneWay(victim.Host, other, virtual.Path{Cut: true}) }},
		fault{"cut from the other", func() { s.Net.SetOneWay(other, victim.Host, virtual.Path{Cut: true}) }},
		fault{"connections reset", func() { s.reset(victim) }},
		fault{"disk fails", func() { s.setDisk(victim, condition) }},
		fault{"disk fails for a moment", func() {
			s.setDisk(victim, condition)
			time.Sleep(300 * time.Millisecond)
			s.setDisk(victim, disktest.Sound)
		}},
		fault{"cut off, and back with a failing disk", func() {
			s.SetHost(victim.Host, virtual.Path{Cut: true})
			time.Sleep(3 * time.Second)
			s.setDisk(victim, condition)
			s.reset(victim)
			s.SetHost(victim.Host, virtual.Path{})
		}},
		fault{"stopped", victim.Stop},
		fault{"killed", func() {
			s.SetHost(victim.Host, virtual.Path{Cut: true})
			victim.Stop()
			s.reset(victim)
			s.SetHost(victim.Host, virtual.Path{})
		}},
		fault{"mended", func() { s.mend(victim) }},
		fault{"mended", func() { s.mend(victim) }},
		fault{"all mended", s.heal},
	)
	s.Logger("schedule").Info(chosen.name, "victim", victim.Host, "other", other, "path", fmt.Sprint(path), "disk", condition)
	chosen.do()
}

func (s *schedule) reset(server *Server) {
	for _, host := range s.Hosts() {
		s.Net.Reset(server.Host, host)
	}
}

func (s *schedule) mend(server *Server) {
	s.SetHost(server.Host, virtual.Path{})
	s.setDisk(server, disktest.Sound)
	if server.Node == nil {
		server.Start()
	}
}

func (s *schedule) heal() {
	for _, server := range s.Servers {
		s.mend(server)
	}
}

func (s *schedule) setDisk(server *Server, condition disktest.Condition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	server.Drive.Set(condition)
	if condition != disktest.Sound {
		s.failing[server] = true
	} else if s.failing[server] {
		delete(s.failing, server)
		s.lastMended = time.Now()
	}
}

// disksWereSound may be called by any goroutine.
func (s *schedule) disksWereSound(since time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.failing) == 0 && s.lastMended.Before(since)
}
