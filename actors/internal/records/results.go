package records

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

var errAnswerInFile = fmt.Errorf("an answer is over the limit for a value, which is %d MiB, and %d MiB once compressed, so no other step can read it; "+
	"have the job write it to an output", messages.MaxValue>>20, messages.MaxPackedValue>>20)

// eachResult visits the encoded results of a step's jobs that succeeded, in item order.
func eachResult(view View, workflow int64, step *plan.Step, visit func(value []byte) error) error {
	wanted := allIndexes
	if step.IsGang() && step.IsFunction() {
		// In a gang of functions only the master has a result.
		wanted = indexset.One(1)
	}
	record, err := Get[wire.StepRecord](view, Step(workflow, step.Number))
	if err != nil {
		return err
	}
	var failure error
	err = JobsOf(view, workflow, step.Number, record).eachResult(wanted, func(result []byte) bool {
		if len(result) == 0 && step.MayAnswerInFile() {
			// Even an empty answer has the byte for its kind.
			failure = errAnswerInFile
			return false
		}
		failure = visit(result)
		return failure == nil
	})
	if failure != nil {
		return fmt.Errorf("reading the results of step %q: %w", step.Name, failure)
	}
	return err
}

// FromItems gives the table of a step with each.from, and its number of items. The items are the lines that a command printed, the
// elements that one call of a function returned, or the results of many calls. There may be at most limit items.
func FromItems(view View, workflow int64, step *plan.Step, limit int64) (table Writes, count int64, err error) {
	name, err := lateItemsTable(view, workflow, step)
	if err != nil {
		return nil, 0, err
	}
	// Items are encoded piece by piece as they arrive, because keeping each as a Go string takes many times the memory
	// of a short item.
	var items []string
	size, written := 0, 0
	flush := func() {
		table.PutRows(name, count-int64(len(items)), 1, items)
		items, written = items[:0], size
	}
	add := func(value []byte, encoded bool) (err error) {
		value, err = step.AsItem(value, encoded)
		items, count = append(items, string(value)), count+1
		size += len(value)
		if size > messages.MaxItemBytes {
			return fmt.Errorf("they are over the limit of %d GiB for a list of items", messages.MaxItemBytes>>30)
		}
		if count > limit {
			return fmt.Errorf("they take the workflow past the limit of %d jobs", messages.MaxJobs)
		}
		if len(items) == pieceRows || size-written >= pieceBytes {
			flush()
		}
		return err
	}
	err = eachResult(view, workflow, step.From, func(result []byte) error {
		switch {
		case !step.From.IsFunction():
			return eachLine(result, func(line []byte) error { return add(line, false) })
		case step.From.HasManyResults():
			return add(result, true)
		}
		elements, err := wire.SplitValue(result)
		for i := 0; i < len(elements) && err == nil; i++ {
			err = add(elements[i], true)
		}
		return err
	})
	flush()
	return table, count, err
}

func eachLine(result []byte, visit func(line []byte) error) error {
	_, output, err := wire.UnpackValue(result)
	if err != nil {
		return err
	}
	for line := range wire.Lines(output) {
		if err := visit(line); err != nil {
			return err
		}
	}
	return nil
}

// Gathered gives the encoded input of a step with gather or gather_any. A command gets all output, joined, with a
// line for each function's value. A function gets one value for each step that it gathers.
func Gathered(view View, workflow int64, step *plan.Step) ([]byte, error) {
	var all []byte
	for _, parent := range step.Gather {
		asList := step.IsFunction() && parent.IsFunction()
		var data, last []byte
		err := eachResult(view, workflow, parent, func(result []byte) (err error) {
			var text []byte
			last = result
			switch {
			case asList:
				data = protowire.AppendBytes(data, result)
			case parent.IsFunction():
				text, err = plan.AsText(result)
				data = append(append(data, text...), '\n')
			case parent.IsResident():
				_, text, err = wire.UnpackValue(result)
				data = wire.AppendAnswer(data, text)
			default:
				_, text, err = wire.UnpackValue(result)
				data = append(data, text...)
			}
			if len(all)+len(data) > messages.MaxValue {
				return fmt.Errorf("they are over the limit of %d MiB for what a step gathers; pass file names instead", messages.MaxValue>>20)
			}
			return err
		})
		switch {
		case err != nil:
			return nil, err
		case !step.IsFunction():
			all = append(all, data...)
			continue
		case !asList:
			last = append([]byte{byte(wire.ValueBytes)}, data...)
		case parent.HasManyResults():
			last = append([]byte{byte(wire.ValueList)}, data...)
		}
		if len(step.Gather) == 1 {
			return last, nil
		}
		all = protowire.AppendBytes(all, last)
	}
	kind := wire.ValueBytes
	if step.IsFunction() {
		kind = wire.ValueList
	}
	return wire.PackValue(kind, all, messages.MaxValue+1)
}

// Readable gives a function's encoded argument as a list of jobs shows it.
func Readable(value string) string {
	const longest = 1 << 10
	if len(value) < longest {
		if kind, data, err := wire.UnpackValue([]byte(value)); err == nil && len(data) < longest && (kind == wire.ValueJSON || kind == wire.ValueBytes) {
			return string(data)
		}
	}
	return fmt.Sprintf("(%d bytes)", len(value))
}
