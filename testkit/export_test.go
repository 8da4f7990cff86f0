package testkit

import (
	"testing"
	"time"
	"unsafe"

	"github.com/muster/muster/actors"
)

// PartClocks gives the clock a monotonic reading beside the wall time. It must come before any time is read.
func (s *Sim) PartClocks() {
	now := time.Now()
	s.clock.origin = now.Add(origin.Sub(now))
}

// JumpWallClock moves the wall clock and leaves the monotonic one. Package time has no way to, so this reaches into a
// Time, and checks the result.
func (s *Sim) JumpWallClock(by time.Duration) {
	before := s.Now()
	s.clock.origin = s.clock.origin.Add(by)
	(*struct{ wall, monotonic int64 })(unsafe.Pointer(&s.clock.origin)).monotonic -= int64(by)
	if after := s.Now(); after.Sub(before) != 0 || after.Round(0).Sub(before) != by {
		s.Fatalf("time.Time has changed, and the wall clock cannot be moved")
	}
}

// RestoreInPlace restarts the leader on a backup of this moment.
func (p *Pool) RestoreInPlace() {
	p.CrashLeader()
	batch, err := actors.Restore(p.data, p.sim.Now())
	if err != nil {
		p.sim.Fatalf("%v", err)
	}
	p.data.apply(batch)
	p.StartLeader()
}

// Written counts the bytes that have been committed.
func (p *Pool) Written() int { return p.promises.written }

// Writes counts the keys that have been set or deleted.
func (p *Pool) Writes() int { return p.writes }

// KeepAServerOld gives the pool a server of the first release, until upgrade is called.
func (p *Pool) KeepAServerOld() (upgrade func()) {
	p.oldServer = true
	return p.upgradeServers
}

// Keys counts the keys in the store.
func (p *Pool) Keys() int { return p.data.tree.Len() }

// CheckInto is Check with its failure given to another test, and with less patience for a hang.
func CheckInto(t *testing.T, into TB, seeds int, scenario func(*Sim)) {
	explore(into, seeds, checker(t, scenario, patience{hangAfter: 4 * glance}))
}

// CheckLateInto is CheckInto for a test that is about to time out.
func CheckLateInto(t *testing.T, into TB, scenario func(*Sim)) {
	explore(into, 1, checker(t, scenario, patience{hangAfter: 4 * glance, deadline: time.Now()}))
}

// SweepFiles removes the staged files that no workflow needs. None may be on its way.
func (p *Pool) SweepFiles() { p.stored = p.keptFiles() }
