package testkit

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

const (
	// These are how much of a trace a failure prints.
	storyLines = 120
	lastSteps  = 25
	// keptSteps is how many steps, from the first, are kept for comparing with a replay.
	keptSteps = 1 << 19
)

// trace is the story of a run in words, its first and last steps, and a hash of all its steps.
type trace struct {
	hash  uint64
	story [storyLines]storyLine
	lines int
	last  [lastSteps]tracedStep
	steps int

	// first holds no pointers, so that it costs the garbage collector nothing. Its steps refer to subjects and kinds.
	first    []keptStep
	subjects []subject
	kinds    []reflect.Type
	kindOf   map[reflect.Type]kindEntry
}

type storyLine struct {
	at   time.Duration
	text string
}

// subject is who takes a step: an actor, or a task, which has no id.
type subject struct{ id, node, task string }

// tracedStep is a message that was delivered, or a turn of a task.
type tracedStep struct {
	at time.Duration
	subject
	message reflect.Type
}

type keptStep struct {
	at            time.Duration
	subject, kind int32
}

type kindEntry struct {
	index int32
	hash  uint64
}

func (s tracedStep) String() string {
	if s.task != "" {
		return fmt.Sprintf("%12.3fs  %s goes on", s.at.Seconds(), s.task)
	}
	return fmt.Sprintf("%12.3fs  %s on %s got %v", s.at.Seconds(), actorName(s.id), s.node, s.message)
}

// mix is FNV-1a, a word at a time.
func mix(hash, word uint64) uint64 { return (hash ^ word) * 1099511628211 }

func mixText(hash uint64, text string) uint64 {
	for i := range len(text) {
		hash = mix(hash, uint64(text[i]))
	}
	return hash
}

func (t *trace) delivered(at time.Duration, to *mailbox, message any) {
	step := tracedStep{at, subject{id: to.owner.Self().Id, node: to.node.name}, reflect.TypeOf(actor.UnwrapEnvelopeMessage(message))}
	t.hash = mix(t.hash, uint64(to.number))
	t.add(step, &to.subject)
}

func (t *trace) resumed(at time.Duration, task *task) {
	t.hash = mixText(t.hash, task.name)
	t.add(tracedStep{at: at, subject: subject{task: task.name}}, &task.subject)
}

// add records a step. place is where its subject remembers its place in subjects, from 1.
func (t *trace) add(step tracedStep, place *int32) {
	kind := t.kind(step.message)
	t.hash = mix(mix(t.hash, uint64(step.at)), kind.hash)
	if t.steps < keptSteps {
		if *place == 0 {
			t.subjects = append(t.subjects, step.subject)
			*place = int32(len(t.subjects))
		}
		t.first = append(t.first, keptStep{step.at, *place - 1, kind.index})
	}
	t.last[t.steps%lastSteps] = step
	t.steps++
}

func (t *trace) kind(message reflect.Type) kindEntry {
	entry, known := t.kindOf[message]
	if !known {
		entry = kindEntry{int32(len(t.kinds)), mixText(0, fmt.Sprint(message))}
		t.kinds = append(t.kinds, message)
		t.kindOf[message] = entry
	}
	return entry
}

func (t *trace) kept(index int) tracedStep {
	step := t.first[index]
	return tracedStep{step.at, t.subjects[step.subject], t.kinds[step.kind]}
}

// difference says where a replay first took another step than this run did.
func (t *trace) difference(replay *trace) string {
	same := 0
	for same < min(len(t.first), len(replay.first)) && t.kept(same) == replay.kept(same) {
		same++
	}
	if same == keptSteps {
		return fmt.Sprintf("They part after message %d, which is the last that is kept.", keptSteps)
	}
	return fmt.Sprintf("They part at message %d:\n  the run:   %s\n  the replay:%s", same+1, t.describeStep(same), replay.describeStep(same))
}

func (t *trace) describeStep(index int) string {
	if index >= len(t.first) {
		return " had ended"
	}
	// Names and rounded times may be alike where the steps are not.
	step := t.kept(index)
	return fmt.Sprintf("%s (%s)", step, strings.TrimSpace(step.id+" at "+step.at.String()))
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
		fmt.Fprintln(&out, t.last[i%lastSteps])
	}
	return out.String()
}

// traceWriter turns log lines into lines of the story.
type traceWriter struct{ sim *Sim }

func (w traceWriter) Write(line []byte) (int, error) {
	w.sim.Logf("%s", strings.TrimSpace(string(line)))
	return len(line), nil
}
