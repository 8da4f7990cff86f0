package placement_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

// checkPool is a pool of one worker with one core, and one step with outputs.
type checkPool struct {
	*placement.Pool
	step *plan.Step
}

func newCheckPool(t *testing.T, needs *messages.Needs) checkPool {
	spec := &messages.Step{Run: []string{"work"}, Cwd: "/project", Outputs: []*messages.Output{{Path: "out"}}, Needs: needs}
	compiled, err := plan.Compile(&messages.Workflow{Steps: []*messages.Step{spec}})
	require.NoError(t, err)
	pool := placement.New(placement.Settings{MaxTransfers: 8192}, rand.New(rand.NewPCG(1, 2)), 0)
	info := &messages.WorkerInfo{Name: "a", Commands: true, Slots: 8, Capacity: &messages.Resources{MilliCpus: 1000}, Features: feature.OfWorker()}
	pool.SetWorker(placement.Presence{Info: info, Online: true, Linked: true, Accepting: true, Quality: 1})
	return checkPool{pool, compiled.Steps[0]}
}

func (p checkPool) offer(offer placement.Offer) {
	p.Apply(placement.Update{Offers: []placement.Offer{offer}})
}

func (p checkPool) grants() []placement.Grant { return p.Pass(time.Unix(1000, 0)).Grants }

// end releases every attempt of the grants in the same way.
func (p checkPool) end(grants []placement.Grant, release placement.Release) {
	for _, grant := range grants {
		for _, one := range singles(grant) {
			release.Attempt = one.Attempt
			p.Apply(placement.Update{Releases: []placement.Release{release}})
		}
	}
}

var (
	quickReuse = placement.Release{Outcome: messages.Outcome_OUTCOME_SUCCEEDED, Ran: 50 * time.Microsecond, Reused: true}
	quickNo    = placement.Release{Outcome: messages.Outcome_OUTCOME_HANDED_BACK, Ran: 50 * time.Microsecond}
)

func TestAfterAReuseJobsAreSentAheadOnlyAsChecks(t *testing.T) {
	p := newCheckPool(t, nil)
	p.offer(placement.Offer{Step: p.step, Count: 10_000})
	first := p.grants()
	require.False(t, first[0].Placement.OnlyCheck)
	p.end(first, quickReuse)
	checks := p.grants()
	require.Len(t, checks, 2)
	require.Equal(t, 512, checks[1].Count)
	require.True(t, checks[0].Placement.OnlyCheck && checks[1].Placement.OnlyCheck)
	require.False(t, checks[1].Placement.CouldRun)

	// Nothing is yet known of the command, so once reuse stops nothing is sent ahead.
	p.end(checks, quickNo)
	rest := p.grants()
	require.Len(t, rest, 1)
	require.False(t, rest[0].Placement.OnlyCheck)
}

func TestAJobThatMustRunIsNotCheckedAgain(t *testing.T) {
	p := newCheckPool(t, nil)
	p.offer(placement.Offer{Step: p.step, Count: 2})
	p.end(p.grants(), quickReuse)
	p.offer(placement.Offer{Step: p.step, Count: 1, Index: 7, Checked: true})
	grant := p.grants()[0]
	require.EqualValues(t, 7, grant.Index)
	require.False(t, grant.Placement.OnlyCheck)
}

func TestNeedsThatNoWorkerMeetsAreImpossibleOnlyOnceAJobMustRun(t *testing.T) {
	p := newCheckPool(t, &messages.Needs{Gpus: new(8.0), Cpus: new(4.0)})
	requireWhy := func(wanted string, wantedImpossible bool) {
		t.Helper()
		reason, impossible := p.Explain(0, p.step)
		require.Equal(t, wanted, reason)
		require.Equal(t, wantedImpossible, impossible)
	}
	p.offer(placement.Offer{Step: p.step.Check, Count: 2})
	first := p.grants()
	require.EqualExportedValues(t, &messages.Resources{MilliCpus: 1000}, first[0].Placement.Resources)
	require.False(t, first[0].Placement.CouldRun)
	requireWhy("waits to be checked for reuse; the check needs 1 cpu; of 1 worker that could run it: 1 busy", false)

	const shortfall = "cannot be reused, and needs 4 cpus; the only worker has 1"
	p.end(first, quickNo)
	p.offer(placement.Offer{Step: p.step, Count: 1, Index: 1, Checked: true})
	requireWhy(shortfall, false)
	p.end(p.grants(), quickReuse)
	requireWhy(shortfall, true)
}
