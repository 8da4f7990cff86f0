package actors

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/actors/internal/blame"
	"github.com/muster/muster/actors/internal/events"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/actors/internal/watchers"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// An attempt's id has the incarnation in its high bits and a counter in its low incarnationShift bits. Each build of
// the actors takes a new incarnation, and a restore sets it from the clock. The actors are built again once they have
// used half of the counter's range, so that it does not overflow.
const (
	incarnationShift = 30
	halfOfAttempts   = 1 << (incarnationShift - 1)
)

// dependencies is what the children of one build share. A build is one set of the LifecycleManager's children, spawned
// from the committed state. The fields do not change once the children run.
type dependencies struct {
	seam.Runtime
	LeaderConfig
	epoch                      uint64
	settings                   settings
	listeners                  *events.Listeners
	watchers                   *watchers.Registry
	tally                      *tally
	manager, journal, prorater *actor.PID
	// trial is nil unless the leader is looking for the cause of a panic.
	trial *blame.Trial
}

// mustRead panics if the store cannot be read. The LifecycleManager, as supervisor, then rebuilds its children.
func (deps *dependencies) mustRead(read func(View) error) {
	if err := deps.Store.View(read); err != nil {
		panic(err)
	}
}

// registry is the state of one build that only the LifecycleManager uses.
type registry struct {
	*dependencies
	cluster   *wire.ClusterRecord
	workflows map[int64]*liveWorkflow
	members   map[string]*member
	// submitting holds the submits that are not committed yet, by key.
	submitting map[string]*submitted
	// claiming maps each upload that those submits name to the workflow that is claiming it.
	claiming map[string]int64
	// All Jobs are spawned from jobProps, whose producer returns nextJob. Set nextJob just before each spawn.
	jobProps *actor.Props
	nextJob  *job
	// idsRunLow says that an attempt has been launched from the second half of this incarnation's ids.
	idsRunLow bool
	// abandoning says that the build gave up workflows, and has yet to commit that. Workers are not admitted meanwhile,
	// because no Slave knows the attempts of those workflows, and so their results would be acknowledged at once.
	abandoning bool

	lastPulse, graceUntil time.Time
	keeper                housekeeping
}

type liveWorkflow struct {
	pid, observer *actor.PID
	jobName       string
	plan          *plan.Plan
	// gangs holds the Gangs by step.
	gangs map[int]*actor.PID
	// downstream holds the workflows that are after this one.
	downstream []*actor.PID
}

// buildCommitted says that the first change of a build is committed, which may have ended workflows.
type buildCommitted struct{}

type workflowRetired struct{ status *messages.WorkflowStatus }

// childName returns the prefix of a child's name. It includes the workflow's id, so that a panic in the child can be
// blamed on that workflow.
func childName(kind string, workflow int64) string {
	return kind + "-" + strconv.FormatInt(workflow, 10) + "-"
}

func parseChildName(name string) (kind string, workflow int64) {
	kind, rest, _ := strings.Cut(name, "-")
	number, _, _ := strings.Cut(rest, "-")
	workflow, _ = strconv.ParseInt(number, 10, 64)
	return kind, workflow
}

func spawnChild(ctx actor.Context, deps *dependencies, name string, child actor.Actor, options ...actor.PropsOption) *actor.PID {
	return ctx.SpawnPrefix(seam.Props(deps.Runtime, func() actor.Actor { return child }, options...), name)
}

// build spawns all the LifecycleManager's children. The view must include every commit made so far.
func (m *lifecycleManager) build(ctx actor.Context, view View) error {
	cluster, err := m.loadCluster(view)
	if err != nil {
		return err
	}
	var workers []*wire.WorkerRecord
	if err := records.Each(view, records.Workers(), func(_ []byte, r *wire.WorkerRecord) { workers = append(workers, r) }); err != nil {
		return err
	}
	deps := &dependencies{Runtime: m.leader.rt, LeaderConfig: m.leader.config, epoch: cluster.Epoch, settings: resolveSettings(cluster.Settings), manager: ctx.Self(), listeners: &m.leader.listeners, watchers: m.leader.watchers}
	if deps.Private {
		deps.settings.placement.MinQuality = 0
		deps.settings.keep = cluster.Settings.GetKeep().AsDuration()
	}
	deps.tally = &m.leader.tally
	deps.tally.startBuild()
	first := &change{to: ctx.Self(), then: buildCommitted{}}
	first.writes.Put(records.Cluster(), cluster)
	live := m.loadWorkflows(view, &first.writes)
	ids := make([]int64, len(live))
	for i, w := range live {
		ids[i] = w.ID()
	}
	deps.trial = m.panics.Begin(deps.Clock.Now(), ids)

	pool := placement.New(deps.settings.placement, rand.New(rand.NewPCG(deps.Seed, cluster.Incarnation)), cluster.Incarnation<<incarnationShift)
	running := make([][]*progress.Attempt, len(live))
	for i, w := range live {
		m.building = blame.Culprit{Workflow: w.ID()}
		running[i] = w.Running()
		for _, a := range running[i] {
			pool.Adopt(a.Step, placement.Grant{
				Attempt: a.ID, Count: 1, Workflow: a.Workflow, Step: a.Step.Number, Revival: -1, Index: a.Index, Worker: a.Worker, Placement: a.Placement,
			})
		}
	}
	// Add the workers to the pool now, because the Prorater may be asked about it before any Slave has started.
	for _, record := range workers {
		m.building = blame.Culprit{Worker: record.Info.GetName()}
		m.disown(record)
		if record.Info.Slots > 0 && !deps.Private {
			pool.SetWorker(newSlave(deps, record).presence())
		}
	}
	m.building = blame.Culprit{}
	deps.journal = spawnChild(ctx, deps, "journal-", &journal{deps: deps})
	ctx.Send(deps.journal, first)
	deps.prorater = spawnChild(ctx, deps, "prorater-", &prorater{deps: deps, pool: pool, workflows: map[int64]*actor.PID{}})

	reg := &registry{
		dependencies: deps, cluster: cluster, lastPulse: deps.Clock.Now(), keeper: housekeeping{absent: map[string]time.Time{}},
		workflows: map[int64]*liveWorkflow{}, members: map[string]*member{}, submitting: map[string]*submitted{}, claiming: map[string]int64{},
	}
	reg.abandoning = len(first.writes) > 1
	// A Job does very little work for a message, so it handles it on the sender's goroutine.
	reg.jobProps, m.registry = seam.Props(deps.Runtime, func() actor.Actor { return reg.nextJob }, actor.WithDispatcher(actor.NewSynchronizedDispatcher(math.MaxInt))), reg
	for _, record := range workers {
		m.spawnSlave(ctx, record)
	}
	for i, w := range live {
		m.building = blame.Culprit{Workflow: w.ID()}
		adopted := &orders{workflow: w.ID(), gangs: w.TakeGangs()}
		adopted.add(orderAdopt, running[i]...)
		if w.Over() {
			adopted.abort(messages.Outcome_OUTCOME_CANCELLED, w.Status().Reason, running[i])
		}
		m.spawnWorkflow(ctx, view, w)
		m.forward(ctx, adopted)
	}
	m.building = blame.Culprit{}
	return nil
}

func (m *lifecycleManager) finishBuild(ctx actor.Context) {
	m.leader.watchers.WakeAll()
	if m.registry.abandoning {
		m.registry.abandoning = false
		m.resumeLinks(ctx)
	}
}

func (m *lifecycleManager) loadCluster(view View) (*wire.ClusterRecord, error) {
	cluster, err := records.Get[wire.ClusterRecord](view, records.Cluster())
	if err != nil {
		return nil, err
	}
	if cluster == nil {
		cluster = &wire.ClusterRecord{Epoch: 1}
	}
	cluster.Incarnation++
	if merged, err := mergeSettings(cluster.Settings, m.settings); err != nil {
		m.leader.rt.Logger.Error("keeping the stored settings", "error", err)
	} else {
		cluster.Settings = merged
	}
	return cluster, nil
}

// loadWorkflows returns the live workflows. It leaves out any that cannot be read or that keeps causing panics, and
// appends to writes the records that mark it as failed.
func (m *lifecycleManager) loadWorkflows(view View, writes *records.Writes) (live []*progress.Workflow) {
	rt := m.leader.rt
	view.Scan(records.Lives(), records.Lives().End(), func(key, _ []byte) bool {
		id := records.LastID(key)
		err := contain(func() error {
			w, err := progress.Load(view, id)
			if err != nil {
				return err
			}
			if verdict := m.verdict(blame.Culprit{Workflow: id}); verdict != "" {
				rt.Logger.Error("failing a workflow that keeps causing panics", "workflow", id)
				w.Abandon(rt.Clock.Now(), "its actors "+verdict)
				*writes = append(*writes, w.Flush(rt.Clock.Now()).Writes...)
				m.panics.Pardon(blame.Culprit{Workflow: id})
			} else {
				live = append(live, w)
			}
			return nil
		})
		if err != nil {
			rt.Logger.Error("failing a workflow that cannot be loaded", "workflow", id, "error", err)
			status := &messages.WorkflowStatus{Id: id}
			if stored, err := records.StatusOf(view, id); err == nil {
				status = stored
			}
			status.State, status.Reason = messages.State_STATE_FAILED, progress.Clip(err.Error())
			status.Version, status.EndedAt = status.Version+1, timestamppb.New(rt.Clock.Now())
			writes.Put(records.Status(id), status)
			writes.End(status)
		}
		return true
	})
	return live
}

// contain calls f and turns a panic into an error. It is used where an actor that serves all workflows handles the data
// of one, so that bad data affects only that workflow.
func contain(f func() error) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("internal error: %v", reason)
		}
	}()
	return f()
}

// spawnWorkflow spawns the actors of w and hands it over to them. Workflows are spawned in the order of their ids, so
// each workflow that w is after is either in the registry or has ended according to view.
func (m *lifecycleManager) spawnWorkflow(ctx actor.Context, view View, w *progress.Workflow, replies ...func(*messages.WorkflowStatus)) {
	reg, id, spec, status := m.registry, w.ID(), w.Plan().Spec, w.Status()
	since := status.SubmittedAt
	if status.RetriedAt != nil {
		since = status.RetriedAt
	}
	after := w.Upstream()
	reg.tally.adopt(status.Counts)
	live := &liveWorkflow{jobName: childName("job", id), plan: w.Plan()}
	live.observer = spawnChild(ctx, reg.dependencies, childName("observer", id), &cancellationObserver{
		Runtime: reg.Runtime, workflow: id, detector: spec.CancelWhen, since: anchored(since.AsTime(), reg.Clock.Now()),
	})
	live.pid = spawnChild(ctx, reg.dependencies, childName("workflow", id), &workflow{
		deps: reg.dependencies, progress: w, observer: live.observer, upstream: len(after), next: committed{replies: replies}, counted: status.Counts,
	})
	reg.workflows[id] = live
	for _, upstream := range after {
		if other := reg.workflows[upstream]; other != nil {
			other.downstream = append(other.downstream, live.pid)
			continue
		}
		ended, err := records.StatusOf(view, upstream)
		if err != nil {
			ended = &messages.WorkflowStatus{Id: upstream, State: messages.State_STATE_FAILED, Reason: err.Error()}
		}
		ctx.Send(live.pid, upstreamEnded{ended})
	}
}

func (m *lifecycleManager) retire(ctx actor.Context, status *messages.WorkflowStatus) {
	live := m.registry.workflows[status.Id]
	delete(m.registry.workflows, status.Id)
	m.panics.Pardon(blame.Culprit{Workflow: status.Id})
	m.registry.tally.retire(status.State)
	ctx.Poison(live.observer)
	ctx.Poison(live.pid)
	for _, step := range slices.Sorted(maps.Keys(live.gangs)) {
		ctx.Poison(live.gangs[step])
	}
	for _, pid := range live.downstream {
		ctx.Send(pid, upstreamEnded{status})
	}
}
