package dashboard

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// pool is the servers, the sums over all workers, and a page of the workers.
type pool struct {
	Servers []server `json:"servers"`
	Workers []worker `json:"workers"`
	Next    int64    `json:"next"`

	// Leaderless says that there are only the servers to show, as nothing is known of workers without a leader.
	Leaderless bool `json:"leaderless"`

	// Known counts all workers, and Taking those that are given jobs.
	Known  int `json:"known"`
	Online int `json:"online"`
	Taking int `json:"taking"`
	// Load is over the workers that are online.
	Load load `json:"load"`
}

type server struct {
	Address   string `json:"address"`
	Leader    bool   `json:"leader"`
	Voter     bool   `json:"voter"`
	Reachable bool   `json:"reachable"`
	// Lag is how many committed entries of the log it lacks, and nil if no leader knows.
	Lag *uint64 `json:"lag"`
	// Problem says why it is not ready.
	Problem string `json:"problem"`
}

type worker struct {
	Key      string   `json:"key"`
	Name     string   `json:"name"`
	State    string   `json:"state"`
	Draining bool     `json:"draining"`
	Quality  float64  `json:"quality"`
	Labels   []string `json:"labels"`
	Load     load     `json:"load"`
	// Obstacle says why it is given no jobs.
	Obstacle   string `json:"obstacle"`
	LowQuality bool   `json:"lowQuality"`
	// OfflineAt is zero unless it is offline, and it is known since when.
	OfflineAt time.Time `json:"offlineAt,omitzero"`
}

// load is what jobs have reserved. Each pair is the amount in use and the capacity.
type load struct {
	Jobs   int64      `json:"jobs"`
	CPUs   [2]float64 `json:"cpus"`
	Memory [2]float64 `json:"memory"`
	GPUs   [2]float64 `json:"gpus"`
}

func (l load) plus(w *messages.WorkerStatus) load {
	l.Jobs += int64(w.Running)
	for i, amount := range []*messages.Resources{w.Used, w.Info.GetCapacity()} {
		l.CPUs[i] += float64(amount.GetMilliCpus()) / 1000
		l.Memory[i] += float64(amount.GetMemory())
		l.GPUs[i] += float64(amount.GetMilliGpus()) / 1000
	}
	return l
}

func showPool(ctx context.Context, c call) (*pool, error) {
	p := &pool{Servers: []server{}, Workers: []worker{}}
	if !c.stopped {
		if err := p.addServers(ctx, c); err != nil {
			return nil, err
		}
	}
	if p.Leaderless {
		return p, nil
	}
	return p, p.addWorkers(ctx, c)
}

// addServers needs no leader: without one, any server says what it sees.
func (p *pool) addServers(ctx context.Context, c call) error {
	response, err := messages.Call(ctx, c, &messages.ListServersRequest{})
	for _, s := range response.GetServers() {
		p.Servers = append(p.Servers, server{terminal.Text(s.Address), s.Leader && s.Reachable, s.Voter, s.Reachable, s.Lag, cell(s.Problem)})
	}
	p.Leaderless = len(p.Servers) > 1 && !slices.ContainsFunc(p.Servers, func(s server) bool { return s.Leader })
	return err
}

func (p *pool) addWorkers(ctx context.Context, c call) error {
	find := strings.ToLower(strings.TrimSpace(c.query.Get("find")))
	var matches []*messages.WorkerStatus
	for w, err := range pages.Workers(ctx, c) {
		if err != nil {
			return err
		}
		p.count(w)
		if strings.Contains(strings.ToLower(w.Info.GetName()), find) {
			matches = append(matches, w)
		}
	}
	slices.SortFunc(matches, func(a, b *messages.WorkerStatus) int {
		return terminal.CompareNaturally(a.Info.GetName(), b.Info.GetName())
	})
	skip := min(c.number("page"), int64(len(matches)))
	matches = matches[skip:]
	if len(matches) > pageSize {
		matches = matches[:pageSize]
		p.Next = skip + pageSize
	}
	for _, w := range matches {
		p.Workers = append(p.Workers, describeWorker(w))
	}
	return nil
}

func (p *pool) count(w *messages.WorkerStatus) {
	p.Known++
	if w.State != messages.WorkerState_WORKER_STATE_OFFLINE {
		p.Online++
		p.Load = p.Load.plus(w)
	}
	if report.Obstacle(w) == "" {
		p.Taking++
	}
}

func describeWorker(w *messages.WorkerStatus) worker {
	described := worker{
		Key: key(w.Info.GetName()), Name: terminal.Text(w.Info.GetName()), State: w.State.Word(), Draining: w.Draining,
		Quality: w.Quality, Labels: []string{}, Load: load{}.plus(w), Obstacle: report.Obstacle(w), LowQuality: w.BelowMinQuality,
	}
	if w.OfflineAt != nil {
		described.OfflineAt = w.OfflineAt.AsTime()
	}
	for _, name := range slices.Sorted(maps.Keys(w.Info.GetLabels())) {
		described.Labels = append(described.Labels, cell(name+"="+w.Info.Labels[name]))
	}
	return described
}
