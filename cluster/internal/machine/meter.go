package machine

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// smoothingTime is how long the quality takes to cover about two thirds of a change in load.
	smoothingTime = 20 * time.Second
	// shortestInterval keeps a sample several of the kernel's 10 ms ticks long.
	shortestInterval = 100 * time.Millisecond
	// noise is how far below zero a sample may go. The machine's time and the processes' time are counted
	// differently, so samples err in both directions, and clamping them at zero would bias the average upwards.
	noise = 0.1
)

// Meter measures how much of the machine other programs leave to Muster. Only Linux reports the CPU time of a live
// helper's finished jobs. On other systems the quality stays at 1, because it would otherwise fall with Muster's own
// work.
type Meter struct {
	load    atomic.Uint64 // the bits of a float64
	stop    chan struct{}
	closing sync.Once
	sampler sync.WaitGroup
}

// NewMeter starts sampling in the background, every interval but at most ten times a second.
func NewMeter(interval time.Duration) *Meter {
	m := &Meter{stop: make(chan struct{})}
	if load := systemLoad(); load != nil {
		m.sampler.Go(func() { m.run(load, max(interval, shortestInterval)) })
	}
	return m
}

// Quality is 1 minus the smoothed share of the CPUs that other programs use. It starts at 1 and never blocks. This
// process, others of the same executable, and the descendants of both do not lower it.
func (m *Meter) Quality() float64 {
	return 1 - min(max(math.Float64frombits(m.load.Load()), 0), 1)
}

// Close stops the sampling. It may be called again.
func (m *Meter) Close() {
	m.closing.Do(func() { close(m.stop) })
	m.sampler.Wait()
}

func (m *Meter) run(load *foreignLoad, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		if share, ok := load.sample(); ok {
			m.record(share, interval)
		}
		select {
		case <-ticker.C:
		case <-m.stop:
			return
		}
	}
}

func (m *Meter) record(share float64, interval time.Duration) {
	load := math.Float64frombits(m.load.Load())
	weight := 1 - math.Exp(-interval.Seconds()/smoothingTime.Seconds())
	m.load.Store(math.Float64bits(load + weight*(max(share, -noise)-load)))
}
