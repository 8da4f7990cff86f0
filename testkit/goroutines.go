package testkit

import (
	"bytes"
	"fmt"
	"runtime"
)

// goroutine is one entry of the runtime's dump of all stacks.
type goroutine struct {
	id int64
	// state is what stands in brackets after the id, such as "select, 2 minutes".
	state []byte
	// stack is the whole entry.
	stack []byte
}

func goroutines() []goroutine {
	dump := make([]byte, 64<<10)
	n := runtime.Stack(dump, true)
	for n == len(dump) {
		dump = make([]byte, 4*n)
		n = runtime.Stack(dump, true)
	}
	var all []goroutine
	for stack := range bytes.SplitSeq(dump[:n], []byte("\n\n")) {
		g := goroutine{stack: stack}
		header, rest, _ := bytes.Cut(stack, []byte("["))
		g.state, _, _ = bytes.Cut(rest, []byte("]:\n"))
		_, _ = fmt.Sscanf(string(header), "goroutine %d", &g.id)
		all = append(all, g)
	}
	return all
}

func stackOf(all []goroutine, id int64) []byte {
	for _, g := range all {
		if g.id == id {
			return g.stack
		}
	}
	return nil
}

func stacksOf(some []goroutine) (stacks []byte) {
	for _, g := range some {
		stacks = fmt.Appendf(stacks, "%s\n\n", g.stack)
	}
	return stacks
}

// isRunning reports whether a goroutine's state counts as running, which includes being held up briefly by the runtime
// itself.
func isRunning(state []byte) bool {
	return bytes.HasPrefix(state, []byte("run")) || bytes.HasPrefix(state, []byte("GC ")) || bytes.HasPrefix(state, []byte("preempted"))
}
