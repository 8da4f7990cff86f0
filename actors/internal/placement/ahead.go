package placement

import (
	"cmp"
	"time"

	"github.com/muster/muster/messages/wire"
)

// A short job spends longer waiting for its commit than running. So the choice that would be made when a slot comes
// free is made early, and if it falls on a short job, that is sent ahead to wait in the slot and take it over. Jobs of
// functions, and checks, share slots across steps and workflows. A command is known to be short only from its own step's
// jobs, because what it does depends on files that may have changed since another step ran it. It shares a slot only with the
// steps that its items flow through, and with those of its resident group. recall.go takes such jobs back.
const (
	shortJob = 100 * time.Millisecond
	// aheadSpan is how much work may wait in a slot, and maxAhead how many jobs.
	aheadSpan = 40 * time.Millisecond
	maxAhead  = 512
	// groupTurn is how much work a step of a resident group is sent at once, while others wait too. Its program may have to change
	// its files between two steps, and jobs that alternate are stored one by one.
	groupTurn = 5 * time.Millisecond
	// Every job that is sent ahead costs the leader memory. So where many slots have some, they divide aheadBudget
	// between them, though each may have minAhead.
	aheadBudget = 16384
	minAhead    = 32
)

type aheadState struct {
	// crowded holds the slots in which jobs wait.
	crowded slotSet
	// hungry holds the slots that may take more. They are served in turn, and served is the one that was served last.
	hungry slotSet
	served int
	// moved holds the slots that have opened, or finished a job, since the last pass.
	moved []*slot
	// nextReview is the earliest time at which a pass looks for jobs to recall.
	nextReview time.Time
}

// backlog is a slot's state for the jobs that are sent ahead to it.
type backlog struct {
	// adopted says that the slot is from before this pool. It takes no more jobs.
	adopted bool
	// shared says that it has been given a job of a second step.
	shared bool
	// lastFlow is that of its last job, once it counts against that. payers.go says when it does.
	lastFlow *flow
	// pace is how long the job that it was given last is expected to take.
	pace time.Duration
	// movedAt is when it opened or last finished a job, as of the last pass.
	movedAt             time.Time
	inMoved             bool
	inCrowded, inHungry int
}

// slotSet is a list of slots, each of which keeps its place in it, counted from 1.
type slotSet []slotSetMember

type slotSetMember struct {
	*slot
	place *int
}

// set adds or removes a slot. The place must be the slot's field for this set.
func (set *slotSet) set(s *slot, place *int, member bool) {
	switch {
	case member && *place == 0:
		*set = append(*set, slotSetMember{s, place})
		*place = len(*set)
	case !member && *place != 0:
		last := len(*set) - 1
		moved := (*set)[last]
		(*set)[*place-1] = moved
		*moved.place = *place
		*place = 0
		clear((*set)[last:])
		*set = (*set)[:last]
	}
}

func (a *aheadState) noteMoved(s *slot) {
	if !s.inMoved {
		s.inMoved = true
		a.moved = append(a.moved, s)
	}
}

// depth is how many jobs of this pace may wait in one slot.
func (a *aheadState) depth(pace time.Duration) int {
	return min(int(1+aheadSpan/pace), maxAhead, max(minAhead, aheadBudget/(len(a.crowded)+1)))
}

// quickPace returns how long a job of the entry is expected to take on w if it may be sent ahead there, and otherwise
// zero. The program must have succeeded there and not failed since. A machine that fails every job would otherwise
// fail all those waiting there before its quality dropped.
func (e *entry) quickPace(w *worker, candidate int) time.Duration {
	st, spec := e.step, e.step.Spec
	if e.onlyChecks(candidate) {
		return e.checkPace(candidate)
	}
	if !e.mayWaitInASlot(candidate) || spec.MaxFails > 0 || spec.MaxFailsPercent > 0 {
		return 0
	}
	pace := st.mean
	if st.IsFunction() {
		past := w.functions[spec.Function]
		if past == nil || past.failed || past.parks {
			return 0
		}
		pace = cmp.Or(pace, max(past.mean, spec.Estimate.AsDuration()))
	} else if r := st.program.records[w]; r == nil || !r.succeeded || r.failed {
		return 0
	}
	if pace > shortJob {
		return 0
	}
	return pace
}

func (e *entry) mayWaitInASlot(candidate int) bool {
	return e.harmless && e.step.Candidates[candidate].Need.Resources.MilliCpus > 0 && !e.step.Spec.Exclusive && e.step.gates == nil
}

// sharesSlots reports whether the step's functions or checks may wait in one slot with other steps' jobs. With max_parallel
// they may not, because the step could come to hold any number of slots at once.
func (s *step) sharesSlots() bool { return s.Spec.MaxParallel == 0 }

// sharesItemsWith reports whether items flow between two steps, whose jobs then become ready in turns.
func (s *step) sharesItemsWith(other *step) bool {
	return s.flow == other.flow && s.Origin().Number == other.Origin().Number
}

// sharesProgramsWith reports whether two steps are of one resident group. Many workflows of such steps take turns, and each
// turn would otherwise wait for a commit.
func (s *step) sharesProgramsWith(other *step) bool {
	return s.Spec.ResidentGroup != "" && s.Spec.ResidentGroup == other.Spec.ResidentGroup
}

func (s *step) isQuick() bool { return s.mean > 0 && s.mean <= shortJob }

// stalled reports whether the slot is held up by a job that has turned out long. That is not known of an adopted slot.
func (s *slot) stalled(now time.Time) bool { return !s.adopted && now.Sub(s.movedAt) > 2*shortJob }

// accepts reports whether a job of the entry may be sent ahead to the slot.
func (s *slot) accepts(now time.Time, e *entry, candidate int) bool {
	st, has, wants := e.step, s.resources, e.Step.Candidates[candidate].Need.On(s.worker.Info)
	mayMix := st.IsFunction() && s.step.IsFunction() || e.onlyChecks(candidate) ||
		(st.sharesItemsWith(s.step) || st.sharesProgramsWith(s.step)) && s.step.isQuick()
	// Two programs cannot both stay in the memory or on the GPU of one slot.
	if (st.IsResident() || s.step.IsResident()) && (has.Memory > 0 || has.MilliGpus > 0) {
		mayMix = false
	}
	return !s.adopted && s.instance == s.worker.Info.Instance && !s.stalled(now) && sameAmounts(has, wants) &&
		(st == s.step || mayMix && st.sharesSlots() && s.step.sharesSlots())
}

// successor is the job that would get a slot if it were free now. Its pace is zero unless it may be sent ahead to it.
type successor struct {
	entry     *entry
	candidate int
	pace      time.Duration
}

func (p *Pool) successorIn(now time.Time, s *slot) successor {
	if p.sharesAreUneven() {
		p.countAgainstPayer(s, -1)
		defer p.countAgainstPayer(s, 1)
	}
	w := s.worker
	w.used.Add(s.resources, -1)
	ch := p.choose(now, w, nil)
	if s.step.IsResident() {
		ch.respectTurns([]idleProgram{s.program(now)})
	}
	// A step that is at max_parallel is out of the queue, but it could start a job in the place of one of its own.
	// One whose max_parallel has been lowered could not, until it has given up enough slots.
	if st := s.step; st.saturated() && st.slots <= int(st.Spec.MaxParallel) && len(st.entries) == 1 && ch.improvedBy(st.entries[0]) && p.available(w) {
		if candidate := w.fit(st.entries[0].Step.Candidates, &w.used); candidate >= 0 {
			ch.entry, ch.candidate = st.entries[0], candidate
		}
	}
	w.used.Add(s.resources, 1)
	next := successor{entry: ch.entry, candidate: ch.candidate}
	if e := ch.entry; e != nil && s.accepts(now, e, ch.candidate) {
		next.pace = e.quickPace(w, ch.candidate)
	}
	return next
}

// sendAhead deals jobs out to the hungry slots, to each in turn.
func (p *Pool) sendAhead(now time.Time) {
	a := &p.ahead
	for _, s := range a.moved {
		s.inMoved = false
		s.movedAt = now
		// A slot is refilled only when it is half empty, which makes fewer and larger commits.
		if s.attempts > 0 && !s.adopted && s.attempts <= a.depth(s.pace)/2+1 {
			a.hungry.set(s, &s.inHungry, true)
		}
	}
	clear(a.moved)
	a.moved = a.moved[:0]
	for len(a.hungry) > 0 && p.entries > 0 {
		a.served = (a.served + 1) % len(a.hungry)
		s := a.hungry[a.served].slot
		if !p.refill(now, s) {
			a.hungry.set(s, &s.inHungry, false)
		}
	}
}

// refill sends one job ahead to a slot, or one turn of a resident group's jobs, and reports whether it could.
func (p *Pool) refill(now time.Time, s *slot) bool {
	w := s.worker
	if w.held != nil || p.gangWaits() {
		return false
	}
	next := p.successorIn(now, s)
	if next.pace == 0 || s.attempts > p.ahead.depth(next.pace) {
		return false
	}
	if last := s.bookings[len(s.bookings)-1]; last.live > 0 && last.ahead && p.yields(last, next) {
		// The job is more urgent than those that wait in the slot, so they will be recalled.
		return false
	}
	e, st := next.entry, next.entry.step
	// Where a step has the queue to itself, its last jobs stay there, for whichever slot is free first.
	if p.entries == len(st.entries) && st.waiting <= int64(st.attempts) {
		return false
	}
	w.used.Add(s.resources, -1)
	p.notePassedOver(now, w, e, s.resources)
	w.used.Add(s.resources, 1)

	s.pace = next.pace
	s.shared = s.shared || st != s.step
	turn := 1
	if st.Spec.ResidentGroup != "" && p.entries > len(st.entries) {
		room := p.ahead.depth(next.pace) + 1 - s.attempts
		turn = min(max(1, int(groupTurn/next.pace)), room, int(e.Count))
	}
	for range turn {
		p.bookAhead(s, next)
		if !p.available(w) {
			break
		}
	}
	p.passToLastJob(s)
	// The workflow may hold no more than before, but it has had its turn.
	p.reweigh(st.flow, 0)
	return true
}

func (p *Pool) bookAhead(s *slot, next successor) {
	w, e := s.worker, next.entry
	if run := s.runIn(e); run != nil {
		p.addAttempt(run)
	} else {
		p.startGrant(s, e, next.candidate, &wire.Placement{
			Instance: s.instance, Resources: s.resources, Ahead: true, Shared: s.shared, LastResort: p.lastResort(w, e),
			OnlyCheck: e.onlyChecks(next.candidate), EnforceMemory: e.Step.Candidates[next.candidate].Need.Ladder != nil,
		})
	}
	p.takeOne(e)
}
