package slurm

import (
	"fmt"
	"time"

	"github.com/muster/muster/messages"
)

// mostPassedOver is how often allocations may come and go, idle, while the same jobs wait. The pool cannot see all that keeps a
// job from a worker: the worker may have too little time left once it has started, or the members of a gang never run together.
const mostPassedOver = 3

// kind is what the pool remembers of the waiting jobs that have one description.
type kind struct {
	jobs int64
	// since is when their number last changed, or they were last passed over.
	since      time.Time
	passedOver int
	refused    bool
}

// kinds holds a kind, by its description, for as long as jobs of it wait.
type kinds map[string]*kind

// refusal says why no allocation is submitted for some jobs.
type refusal struct {
	jobs          int64
	needs, reason string
}

// sift gives the demands that are worth an allocation, and a refusal for each of the others the first time that it is seen.
func (ks kinds) sift(now time.Time, demands []*messages.Demand, cannotRun func(*messages.Demand) string) (worthy []*messages.Demand, refusals []refusal) {
	descriptions := make([]string, len(demands))
	for i, demand := range demands {
		descriptions[i] = describe(demand)
	}
	ks.count(now, demands, descriptions)
	for i, demand := range demands {
		k, reason := ks[descriptions[i]], cannotRun(demand)
		if reason == "" && ks.isGivenUp(demand) {
			reason = fmt.Sprintf("%d in a row came and went without being given them; see 'muster why'", mostPassedOver)
		}
		if reason == "" {
			worthy = append(worthy, demand)
		} else if !k.refused {
			k.refused = true
			refusals = append(refusals, refusal{k.jobs, descriptions[i], reason})
		}
	}
	return worthy, refusals
}

func (ks kinds) isGivenUp(demand *messages.Demand) bool {
	return ks[describe(demand)].passedOver >= mostPassedOver
}

// count notes how many jobs of each kind wait. A change shows that jobs start or arrive, so the kind gets a new chance.
func (ks kinds) count(now time.Time, demands []*messages.Demand, descriptions []string) {
	jobs := map[string]int64{}
	for i, demand := range demands {
		jobs[descriptions[i]] += demand.Jobs
	}
	for description := range ks {
		if jobs[description] == 0 {
			delete(ks, description)
		}
	}
	for description, n := range jobs {
		k := ks[description]
		if k == nil {
			ks[description] = &kind{jobs: n, since: now}
		} else if k.jobs != n {
			*k = kind{jobs: n, since: now, refused: k.refused && k.passedOver < mostPassedOver}
		}
	}
}

// notePassedOver is for an allocation that has ended without having been seen with a job. Those that ran side by side count once.
func (ks kinds) notePassedOver(now, joinedAt time.Time) {
	for _, k := range ks {
		if k.since.Before(joinedAt) {
			k.passedOver++
			k.since = now
		}
	}
}
