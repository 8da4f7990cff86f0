package limits

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var epoch = time.Unix(1_000_000, 0)

// owner counts how often its line is opened or closed.
type owner struct {
	toggles int
	stuck   bool
}

func (o *owner) Toggled()       { o.toggles++ }
func (o *owner) CouldRun() bool { return !o.stuck }

func limit(name string, count int) Rule { return Rule{Key: Key{Name: name}, Count: count, SetBy: 1} }

func rate(name string, count int, per time.Duration) Rule {
	return Rule{Key: Key{name, true}, Count: count, Per: per, SetBy: 1}
}

func TestAFreePlaceOpensOneLineAmongMany(t *testing.T) {
	var table Table
	shared := table.Use([]Rule{limit("shared", 1)})
	table.Occupy(shared)
	var counter owner
	var lines []*Line
	for i := range 1000 {
		gates := table.Use([]Rule{limit(fmt.Sprint("customer", i), 5), limit("shared", 1)})
		lines = append(lines, table.AddLine(&counter, gates, "", Rank{Turn: uint64(i)}))
	}
	for _, next := range lines {
		table.Vacate(shared)
		table.Settle()
		require.True(t, next.IsOpen())
		table.Take(next)
		table.RemoveLine(next)
		table.Settle()
	}
	require.Equal(t, 2*len(lines), counter.toggles)
}

func TestLinesWithManyDifferentNeedsAreOpenedAFewAtATime(t *testing.T) {
	var table Table
	gates := table.Use([]Rule{limit("key", 1)})
	table.Occupy(gates)
	var counter owner
	var lines []*Line
	for i := range 10_000 {
		lines = append(lines, table.AddLine(&counter, gates, fmt.Sprint(i), Rank{Turn: uint64(i)}))
	}
	// No worker could run the first hundred.
	counter.stuck = true
	ticks := 0
	for _, next := range lines[100:200] {
		table.Vacate(gates)
		table.Settle()
		for ; !next.IsOpen(); ticks++ {
			table.Tick()
			table.Settle()
		}
		table.Take(next)
		table.RemoveLine(next)
		table.Settle()
	}
	require.Equal(t, 3, ticks, "it is remembered how far down the last job was found")
	require.LessOrEqual(t, counter.toggles, 100*2*200)
}

func TestTheRuleOfTheLatestWorkflowAppliesInAnyOrder(t *testing.T) {
	setBy := func(count int, workflow int64) Rule {
		return Rule{Key: Key{Name: "key"}, Count: count, SetBy: workflow}
	}
	table := Table{Stored: func(Key) (Rule, bool) { return setBy(5, 5), true }}
	gates := table.Use([]Rule{setBy(2, 2)})
	require.Equal(t, 5, gates[0].Count)
	table.Use([]Rule{setBy(7, 7)})
	table.Define(setBy(6, 6))
	require.Equal(t, 7, gates[0].Count)
}

func TestAClaimEndsWhenNoWorkerCouldRunItsJob(t *testing.T) {
	var table Table
	gates := table.Use([]Rule{limit("key", 1)})
	largeOwner := &owner{}
	large := table.AddLine(largeOwner, gates, "large", Rank{Turn: 1})
	small := table.AddLine(&owner{}, gates, "small", Rank{Turn: 2})
	for range claimAfter {
		table.Take(small)
		table.Settle()
		table.Vacate(gates)
		table.Settle()
	}
	require.True(t, large.IsOpen())
	require.Equal(t, `waits for the limit "key" of 1 at once: 0 running, and one place is kept for a job that was passed over`, small.Explain())
	largeOwner.stuck = true
	table.Tick()
	table.Settle()
	require.True(t, small.IsOpen())
}

func TestAGrantKeepsItsPlaceUntilItIsKnownToHaveStarted(t *testing.T) {
	var table Table
	gates := table.Use([]Rule{rate("api", 1, time.Second)})
	line := table.AddLine(&owner{}, gates, "", Rank{})
	isOpenAfter := func(elapsed time.Duration) bool {
		table.Advance(epoch.Add(elapsed))
		table.Settle()
		return line.IsOpen()
	}
	table.Take(line)
	table.Granted(gates, 1)
	require.False(t, isOpenAfter(time.Minute))
	table.NeverStarted(gates, 1)
	require.True(t, isOpenAfter(time.Minute))

	table.Take(line)
	table.Granted(gates, 2)
	table.Started(gates, 2, 300*time.Millisecond)
	require.False(t, isOpenAfter(time.Hour))
	wake, _ := table.Wake()
	require.Equal(t, time.Hour+700*time.Millisecond, wake.Sub(epoch))
	require.False(t, isOpenAfter(wake.Sub(epoch)-1))
	require.True(t, isOpenAfter(wake.Sub(epoch)))
}

// The table is also replaced by one made from its records, as at a change of leader.
func TestALargeRateHoldsOverAnyWindowInLittleMemory(t *testing.T) {
	const count, windows = 10_000, 4
	rule := rate("api", count, time.Hour)
	table := &Table{}
	gates := table.Use([]Rule{rule})
	line := table.AddLine(&owner{}, gates, "", Rank{})
	var starts []time.Time
	var stored Window
	for step := range windows * 3600 {
		now := epoch.Add(time.Duration(step) * time.Second)
		if step%1000 == 999 {
			table = &Table{}
			gates = table.Use([]Rule{rule})
			table.Restore(stored, now, nil)
			line = table.AddLine(&owner{}, gates, "", Rank{})
		}
		for range 4 {
			table.Advance(now)
			table.Settle()
			if line.IsOpen() {
				starts = append(starts, now)
				table.Take(line)
				table.Granted(gates, uint64(len(starts)))
				table.Started(gates, uint64(len(starts)), 0)
			}
		}
		table.Advance(now)
		for _, stored = range table.Unsaved() {
			require.LessOrEqual(t, len(stored.Record.Counts), exactStarts+2)
		}
	}
	require.Len(t, starts, windows*count)
	for i := count; i < len(starts); i++ {
		require.GreaterOrEqual(t, starts[i].Sub(starts[i-count]), time.Hour)
	}
}

func TestRandomLinesNeitherExceedALimitNorWaitNeedlessly(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		var table Table
		var lines []*Line
		var running []Gates
		for turn := range uint64(500) {
			open := slices.DeleteFunc(slices.Clone(lines), func(l *Line) bool { return !l.open })
			switch choice := r.IntN(12); {
			case choice == 0:
				var rules []Rule
				for _, key := range r.Perm(4)[:1+r.IntN(3)] {
					rules = append(rules, Rule{Key: Key{Name: fmt.Sprint(key)}, Count: 1 + r.IntN(2), SetBy: int64(turn)})
				}
				gates := table.Use(rules)
				lines = append(lines, table.AddLine(&owner{}, gates, fmt.Sprint(r.IntN(2)), Rank{Turn: turn}))
				table.Release(gates)
			case choice == 1 && len(lines) > 5:
				at := r.IntN(len(lines))
				table.RemoveLine(lines[at])
				lines = slices.Delete(lines, at, at+1)
			case choice < 7 && len(open) > 0:
				l := open[r.IntN(len(open))]
				table.Take(l)
				table.Rerank(l, Rank{Held: r.Int64N(2), Turn: turn})
				running = append(running, l.gates)
				require.False(t, slices.ContainsFunc(l.gates, func(g *gate) bool { return g.taken > g.Count }), "seed %d", seed)
			case len(running) > 0:
				table.Vacate(running[0])
				running = running[1:]
			}
			table.Settle()
			for _, l := range lines {
				standsIn := func(other *Line) bool { return other.open && other.needs == l.needs && !l.Before(other) }
				if l.obstacle() == nil && !slices.ContainsFunc(lines, standsIn) {
					t.Fatalf("seed %d: a line could pass, and neither it nor a better one is open", seed)
				}
			}
		}
		for _, l := range lines {
			table.RemoveLine(l)
		}
		for _, gates := range running {
			table.Vacate(gates)
		}
		table.Settle()
		require.Empty(t, table.gates)
		require.Empty(t, table.claimants)
	}
}
