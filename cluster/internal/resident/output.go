package resident

import (
	"bytes"
	"fmt"
	"sync"
)

const (
	// maxHeld is how many bytes are kept, for each stream, of what a program prints while it has no job.
	maxHeld = 64 << 10
	// maxSummary is how much of that is shown if no job comes.
	maxSummary = 1 << 10
)

// output passes what a program prints to the job in hand. Its lock is held from a read until the job has taken the bytes, so
// it may be held for long. It is taken before the program's.
type output struct {
	mu     sync.Mutex
	buffer []byte
	held   held
}

// held is the end of what a program has printed since its last job.
type held struct {
	stdout, stderr []byte
	dropped        int
}

func (h *held) add(stderr bool, data []byte) {
	kept := &h.stdout
	if stderr {
		kept = &h.stderr
	}
	*kept = append(*kept, data...)
	excess := max(0, len(*kept)-maxHeld)
	h.dropped += excess
	*kept = (*kept)[excess:]
}

func (h *held) summary() string {
	text := bytes.TrimSpace(append(h.stdout, h.stderr...))
	if len(text) == 0 {
		return ""
	}
	if len(text) > maxSummary {
		return fmt.Sprintf("...%q", text[len(text)-maxSummary:])
	}
	return fmt.Sprintf("%q", text)
}

// release gives a job what was printed before it came.
func (o *output) release(to Handler) {
	h := &o.held
	if h.stdout == nil && h.stderr == nil {
		return
	}
	if h.dropped > 0 {
		to.Note(fmt.Sprintf("left out %d bytes that the program printed while it had no job", h.dropped))
	}
	if len(h.stdout) > 0 {
		to.Print(false, h.stdout)
	}
	if len(h.stderr) > 0 {
		to.Print(true, h.stderr)
	}
	*h = held{}
}

func (in *instance) followOutput(from *end, stderr bool) {
	from.follow(func() int {
		in.output.mu.Lock()
		defer in.output.mu.Unlock()
		return in.readOutput(from, stderr)
	})
}

// readOutput is called with the output's lock held, and returns what [end.read] did.
func (in *instance) readOutput(from *end, stderr bool) int {
	o := &in.output
	n := from.read(o.buffer)
	if n <= 0 {
		return n
	}
	in.mu.Lock()
	job := in.job
	in.mu.Unlock()
	if job == nil {
		o.held.add(stderr, o.buffer[:n])
		return n
	}
	o.release(job.Handler)
	job.Handler.Print(stderr, o.buffer[:n])
	return n
}

// drainOutput is called with the output's lock held. It takes only what is there now, since more may come for ever.
func (in *instance) drainOutput() {
	if !in.pipes.hasOutput() {
		return
	}
	for _, from := range []*end{in.pipes.stdout, in.pipes.stderr} {
		for left := from.unread(); left > 0; left -= bufferSize {
			in.readOutput(from, from == in.pipes.stderr)
		}
	}
}
