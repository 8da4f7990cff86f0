package limits

import (
	"cmp"
	"slices"
)

// A job that needs several gates might never find them open together, and a large one might never find a worker free while
// its gate is open. So a line that younger jobs have shut out claimAfter times claims a place at each of its gates, until
// it has started a job. It claims all or none, so two claims cannot wait for each other.
const claimAfter = 8

// Rank orders waiting jobs: by how little their workflows hold, by how long those have waited, and then by priority.
type Rank struct {
	Held     int64
	Turn     uint64
	Priority int32
}

// Compare is negative if r goes before other.
func (r Rank) Compare(other Rank) int {
	return cmp.Or(cmp.Compare(r.Held, other.Held), cmp.Compare(r.Turn, other.Turn), cmp.Compare(other.Priority, r.Priority))
}

// Owner keeps the jobs of a line.
type Owner interface {
	// Toggled says that the line has been opened or closed. It must not call the Table.
	Toggled()
	// CouldRun reports whether a worker could run the line's jobs once it had room. No place is kept for them otherwise.
	CouldRun() bool
}

// Line stands for the waiting jobs that have the same gates and the same needs.
type Line struct {
	owner Owner
	gates Gates
	needs string
	// rank is that of its first job.
	rank Rank

	// While it is open, inOpen has its place in the list of each gate.
	open   bool
	inOpen []int
	// While it is closed, it is at this place in a queue, unless it has a claim.
	queue *queue
	at    int
	// passed counts how often younger jobs have shut it out since it last started one.
	passed int
}

// Before and Place are for the heap of a queue.
func (l *Line) Before(other *Line) bool { return l.rank.Compare(other.rank) < 0 }
func (l *Line) Place() *int             { return &l.at }
func (l *Line) hasClaim() bool          { return l.gates[0].claimant == l }

// IsOpen reports whether the line's first job should be offered to workers.
func (l *Line) IsOpen() bool { return l.open }

// obstacle is the first gate that has no room for the line, or nil.
func (l *Line) obstacle() *gate {
	for _, g := range l.gates {
		if g.room(l) <= 0 {
			return g
		}
	}
	return nil
}

// AddLine makes a line. Lines whose jobs would fit the same workers must have equal needs.
func (t *Table) AddLine(owner Owner, gates Gates, needs string, rank Rank) *Line {
	l := &Line{owner: owner, gates: gates, needs: needs, rank: rank, inOpen: make([]int, len(gates))}
	t.use(gates, 1)
	t.file(l)
	return l
}

// RemoveLine is for a line that has no job left.
func (t *Table) RemoveLine(l *Line) {
	t.endClaim(l)
	if l.open {
		t.closeLine(l)
	}
	l.dequeue()
	t.use(l.gates, -1)
}

// Rerank gives the rank of the job that is now the first of the line.
func (t *Table) Rerank(l *Line, rank Rank) {
	if rank == l.rank {
		return
	}
	l.rank = rank
	if l.queue != nil {
		l.queue.lines.Reorder(l)
		l.queue.reorder()
		t.unsettle(l.queue.gate)
	} else {
		t.unsettle(l.gates...)
	}
}

// Take gives the first job of an open line a place at each of its gates. [Table.Granted] must follow.
func (t *Table) Take(l *Line) {
	for _, g := range l.gates {
		g.taken++
		g.lastTurn = l.rank.Turn
		g.noteTaken(l)
	}
	l.passed = 0
	t.endClaim(l)
	t.unsettle(l.gates...)
}

// file opens a line that is nowhere, or has it wait.
func (t *Table) file(l *Line) {
	if g := l.obstacle(); g != nil {
		t.wait(l, g)
	} else {
		t.openLine(l)
	}
}

func (t *Table) openLine(l *Line) {
	l.open = true
	for i, g := range l.gates {
		l.inOpen[i] = len(g.open)
		g.open = append(g.open, l)
	}
	l.owner.Toggled()
}

func (t *Table) closeLine(l *Line) {
	l.open = false
	for i, g := range l.gates {
		last := len(g.open) - 1
		moved := g.open[last]
		g.open[l.inOpen[i]] = moved
		moved.inOpen[slices.Index(moved.gates, g)] = l.inOpen[i]
		clear(g.open[last:])
		g.open = g.open[:last]
	}
	// It may have been the scout at any of them.
	t.unsettle(l.gates...)
	l.owner.Toggled()
}

// wait has a closed line wait at a gate that has no room for it.
func (t *Table) wait(l *Line, g *gate) {
	t.unsettle(g)
	if l.rank.Turn < g.lastTurn {
		l.passed++
	}
	if l.hasClaim() || l.passed >= claimAfter && t.claim(l) {
		return
	}
	g.enqueue(l)
}

// claim keeps a place for the line at each of its gates, unless an older line has a claim at one of them.
func (t *Table) claim(l *Line) bool {
	l.passed = 0
	hasOlderClaim := func(g *gate) bool { return g.claimant != nil && g.claimant.rank.Turn <= l.rank.Turn }
	if slices.ContainsFunc(l.gates, hasOlderClaim) || !l.owner.CouldRun() {
		return false
	}
	for _, g := range l.gates {
		if younger := g.claimant; younger != nil {
			t.revokeClaim(younger)
		}
		g.claimant = l
	}
	t.claimants = append(t.claimants, l)
	t.unsettle(l.gates...)
	return true
}

func (t *Table) endClaim(l *Line) {
	if !l.hasClaim() {
		return
	}
	for _, g := range l.gates {
		g.claimant = nil
	}
	t.claimants = slices.DeleteFunc(t.claimants, func(other *Line) bool { return other == l })
	t.unsettle(l.gates...)
}

// revokeClaim ends the claim of a line that still waits.
func (t *Table) revokeClaim(l *Line) {
	t.endClaim(l)
	l.passed = 0
	if !l.open {
		t.file(l)
	}
}

// reviewClaims frees the places that are kept for jobs which no worker could run any longer.
func (t *Table) reviewClaims() {
	for _, l := range slices.Clone(t.claimants) {
		if !l.owner.CouldRun() {
			t.revokeClaim(l)
		}
	}
}
