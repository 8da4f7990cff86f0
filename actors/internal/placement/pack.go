package placement

import (
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/muster/muster/actors/internal/plan"
)

// pack finds a worker for each rank of a gang that has no place, or gives nil. It fills workers in
// their order, starting with the master's, so that neighbouring ranks share a machine.
func pack(st *plan.Step, places []*slot, workers []*worker, taken func(*worker) Usage) []*worker {
	chosen := make([]*worker, st.Jobs)
	var missing []int
	occupied := map[*worker]bool{}
	for rank := range chosen {
		if rank < len(places) && places[rank] != nil {
			occupied[places[rank].worker] = true
		} else if rank > 0 {
			missing = append(missing, rank)
		}
	}
	spread := st.Spec.Gang.Spread
	// room counts the mappers that fit on w, after placing the master there if withMaster is set. It returns -1 if the
	// master does not fit.
	room := func(w *worker, withMaster bool) (mappers int) {
		used, members := taken(w), 0
		used.gpus = maps.Clone(used.gpus)
		if occupied[w] {
			members = 1
		}
		add := func(need plan.Need) bool {
			if spread && members > 0 || !w.suits(&need, &used) {
				return false
			}
			used.Add(used.on(w.Info, need.On(w.Info)), 1)
			members++
			return true
		}
		if withMaster && !add(st.Candidates[plan.CandidateOf(0)].Need) {
			return -1
		}
		for mappers < len(missing) && add(st.Candidates[plan.CandidateOf(1)].Need) {
			mappers++
		}
		return mappers
	}
	rooms, total := make([]int, len(workers)), 0
	for i, w := range workers {
		rooms[i] = room(w, false)
		total += rooms[i]
	}
	first := 0
	if len(places) == 0 || places[0] == nil {
		for ; first < len(workers); first++ {
			if beside := room(workers[first], true); beside >= 0 && total-rooms[first]+beside >= len(missing) {
				chosen[0], rooms[first] = workers[first], beside
				break
			}
		}
		if chosen[0] == nil {
			return nil
		}
	} else if total < len(missing) {
		return nil
	}
	for i := first; len(missing) > 0; i = (i + 1) % len(workers) {
		for ; rooms[i] > 0 && len(missing) > 0; rooms[i]-- {
			chosen[missing[0]], missing = workers[i], missing[1:]
		}
	}
	return chosen
}

// keptBy returns a function that gives a worker's usage as if it ran nothing but these gangs. Parked jobs count too,
// because their children might never start on workers that were held for a gang.
func keptBy(gangs ...*gang) func(*worker) Usage {
	usage := map[*worker]Usage{}
	for _, g := range gangs {
		for _, s := range g.places {
			if s != nil {
				used, found := usage[s.worker]
				if !found {
					used = s.worker.kept
					used.gpus = maps.Clone(used.gpus)
				}
				used.Add(s.resources, 1)
				usage[s.worker] = used
			}
		}
	}
	return func(w *worker) Usage {
		if used, found := usage[w]; found {
			return used
		}
		return w.kept
	}
}

// usedWithoutYounger returns a function that gives a worker's usage as if the waiting gangs that are younger than this
// one had given up their places.
func usedWithoutYounger(older *gang) func(*worker) Usage {
	return func(w *worker) Usage {
		used := w.used
		used.gpus = maps.Clone(used.gpus)
		for _, s := range w.slots {
			if g := s.step.gang; g != nil && g.waiting && g.compare(older) > 0 {
				used.Add(s.resources, -1)
			}
		}
		return used
	}
}

// gangShortfall says why these workers could never hold a gang, or nothing if they could.
func gangShortfall(st *plan.Step, workers []*worker) string {
	if pack(st, nil, workers, keptBy()) != nil {
		return ""
	}
	for rank, who := range []string{"the master", "every mapper"}[:min(2, st.Jobs)] {
		one := st.Candidates[plan.CandidateOf(rank):][:1]
		if !slices.ContainsFunc(workers, func(w *worker) bool { return w.couldRun(one) }) {
			return fmt.Sprintf("is a gang in which %s %s", who, shortfall(one[0].Need, slices.Clone(workers)))
		}
	}
	smaller := *st
	fits := sort.Search(int(st.Jobs), func(n int) bool {
		smaller.Jobs = int64(n) + 1
		return pack(&smaller, nil, workers, keptBy()) == nil
	})
	return fmt.Sprintf("is a gang of %d that needs %s; the %s could hold %d, and it holds no place meanwhile",
		st.Jobs, describeMember(st), count(len(workers), "known worker"), fits) + explainOutdated(st, workers) + explainTime(st, workers)
}

func describeMember(st *plan.Step) string {
	text := describe(st.Candidates[0].Need.Resources) + " for each member"
	if st.Spec.Gang.Spread {
		text += ", each on a worker of its own"
	}
	return text
}

func (p *Pool) explainGang(g *gang) string {
	st := g.step
	if !g.waiting {
		return fmt.Sprintf("is a gang of %d with %d places held; it waits for members to start, stop or finish", st.Jobs, st.slots)
	}
	held := st.slots
	for _, c := range g.holds {
		held += 1 + int(c.hold.extra)
	}
	text := fmt.Sprintf("is a gang of %d that needs %s; %d of %d places are held", st.Jobs, describeMember(st.Step), held, st.Jobs)
	if !g.feasible {
		return fmt.Sprintf("%s, and the %s taking work cannot hold the rest", text, count(len(p.usable()), "worker"))
	}
	return text + ", and it starts when all are free at once"
}
