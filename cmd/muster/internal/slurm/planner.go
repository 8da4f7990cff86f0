package slurm

import (
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/messages"
)

const (
	// mostAtOnce is how many allocations are submitted after one look at the queue.
	mostAtOnce = 20
	// joinPatience is how long an allocation may run without a worker before it is cancelled.
	joinPatience = 5 * time.Minute
	// earlyEnd is how long a worker must last for its allocation to count as sound, unless it ends in good order.
	earlyEnd = time.Minute
)

// planner makes all the decisions of a pool. It has no clock or I/O: it is told what the cluster and Slurm say, and when.
type planner struct {
	// name is the pool's, as its workers have it in a label.
	name     string
	most     int
	interval time.Duration
	shape    shape

	allocations map[int64]*allocation
	kinds       kinds
	// demands holds the waiting jobs that an allocation could run, and rooms what the pool's workers have left.
	demands []*messages.Demand
	rooms   []room
	// surplus is how many queued allocations were of no use at the last look.
	surplus int
	// lookedAt is when Slurm was last asked. It is zero before the first look.
	lookedAt time.Time
	// Each of these may fail by itself, and only its own success shows that it has recovered.
	squeue, sbatch, workers backoff
}

// plan is what to do, and to say, after a look at Slurm's queue.
type plan struct {
	submit int
	// withdraw holds queued allocations, and kill running ones.
	withdraw, kill []int64
	failures       []failure
	// started and ended hold the allocations that have done so since the last look, and held those that have a new
	// reason to wait which time alone may not cure.
	started, ended, held []listing
	// found counts the allocations that were there without this process having submitted them.
	found int
}

// failure is an allocation that came to nothing.
type failure struct {
	id   int64
	what string
}

func newPlanner(name string, most int, interval time.Duration, s shape) *planner {
	return &planner{name: name, most: most, interval: interval, shape: s, allocations: map[int64]*allocation{}, kinds: kinds{}}
}

// seeCluster takes in the cluster's workers and waiting jobs. It gives the kinds of job that the pool has newly found it cannot run.
func (p *planner) seeCluster(now time.Time, workers []*messages.WorkerStatus, demands []*messages.Demand) []refusal {
	p.rooms = nil
	for _, worker := range workers {
		if worker.Info.GetLabels()[poolLabel] == p.name && worker.State != messages.WorkerState_WORKER_STATE_OFFLINE {
			p.seeWorker(now, worker)
		}
	}
	commands := slices.DeleteFunc(slices.Clone(demands), func(demand *messages.Demand) bool { return demand.Function != "" })
	var refusals []refusal
	p.demands, refusals = p.kinds.sift(now, commands, func(demand *messages.Demand) string { return p.shape.cannotRun(demand, p.most) })
	return refusals
}

func (p *planner) seeWorker(now time.Time, worker *messages.WorkerStatus) {
	p.shape.learn(worker.Info)
	if worker.Accepting && !worker.Draining && !worker.BelowMinQuality {
		p.rooms = append(p.rooms, roomOf(worker))
	}
	id, valid := parseID(worker.Info.Labels[jobLabel])
	if !valid {
		return
	}
	a := p.allocations[id]
	if a == nil && !p.lookedAt.IsZero() {
		return
	}
	if a == nil {
		// After a restart the workers are seen first, and Slurm then says whether their allocations are still there.
		a = &allocation{}
		p.allocations[id] = a
	}
	if a.joinedAt.IsZero() {
		a.joinedAt = now
	}
	a.used = a.used || worker.Running > 0
	if !a.sound && now.Sub(a.joinedAt) >= earlyEnd {
		a.sound = true
		p.workers = backoff{}
	}
}

// loseCluster says that the cluster did not answer. Workers cannot be blamed for not joining it meanwhile.
func (p *planner) loseCluster(now time.Time) {
	for _, a := range p.allocations {
		if !a.startedAt.IsZero() {
			a.startedAt = now
		}
	}
}

// wantsLook reports whether to ask Slurm now. An idle pool never asks, and no pool asks twice within its interval.
func (p *planner) wantsLook(now time.Time) bool {
	if p.lookedAt.IsZero() {
		return true
	}
	// An sbatch that failed may have taken effect.
	mayMissSome := p.squeue.hasFailed() || p.sbatch.until.After(p.lookedAt)
	hasReason := len(p.allocations) > 0 || len(p.demands) > 0 && p.maySubmit(now) || mayMissSome
	return hasReason && p.squeue.allows(now) && now.Sub(p.lookedAt) >= p.interval
}

func (p *planner) maySubmit(now time.Time) bool { return p.sbatch.allows(now) && p.workers.allows(now) }

// lookFailed says that Slurm did not answer. Nothing is submitted until it does, since nothing says how much there is.
func (p *planner) lookFailed(now time.Time) {
	p.lookedAt = now
	p.squeue.fail(now, p.interval)
}

// submitted takes in the id that sbatch gave.
func (p *planner) submitted(id int64) {
	p.allocations[id] = &allocation{listing: listing{id: id, state: statePending}}
	p.sbatch = backoff{}
}

func (p *planner) submitFailed(now time.Time) { p.sbatch.fail(now, 2*p.interval) }

// decide takes in Slurm's list of the pool's allocations.
func (p *planner) decide(now time.Time, listings []listing) plan {
	p.lookedAt = now
	p.squeue = backoff{}
	var next plan
	p.follow(now, listings, &next)
	p.demands = slices.DeleteFunc(p.demands, p.kinds.isGivenUp)

	var queued []int64
	starting := 0
	for _, id := range slices.Sorted(maps.Keys(p.allocations)) {
		switch a := p.allocations[id]; {
		case !a.joinedAt.IsZero() || a.abandoned:
		case a.state == statePending:
			queued = append(queued, id)
		case a.state == stateRunning || a.state == stateConfiguring:
			starting++
		}
	}
	coming := len(queued) + starting
	wanted := allocationsFor(p.demands, p.shape, p.rooms, max(0, p.most-len(p.allocations)+coming))

	// A place in the queue may have taken hours to earn, and demand dips between steps and while the leader changes.
	// So an allocation goes only when two looks in a row have had no use for it, and the youngest goes first.
	surplus := min(len(queued), max(0, coming-wanted))
	next.withdraw = queued[len(queued)-min(surplus, p.surplus):]
	p.surplus = surplus - len(next.withdraw)
	for _, id := range next.withdraw {
		p.allocations[id].withdrawn = true
	}

	if p.workers.hasFailed() {
		wanted = min(wanted, 1)
	}
	if p.maySubmit(now) {
		next.submit = min(mostAtOnce, max(0, wanted-coming))
	}
	return next
}
