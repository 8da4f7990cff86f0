package actors

import (
	"fmt"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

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

// pieceCommitted comes back from the Journal once a piece of an upload is committed.
type pieceCommitted struct {
	call *call
	// written is empty if the piece had arrived before.
	written uploadVersion
}

func (a *admission) upload(ctx actor.Context, view View, c *call, u *upload) error {
	record, err := a.catalog.upload(view, u.id)
	switch {
	case err != nil:
		return err
	case view.Get(records.Doomed(records.Table(u.id))) != nil:
		return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "an earlier upload with this id is still being deleted")
	case record != nil && u.first+u.rows <= record.Rows:
		a.acknowledgeRepeat(ctx, c, u.id)
		return nil
	case record.GetWorkflow() != 0:
		return invalid("the upload belongs to workflow %d, and cannot grow", record.Workflow)
	case u.first != record.GetRows() || record != nil && u.columns != record.Columns:
		return invalid("the upload has %d rows of %d columns, so a piece cannot start at row %d with %d", record.GetRows(), record.GetColumns(), u.first, u.columns)
	case record.GetBytes()+u.bytes > messages.MaxItemBytes:
		return invalid("the list of items is over the limit of %d GiB", messages.MaxItemBytes>>30)
	}
	grown := uploadVersion{u.id, &wire.UploadRecord{
		Rows: u.first + u.rows, Bytes: record.GetBytes() + u.bytes, Columns: u.columns, TouchedAt: timestamppb.New(a.deps.Clock.Now()),
	}}
	a.catalog.putUpload(&u.writes, grown)
	u.writes.Set(records.Owned(records.Nobody, u.id), nil)
	ctx.Send(a.deps.journal, &change{writes: u.writes, to: ctx.Self(), then: pieceCommitted{c, grown}})
	return nil
}

// acknowledgeRepeat answers a piece that has arrived before, as soon as that is committed.
func (a *admission) acknowledgeRepeat(ctx actor.Context, c *call, id string) {
	if a.catalog.uploads[id] == nil {
		c.finish(&messages.UploadResponse{}, nil)
	} else {
		ctx.Send(a.deps.journal, &change{to: ctx.Self(), then: pieceCommitted{call: c}})
	}
}

func (a *admission) acknowledgePiece(piece pieceCommitted) {
	a.catalog.uploadCommitted(piece.written)
	piece.call.finish(&messages.UploadResponse{}, nil)
}

// claimsOf checks the uploads that a plan names, and gives their records as they will be once a workflow has them.
func (a *admission) claimsOf(view View, p *plan.Plan, workflow int64) (claims []uploadVersion, err error) {
	for _, step := range p.Steps {
		if step.Origin() != step {
			continue
		}
		for _, table := range step.Uploads() {
			claim, err := a.claimUpload(view, table, fmt.Sprintf("step %q", step.Name), workflow)
			if err != nil {
				return nil, err
			}
			claims = append(claims, claim)
		}
	}
	if table, uploaded := plan.SnapshotUpload(p.Spec); uploaded {
		claim, err := a.claimUpload(view, table, "staged_files", workflow)
		return append(claims, claim), err
	}
	return claims, nil
}

// claimUpload does that for one table, which user names.
func (a *admission) claimUpload(view View, table plan.Upload, user string, workflow int64) (uploadVersion, error) {
	record, err := a.catalog.upload(view, table.ID)
	switch {
	case err != nil:
		return uploadVersion{}, err
	case record == nil || record.Rows != table.Rows || int(record.Columns) != table.Columns:
		return uploadVersion{}, invalid("%s names an upload of %d rows and %d columns, but %d rows of %d columns have arrived",
			user, table.Rows, table.Columns, record.GetRows(), record.GetColumns())
	case record.Workflow != 0:
		return uploadVersion{}, invalid("%s names an upload that belongs to workflow %d", user, record.Workflow)
	}
	claimed := proto.CloneOf(record)
	claimed.Workflow = workflow
	return uploadVersion{table.ID, claimed}, nil
}
