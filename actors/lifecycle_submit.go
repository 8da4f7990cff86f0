package actors

import (
	"bytes"
	"crypto/sha256"
	"errors"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// submission is a submit that has been checked and encoded. That work is done on the caller's goroutine, so that a
// large workflow does not hold up the frames behind it in the LifecycleManager's mailbox.
type submission struct {
	key, submitter string
	plan           *plan.Plan
	spec, digest   []byte
	features       []string
}

// submitted is a submit on its way through the Journal.
type submitted struct {
	*submission
	call     *call
	id       int64
	existing bool
}

func invalid(format string, args ...any) error {
	return messages.Refuse(messages.Refusal_CODE_INVALID, format, args...)
}

func newSubmission(request *messages.SubmitRequest) (*submission, error) {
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
	compiled, err := plan.Compile(proto.CloneOf(request.Workflow))
	digest := sha256.Sum256(spec)
	return &submission{request.Key, request.Submitter, compiled, spec, digest[:], feature.UsedBy(request.Workflow)}, err
}

func (m *lifecycleManager) submit(ctx actor.Context, view View, call *call, s *submission) error {
	reg := m.registry
	if id, digest := reg.known(view, s.key); id != 0 {
		if !bytes.Equal(digest, s.digest) {
			return messages.Refuse(messages.Refusal_CODE_CONFLICT, "the key %q was used for workflow %d, whose steps or input differ; use another key", s.key, id)
		}
		m.answerAfter(ctx, nil, &submitted{s, call, id, true})
		return nil
	}
	for _, id := range s.plan.Spec.After {
		if _, err := records.StatusOf(view, id); err != nil && reg.workflows[id] == nil {
			return &messages.Refusal{Code: messages.Refusal_CODE_INVALID, Field: "after", Message: "it cannot be after that: " + err.Error()}
		}
	}
	id := reg.cluster.LastWorkflow + 1
	writes, err := reg.claimUploads(view, s.plan, id)
	if err != nil {
		return err
	}
	reg.cluster.LastWorkflow = id
	for upload := range s.uploads {
		reg.claiming[upload] = id
	}
	status := &messages.WorkflowStatus{
		Id: id, Name: s.plan.Name(), Key: s.key, Submitter: s.submitter, SubmittedAt: timestamppb.New(reg.Clock.Now()),
	}
	w, pending := progress.New(s.plan, status), &submitted{s, call, id, false}
	writes.Put(records.Cluster(), reg.cluster)
	writes.Set(records.Spec(id), s.spec)
	writes.Put(records.Status(id), status)
	writes.Set(records.Live(id), nil)
	writes.Set(records.Named(status.Name, id), nil)
	for _, name := range s.features {
		writes.Set(records.Key(feature.KeyPrefix+name), nil)
	}
	if s.submitter != "" {
		writes.Set(records.By(s.submitter, id), nil)
	}
	if s.key != "" {
		writes.SetKeyed(s.key, s.digest, id)
		reg.submitting[s.key] = pending
	}
	// This change can be lazy because a new Workflow always sends one of its own. That lets the submit and its first
	// placements share a commit.
	ctx.Send(reg.journal, &change{writes: writes, to: ctx.Self(), then: pending, lazy: true})
	m.spawnWorkflow(ctx, view, w)
	return nil
}

func (s *submission) uploads(yield func(id string) bool) {
	for _, step := range s.plan.Steps {
		for _, table := range step.Uploads() {
			if !yield(table.ID) {
				return
			}
		}
	}
}

func (reg *registry) known(view View, key string) (id int64, digest []byte) {
	if pending := reg.submitting[key]; pending != nil {
		return pending.id, pending.digest
	}
	return records.Keyed(view, key)
}

func (m *lifecycleManager) acknowledge(ctx actor.Context, s *submitted) {
	delete(m.registry.submitting, s.key)
	for upload := range s.uploads {
		delete(m.registry.claiming, upload)
	}
	ctx.Send(m.registry.prorater, &addWarnings{s.call, s.plan, &messages.SubmitResponse{Id: s.id, Existing: s.existing}})
}

func (reg *registry) claimUploads(view View, p *plan.Plan, id int64) (writes records.Writes, err error) {
	for _, step := range p.Steps {
		for _, table := range step.Uploads() {
			record, err := records.Get[wire.UploadRecord](view, records.Upload(table.ID))
			switch {
			case err != nil:
				return nil, err
			case record == nil || record.Rows != table.Rows || int(record.Columns) != table.Columns:
				return nil, invalid("step %q names an upload of %d rows and %d columns, but %d rows of %d columns have arrived",
					step.Name, table.Rows, table.Columns, record.GetRows(), record.GetColumns())
			case record.Workflow != 0 || reg.claiming[table.ID] != 0:
				return nil, invalid("step %q names an upload that belongs to workflow %d", step.Name, max(record.Workflow, reg.claiming[table.ID]))
			}
			record.Workflow = id
			writes.Put(records.Upload(table.ID), record)
			writes.Delete(records.Owned(records.Nobody, table.ID))
			writes.Set(records.Owned(id, table.ID), nil)
		}
	}
	return writes, nil
}

// upload is a piece of a table that has been checked and encoded.
type upload struct {
	id                 string
	first, rows, bytes int64
	columns            int32
	writes             records.Writes
}

func newUpload(request *messages.UploadRequest) (*upload, error) {
	u := &upload{id: request.Id, first: request.FirstRow, columns: max(1, request.Columns)}
	u.rows = int64(len(request.Values)) / int64(u.columns)
	for _, value := range request.Values {
		// An empty value still takes room in the store, so it counts as one byte.
		u.bytes += int64(max(1, len(value)))
		if len(value) > messages.MaxPackedValue {
			return nil, invalid("an item is over the limit of %d MiB", messages.MaxPackedValue>>20)
		}
	}
	switch {
	case u.id == "" || plan.CheckName(u.id) != nil:
		return nil, invalid("an upload needs an id of up to %d printable bytes", messages.MaxName)
	case u.columns > plan.MaxColumns:
		return nil, invalid("an item has %d values, over the limit of %d", u.columns, plan.MaxColumns)
	case u.rows*int64(u.columns) != int64(len(request.Values)):
		return nil, invalid("%d values do not fill rows of %d columns", len(request.Values), u.columns)
	case u.first < 0 || u.first > messages.MaxJobs-u.rows:
		return nil, invalid("the list of items is over the limit of %d jobs", messages.MaxJobs)
	case u.bytes > messages.MaxRequest:
		return nil, invalid("the piece is over the limit of %d MiB for one request", messages.MaxRequest>>20)
	}
	u.writes.PutRows(u.id, u.first, int(u.columns), request.Values)
	return u, nil
}

func (m *lifecycleManager) upload(ctx actor.Context, view View, c *call, u *upload) error {
	record, err := records.Get[wire.UploadRecord](view, records.Upload(u.id))
	switch {
	case err != nil:
		return err
	case view.Get(records.Doomed(records.Table(u.id))) != nil:
		return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "an earlier upload with this id is still being deleted")
	case record != nil && u.first+u.rows <= record.Rows:
		c.finish(&messages.UploadResponse{}, nil)
		return nil
	case record.GetWorkflow() != 0:
		return invalid("the upload belongs to workflow %d, and cannot grow", record.Workflow)
	case u.first != record.GetRows() || record != nil && u.columns != record.Columns:
		return invalid("the upload has %d rows of %d columns, so a piece cannot start at row %d with %d", record.GetRows(), record.GetColumns(), u.first, u.columns)
	case record.GetBytes()+u.bytes > messages.MaxItemBytes:
		return invalid("the list of items is over the limit of %d GiB", messages.MaxItemBytes>>30)
	}
	u.writes.Put(records.Upload(u.id), &wire.UploadRecord{
		Rows: u.first + u.rows, Bytes: record.GetBytes() + u.bytes, Columns: u.columns, TouchedAt: timestamppb.New(m.registry.Clock.Now()),
	})
	u.writes.Set(records.Owned(records.Nobody, u.id), nil)
	m.answerAfter(ctx, u.writes, answer{c, &messages.UploadResponse{}})
	return nil
}
