package actors

import (
	"errors"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/actors/internal/commit"
	"github.com/muster/muster/actors/internal/delay"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// submission is a submit that has been checked and encoded. That work is done on the caller's goroutine, so that a
// large workflow does not hold up the requests behind it in Admission's mailbox.
type submission struct {
	key, submitter string
	plan           *plan.Plan
	spec, digest   []byte
	features       []string
	acceptExisting bool
	// run is nil unless a schedule submits it.
	run *scheduledRun
	// birth is nil unless a job submits it.
	birth *birth
}

type (
	// submits is a list of calls whose requests are each a submission.
	submits []*call
	// submitsCommitted comes back from the Journal once a list of submits is committed.
	submitsCommitted []*admittedSubmit
)

// admittedSubmit is a submit that has passed every check, and is on its way through the Journal.
type admittedSubmit struct {
	*submission
	call     *call
	response *messages.SubmitResponse
	claims   []uploadVersion
	// update is nil unless the workflow updates another.
	update *wire.UpdateRecord
	// dormant is nil unless the workflow gets no actors until its start time.
	dormant *records.Dormant
}

func invalid(format string, args ...any) error {
	return messages.Refuse(messages.Refusal_CODE_INVALID, format, args...)
}

// submitCall checks and compiles a submit.
func (l *Leader) submitCall(request *messages.SubmitRequest) (*call, error) {
	if err := errors.Join(plan.CheckName(request.Key), plan.CheckName(request.Submitter)); err != nil {
		return nil, invalid("the key or the submitter %v", err)
	}
	spec, err := proto.MarshalOptions{Deterministic: true}.Marshal(request.Workflow)
	if err != nil {
		return nil, invalid("the workflow cannot be encoded: %v", err)
	}
	if len(spec) > messages.MaxRequest {
		return nil, invalid("the workflow takes %d bytes, over the limit of %d MiB for one request", len(spec), messages.MaxRequest>>20)
	}
	compiled, err := l.plans.Compile(request.Workflow)
	if err != nil {
		return nil, err
	}
	claim, err := l.prepareSubmit(compiled)
	if err != nil {
		return nil, err
	}
	digest := plan.Digest(request.Workflow, spec)
	checked := &submission{
		key: request.Key, submitter: request.Submitter, plan: compiled, spec: spec, digest: digest[:],
		features: feature.UsedBy(request.Workflow), acceptExisting: request.AcceptExisting,
	}
	c := newCall(checked, "submit "+string(digest[:]))
	c.claim = claim
	return c, nil
}

// intake collects what a list of submits leads to.
type intake struct {
	writes  records.Writes
	answers submitsCommitted
	spawns  spawnWorkflows
	// woken lists the workflows that cease to be dormant.
	woken []int64
}

func newIntake(submits int) *intake {
	const usualWrites = 7
	return &intake{
		writes:  make(records.Writes, 0, submits*usualWrites),
		answers: make(submitsCommitted, 0, submits),
		spawns:  make(spawnWorkflows, 0, submits),
	}
}

// submit admits a list of submits in one change. A submit that is refused does not affect the others.
func (a *admission) submit(ctx actor.Context, list submits) {
	in := newIntake(len(list))
	err := a.deps.Store.View(func(view View) error {
		for _, c := range list {
			if err := a.admit(view, in, c); err != nil {
				c.finish(nil, err)
			}
		}
		return nil
	})
	if err != nil {
		for _, c := range list {
			c.finish(nil, err)
		}
	}
	if len(in.answers) == 0 {
		return
	}
	if len(in.writes) == 0 {
		// These submits repeat earlier ones, which may not be committed yet.
		ctx.Send(a.deps.journal, &change{to: ctx.Self(), then: in.answers})
		return
	}
	in.writes.Put(records.Cluster(), a.catalog.cluster)
	latch := in.latchForPlacements()
	ctx.Send(a.deps.journal, &change{writes: in.writes, to: ctx.Self(), then: in.answers, latch: latch})
	if len(in.woken) > 0 {
		ctx.Send(a.deps.journal, &change{to: ctx.Self(), then: wakesCommitted{ids: in.woken}})
	}
	if len(in.spawns) > 0 {
		ctx.Send(ctx.Parent(), in.spawns)
	}
}

// latchForPlacements makes the Latch that goes through each new Workflow to the Prorater, so that submits and their
// first placements share a commit. A long list gets none. Spawning and placing it takes longer than a commit does, and
// its callers are answered sooner if that work overlaps the sync.
func (in *intake) latchForPlacements() *commit.Latch {
	const longList = 32
	if len(in.spawns) == 0 || len(in.spawns) >= longList || len(in.woken) > 0 {
		return nil
	}
	latch := commit.NewLatch(len(in.spawns))
	for i := range in.spawns {
		in.spawns[i].first.latch = latch
	}
	return latch
}

func (a *admission) admit(view View, in *intake, c *call) error {
	defer blamePanicOn(c)
	if c.isFinished() {
		return nil
	}
	s := c.request.(*submission)
	if err := a.checkParent(s.birth.job()); err != nil {
		return err
	}
	// An update may have the key of the workflow that it updates, and the key then names the update.
	if id, digest := a.catalog.keyed(view, s.key); id != 0 && id != s.plan.Spec.Updates && !s.birth.displaces(id) {
		response, err := a.answerForKnownKey(view, s, id, digest)
		if err != nil {
			return err
		}
		in.answers = append(in.answers, &admittedSubmit{submission: s, call: c, response: response})
		return nil
	}
	if err := a.checkStart(s.plan.Spec); err != nil {
		return err
	}
	if err := a.checkAfter(view, s.plan.Spec.After); err != nil {
		return err
	}
	update, err := updateRecordOf(view, s.plan.Spec)
	if err != nil {
		return err
	}
	id := a.catalog.cluster.LastWorkflow + 1
	claims, err := a.claimsOf(view, s.plan, id)
	if err != nil {
		return err
	}
	if err := a.claimForSubmit(view, c, s.plan, id); err != nil {
		return err
	}
	a.catalog.addRules(view, &in.writes, s.plan.Spec, id)
	a.create(in, &admittedSubmit{submission: s, call: c, response: &messages.SubmitResponse{Id: id}, claims: claims, update: update})
	return nil
}

func (a *admission) checkAfter(view View, upstream []int64) error {
	for _, id := range upstream {
		if a.catalog.isLive(id) {
			continue
		}
		if _, err := records.StatusOf(view, id); err != nil {
			return &messages.Refusal{Code: messages.Refusal_CODE_INVALID, Field: "after", Message: "it cannot be after that: " + err.Error()}
		}
	}
	return nil
}

// create makes the workflow of a submit that has passed every check.
func (a *admission) create(in *intake, s *admittedSubmit) {
	id, now := s.response.Id, a.deps.Clock.Now()
	status := &messages.WorkflowStatus{Id: id, Name: s.plan.Name(), Key: s.key, Submitter: s.submitter, SubmittedAt: timestamppb.New(now), Weight: s.plan.Spec.Weight}
	if s.run != nil {
		s.run.stamp(status, &in.writes)
	}
	if s.birth != nil {
		status.ScheduledBy = s.birth.scheduledBy
	}
	w := progress.New(s.plan, status)
	if s.birth != nil {
		w.BeChildOf(s.birth.parent)
	}
	if s.update != nil {
		w.Update(s.update)
	}
	// Beginning here, and not in the Workflow, means that a workflow which has to wait for room is written only once.
	if len(s.plan.Spec.After) == 0 {
		w.Begin()
	}
	made := w.Flush(now)
	a.catalog.cluster.LastWorkflow = id
	if s.key != "" {
		a.catalog.keys[s.key] = s
	}
	for _, claim := range s.claims {
		a.catalog.putUpload(&in.writes, claim)
		in.writes.Delete(records.Owned(records.Nobody, claim.id))
		in.writes.Set(records.Owned(id, claim.id), nil)
	}
	dormant := delay.MayBeDormant(s.plan, made.Status)
	if !dormant {
		in.writes.Set(records.Live(id), nil)
	}
	s.write(&in.writes, id)
	a.catalog.markFeatures(&in.writes, s.features)
	in.writes = append(in.writes, made.Writes...)
	in.answers = append(in.answers, s)
	if dormant {
		a.makeDormant(in, s, made.Status)
		return
	}
	a.wakeUpstream(in, s.plan.Spec.After)
	a.catalog.addLive(w)
	first := &firstChange{status: made.Status, queue: made.Queue, deferredReads: made.DeferredReads}
	in.spawns = append(in.spawns, workflowSpawn{call: s.call, progress: w, first: first})
}

// write stores the workflow as it was submitted, and the keys by which it is found.
func (s *submission) write(writes *records.Writes, id int64) {
	writes.Set(records.Spec(id), s.spec)
	if s.plan.Spec.Stage {
		writes.Set(records.Staged(id), nil)
	}
	// A name or a submitter stands for what a user last submitted, which a job must not be able to change.
	if s.birth == nil {
		writes.Set(records.Named(s.plan.Name(), id), nil)
	}
	if s.submitter != "" && s.birth == nil {
		writes.Set(records.By(s.submitter, id), nil)
	}
	if s.key != "" {
		writes.SetKeyed(s.key, s.digest, id)
	}
}

// acknowledgeSubmits leaves the answers to the Prorater, because only that can warn of a step that no worker can run.
func (a *admission) acknowledgeSubmits(ctx actor.Context, list submitsCommitted) {
	for _, s := range list {
		if a.catalog.keys[s.key] == s {
			delete(a.catalog.keys, s.key)
		}
		if !s.response.Existing {
			a.catalog.rulesCommitted(s.plan.Spec, s.response.Id)
		}
		for _, claim := range s.claims {
			a.catalog.uploadCommitted(claim)
		}
		if s.dormant != nil {
			a.awaitDormant(ctx, *s.dormant)
		}
	}
	ctx.Send(a.deps.prorater, list)
}
