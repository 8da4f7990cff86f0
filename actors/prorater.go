package actors

import (
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/commit"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/query"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

type (
	// queueUpdate comes from a Workflow, before its change is committed.
	queueUpdate struct {
		placement.Update
		// from is where the workflow's grants go. It is nil once the workflow has ended.
		from *actor.PID
		// latch, if set, waits for the placements of the next pass.
		latch *commit.Latch
	}
	confirmed    struct{ attempts []uint64 }
	workerGone   struct{ name string }
	proraterTick struct{}
	runPass      struct{}
)

// recipient is where a workflow's grants go, and the edition of its offers that they answer.
type recipient struct {
	pid     *actor.PID
	edition int
}

// prorater is the Prorater, the cluster's only scheduler. It makes a pass, in which it places waiting jobs
// on workers, after each burst of messages and on every tick.
type prorater struct {
	deps      *dependencies
	pool      *placement.Pool
	workflows map[int64]recipient
	// slaves has the Slave of each worker that has parked an attempt.
	slaves map[string]*actor.PID
	// passDue says that a runPass is already in the mailbox.
	passDue bool
	// latches has the Latches that have come since the last pass.
	latches    []*commit.Latch
	tick, wake seam.Timer
	wakeAt     time.Time
}

func (p *prorater) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started, proraterTick:
		p.pool.Tick(p.deps.Clock.Now())
		p.tick.Set(p.deps.Runtime, p.deps.settings.tick, ctx.Self(), proraterTick{})
		p.wantPass(ctx)
	case *actor.Stopped:
		p.tick.Cancel()
		p.wake.Cancel()
	case *queueUpdate:
		p.apply(ctx, message)
	case workflowRetired:
		p.retire(ctx, message)
	case placement.Presence:
		p.pool.SetWorker(message)
		p.wantPass(ctx)
	case placement.Cached:
		p.pool.SetCached(message)
	case workerGone:
		p.pool.RemoveWorker(message.name)
		delete(p.slaves, message.name)
	case parkingsChanged:
		p.park(ctx, message)
	case confirmed:
		p.pool.Confirm(message.attempts)
		p.wantPass(ctx)
	case attemptsStarted:
		p.pool.Started(message)
		p.wantPass(ctx)
	case runPass:
		p.pass(ctx)
	case submitsCommitted:
		p.defineRules(ctx, message)
		p.acknowledge(message)
	case setCommitted:
		p.pool.SetTime(p.deps.Clock.Now())
		message.response.Warnings = p.warn(nil, message.weight, message.steps, map[plan.Kind]string{})
		message.call.finish(message.response, nil)
	case *call:
		p.answer(message)
	}
}

func (p *prorater) apply(ctx actor.Context, update *queueUpdate) {
	if update.from != nil {
		p.workflows[update.Workflow] = recipient{update.from, update.Edition}
	}
	if update.latch != nil {
		p.latches = append(p.latches, update.latch)
	}
	p.pool.Apply(update.Update)
	p.wantPass(ctx)
}

func (p *prorater) park(ctx actor.Context, changed parkingsChanged) {
	p.slaves[changed.worker] = changed.slave
	for _, parking := range changed.parkings {
		p.pool.Park(parking)
	}
	p.wantPass(ctx)
}

// resume goes straight to the Slaves, because nothing about parking is committed.
func (p *prorater) resume(ctx actor.Context, resumes []placement.Resume) {
	if len(resumes) == 0 {
		return
	}
	var byWorker groups[string, *wire.Parking]
	for _, resume := range resumes {
		byWorker.add(resume.Worker, resume.Parking)
	}
	for worker, parkings := range byWorker.all {
		if slave := p.slaves[worker]; slave != nil {
			ctx.Send(slave, roomGranted{resumes: parkings})
		}
	}
}

func (p *prorater) retire(ctx actor.Context, retired workflowRetired) {
	delete(p.workflows, retired.status.Id)
	p.pool.Forget(retired.status.Id)
	ctx.Send(ctx.Parent(), retired)
}

func (p *prorater) wantPass(ctx actor.Context) {
	if !p.passDue {
		p.passDue = true
		ctx.Send(ctx.Self(), runPass{})
	}
}

func (p *prorater) pass(ctx actor.Context) {
	now := p.deps.Clock.Now()
	pass := p.pool.Pass(now)
	p.resume(ctx, pass.Resumes)
	p.saveWindows(ctx, pass.Windows)
	p.handOut(ctx, pass.Grants)
	for _, gang := range pass.Evictions {
		ctx.Send(ctx.Parent(), forGang{gangKey{gang.Workflow, gang.Step}, evict{}})
	}
	for _, workflow := range pass.Recalls {
		if pid := p.workflows[workflow].pid; pid != nil {
			ctx.Send(pid, recallAhead{})
		}
	}
	p.passDue = false
	if p.pool.NeedsPass() {
		p.wantPass(ctx)
	}
	if !pass.Wake.IsZero() && !pass.Wake.Equal(p.wakeAt) {
		p.wakeAt = pass.Wake
		p.wake.Set(p.deps.Runtime, pass.Wake.Sub(now), ctx.Self(), runPass{})
	}
}

// handOut sends each Workflow its grants, and passes on the Latches that waited for this pass.
func (p *prorater) handOut(ctx actor.Context, grants []placement.Grant) {
	var shares [][]placement.Grant
	for _, share := range groupBy(grants, func(g *placement.Grant) int64 { return g.Workflow }) {
		shares = append(shares, share)
	}
	latch := commit.Join(p.latches, max(1, len(shares)))
	p.latches = nil
	for _, share := range shares {
		to := p.workflows[share[0].Workflow]
		ctx.Send(to.pid, grantsMade{share, to.edition, latch})
	}
	if len(shares) == 0 && latch != nil {
		ctx.Send(p.deps.journal, &change{releases: latch})
	}
}

// acknowledge answers submits even if their warnings cannot be worked out, because they are already committed.
func (p *prorater) acknowledge(list submitsCommitted) {
	p.pool.SetTime(p.deps.Clock.Now())
	reasons := map[plan.Kind]string{}
	for _, submit := range list {
		err := contain(func() error {
			submit.response.Warnings = p.warn(submit.response.Warnings, submit.plan.Spec.Weight, submit.plan.Steps, reasons)
			return nil
		})
		if err != nil {
			p.deps.Logger.Error("a submit is answered without its warnings", "workflow", submit.response.Id, "error", err)
		}
		submit.call.finish(submit.response, nil)
	}
}

// warn adds a warning for each step that no worker can run. It keeps what it finds out in reasons, by the steps' kind.
func (p *prorater) warn(warnings []string, weight float64, steps []*plan.Step, reasons map[plan.Kind]string) []string {
	const most = 10
	if weight != 0 && p.deps.settings.placement.FIFO {
		warnings = append(warnings, "the weight has no effect while the cluster runs workflows in order, with --share fifo")
	}
	for _, step := range steps {
		reason, known := reasons[step.Kind()]
		if !known {
			reason = p.pool.Impossible(step)
			reasons[step.Kind()] = reason
		}
		if reason != "" && step.Check != nil && p.pool.Impossible(step.Check) == "" {
			reason += ", so its jobs can only be reused"
		}
		if reason == "" && len(warnings) < most {
			reason = p.warnOfRungs(step)
		}
		if reason != "" && (step.Jobs > 0 || step.HasLateItems()) && len(warnings) < most {
			warnings = append(warnings, fmt.Sprintf("step %q %s", step.Name, reason))
		}
	}
	return warnings
}

func (p *prorater) warnOfRungs(step *plan.Step) string {
	if reason := p.pool.ImpossibleRung(step); reason != "" {
		return "cannot climb all of its ladder of memory: a higher rung " + reason
	}
	return ""
}

func (p *prorater) explain(workflow int64, step *plan.Step) (reason string, impossible bool) {
	if p.deps.trial.HoldsBack(workflow) {
		return "is held back for a moment, while the leader looks for the cause of a panic", false
	}
	return p.pool.Explain(workflow, step)
}

func (p *prorater) answer(c *call) {
	p.pool.SetTime(p.deps.Clock.Now())
	switch request := c.request.(type) {
	case query.Waits:
		for i, step := range request.Ready {
			if wait := request.Response.Waits[i]; step != nil {
				wait.Reason, wait.Impossible = p.explain(request.Workflow, step)
			}
		}
		request.AddTime(p.deps.Clock.Now())
		for _, step := range request.MayBeParked {
			request.Response.Waits = append(request.Response.Waits, p.pool.ExplainParked(request.Workflow, step)...)
		}
		c.finish(request.Response, nil)
	case catchUpRequest:
		c.finish(nil, nil)
	case *messages.GetDemandRequest:
		c.finish(&messages.GetDemandResponse{Demands: p.pool.Demand(p.deps.Clock.Now())}, nil)
	case *messages.ListLimitsRequest:
		c.finish(p.pool.Limits(p.deps.Clock.Now(), request.PageToken), nil)
	case *messages.ListWorkersRequest:
		size := query.PageSize(request.PageSize, 1000)
		response := &messages.ListWorkersResponse{Workers: p.pool.Workers(request.PageToken, size+1)}
		if len(response.Workers) > size {
			response.Workers, response.NextPageToken = response.Workers[:size], response.Workers[size].Info.Name
		}
		c.finish(response, nil)
	}
}
