package testkit

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
)

// Pool is a simulated cluster: Muster's own leader and workers, on a simulated store, network and
// executor. It is a cluster.Client, and waiting in one of its calls moves the simulation on.
type Pool struct {
	sim *Sim
	setup
	data                                     data
	leader                                   *leader
	deposed                                  []*leader
	term                                     uint64
	workers                                  []*Worker
	promises                                 promises
	files                                    map[string]bool
	logs                                     logs
	stored                                   fileStore
	subscriptions                            *actors.Subscriptions
	ports, programs, commits, writes, panics int

	// oldServer says that one of the servers is of the first release, though never the one that leads. claimed says that
	// a leader has been told that there is no such server.
	oldServer, claimed bool

	network      Network
	commitFaults []commitFault
	// crashAfterReturn says that the worker of the next function to return is to crash.
	crashAfterReturn bool
	bugs             []bug
	// healings counts the calls of Heal, each of which ends the chaos that came before it.
	healings int
	// disturbed is the latest time at which something was wrong with the leader.
	disturbed time.Duration
}

// leader is a server in one term of leadership.
type leader struct {
	node   *node
	store  *store
	actors *actors.Leader
	// gaveUp says that it has stopped rebuilding its actors, and needs a restart.
	gaveUp bool
	// pid is the actor to which the leader's ends of the links send.
	pid      *actor.PID
	ends     []*end
	arriving arrivals
}

// Cluster starts a pool. When it returns, the workers have joined.
func (s *Sim) Cluster(options ...Option) *Pool {
	s.enter()
	p := &Pool{
		sim: s, setup: setup{workers: -1, latency: time.Millisecond, disk: 2 * time.Millisecond},
		data: data{new(btree.Map[string, []byte])}, files: map[string]bool{},
		stored: fileStore{},
	}
	for _, option := range options {
		option(&p.setup)
	}
	if err := actors.CheckSettings(p.settings); err != nil {
		s.Fatalf("%v", err)
	}
	s.routine = max(s.routine, p.settings.GetHeartbeatTimeout().AsDuration(), p.settings.GetProraterInterval().AsDuration())
	s.horizon = max(s.horizon, 4*s.routine)
	s.horizon += p.settings.GetAssignmentWait().AsDuration()
	p.promises, s.pools = newPromises(p), append(s.pools, p)
	p.subscriptions = actors.NewSubscriptions(s.ctx, s.home.runtime(), p)
	p.StartLeader()
	if p.setup.workers < 0 && len(p.machines) == 0 {
		p.setup.workers = 1
	}
	for range p.setup.workers {
		p.AddWorker(p.machine)
	}
	for _, machine := range p.machines {
		p.AddWorker(machine)
	}
	for _, w := range p.workers {
		s.Await("worker "+w.Name()+" to join", func() bool { return closed(w.actors.Ready()) })
	}
	return p
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Worker gives the i-th worker that was added, from 0.
func (p *Pool) Worker(i int) *Worker {
	p.sim.enter()
	return p.workers[i]
}

// Workers gives all workers, in the order in which they were added.
func (p *Pool) Workers() []*Worker {
	p.sim.enter()
	return p.workers[:len(p.workers):len(p.workers)]
}

// Commits counts the commits so far that wrote anything.
func (p *Pool) Commits() int {
	p.sim.enter()
	return p.commits
}

// Panics counts the injected panics that have happened.
func (p *Pool) Panics() int {
	p.sim.enter()
	return p.panics
}

// Touch makes a file appear on the leader's file system, for a workflow's cancel_when to find.
func (p *Pool) Touch(path string) {
	p.sim.enter()
	p.sim.Logf("the file %s appears", path)
	p.files[path] = true
}

// SubscribeCancellation does what [cluster.Node.SubscribeCancellation] does.
func (p *Pool) SubscribeCancellation(workflow int64, subscriber *actor.PID) (stop func(), err error) {
	p.sim.enterWith(workflow, subscriber.GetId())
	return p.subscribed(p.subscriptions.Cancellation(workflow, subscriber))
}

// SubscribeEvents does what [cluster.Node.SubscribeEvents] does.
func (p *Pool) SubscribeEvents(subscriber *actor.PID) (stop func(), err error) {
	p.sim.enterWith(subscriber.GetId())
	return p.subscribed(p.subscriptions.Events(subscriber))
}

func (p *Pool) subscribed(stop func(), err error) (func(), error) {
	if err != nil {
		return nil, err
	}
	return p.sim.entering(stop), nil
}

// committedAnswer reads what is committed, whether or not there is a leader.
func committedAnswer[R proto.Message](p *Pool, request messages.Request[R]) (response R) {
	if err := actors.Read(p.data.view, request, func(message proto.Message) error {
		response = message.(R)
		return nil
	}); err != nil {
		p.sim.Fatalf("the store cannot be read: %v", err)
	}
	return response
}
