package cluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/cluster/files"
	"github.com/muster/muster/cluster/internal/codec"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Resident has a worker start a command once for each slot, and hand it one job after another. The command then takes no
// placeholders, its items may hold any bytes, and its results are its answers. docs/resident.md has the protocol.
func Resident() Option {
	return forCommands(stepOption("Resident", func(s *messages.Step) { s.Resident = true }))
}

// ResidentGroup is [Resident], with programs that outlive their workflow. They serve every step of this user that has the same
// group, command, directory, environment and needs. A program that has been edited needs a new group.
func ResidentGroup(name string) Option {
	if name == "" {
		return Option{err: invalid("ResidentGroup needs a name; for programs that end with their workflow, use Resident")}
	}
	return forCommands(stepOption("ResidentGroup", func(s *messages.Step) { s.Resident, s.ResidentGroup = true, name }))
}

// MapResident hands each input to a [Resident] command, as a job of its own. Strings and bytes arrive as they are, and other
// values as JSON. Each answer is read as by [Decode]. It takes the options of a step and those of a workflow.
func MapResident[Out, In any](ctx context.Context, to Client, args []string, inputs []In, options ...Option) (*Batch[Out], error) {
	each, err := itemsFor("a resident command", inputs, codec.Plain[In])
	step := &messages.Step{Run: slices.Clone(args), Resident: true, Each: each}
	run, accepted, err := submitAlone(ctx, to, step, err, nil, options)
	if err != nil {
		return nil, err
	}
	return newBatch[Out](run, len(inputs), accepted), nil
}

// wholeResult gives the encoded result of a job that has succeeded. It downloads an answer that was over the limit for a value.
func (r *Run) wholeResult(ctx context.Context, step string, index int64, result []byte) ([]byte, error) {
	if len(result) > 0 || r.request != nil && !r.request.GetWorkflow().GetStage() {
		return result, nil
	}
	answer, err := files.FindLargeAnswer(ctx, r.client, r.ID(), step, index)
	if answer != nil {
		result, err = transfer.AppendContent(ctx, r.client, answer, []byte{byte(wire.ValueBytes)})
	}
	if err != nil {
		return nil, fmt.Errorf("the result of job %d cannot be fetched: %w", index, err)
	}
	return result, nil
}
