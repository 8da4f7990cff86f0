package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Reading is a server at one moment.
type Reading struct {
	Leads, HasLeader bool
	Voters           int
	AppliedIndex     uint64
	StateBytes       int64
	// Files is nil unless the server keeps staged files in its directory.
	Files *Files
	// Tally is nil unless the server leads. So is Pool, which is also nil if the leader's actors did not answer in
	// time.
	Tally *wire.Tally
	Pool  *Pool
}

// Files is what a server's store of staged files holds, and the most bytes that it may.
type Files struct {
	Count, Bytes, Limit int64
}

// Pool is the workers, summed.
type Pool struct {
	idle, calculating, offline, draining int64
	// capacity and used are of the workers that are online.
	capacity, used messages.Resources
}

// Add counts a worker.
func (p *Pool) Add(worker *messages.WorkerStatus) {
	if worker.GetDraining() {
		p.draining++
	}
	switch worker.GetState() {
	case messages.WorkerState_WORKER_STATE_IDLE:
		p.idle++
	case messages.WorkerState_WORKER_STATE_CALCULATING:
		p.calculating++
	default:
		p.offline++
		return
	}
	addResources(&p.capacity, worker.GetInfo().GetCapacity())
	addResources(&p.used, worker.GetUsed())
}

func addResources(sum, more *messages.Resources) {
	sum.MilliCpus += more.GetMilliCpus()
	sum.Memory += more.GetMemory()
	sum.MilliGpus += more.GetMilliGpus()
}

// collector has no label whose values users choose, so the number of series is fixed.
type collector struct {
	read func(context.Context) Reading
}

// Describe names nothing in advance, as only a leader has some of the series.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	r, out := c.read(ctx), output(metrics)
	out.gauge("leader", "1 if this server leads.", truth(r.Leads))
	out.gauge("has_leader", "1 if this server knows of a leader.", truth(r.HasLeader))
	out.gauge("servers", "Servers that count towards a majority.", float64(r.Voters))
	out.gauge("applied_index", "The last commit that this server has applied.", float64(r.AppliedIndex))
	out.gauge("state_bytes", "The size of this server's state on disk, without logs.", float64(r.StateBytes))
	if r.Files != nil {
		out.gauge("files", "Staged files in this server's directory.", float64(r.Files.Count))
		out.gauge("files_bytes", "The size of those files.", float64(r.Files.Bytes))
		out.gauge("files_limit_bytes", "The most that they may take.", float64(r.Files.Limit))
	}
	if r.Tally != nil {
		out.tally(r.Tally)
	}
	if r.Pool != nil {
		out.pool(r.Pool)
	}
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

type output chan<- prometheus.Metric

func (o output) gauge(name, help string, value float64) {
	o <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, value)
}

func (o output) counter(name, help string, value int64) {
	o <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.CounterValue, float64(value))
}

func (o output) byState(kind prometheus.ValueType, name, help string, values map[string]int64) {
	description := prometheus.NewDesc(name, help, []string{"state"}, nil)
	for state, value := range values {
		o <- prometheus.MustNewConstMetric(description, kind, float64(value), state)
	}
}

func (o output) tally(t *wire.Tally) {
	jobs, workflows := t.GetJobs(), t.GetWorkflows()
	o.byState(prometheus.GaugeValue, "jobs", "Jobs that have not finished.",
		map[string]int64{"waiting": jobs.GetWaiting(), "running": jobs.GetRunning()})
	o.byState(prometheus.CounterValue, "jobs_finished_total", "Jobs that finished in this term of leadership.", map[string]int64{
		"succeeded": jobs.GetSucceeded(), "failed": jobs.GetFailed(), "cancelled": jobs.GetCancelled(), "skipped": jobs.GetSkipped(),
	})
	o.gauge("workflows_running", "Workflows that have not ended.", float64(workflows.GetRunning()))
	o.byState(prometheus.CounterValue, "workflows_ended_total", "Workflows that ended in this term of leadership.", map[string]int64{
		"succeeded": workflows.GetSucceeded(), "failed": workflows.GetFailed(), "cancelled": workflows.GetCancelled(),
	})
	o.counter("workflows_forgotten_total", "Workflows that expired or were forgotten in this term of leadership.", t.GetForgottenWorkflows())
	o.counter("rebuilds_total", "Times in this term that the leader rebuilt its actors: after a failure, or for new settings.", t.GetRebuilds())
}

func (o output) pool(p *Pool) {
	o.byState(prometheus.GaugeValue, "workers", "Known workers.",
		map[string]int64{"idle": p.idle, "calculating": p.calculating, "offline": p.offline})
	o.gauge("workers_draining", "Workers that are given no new jobs.", float64(p.draining))
	o.gauge("pool_cpus", "Cores that online workers offer.", float64(p.capacity.MilliCpus)/1000)
	o.gauge("pool_used_cpus", "Cores that jobs hold.", float64(p.used.MilliCpus)/1000)
	o.gauge("pool_gpus", "GPUs that online workers offer.", float64(p.capacity.MilliGpus)/1000)
	o.gauge("pool_used_gpus", "GPUs that jobs hold.", float64(p.used.MilliGpus)/1000)
	o.gauge("pool_memory_bytes", "Memory that online workers offer.", float64(p.capacity.Memory))
	o.gauge("pool_used_memory_bytes", "Memory that jobs hold.", float64(p.used.Memory))
}
