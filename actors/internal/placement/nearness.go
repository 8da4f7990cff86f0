package placement

import (
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/locality"
	"github.com/muster/muster/messages"
)

// A staged job with large inputs is offered by itself, so that it can go where they are. That is settled only after the ordinary
// choice has given a step its turn, and changes no more than which of that step's jobs starts, and on which of the workers that
// would have chosen the step. So shares, priorities and holds need no second set of rules, and nothing waits for a busy worker.

// Made says that a worker has made a large file.
type Made struct {
	Worker string
	File   locality.ID
}

// Cached is what a worker's hello says of its cache.
type Cached struct {
	Worker string
	// Hashes are those of its large files, the most recently used first.
	Hashes [][]byte
}

// SetCached takes a worker's word for what it holds. A list that has reached its limit only adds to what is known.
func (p *Pool) SetCached(cached Cached) {
	if len(cached.Hashes) < messages.MaxCachedFilesTold {
		p.holdings.Forget(cached.Worker)
	}
	for _, hash := range slices.Backward(cached.Hashes[:min(len(cached.Hashes), messages.MaxCachedFilesTold)]) {
		p.holdings.Add(cached.Worker, locality.IDOf(hash))
	}
}

// nowhere stands for the home of jobs of whose inputs no worker holds any.
const nowhere = ""

// noteHomes lists an entry under the workers that hold the most of its inputs.
func (p *Pool) noteHomes(e *entry) {
	st := e.step
	if st.byHome == nil {
		st.byHome = map[string][]*entry{}
	}
	shares := p.holdings.Shares(e.Inputs)
	if len(shares) == 0 {
		shares = []locality.Share{{Worker: nowhere}}
	}
	for _, share := range shares {
		if share.Bytes == shares[0].Bytes {
			st.addToHome(share.Worker, e)
		}
	}
}

func (s *step) addToHome(home string, e *entry) {
	entries := s.byHome[home]
	// Entries that were placed elsewhere must not pile up for a worker that never asks.
	if len(entries) > 2*len(s.entries) {
		entries = slices.DeleteFunc(entries, func(other *entry) bool { return other.Count == 0 })
	}
	s.byHome[home] = append(entries, e)
}

// standIn gives the oldest entry with this home if it may start in place of chosen, and otherwise nil.
func (s *step) standIn(chosen *entry, home string) *entry {
	entries := s.byHome[home]
	for len(entries) > 0 && entries[0].Count == 0 {
		entries = entries[1:]
	}
	if len(entries) == 0 {
		delete(s.byHome, home)
		return nil
	}
	s.byHome[home] = entries
	if !entries[0].mayReplace(chosen) {
		return nil
	}
	return entries[0]
}

// mayReplace reports whether a job fits wherever another of its step does.
func (e *entry) mayReplace(chosen *entry) bool { return e != nil && e.lane == chosen.lane }

// placeNear is place for a choice that has fallen on a job with large inputs.
func (p *Pool) placeNear(now time.Time, ch choice) {
	w, e, st := ch.worker, ch.entry, ch.entry.step
	shares := p.holdings.Shares(e.Inputs)
	var here int64
	if at := slices.IndexFunc(shares, func(share locality.Share) bool { return share.Worker == w.name }); at >= 0 {
		here = shares[at].Bytes
	}
	better := slices.DeleteFunc(shares, func(share locality.Share) bool { return share.Bytes <= here })
	if here > 0 && len(better) == 0 {
		p.place(now, w, e, ch.candidate)
		return
	}
	if own := st.standIn(e, w.name); own != nil && e.isFirstTry() {
		p.place(now, w, own, ch.candidate)
		return
	}
	for _, share := range better {
		if nearer, agrees := p.wouldChoose(now, share.Worker, ch); agrees {
			p.place(now, nearer.worker, e, nearer.candidate)
			return
		}
	}
	// The job's own worker is busy. It may yet get the job, if this one can be kept as busy with a job that loses nothing here.
	if e.isFirstTry() && slices.ContainsFunc(better, p.holderTakesWork) {
		if homeless := st.standIn(e, nowhere); homeless != nil {
			e = homeless
		} else if st.untried.mayReplace(e) {
			e = st.untried
		}
	}
	p.place(now, w, e, ch.candidate)
}

func (p *Pool) holderTakesWork(share locality.Share) bool {
	w := p.workers[share.Worker]
	return w != nil && w.open()
}

// isFirstTry reports whether the job has at most been checked. Others keep their place before the rest of their step.
func (e *entry) isFirstTry() bool { return e.Fresh || e.Checked && e.Unstarted != 0 }

// wouldChoose reports whether the named worker would now choose the same job as another has.
func (p *Pool) wouldChoose(now time.Time, name string, other choice) (ch choice, agrees bool) {
	w := p.workers[name]
	if w == nil || w.admits(now, other.entry.lane.class) < 0 {
		return ch, false
	}
	ch = p.choose(now, w, other.others)
	return ch, ch.entry == other.entry
}

// delivery is the large inputs of a job that has been placed.
type delivery struct {
	inputs []locality.File
	// supposed holds those that its worker is believed to hold only because of this job.
	supposed []locality.ID
}

// deliver counts a job's inputs as its worker's from now on, so that the next job that needs them shares the download.
func (p *Pool) deliver(w *worker, inputs []locality.File) *delivery {
	d := &delivery{inputs: inputs}
	for _, input := range inputs {
		if p.holdings.Add(w.name, input.ID) {
			d.supposed = append(d.supposed, input.ID)
		}
	}
	return d
}

// settleDelivery corrects that belief once it is known whether the job ran, and so fetched anything.
func (p *Pool) settleDelivery(w *worker, d *delivery, ran bool) {
	if ran {
		p.deliver(w, d.inputs)
		return
	}
	for _, id := range d.supposed {
		p.holdings.Remove(w.name, id)
	}
}
