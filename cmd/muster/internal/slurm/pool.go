// Package slurm keeps workers in Slurm allocations while a cluster has jobs for them. It is a plain client of the API.
//
// A pool stores nothing. It asks the cluster every few seconds which jobs wait, and Slurm far less often which allocations have
// its name. The planner decides from those two answers, and has no clock or I/O.
//
// A pool's name is a hash of the cluster and of its flags. So a restart, and an sbatch that took effect without saying
// so, need no handling of their own, and a pool with other flags is another pool. The Prorater works out the demand only when
// it is asked.
package slurm

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

// clusterInterval is how often the cluster is asked, unless a worker could come and go in that time.
const clusterInterval = 2 * time.Second

type pool struct {
	*Config
	client  messages.Client
	slurm   programs
	folder  *folder
	planner *planner
	// cutOff says that the cluster did not answer last time.
	cutOff bool
}

// Run keeps the pool until ctx ends, or the cluster refuses it. It then cancels the queued allocations. Those that run are
// left to finish their jobs, and end when their workers are idle.
func Run(ctx context.Context, client messages.Client, config *Config) error {
	name := config.name()
	slurm, err := findPrograms(name)
	if err != nil {
		return err
	}
	folder, err := openFolder(filepath.Join(config.SharedDir, name))
	if err != nil {
		return err
	}
	defer folder.close()
	p := &pool{Config: config, client: client, slurm: slurm, folder: folder, planner: newPlanner(name, config.Max, config.Interval, config.shape())}
	p.Logger.Info("submitting allocations while jobs wait", "job_name", name, "output", folder.path)

	ticker := time.NewTicker(min(clusterInterval, config.Interval, config.IdleTimeout/4, config.Time/4))
	defer ticker.Stop()
	for err == nil && ctx.Err() == nil {
		err = p.step(ctx)
		if err == nil {
			select {
			case <-ctx.Done():
			case <-ticker.C:
			}
		}
	}
	stopErr := p.stop(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	return stopErr
}

func (p *pool) step(ctx context.Context) error {
	err := p.askCluster(ctx)
	switch code := messages.CodeOf(err); {
	case ctx.Err() != nil:
		return nil
	case code == messages.Refusal_CODE_DENIED:
		return err
	case code == messages.Refusal_CODE_INVALID:
		return fmt.Errorf("the cluster does not say which jobs wait; upgrade its servers: %w", err)
	case err != nil:
		if !p.cutOff {
			p.Logger.Warn("the cluster does not answer, so nothing is submitted or cancelled until it does", "error", err)
		}
		p.cutOff = true
		p.planner.loseCluster(time.Now())
		return nil
	case p.cutOff:
		p.cutOff = false
		p.Logger.Info("the cluster answers again")
	}
	if p.planner.wantsLook(time.Now()) {
		p.look(ctx)
	}
	return nil
}

// askCluster reads the workers first. If one joins between the two calls, its allocation still counts as coming, and its jobs no
// longer wait. The other order would count them as waiting beside a worker that is full, and submit for them again.
func (p *pool) askCluster(ctx context.Context) error {
	var workers []*messages.WorkerStatus
	for worker, err := range pages.Workers(ctx, p.client) {
		if err != nil {
			return err
		}
		workers = append(workers, worker)
	}
	response, err := messages.Call(ctx, p.client, &messages.GetDemandRequest{})
	if err != nil {
		return err
	}
	for _, refused := range p.planner.seeCluster(time.Now(), workers, response.Demands) {
		p.Logger.Warn("no allocation is submitted for jobs that it could not run",
			"jobs", refused.jobs, "need", terminal.Text(refused.needs), "why", terminal.Text(refused.reason))
	}
	return nil
}

func (p *pool) look(ctx context.Context) {
	listings, err := p.slurm.list(ctx)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		p.planner.lookFailed(time.Now())
		p.Logger.Warn("squeue failed, so nothing is submitted or cancelled", "next_try_in", timeTo(p.planner.squeue), "error", err)
		return
	}
	next := p.planner.decide(time.Now(), listings)
	p.report(next)
	p.cancel(ctx, statePending, next.withdraw, "cancelled queued allocations that are no longer needed")
	p.cancel(ctx, stateRunning, next.kill, "cancelled allocations that have no worker")
	p.submit(ctx, next.submit)
	if len(next.ended)+len(next.failures) > 0 {
		p.folder.tidy(func(id int64) bool { return p.planner.allocations[id] != nil })
	}
}

func timeTo(b backoff) string { return units.FormatDuration(time.Until(b.until).Round(time.Second)) }

func (p *pool) report(next plan) {
	if next.found > 0 {
		p.Logger.Info("found allocations of this pool", "count", next.found)
	}
	for _, l := range next.held {
		p.Logger.Info("Slurm holds an allocation back", "id", l.id, "reason", terminal.Text(l.reason))
	}
	for _, l := range next.started {
		p.Logger.Info("an allocation runs", "id", l.id, "nodes", l.nodes)
	}
	for _, l := range next.ended {
		p.Logger.Info("an allocation has ended", "id", l.id, "state", l.state)
	}
	for _, failed := range next.failures {
		p.Logger.Warn("an allocation failed", "id", failed.id, "why", failed.what,
			"next_try_in", timeTo(p.planner.workers), "output", p.folder.lastOutput(failed.id))
	}
}

func (p *pool) cancel(ctx context.Context, state string, ids []int64, news string) {
	if len(ids) == 0 {
		return
	}
	if err := p.slurm.cancel(ctx, state, ids...); err == nil {
		p.Logger.Info(news, "ids", ids)
	} else if ctx.Err() == nil {
		p.Logger.Warn("scancel failed, and will be tried again", "ids", ids, "error", err)
	}
}

// submit stops at the first failure. That sbatch may have taken effect, which only the next look can tell. It also stops
// when the next look is due, since a slow sbatch would otherwise go on with a plan that is out of date.
func (p *pool) submit(ctx context.Context, allocations int) {
	for i := range allocations {
		if i > 0 && time.Since(p.planner.lookedAt) >= p.Interval {
			return
		}
		id, err := p.submitOne(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			p.planner.submitFailed(time.Now())
			p.Logger.Warn("an allocation could not be submitted", "next_try_in", timeTo(p.planner.sbatch), "error", err)
			return
		}
		p.planner.submitted(id)
		p.Logger.Info("submitted an allocation", "id", id)
	}
}

func (p *pool) submitOne(ctx context.Context) (int64, error) {
	token, err := p.Token()
	if err != nil {
		return 0, err
	}
	if err := p.folder.putToken(token); err != nil {
		return 0, err
	}
	script, flags := p.submission(p.folder)
	return p.slurm.submit(ctx, script, flags)
}

// stop cancels by name, and so also reaches an allocation whose sbatch was cut short.
func (p *pool) stop(ctx context.Context) error {
	endAll := "scancel --name=" + p.slurm.name
	if err := p.slurm.cancel(ctx, statePending); err != nil {
		return fmt.Errorf("queued allocations may be left; end them with '%s': %w", endAll, err)
	}
	listings, err := p.slurm.list(ctx)
	if err != nil {
		return fmt.Errorf("running allocations may be left; end them with '%s': %w", endAll, err)
	}
	running := 0
	for _, l := range listings {
		if !l.hasEnded() && l.state != stateCompleting {
			running++
		}
	}
	if running > 0 {
		p.Logger.Info("stopped; the allocations that run go on until they are idle", "count", running, "to_end_them_now", endAll)
		return nil
	}
	p.folder.removeToken()
	p.Logger.Info("stopped, and no allocation is left")
	return nil
}
