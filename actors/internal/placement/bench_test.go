package placement_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

// BenchmarkAJob times what the pool does for one job: its grant, its confirmation and its release.
func BenchmarkAJob(b *testing.B) {
	b.Run("512 a pass on one worker", func(b *testing.B) { timeJobs(b, 1, 2048, 512) })
	b.Run("one a pass on 10000 workers", func(b *testing.B) { timeJobs(b, 10_000, 1, 1) })
}

func timeJobs(b *testing.B, workers int, slots int32, perPass int) {
	pool := placement.New(placement.Settings{MaxTransfers: 1 << 20}, rand.New(rand.NewPCG(1, 2)), 0)
	for i := range workers {
		info := &messages.WorkerInfo{Name: fmt.Sprint("w", i), Commands: true, Slots: slots, Capacity: &messages.Resources{}}
		pool.SetWorker(placement.Presence{Info: info, Online: true, Linked: true, Accepting: true, Quality: 1})
	}
	compiled, err := plan.Compile(&messages.Workflow{Steps: []*messages.Step{command(0)}})
	require.NoError(b, err)
	pool.Apply(placement.Update{Workflow: 1, Offers: []placement.Offer{{Step: compiled.Steps[0], Count: 1 << 40}}})
	now := time.Unix(1000, 0)
	pool.Pass(now)

	// Ids count up from 1, and the jobs end in the order in which they started.
	var oldest uint64
	attempts, releases := make([]uint64, perPass), make([]placement.Release, perPass)
	b.ReportAllocs()
	b.ResetTimer()
	for done := 0; done < b.N; done += perPass {
		for i := range perPass {
			oldest++
			attempts[i] = oldest
			releases[i] = placement.Release{Attempt: oldest, Outcome: messages.Outcome_OUTCOME_SUCCEEDED, Ran: time.Minute}
		}
		pool.Confirm(attempts)
		pool.Apply(placement.Update{Workflow: 1, Releases: releases})
		if len(pool.Pass(now).Grants) == 0 {
			b.Fatal("nothing was placed")
		}
	}
}

// BenchmarkALimitedJob times what the pool does for a workflow of one job with a limit, from its offer to its release.
func BenchmarkALimitedJob(b *testing.B) {
	for _, waiting := range []int{100, 100_000} {
		for _, keys := range []int{0, 1, 10, 10_000} {
			b.Run(fmt.Sprintf("%d waiting on %d keys", waiting, keys), func(b *testing.B) { timeSingleJobs(b, waiting, keys, 0) })
		}
	}
}

func timeSingleJobs(b *testing.B, waiting, keys, users int) {
	shares := make([]placement.Share, max(1, users))
	for i := range users {
		shares[i].User = fmt.Sprint("user ", i)
	}
	pool := placement.New(placement.Settings{MaxTransfers: 1 << 20, ByUser: users > 0}, rand.New(rand.NewPCG(1, 2)), 0)
	info := &messages.WorkerInfo{Name: "w", Commands: true, Slots: 16, Capacity: &messages.Resources{}}
	pool.SetWorker(placement.Presence{Info: info, Online: true, Linked: true, Accepting: true, Quality: 1})
	steps := make([]*plan.Step, max(1, keys))
	for i := range steps {
		spec := command(0)
		if keys > 0 {
			spec.Limits = []*messages.Limit{{Key: fmt.Sprint("customer ", i), Count: 2}}
		}
		compiled, err := plan.Compile(&messages.Workflow{Steps: []*messages.Step{spec}})
		require.NoError(b, err)
		steps[i] = compiled.Steps[0]
	}
	var submitted int
	submit := func() {
		submitted++
		pool.Apply(placement.Update{Workflow: int64(submitted), Share: shares[submitted%len(shares)], Offers: []placement.Offer{{Step: steps[submitted%len(steps)], Count: 1}}})
	}
	for range waiting {
		submit()
	}
	now := time.Unix(1000, 0)
	running := pool.Pass(now).Grants
	b.ReportAllocs()
	for b.Loop() {
		submit()
		ended := placement.Release{Attempt: running[0].Attempt, Outcome: messages.Outcome_OUTCOME_SUCCEEDED, Ran: time.Minute}
		pool.Apply(placement.Update{Workflow: running[0].Workflow, Releases: []placement.Release{ended}})
		running = append(running[1:], pool.Pass(now).Grants...)
	}
}

// BenchmarkAUsersJob times what a pool that is divided among users does for a workflow of one job, from its offer to its release.
func BenchmarkAUsersJob(b *testing.B) {
	for _, waiting := range []int{100, 100_000} {
		for _, users := range []int{1, 10, 100, 1000} {
			b.Run(fmt.Sprintf("%d waiting of %d users", waiting, users), func(b *testing.B) { timeSingleJobs(b, waiting, 0, users) })
		}
	}
}
