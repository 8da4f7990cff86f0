package placement

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// A gang gets all the places that it lacks at once, or none, so two new gangs cannot deadlock. Only a gang that is
// recovering from a loss keeps places while it waits. It gives them up when an older gang needs them, or when the pool
// has become too small for it and others are waiting.
const (
	// gangsTried limits how many gangs one pass tries to place. It tries the oldest of those that could run.
	gangsTried = 32
	// gangPatience is how long a gang that no longer fits the pool keeps its places from others.
	gangPatience = time.Minute
)

// Eviction names a gang.
type Eviction struct {
	Workflow int64
	Step     int
}

type gang struct {
	step *step
	// places holds each rank's slot, or nil. A slot that has no attempt is being kept for that rank's next attempt.
	places  []*slot
	waiting bool
	// entry represents the gang when it is ranked against waiting jobs. It is not in any lane.
	entry *entry
	// feasible says that the usable workers could hold the gang if they ran nothing else. It is a cached answer, which
	// assess works out again whenever sure is false.
	sure, feasible bool
	// hopelessSince is when the gang was first found not to be feasible, or zero while it is.
	hopelessSince time.Time
	evicted       bool

	grievance int
	// holds has one placeholder class for each worker that is being held for the gang.
	holds    []*class
	review   time.Time
	patience time.Duration
}

func (g *gang) compare(other *gang) int {
	return cmp.Or(cmp.Compare(g.step.flow.id, other.step.flow.id), cmp.Compare(g.step.Number, other.step.Number))
}

func (g *gang) hasPlaces() bool { return g.step.slots > 0 }

func (p *Pool) enqueueGang(workflow int64, offer Offer) {
	g := p.step(workflow, offer.Step).gang
	if !g.waiting {
		at, _ := slices.BinarySearchFunc(p.gangs, g, (*gang).compare)
		g.waiting, g.hopelessSince, p.gangs = true, time.Time{}, slices.Insert(p.gangs, at, g)
		g.entry = &entry{step: g.step}
		g.entry.Count = 1
		p.arrive(g.entry)
	}
	g.entry.Step, g.entry.Revival, g.evicted = offer.Step, offer.Revival, false
	if first := p.firstFeasibleGang(); first != nil && g.hasPlaces() {
		// This gang's places may be on workers that are held for the first gang, and will no longer come free by
		// themselves. So have those holds reviewed now.
		first.review, first.patience = time.Time{}, first.patience/2
	}
	p.doubtGangs()
}

func (p *Pool) dequeueGang(g *gang) {
	if !g.waiting {
		return
	}
	p.endGangHolds(g)
	g.waiting, g.grievance, g.patience = false, 0, 0
	g.entry.Count = 0
	if p.settings.FIFO {
		p.reweigh(g.step.flow, 0)
	}
	p.gangs = slices.DeleteFunc(p.gangs, func(other *gang) bool { return other == g })
}

func (p *Pool) withdrawGang(g *gang) {
	p.dequeueGang(g)
	if !g.hasPlaces() {
		p.dropIfIdle(g.step)
	}
	p.vacateKept(g, func(*slot) bool { return true })
}

func (p *Pool) vacateKept(g *gang, which func(*slot) bool) {
	for _, s := range g.places {
		if s != nil && s.attempts == 0 && which(s) {
			p.vacate(s)
		}
	}
}

func (p *Pool) doubtGangs() {
	for _, g := range p.gangs {
		g.sure = false
	}
}

func (p *Pool) firstFeasibleGang() *gang {
	for _, g := range p.gangs {
		if g.feasible {
			return g
		}
	}
	return nil
}

func (p *Pool) gangWaits() bool { return p.firstFeasibleGang() != nil }

// noteGangPassedOver adds to the grievance of the oldest feasible gang, because another job or gang was placed before
// it. The places that a recovering gang keeps do not count against its share, since they stand idle while it waits.
func (p *Pool) noteGangPassedOver(by *flow) {
	if g := p.firstFeasibleGang(); g != nil && (g.hasPlaces() || g.step.flow.compare(by) <= 0) {
		g.grievance += passedOver
	} else if g != nil && !p.settings.FIFO {
		g.grievance++
	}
}

// placeGangs runs twice in a pass: early, before the other jobs, for the gangs whose turn it is, and again afterwards
// for the rest.
func (p *Pool) placeGangs(now time.Time, pass *Pass, early bool) {
	tried := 0
	for _, g := range slices.Clone(p.gangs) {
		if tried == gangsTried {
			break
		}
		p.assess(now, g, pass)
		if !g.feasible {
			continue
		}
		outranked := slices.ContainsFunc(p.indexes, func(x *index) bool {
			return x.root != nil && x.root.summed().best.step.flow.compare(g.step.flow) < 0
		})
		tried++
		if early && outranked && len(g.holds) == 0 && !g.hasPlaces() {
			continue
		}
		if p.placeGang(now, g) || early {
			continue
		}
		if g.hasPlaces() {
			p.untangle(g, pass)
		}
		if g == p.firstFeasibleGang() {
			p.holdFor(now, g, pass)
		}
	}
}

// usable lists the workers that a gang can count on. It leaves out a worker below the minimum quality, because that may
// never recover and nothing should be held while waiting for it.
func (p *Pool) usable() []*worker {
	return slices.DeleteFunc(slices.Clone(p.roster), func(w *worker) bool { return !p.reliable(w) })
}

// assess drops the places that a gang cannot use, and finds out whether it could ever start.
func (p *Pool) assess(now time.Time, g *gang, pass *Pass) {
	if g.sure {
		return
	}
	p.vacateKept(g, func(s *slot) bool {
		w, need := s.worker, g.step.Candidates[plan.CandidateOf(s.rank)].Need
		return !w.open() || w.Info.Instance != s.instance || w.barredFrom(&need) || !w.hasTimeFor(need.Time)
	})
	usable := p.usable()
	g.feasible = pack(g.step.Step, g.places, usable, keptBy(g)) != nil
	if !g.feasible && g.hasPlaces() && pack(g.step.Step, nil, usable, keptBy()) != nil {
		// It fits only if its members are laid out afresh.
		p.letGo(g, pass)
		g.feasible = !g.hasPlaces()
	}
	g.sure = true
	if g.feasible {
		g.hopelessSince = time.Time{}
		return
	}
	p.endGangHolds(g)
	if g.hopelessSince.IsZero() {
		g.hopelessSince = now
	}
	if now.Sub(g.hopelessSince) >= gangPatience && p.entries+len(p.gangs)+len(p.parents.lined) > 1 {
		p.letGo(g, pass)
	}
}

func (p *Pool) letGo(g *gang, pass *Pass) {
	p.vacateKept(g, func(*slot) bool { return true })
	if g.hasPlaces() && !g.evicted {
		g.evicted, pass.Evictions = true, append(pass.Evictions, Eviction{g.step.flow.id, g.step.Number})
	}
}

// untangle makes younger gangs give up their places in two cases: if this gang could then start at once, or if it could
// never start while they keep them.
func (p *Pool) untangle(g *gang, pass *Pass) {
	at, _ := slices.BinarySearchFunc(p.gangs, g, (*gang).compare)
	younger := p.gangs[at+1:]
	if !slices.ContainsFunc(younger, (*gang).hasPlaces) {
		return
	}
	if pack(g.step.Step, g.places, p.openTo(g), usedWithoutYounger(g)) != nil || pack(g.step.Step, g.places, p.usable(), keptBy(p.gangs...)) == nil {
		for _, other := range younger {
			p.letGo(other, pass)
		}
	}
}

// openTo lists the workers that may be given a gang's members now.
func (p *Pool) openTo(g *gang) (workers []*worker) {
	for _, w := range p.roster {
		// A parked job may be waiting for the very places that a recovering gang keeps, so that gang does not wait for it.
		available := p.available(w) || g.hasPlaces() && p.takesJobs(w)
		if available && w.alone == 0 && p.mayPass(g, w.held) {
			workers = append(workers, w)
		}
	}
	return workers
}

// mayPass reports whether a gang may use a worker whose hold is held, which may be nil. A recovering gang may ignore
// the holds of jobs and of younger gangs, because those may be waiting for the very places that it keeps.
func (p *Pool) mayPass(g *gang, held *class) bool {
	if held == nil || slices.Contains(g.holds, held) {
		return true
	}
	isYoungerHolder := func(other *gang) bool { return other.compare(g) > 0 && slices.Contains(other.holds, held) }
	return g.hasPlaces() && (held.queued() || slices.ContainsFunc(p.gangs, isYoungerHolder))
}

func (p *Pool) placeGang(now time.Time, g *gang) bool {
	order := slices.DeleteFunc(p.openTo(g), func(w *worker) bool { return w.fit(g.step.Candidates, &w.used) < 0 })
	p.shuffle(order)
	slices.SortStableFunc(order, func(a, b *worker) int { return cmp.Compare(b.quality(), a.quality()) })
	chosen := pack(g.step.Step, g.places, order, func(w *worker) Usage { return w.used })
	if chosen == nil || g.evicted {
		return false
	}
	if g != p.firstFeasibleGang() {
		p.noteGangPassedOver(g.step.flow)
	}
	for rank, s := range g.places {
		candidate, index := plan.CandidateOf(rank), int64(rank)+1
		var place *wire.Placement
		kept := s != nil
		switch {
		case !kept:
			place = p.newGangPlacement(chosen[rank], g.entry, candidate)
			p.notePassedOver(now, chosen[rank], g.entry, place.Resources)
			s = p.openSlot(chosen[rank], g.step, place, index)
			p.rest(now, s.worker)
		case s.attempts == 0:
			place = p.newGangPlacement(s.worker, g.entry, candidate)
			place.Resources = s.resources
		default:
			continue
		}
		grant := p.startGrant(s, g.entry, candidate, place)
		grant.Index, grant.Kept = index, kept
	}
	p.dequeueGang(g)
	return true
}

// holdFor makes room for the oldest gang. Younger gangs give up the places that it needs, and once it has been passed
// over often enough, workers are held for it.
func (p *Pool) holdFor(now time.Time, g *gang, pass *Pass) {
	intact := len(g.holds) > 0 && !slices.ContainsFunc(g.holds, func(c *class) bool { return c.hold.worker == nil })
	if intact && now.Before(g.review) {
		return
	}
	blocked := slices.ContainsFunc(p.gangs, func(other *gang) bool { return other != g && other.hasPlaces() })
	if !blocked && g.grievance < holdThreshold {
		return
	}
	// A worker that was already held and still lacks room sorts last, so that the hold moves to another.
	slow := func(w *worker) int32 {
		if slices.Contains(g.holds, w.held) && !w.used.hasRoom(w.Info, w.held.hold.need) {
			return messages.MaxSlots
		}
		return w.used.jobs
	}
	usable := p.usable()
	slices.SortStableFunc(usable, func(a, b *worker) int { return cmp.Compare(slow(a), slow(b)) })
	targets := pack(g.step.Step, g.places, usable, keptBy(p.gangs...))
	switch {
	case targets == nil:
		p.untangle(g, pass)
		targets = pack(g.step.Step, g.places, usable, keptBy(g))
	case g.grievance < holdThreshold:
		return
	case !blocked && !g.hasPlaces() && slices.ContainsFunc(targets, func(w *worker) bool { return w.held != nil && w.held.hold.displaced }):
		return
	}
	for _, other := range p.gangs {
		p.endGangHolds(other)
	}
	g.patience = max(firstPatience, min(2*g.patience, maxPatience))
	g.review = now.Add(g.patience)
	p.holdWorkers(now, g, targets)
}

func (p *Pool) holdWorkers(now time.Time, g *gang, targets []*worker) {
	for rank, w := range targets {
		if w == nil {
			continue
		}
		need := proto.CloneOf(g.step.Candidates[plan.CandidateOf(rank)].Need.On(w.Info))
		c := w.held
		if slices.Contains(g.holds, c) {
			sum := c.hold.need
			need.MilliCpus, need.Memory = need.MilliCpus+sum.MilliCpus, need.Memory+sum.Memory
			need.MilliGpus += sum.MilliGpus
			if need.MilliGpus > wholeGPU {
				need.MilliGpus = (need.MilliGpus + wholeGPU - 1) / wholeGPU * wholeGPU
			}
			// A hold is tested as one job would be, so a need for several MIG instances would never seem met.
			need.MilliGpus = min(need.MilliGpus, mostGPUsForOneJob(w.Info))
			c.hold.extra++
		} else {
			if c != nil {
				p.endHold(c)
				c.hold.grievance, c.hold.displaced = holdThreshold, true
				c.invalidate()
			}
			// The hold is a class that is in no queue, so that a pass treats this worker like any other that is held.
			c = &class{candidates: g.step.Candidates}
			g.holds = append(g.holds, c)
		}
		w.hold(now, c, need)
	}
}

func (p *Pool) endGangHolds(g *gang) {
	for _, c := range g.holds {
		p.endHold(c)
	}
	g.holds = nil
}
