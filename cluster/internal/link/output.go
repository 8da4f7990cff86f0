package link

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages/wire"
)

// Output writes one attempt's output to a spool. It is not safe for concurrent use.
type Output struct {
	spool      *Spool
	assignment *wire.Assignment
	size       int64
	// dropped counts the dropped bytes that no marker has reported yet.
	dropped int64
}

// Open starts an attempt's output.
func (s *Spool) Open(assignment *wire.Assignment) *Output {
	return &Output{spool: s, assignment: assignment}
}

// Write waits for room while the worker is connected. While it is cut off and the spool is full, output is dropped, and
// a marker takes its place. It never fails.
func (o *Output) Write(stderr bool, data []byte) error {
	for piece := range slices.Chunk(data, maxChunk) {
		if !o.mark(false) || !o.add(stderr, bytes.Clone(piece), false) {
			o.dropped += int64(len(piece))
		}
	}
	return nil
}

// Close returns the size of the log, which includes the markers but not the dropped output that they report.
func (o *Output) Close() int64 {
	if !o.mark(true) {
		// The marker could not be added. Counting the bytes at least lets readers see that a part is missing.
		o.size += o.dropped
	}
	return o.size
}

func (o *Output) mark(forced bool) bool {
	if o.dropped == 0 {
		return true
	}
	marker := fmt.Appendf(nil, "\n[muster: %d bytes of output were dropped while the worker was cut off]\n", o.dropped)
	if !o.add(true, marker, forced) {
		return false
	}
	o.dropped = 0
	return true
}

func (o *Output) add(stderr bool, data []byte, forced bool) bool {
	a := o.assignment
	chunk := &protocol.LogChunk{
		Workflow: a.GetWorkflow(), Attempt: a.GetAttempt(), Step: a.GetStep(), Index: a.GetIndex(),
		Offset: o.size, Stderr: stderr, Data: data,
	}
	if !o.spool.add(chunk, forced) {
		return false
	}
	o.size += int64(len(data))
	return true
}
