package placement

import (
	"math/rand/v2"
	"time"

	"github.com/muster/muster/actors/internal/locality"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Settings are the rules of placement that users set.
type Settings struct {
	MaxTransfers   int
	MinQuality     float64
	AssignmentWait time.Duration
	FIFO           bool
	// ByUser divides the pool among users first. It does not go with FIFO.
	ByUser bool
	// Heartbeat is how long a worker may leave an assignment unconfirmed before it counts as silent.
	Heartbeat time.Duration
	// Lease is the length of an exclusive attempt's lease.
	Lease time.Duration
}

// Update holds the changes that one workflow reports to the pool. Its parts are applied in the order of the fields.
type Update struct {
	Workflow int64
	// Share comes with every update, and Reweighed says that its weight has changed.
	Share     Share
	Reweighed bool
	Bars      []StepBars
	Releases  []Release
	// Made comes only with the release of the attempt that made the files.
	Made []Made
	// Withdrawn lists steps whose jobs no longer wait.
	Withdrawn []int
	Offers    []Offer
	// KeepsTurn says that the offers stand for what is withdrawn, and take its place in the queue.
	KeepsTurn bool
	// Edition goes back to the workflow with its grants.
	Edition int
}

// Empty reports whether the update holds no changes.
func (u *Update) Empty() bool {
	return len(u.Bars)+len(u.Releases)+len(u.Withdrawn)+len(u.Offers) == 0 && !u.Reweighed
}

// Offer announces jobs of one step that have become ready. For a gang it stands for all the members that are not
// running.
type Offer struct {
	Step *plan.Step
	// Revival counts the retries of the step, so that a grant for an offer from before a retry can be told apart.
	Revival int32
	Count   int64
	// Index is set when the offer is a single job that is being tried again. Such a job may name a worker to Avoid, or
	// need to run Alone on one.
	Index int64
	Avoid string
	Alone bool
	// UnprovenLosses counts the workers that such a job has lost while it was parked or, since it first needed to run Alone, in company.
	UnprovenLosses int32
	// Outgrown is the most memory that such a job has run out of.
	Outgrown int64
	// Bars are the job's own bars, which apply in addition to its step's.
	Bars []*wire.BarRecord
	// Unstarted is the attempt that the job was given and never began, if this update releases one.
	Unstarted uint64
	// Returned says that the attempt is known not to have begun, as opposed to having waited on a worker that was lost.
	Returned bool
	// Checked says that the job is known to have to run.
	Checked bool
	// Snoozed says that the job's last attempt was a snooze.
	Snoozed bool
	// Inputs holds the large files of a single staged job. Such a job has an Index even if it is Fresh, and so has never been placed.
	Inputs []locality.File
	Fresh  bool
	// since is the pool's turn at which the offer arrived, or the place in the queue that a job had before it came back
	// unstarted.
	since uint64
	// harmless says that its jobs are not known to have run, nor to have been on a worker that was lost. Only such jobs
	// are sent ahead. A job that waited in a slot is not charged with the loss of its worker, so one that kills workers
	// must have a slot of its own the next time.
	harmless bool
}

// Release frees an attempt's place. It has no Outcome if it never started, unless it is a check that was answered.
type Release struct {
	Attempt uint64
	Outcome messages.Outcome
	Ran     time.Duration
	// Reused says that it succeeded without running its command.
	Reused bool
	// StartedProgram says that Ran includes the start of a resident program.
	StartedProgram bool
	// Barred says that the failure has barred the worker from the step, so it must not also lower the worker's health.
	Barred bool
	// Keep reserves the place for the same member of a gang, until the gang starts, gives up its places or is
	// withdrawn.
	Keep bool
}

// Grant is room on one worker for a run of an offer's jobs. If its Placement is Ahead they all queue in that slot, and
// otherwise each has a slot of its own.
type Grant struct {
	// The run has Count attempts, whose ids count up from Attempt.
	Attempt   uint64
	Count     int
	Workflow  int64
	Step      int
	Revival   int32
	Index     int64
	Candidate int32
	Worker    string
	Placement *wire.Placement
	// Kept says that the member of a gang had this place before.
	Kept bool
}

// Pool is the workers, what runs on them and what waits for them.
type Pool struct {
	settings    Settings
	random      *rand.Rand
	hosts       hosts
	lastAttempt uint64
	// turn is a counter that orders events within the pool.
	turn uint64
	// now is the latest time that the pool was told, and heedsTime says that a worker with a time limit has joined.
	now       time.Time
	heedsTime bool

	workers map[string]*worker
	// roster is sorted by name.
	roster []*worker
	// open counts the workers that take work.
	open int
	// A pass looks only at the workers in dirty, unless everyone is set, in which case it looks at all of them.
	dirty    []*worker
	everyone bool
	// resting holds the workers in their assignment wait, the first to wake first.
	resting []*worker
	// transfers counts the unconfirmed assignments of workers that are not silent.
	transfers int
	// starved holds the workers that may have room, but found the allowance for transfers used up.
	starved []*worker

	flows map[int64]*flow
	users map[string]*user
	// weighted counts the flows whose weight is not one.
	weighted int
	steps    map[stepKey]*step
	classes  map[classKey]*class
	// indexes holds the common index of classes, and then those of users and workflows that are not empty.
	indexes []*index
	entries int
	// blocked holds the classes whose top job may belong to a step that is at max_parallel.
	blocked []*class
	ledger  ledger
	// adopted holds the slots that are from before this pool, by id.
	adopted map[uint64]*slot
	// drafts holds the grants of the pass that is under way.
	drafts   []draft
	programs map[string]*program
	ahead    aheadState
	routing  routing
	limits   lineState
	parents  parents
	suspects suspects
	holdings locality.Holdings
	// gangs holds the gangs that are waiting for places, the oldest first.
	gangs []*gang
	// visited is where in the roster the last tick ended.
	visited int
	// eligible and spare are buffers that each pass uses again.
	eligible, spare []*worker
}

// New makes an empty pool. Attempt ids count up from lastAttempt.
func New(settings Settings, random *rand.Rand, lastAttempt uint64) *Pool {
	return &Pool{
		settings: settings, random: random, lastAttempt: lastAttempt,
		workers: map[string]*worker{}, flows: map[int64]*flow{}, users: map[string]*user{}, steps: map[stepKey]*step{}, classes: map[classKey]*class{},
		indexes: []*index{{}}, adopted: map[uint64]*slot{}, programs: map[string]*program{},
		routing: routing{bars: map[int64]map[int][]*wire.BarRecord{}},
	}
}

// Apply takes in a workflow's update.
func (p *Pool) Apply(update Update) {
	for i := range update.Offers {
		offer := &update.Offers[i]
		offer.harmless = offer.Index == 0
		if offer.Unstarted == 0 {
			continue
		}
		if b := p.ledger.find(offer.Unstarted); b != nil {
			offer.since = b.since
			offer.harmless = b.harmless && offer.Returned
		}
	}
	if update.Reweighed {
		p.setWeight(update.Workflow, update.Share)
	}
	if f := p.flows[update.Workflow]; update.KeepsTurn && f != nil && len(f.arrivals) > 0 {
		for i := range update.Offers {
			update.Offers[i].since = f.minor
		}
	}
	for _, changed := range update.Bars {
		p.setBars(update.Workflow, changed)
	}
	for _, release := range update.Releases {
		p.release(release)
	}
	for _, made := range update.Made {
		p.holdings.Add(made.Worker, made.File)
	}
	for _, number := range update.Withdrawn {
		p.withdraw(stepKey{update.Workflow, number, false})
		p.withdraw(stepKey{update.Workflow, number, true})
	}
	for _, offer := range update.Offers {
		p.flow(update.Workflow, update.Share)
		if offer.Step.IsGang() {
			p.enqueueGang(update.Workflow, offer)
		} else {
			p.enqueue(update.Workflow, offer)
		}
	}
}

// tickWorkers is how many workers a tick visits. A larger pool takes several ticks to visit them all.
const tickWorkers = 512

// Tick updates what depends on the passing of time, such as workers' health and silence and the holds on them. The next
// pass looks at the workers that it visited.
func (p *Pool) Tick(now time.Time) {
	p.SetTime(now)
	for range min(tickWorkers, len(p.roster)) {
		p.visited = (p.visited + 1) % len(p.roster)
		w := p.roster[p.visited]
		if !w.lastTick.IsZero() {
			w.health.recover(now.Sub(w.lastTick))
			p.noteTimeAway(w, now.Sub(w.lastTick))
		}
		w.lastTick = now
		p.watchSilence(now, w)
		p.markDirty(w)
		p.dropLateHold(w)
		if w.held != nil && w.held.queued() {
			p.reviewHold(now, w.held)
		}
	}
	p.doubtGangs()
	p.limits.table.Tick()
}
