package actors

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/actors/internal/blame"
	"github.com/muster/muster/actors/internal/board"
	"github.com/muster/muster/actors/internal/claims"
	"github.com/muster/muster/actors/internal/events"
	"github.com/muster/muster/actors/internal/idmap"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/actors/internal/tally"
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
	tally                      *tally.Tally
	board                      *board.Board
	layout                     *progress.Layout
	outputs                    *claims.Registry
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

// rareReads is a View that takes a snapshot for each read. It is for work that nearly always reads nothing, and reads
// only records that no other actor changes.
type rareReads struct{ deps *dependencies }

func (r rareReads) Get(key []byte) (value []byte) {
	r.deps.mustRead(func(view View) error {
		value = bytes.Clone(view.Get(key))
		return nil
	})
	return value
}

func (r rareReads) Scan(from, to []byte, visit func(key, value []byte) bool) {
	r.deps.mustRead(func(view View) error {
		view.Scan(from, to, visit)
		return nil
	})
}

// registry is the state of one build that only the LifecycleManager uses.
type registry struct {
	*dependencies
	admission, retention *actor.PID
	timetable            *actor.PID
	workflows            map[int64]*liveWorkflow
	members              map[string]*member
	// children says what each child is, so that its panic can be blamed on what it stands for. The Jobs are in jobs
	// instead, by attempt, which costs far less to keep up.
	children map[*actor.PID]child
	jobs     idmap.Map[spawnedJob]
	// These spawn the kinds of child that come and go with every job.
	jobSpawner, workflowSpawner *spawner
	// idsRunLow says that an attempt has been launched from the second half of this incarnation's ids.
	idsRunLow bool
	// abandoning says that the build gave up workflows, and has yet to commit that. Workers are not admitted meanwhile,
	// because no Slave knows the attempts of those workflows, and so their results would be acknowledged at once.
	abandoning bool

	lastPulse, graceUntil time.Time
}

// buildCommitted says that the first change of a build is committed, which may have ended workflows.
type buildCommitted struct{}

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
	deps := m.newDependencies(ctx, cluster)
	deps.tally.StartBuild()
	deps.tally.AddDormant(cluster.DormantWorkflows, cluster.DormantJobs)
	deps.layout.Load(view)
	deps.board.Clear()
	first := &change{to: ctx.Self(), then: buildCommitted{}}
	first.writes.Put(records.Cluster(), cluster)
	live, abandoned := m.loadWorkflows(view)
	first.writes = append(first.writes, abandoned...)
	deps.outputs.Reset(plansWithOutputs(live))
	ids := make([]int64, len(live))
	for i, w := range live {
		ids[i] = w.ID()
	}
	deps.trial = m.panics.Begin(deps.Clock.Now(), ids)

	pool := placement.New(deps.settings.placement, rand.New(rand.NewPCG(deps.Seed, cluster.Incarnation)), cluster.Incarnation<<incarnationShift)
	pool.ReadRulesWith(rulesIn(view))
	running := make([][]*progress.Attempt, len(live))
	for i, w := range live {
		m.building = blame.Culprit{Workflow: w.ID()}
		running[i] = w.Running()
		if len(running[i]) > 0 {
			pool.Admit(w.ID(), w.Share())
		}
		for _, a := range running[i] {
			pool.Adopt(a.Step, placement.Grant{
				Attempt: a.ID, Count: 1, Workflow: a.Workflow, Step: a.Step.Number, Revival: -1, Index: a.Index, Worker: a.Worker, Placement: a.Placement,
			})
		}
	}
	m.building = blame.Culprit{}
	restoreWindows(deps, view, pool)
	pool.ReadRulesWith(rulesIn(rareReads{deps}))
	// Add the workers to the pool now, because the Prorater may be asked about it before any Slave has started.
	for _, record := range workers {
		m.building = blame.Culprit{Worker: record.Info.GetName()}
		m.disown(record)
		if record.Info.Slots > 0 && !deps.Private {
			pool.SetWorker(newSlave(deps, record).presence())
		}
	}
	m.building = blame.Culprit{}
	m.spawnSingletons(ctx, deps, pool, cluster, live)
	m.registry.abandoning = len(abandoned) > 0
	ctx.Send(deps.journal, first)
	if ended := adoptParents(live); len(ended) > 0 {
		ctx.Send(m.registry.admission, ended)
	}
	for _, record := range workers {
		m.spawnSlave(ctx, record)
	}
	for i, w := range live {
		m.building = blame.Culprit{Workflow: w.ID()}
		adopted := &orders{workflow: w.ID(), gangs: w.TakeGangs()}
		adopted.add(orderAdopt, running[i]...)
		adopted.add(orderRecall, w.TakeRecalled()...)
		if w.Over() {
			adopted.abort(messages.Outcome_OUTCOME_CANCELLED, w.Status().Reason, running[i])
		} else {
			adopted.abortPicked(w, running[i])
		}
		m.spawnWorkflow(ctx, view, workflowSpawn{progress: w})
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

func (m *lifecycleManager) newDependencies(ctx actor.Context, cluster *wire.ClusterRecord) *dependencies {
	l := m.leader
	deps := &dependencies{
		Runtime: l.rt, LeaderConfig: l.config, epoch: cluster.Epoch, settings: resolveSettings(cluster.Settings),
		manager: ctx.Self(), listeners: &l.listeners, watchers: l.watchers, tally: &l.tally, outputs: &l.outputs,
		layout: &progress.Layout{Claim: l.config.ClaimFeature}, board: &l.reader.Board,
	}
	if deps.Private {
		deps.settings.placement.MinQuality = 0
		deps.settings.keep = cluster.Settings.GetKeep().AsDuration()
	}
	return deps
}

// spawnSingletons makes the registry, and spawns the children of which there is one each.
func (m *lifecycleManager) spawnSingletons(ctx actor.Context, deps *dependencies, pool *placement.Pool, cluster *wire.ClusterRecord, live []*progress.Workflow) {
	reg := &registry{
		dependencies: deps, lastPulse: deps.Clock.Now(),
		workflows: map[int64]*liveWorkflow{}, members: map[string]*member{}, children: map[*actor.PID]child{},
		// A Job does very little work for a message, so it handles it on the sender's goroutine.
		jobSpawner:      newSpawner(deps.Runtime, seam.Inline(deps.Runtime)),
		workflowSpawner: newSpawner(deps.Runtime),
	}
	m.registry = reg
	known := newCatalog(cluster)
	for _, w := range live {
		known.addLive(w)
	}
	// The Journal handles each message on its sender's goroutine, which saves waking a goroutine three times for each
	// commit. It keeps the ordinary mailbox, because many may send to it at once.
	onSender := actor.WithDispatcher(actor.NewSynchronizedDispatcher(math.MaxInt))
	deps.journal = reg.spawn(ctx, child{kind: "journal"}, &journal{deps: deps}, onSender)
	deps.prorater = reg.spawn(ctx, child{kind: "prorater"}, &prorater{deps: deps, pool: pool, workflows: map[int64]recipient{}, slaves: map[string]*actor.PID{}})
	reg.admission = reg.spawn(ctx, child{kind: "admission"}, &admission{deps: deps, catalog: known})
	reg.timetable = reg.spawn(ctx, child{kind: "timetable"}, newTimetable(deps, m.leader.submitCall))
	reg.retention = reg.spawn(ctx, child{kind: "retention"}, &retention{
		deps: deps, admission: reg.admission, wall: &m.wall, absent: map[string]workerAbsent{},
	})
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
	if merged, err := mergeSettings(cluster.Settings, m.configured); err != nil {
		m.leader.rt.Logger.Error("keeping the stored settings", "error", err)
	} else {
		cluster.Settings = merged
	}
	return cluster, nil
}

// loadWorkflows returns the live workflows. It leaves out any that cannot be read or that keeps causing panics, and
// gives the writes that mark those as failed.
func (m *lifecycleManager) loadWorkflows(view View) (live []*progress.Workflow, abandoned records.Writes) {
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
				abandoned = append(abandoned, w.Flush(rt.Clock.Now()).Writes...)
				m.panics.Pardon(blame.Culprit{Workflow: id})
			} else {
				live = append(live, w)
			}
			return nil
		})
		if err != nil {
			abandoned = append(abandoned, failUnreadable(rt, view, id, err)...)
		}
		return true
	})
	return live, abandoned
}

// failUnreadable gives the writes that end a workflow which cannot be loaded.
func failUnreadable(rt seam.Runtime, view View, id int64, cause error) (writes records.Writes) {
	rt.Logger.Error("failing a workflow that cannot be loaded", "workflow", id, "error", cause)
	status := &messages.WorkflowStatus{Id: id}
	if stored, err := records.StatusOf(view, id); err == nil {
		status = stored
	}
	status.State, status.Reason = messages.State_STATE_FAILED, progress.Clip(cause.Error())
	status.Version, status.EndedAt = status.Version+1, timestamppb.New(rt.Clock.Now())
	writes.Put(records.Status(id), status)
	writes.End(status)
	return writes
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
