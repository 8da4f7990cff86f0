package testkit

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// These are how much of a trace a failure prints.
const (
	storyLines = 120
	lastSteps  = 25
)

// trace is the story of a run in words, its last steps, and a hash of all its steps.
type trace struct {
	hash  uint64
	story [storyLines]storyLine
	lines int
	last  [lastSteps]tracedStep
	steps int
}

type storyLine struct {
	at   time.Duration
	text string
}

type tracedStep struct {
	at      time.Duration
	to      *mailbox
	message reflect.Type
}

// mix is FNV-1a, a word at a time.
func (t *trace) mix(word uint64) { t.hash = (t.hash ^ word) * 1099511628211 }

func (t *trace) mixText(text string) {
	for i := range len(text) {
		t.mix(uint64(text[i]))
	}
}

func (t *trace) step(at time.Duration, to *mailbox, message any) {
	step := tracedStep{at, to, reflect.TypeOf(actor.UnwrapEnvelopeMessage(message))}
	t.last[t.steps%lastSteps], t.steps = step, t.steps+1
	t.mix(uint64(at))
	t.mix(uint64(to.number))
	if step.message != nil {
		t.mixText(step.message.String())
	}
}

func (t *trace) tell(at time.Duration, text string) {
	t.story[t.lines%storyLines], t.lines = storyLine{at, text}, t.lines+1
}

func (t *trace) String() string {
	var out strings.Builder
	out.WriteString("what happened:\n")
	if t.lines > storyLines {
		fmt.Fprintf(&out, "  (%d earlier lines)\n", t.lines-storyLines)
	}
	for i := max(0, t.lines-storyLines); i < t.lines; i++ {
		line := t.story[i%storyLines]
		fmt.Fprintf(&out, "%12.3fs  %s\n", line.at.Seconds(), line.text)
	}
	out.WriteString("the last messages:\n")
	for i := max(0, t.steps-lastSteps); i < t.steps; i++ {
		step := t.last[i%lastSteps]
		fmt.Fprintf(&out, "%12.3fs  %s on %s got %v\n", step.at.Seconds(), step.to.name(), step.to.node.name, step.message)
	}
	return out.String()
}

// traceWriter turns log lines into lines of the story.
type traceWriter struct{ sim *Sim }

func (w traceWriter) Write(line []byte) (int, error) {
	w.sim.Logf("%s", strings.TrimSpace(string(line)))
	return len(line), nil
}
