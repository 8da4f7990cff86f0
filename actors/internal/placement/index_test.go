package placement

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

// crowd is a pool in which hundreds of different needs wait, in narrow workflows and in wide ones.
type crowd struct {
	*Pool
	t         *testing.T
	r         *rand.Rand
	now       time.Time
	workflows int64
	running   []uint64
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func anyLabels(r *rand.Rand) map[string]string {
	labels := map[string]string{}
	for _, key := range []string{"arch", "host"} {
		if r.IntN(3) == 0 {
			labels[key] = fmt.Sprint(r.IntN(3))
		}
	}
	return labels
}

func anyNeeds(r *rand.Rand) *messages.Needs {
	return &messages.Needs{
		Cpus: new(oneOf(r, 0, 0.5, 1, 1, 2, 4, 9)), Memory: new(r.Int64N(10) * r.Int64N(10)), Gpus: new(oneOf(r, 0, 0, 0, 0.5, 1, 2)), Where: anyLabels(r),
	}
}

func newCrowd(t *testing.T, seed uint64) *crowd {
	r := rand.New(rand.NewPCG(seed, 0))
	c := &crowd{Pool: New(Settings{MaxTransfers: 8192, FIFO: seed%2 == 0}, r, 0), t: t, r: r, now: time.Unix(1000, 0)}
	for i := range 4 {
		c.SetWorker(Presence{Online: true, Linked: true, Accepting: true, Quality: 1, Info: &messages.WorkerInfo{
			Name: fmt.Sprint("w", i), Commands: i > 0, Functions: oneOf(r, []string{"f"}, []string{"g"}), Slots: oneOf[int32](r, 3, 8), Labels: anyLabels(r),
			Capacity: &messages.Resources{MilliCpus: 4000, Memory: 64, GpuIds: oneOf(r, nil, []string{"0"}, []string{"0", "1"})},
		}})
	}
	return c
}

func (c *crowd) submit() {
	r, spec := c.r, &messages.Workflow{}
	for i := range oneOf(r, 1, 1, 3, 3*commonLanes) {
		step := &messages.Step{
			Name: fmt.Sprint("s", i), Needs: anyNeeds(r), Priority: r.Int32N(2), MaxParallel: oneOf[int32](r, 0, 0, 1),
			Function: oneOf(r, "", "", "f", "g"), Estimate: oneOf(r, nil, durationpb.New(time.Second), durationpb.New(time.Hour)),
		}
		if step.Function == "" {
			step.Run = []string{"work"}
			step.Candidates = oneOf(r, nil, nil, []*messages.Candidate{{Needs: anyNeeds(r)}, {}})
		}
		spec.Steps = append(spec.Steps, step)
	}
	compiled, err := plan.Compile(spec)
	require.NoError(c.t, err)
	c.workflows++
	update := Update{Workflow: c.workflows}
	for _, step := range compiled.Steps {
		update.Offers = append(update.Offers, Offer{Step: step, Count: 3})
		if r.IntN(20) == 0 {
			update.Offers = append(update.Offers, Offer{Step: step, Count: 1, Index: 4, Alone: true})
		}
	}
	c.Apply(update)
}

// bestByLookingAtAll is the second tier of placement without the index.
func (c *crowd) bestByLookingAtAll(w *worker) (best *entry) {
	for _, class := range c.classes {
		require.False(c.t, class.top().step.saturated(), "a step at max_parallel is not parked")
		switch {
		case w.admits(c.now, class) < 0:
		case class == w.held:
			return class.top()
		case best == nil || class.top().outranks(best):
			best = class.top()
		}
	}
	return best
}

// placeChecked places one job on a worker, and compares the choice and the grievances with those of a plain search.
func (c *crowd) placeChecked(w *worker) {
	ch := c.choose(c.now, w, nil)
	require.Same(c.t, c.bestByLookingAtAll(w), ch.entry)
	classes := slices.Collect(maps.Values(c.classes))
	if w.alone == 0 {
		require.Equal(c.t, slices.ContainsFunc(classes, func(class *class) bool { return w.roomFor(class) >= 0 }),
			slices.ContainsFunc(c.indexes, func(x *index) bool { return w.hasRoomForOneOf(x.root) }))
	}
	if ch.entry == nil {
		return
	}
	o := overtaking{pool: c.Pool, worker: w, entry: ch.entry, taken: ch.entry.Step.Candidates[ch.candidate].Need.Resources}
	want := map[*class]int{}
	for _, class := range slices.DeleteFunc(classes, func(class *class) bool { return !o.passes(class) }) {
		want[class] = class.hold.grievance
		if class.hold.patient() {
			want[class] += o.points(class.top())
		}
	}
	wasHeld := w.held != nil
	c.place(c.now, w, ch.entry, ch.candidate)
	for class, grievance := range want {
		require.Equal(c.t, grievance, class.hold.grievance)
		require.False(c.t, class.hold.overdue() && !wasHeld && w.held == nil, "a worker that could be held is not")
	}
	for _, grant := range c.issueGrants() {
		c.running = append(c.running, grant.Attempt)
	}
}

func TestTheIndexChoosesAsIfItLookedAtEveryClass(t *testing.T) {
	var private, held int
	for seed := range uint64(8) {
		c := newCrowd(t, seed)
		for range 700 {
			switch w := oneOf(c.r, c.roster...); {
			case c.r.IntN(40) == 0:
				c.submit()
			case c.r.IntN(3) == 0 && len(c.running) > 0:
				at := c.r.IntN(len(c.running))
				c.Apply(Update{Releases: []Release{{Attempt: c.running[at]}}})
				c.running = slices.Delete(c.running, at, at+1)
			default:
				c.placeChecked(w)
				private += len(c.indexes) - 1
				if w.held != nil {
					held++
				}
			}
		}
	}
	require.Positive(t, private)
	require.Positive(t, held)
}
