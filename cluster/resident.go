package cluster

import (
	"context"
	"slices"

	"github.com/muster/muster/cluster/internal/codec"
	"github.com/muster/muster/messages"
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
	run, err := submitAlone(ctx, to, step, err, nil, options)
	if err != nil {
		return nil, err
	}
	return newBatch[Out](run, len(inputs)), nil
}
