package virtualtest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/internal/network/virtual"
	"github.com/muster/muster/messages"
)

// callsForMany are the methods that a server of the first release lacks.
var callsForMany = []string{"SubmitMany", "WatchOutcomes"}

// errand says what one job is to do.
type errand struct {
	Name  string
	Takes time.Duration
	Fails bool
}

var runErrand = cluster.Func("errand", func(ctx context.Context, e errand) (string, error) {
	if err := cluster.Sleep(ctx, e.Takes); err != nil {
		return "", err
	}
	if e.Fails {
		return "", fmt.Errorf("no luck with %s", e.Name)
	}
	return e.Name, nil
}, cluster.CPUs(0))

// bytesForErrands runs many errands at once, and gives how many bytes the host sent to the server for each.
func (w *World) bytesForErrands(client cluster.Client, from string, to *Server) int64 {
	const count = 100
	before := w.Net.Carried(from, to.Host)
	var callers sync.WaitGroup
	for i := range count {
		callers.Go(func() {
			future, err := runErrand.Submit(w.Ctx, client, errand{Name: strconv.Itoa(i)})
			if assert.NoError(w.T, err) {
				name, err := future.Wait(w.Ctx)
				assert.NoError(w.T, err)
				assert.Equal(w.T, strconv.Itoa(i), name)
			}
		})
	}
	callers.Wait()
	return (w.Net.Carried(from, to.Host) - before) / count
}

func TestAClientSendsCallsTogetherOnceTheLeaderBehindItsServerIsUpgraded(t *testing.T) {
	Run(t, func(w *World) {
		servers := w.Cluster(3)
		w.Work("w1", runErrand)
		// The client's own server is new throughout, and cannot win an election while it is stopped.
		near, others := servers[0], servers[1:]
		for _, s := range others {
			s.restartWithout(callsForMany...)
		}
		near.Stop()
		w.Leader()
		near.Start()
		leader, _ := w.Leader()
		require.NotSame(t, near, leader)
		client := w.Connect("laptop", cluster.Servers(near.Address()))
		w.Net.Set("laptop", near.Host, virtual.Path{Delay: time.Millisecond})
		for _, s := range others {
			w.Net.Set("laptop", s.Host, virtual.Path{Cut: true})
		}
		alone := w.bytesForErrands(client, "laptop", near)

		for _, s := range others {
			s.restartWithout()
		}
		time.Sleep(15 * time.Second)
		together := w.bytesForErrands(client, "laptop", near)
		require.Less(t, together, alone/2)
	})
}

func TestRandomCallersEachGetTheirOwnAnswers(t *testing.T) {
	first, last := seeds(t)
	for seed := first; seed <= last; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			Run(t, func(w *World) { runRandomCallers(w, uint64(seed)) })
		})
	}
}

// runRandomCallers has callers share a remote client and an embedded node, while the other servers restart as old or
// new ones and connections break.
func runRandomCallers(w *World, seed uint64) {
	const callers, callsEach = 24, 5
	random := rand.New(rand.NewPCG(seed, 0))
	servers := w.Cluster(3)
	w.Work("w1", runErrand)
	clients := []cluster.Client{w.Connect("laptop"), servers[0].Node}
	w.SetHost("laptop", virtual.Path{Delay: pick(random, 0, time.Millisecond, 40*time.Millisecond)})
	w.SetServers(virtual.Path{Delay: time.Millisecond})

	var running sync.WaitGroup
	var submitted atomic.Int64
	for caller := range callers {
		c := &randomCaller{w, clients[caller%2], rand.New(rand.NewPCG(seed, uint64(caller+1)))}
		running.Go(func() {
			for call := range callsEach {
				// Callers start on the same few instants, so that they meet in batches.
				sleepToNextSecond()
				submitted.Add(c.call(fmt.Sprintf("%d/%d", caller, call)))
			}
		})
	}
	for range 8 {
		// A fault comes a few milliseconds after the callers have started, when their calls are on their way.
		sleepToNextSecond()
		time.Sleep(time.Duration(pick(random, 0, 1, 2, 3, 45)) * time.Millisecond)
		if random.IntN(2) == 0 {
			w.Net.Reset(pick(random, "laptop", servers[0].Host), pick(random, servers...).Host)
		} else {
			pick(random, servers[1:]...).restartWithout(pick(random, nil, callsForMany)...)
		}
	}
	running.Wait()
	list, err := messages.Call(w.Ctx, clients[0], &messages.ListWorkflowsRequest{})
	require.NoError(w.T, err)
	require.Len(w.T, list.Workflows, int(submitted.Load()), "each submit makes one workflow, however often it was tried")
}

func sleepToNextSecond() { time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) }

type randomCaller struct {
	*World
	client cluster.Client
	random *rand.Rand
}

// call submits an errand in one of several ways and checks what comes of it. It gives the number of workflows made.
func (c *randomCaller) call(name string) int64 {
	t := c.T
	e := errand{Name: name, Takes: pick(c.random, 0, 0, 20*time.Millisecond, 2*time.Second), Fails: c.random.IntN(5) == 0}
	var options []cluster.Option
	switch c.random.IntN(6) {
	case 0:
		_, err := runErrand.Submit(c.Ctx, c.client, e, cluster.Retries(-1))
		assert.Equal(t, messages.Refusal_CODE_INVALID, messages.CodeOf(err), "%v", err)
		return 0
	case 1:
		// Whether or not this submit arrives, the next one finds the same workflow or makes it.
		options = append(options, cluster.Key(name))
		_, _ = runErrand.Submit(c.briefly(), c.client, e, options...)
	}
	future, err := runErrand.Submit(c.Ctx, c.client, e, options...)
	if !assert.NoError(t, err) {
		return 0
	}
	if c.random.IntN(3) == 0 {
		_, _ = future.Wait(c.briefly())
	}
	var other sync.WaitGroup
	defer other.Wait()
	other.Go(func() { assert.Equal(t, e.Fails, future.Run.Wait(c.Ctx) != nil) })
	result, err := future.Wait(c.Ctx)
	if e.Fails {
		assert.EqualError(t, err, fmt.Sprintf("workflow %d: errand failed: no luck with %s", future.ID(), name))
	} else {
		assert.NoError(t, err)
		assert.Equal(t, name, result)
	}
	return 1
}

// briefly gives a context that ends while a call is likely to be on its way.
func (c *randomCaller) briefly() context.Context {
	return c.within(pick(c.random, 0, time.Microsecond, time.Millisecond, 50*time.Millisecond))
}

func TestWaitsThatShareACallEachOutliveARestore(t *testing.T) {
	Run(t, func(w *World) {
		// Virtual time starts in the year 2000, and a restore refuses a clock that is so far behind.
		time.Sleep(time.Until(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)))
		ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
		w.T.Cleanup(cancel)
		w.Ctx = ctx
		server := w.Cluster(1)[0]
		client := w.Connect("laptop")
		w.Work("w1", runErrand)
		submit := func(name string, takes time.Duration) *cluster.Future[string] {
			future, err := runErrand.Submit(w.Ctx, client, errand{Name: name, Takes: takes})
			require.NoError(t, err)
			return future
		}
		forgotten, kept := submit("forgotten", 0), submit("kept", time.Minute)
		require.NoError(t, forgotten.Run.Wait(w.Ctx))
		_, err := messages.Call(w.Ctx, client, &messages.ForgetRequest{Id: forgotten.ID()})
		require.NoError(t, err)
		backup := filepath.Join(t.TempDir(), "backup")
		_, err = cluster.Backup(w.Ctx, server.Node, nil, backup)
		require.NoError(t, err)
		lost := submit("lost", time.Minute)
		lostID := lost.ID()

		var waits sync.WaitGroup
		for i, future := range []*cluster.Future[string]{kept, lost, lost} {
			waits.Go(func() {
				name, err := future.Wait(w.Ctx)
				assert.NoError(t, err)
				assert.Equal(t, []string{"kept", "lost", "lost"}[i], name)
			})
		}
		time.Sleep(time.Second)
		server.Stop()
		server.Config.Dir, server.Config.Restore = t.TempDir(), backup
		server.Start()
		_, err = forgotten.Wait(w.Ctx)
		require.Equal(t, messages.Refusal_CODE_FORGOTTEN, messages.CodeOf(err))
		waits.Wait()
		require.Greater(t, lost.ID(), lostID)
		list, err := messages.Call(w.Ctx, client, &messages.ListWorkflowsRequest{})
		require.NoError(t, err)
		require.Len(t, list.Workflows, 2, "both waits for the lost workflow follow one new copy")
	})
}
