package testkit

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
)

// Worker is a simulated worker. A fault that does not suit its present state does nothing.
type Worker struct {
	pool    *Pool
	machine Machine
	// These belong to its present process.
	node     *node
	actors   *actors.Worker
	executor *executor
	info     *messages.WorkerInfo
	ends     []*end
	// life is nil unless it ends by itself.
	life *life

	// disk is made for its first staged job, unless the pool has a shared one.
	disk  *Disk
	cache fileCache

	cutOff, leaving bool
	load            float64
	// disturbed is the latest time at which something was wrong with it or with its frames.
	disturbed time.Duration
	// lastSent is when it last sent a frame that may have arrived.
	lastSent time.Duration
}

// AddWorker starts one more worker, which joins as the simulation moves on.
func (p *Pool) AddWorker(machine Machine) *Worker {
	p.sim.enter()
	machine.Name = cmp.Or(machine.Name, fmt.Sprintf("w%d", len(p.workers)+1))
	w := &Worker{pool: p, machine: machine, disturbed: -1}
	p.workers = append(p.workers, w)
	p.promises.workers[machine.Name] = append(p.promises.workers[machine.Name], w)
	w.Start()
	return w
}

// Name is the worker's name.
func (w *Worker) Name() string { return w.machine.Name }

// Running is how many attempts are running on its machine.
func (w *Worker) Running() int {
	w.pool.sim.enter()
	return len(w.executor.running)
}

// Err is why the leader turned the worker away, or that its time ran out before it ever reached one.
func (w *Worker) Err() error {
	w.pool.sim.enter()
	if closed(w.actors.Done()) {
		return w.actors.Err()
	}
	return nil
}

func (w *Worker) disturb(until time.Duration) { w.disturbed = max(w.disturbed, until) }

func (w *Worker) fault(what string) {
	w.disturb(w.pool.sim.Elapsed())
	w.pool.sim.Logf("%s %s", w.Name(), what)
}

// Start starts the worker again after a crash or a shutdown.
func (w *Worker) Start() {
	w.pool.sim.enter()
	p, m := w.pool, w.machine
	if w.node != nil {
		hasExpired := w.life != nil && closed(w.actors.Done())
		if !w.node.dead && !w.leaving && !hasExpired {
			return
		}
		w.Crash()
		w.fault("starts again")
	}
	w.node, w.leaving = p.newNode(m.Name), false
	w.info = &messages.WorkerInfo{
		Name: m.Name, Instance: p.sim.random.Uint64(), Slots: int32(cmp.Or(m.Slots, 2048)), Labels: m.Labels, Commands: true,
		Capacity: &messages.Resources{MilliCpus: int64(cmp.Or(m.CPUs, 1) * 1000), Memory: cmp.Or(m.Memory, 64<<30), MilliGpus: int64(m.GPUs) * 1000},
		Address:  m.Name, Features: m.features(),
	}
	for id := range m.GPUs {
		name := strconv.Itoa(id)
		if id < m.MIGInstances {
			name = migPrefix + name
		}
		w.info.Capacity.GpuIds = append(w.info.Capacity.GpuIds, name)
	}
	w.executor = &executor{pool: p, node: w.node, worker: w, library: p.library(m), env: m.Env, running: map[uint64]*execution{}}
	w.info.Functions, w.info.Detectors = w.executor.library.Names()
	p.promises.instances[w.info.Instance] = &instance{info: w.info}
	w.actors = actors.SpawnWorker(w.node.runtime(), actors.WorkerConfig{
		Info: w.info, Link: dialer{w, w.node}, Executor: w.executor, IdleTimeout: m.IdleTimeout, TimeLimit: m.TimeLimit,
	})
	w.life = nil
	w.watchLife()
}

// Crash kills the worker, and its jobs with it, until [Worker.Start].
func (w *Worker) Crash() {
	w.pool.sim.enter()
	if w.node.dead {
		return
	}
	w.fault("is gone")
	w.node.kill()
	w.executor.killAll()
	for _, e := range w.ends {
		e.Stop(nil)
	}
}

// Restart kills the worker and starts it again under its name.
func (w *Worker) Restart() {
	w.pool.sim.enter()
	w.Crash()
	w.Start()
}

// Shutdown does what SIGTERM does: the worker hands its jobs back, and exits.
func (w *Worker) Shutdown() {
	w.pool.sim.enter()
	if !w.node.dead {
		w.fault("is told to shut down")
		w.leaving = true
		w.actors.Leave()
	}
}

// Pause freezes the worker's process, as SIGSTOP would, until [Worker.Resume]. Its commands run on,
// and its functions do not.
func (w *Worker) Pause() {
	w.pool.sim.enter()
	w.fault("is paused")
	w.node.pause(true)
	if w.life != nil {
		w.life.wasPaused = true
	}
}

// Resume lets a paused worker run again.
func (w *Worker) Resume() {
	w.pool.sim.enter()
	if w.node.paused {
		w.fault("resumes")
		w.node.pause(false)
	}
}

// Partition cuts the worker off from the leader until [Worker.Reconnect]. Neither side is told.
func (w *Worker) Partition() {
	w.pool.sim.enter()
	w.fault("is cut off")
	w.cutOff = true
}

// Reconnect ends a partition.
func (w *Worker) Reconnect() {
	w.pool.sim.enter()
	if w.cutOff {
		w.fault("can be reached again")
		w.cutOff = false
	}
}

// Panic makes the Worker actor panic at its next message.
func (w *Worker) Panic() {
	w.pool.sim.enter()
	w.fault("is to panic")
	w.node.doomed = append(w.node.doomed, workerKind)
}

// SetLoad sets the share of its machine, from 0 to 1, that other programs use.
func (w *Worker) SetLoad(load float64) {
	w.pool.sim.enter()
	w.load = load
}

// troubledSince reports whether anything has been wrong with the worker at or after a time.
func (w *Worker) troubledSince(t time.Duration) bool {
	return w.disturbed >= t || w.node.dead || w.node.paused || w.cutOff || w.leaving || w.pool.network.Drop > 0
}
