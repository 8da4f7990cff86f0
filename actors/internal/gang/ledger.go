// Package gang decides what a gang does as its members come, end and are lost. It has no clock or I/O.
package gang

import (
	"errors"
	"slices"
)

// These are the errors that a Ledger returns. A call that fails leaves the ledger unchanged.
var (
	ErrAddedTwice   = errors.New("the member is in the gang already")
	ErrSecondMaster = errors.New("the gang has a master already")
	ErrNoMaster     = errors.New("the last place is for the master")
	ErrRankTaken    = errors.New("the rank is taken, or the gang has none such")
	ErrFull         = errors.New("the gang is full")
	ErrUnknown      = errors.New("the member is not in the gang")
)

// Ledger records which members are in a gang, and how many have been lost since its generation started. A member is
// identified by its attempt's id, which is never zero.
type Ledger struct {
	byRank      []uint64
	ranks       map[uint64]int
	lostMappers int
	lostMaster  bool
}

// NewLedger makes the ledger of a gang that has no members yet, and may have lost some.
func NewLedger(size, lostMappers int, lostMaster bool) *Ledger {
	return &Ledger{byRank: make([]uint64, size), ranks: map[uint64]int{}, lostMappers: lostMappers, lostMaster: lostMaster}
}

// Add gives a member a rank. Rank 0 is the master's.
func (l *Ledger) Add(member uint64, rank int) error {
	switch _, known := l.ranks[member]; {
	case known:
		return ErrAddedTwice
	case rank == 0 && l.byRank[0] != 0:
		return ErrSecondMaster
	case l.Missing() == 0:
		return ErrFull
	case rank != 0 && l.Missing() == 1 && l.byRank[0] == 0:
		return ErrNoMaster
	case rank < 0 || rank >= len(l.byRank) || l.byRank[rank] != 0:
		return ErrRankTaken
	}
	l.byRank[rank], l.ranks[member] = member, rank
	return nil
}

// Remove frees a member's rank.
func (l *Ledger) Remove(member uint64) error {
	rank, known := l.ranks[member]
	if !known {
		return ErrUnknown
	}
	l.byRank[rank] = 0
	delete(l.ranks, member)
	return nil
}

// Fail frees a member's rank, and counts it as lost.
func (l *Ledger) Fail(member uint64) error {
	rank := l.ranks[member]
	if err := l.Remove(member); err != nil {
		return err
	}
	if rank == 0 {
		l.lostMaster = true
	} else {
		l.lostMappers++
	}
	return nil
}

// Reset forgets the losses, as a new generation starts.
func (l *Ledger) Reset() { l.lostMappers, l.lostMaster = 0, false }

// Rank finds a member.
func (l *Ledger) Rank(member uint64) (rank int, known bool) {
	rank, known = l.ranks[member]
	return rank, known
}

// At gives the member that has a rank, or zero.
func (l *Ledger) At(rank uint64) uint64 {
	if rank >= uint64(len(l.byRank)) {
		return 0
	}
	return l.byRank[rank]
}

// Members lists the members by rank.
func (l *Ledger) Members() []uint64 {
	return slices.DeleteFunc(slices.Clone(l.byRank), func(member uint64) bool { return member == 0 })
}

// Placed is how many members the gang has.
func (l *Ledger) Placed() int { return len(l.ranks) }

// Missing is how many members the gang lacks.
func (l *Ledger) Missing() int { return len(l.byRank) - len(l.ranks) }

// LostMappers is how many mappers it has lost.
func (l *Ledger) LostMappers() int { return l.lostMappers }

// LostMaster reports whether it has lost its master.
func (l *Ledger) LostMaster() bool { return l.lostMaster }

// Lost is how many members it has lost, the master included.
func (l *Ledger) Lost() int {
	if l.lostMaster {
		return l.lostMappers + 1
	}
	return l.lostMappers
}
