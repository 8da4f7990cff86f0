package carryover

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/actors/internal/plan"
)

// fingerprint is equal for jobs that run the same thing. It is half of a SHA-256 sum, to save memory.
type fingerprint [16]byte

// recipe makes the fingerprints of one step's jobs. They cover the expanded command, which includes its shell, or the
// function and its argument; the working directory; the variables; and the standard input. They leave out what only says
// where, when and how often a job is tried.
type recipe struct {
	step *plan.Step
	// gathered is the sum of what the step gathers.
	gathered [sha256.Size]byte
	// shared stands for what is the same for all jobs of the step.
	shared [sha256.Size]byte
	// byIndex says that a job's index is part of what it runs, though it need not show in the expanded command.
	byIndex bool
	buffer  []byte
}

// newRecipe takes the encoded value that the step gathers, if it does.
func newRecipe(step *plan.Step, gathered []byte) *recipe {
	return recipeOf(step, sha256.Sum256(gathered))
}

// as gives the recipe for a job that ran with other settings of the step. That is last, if last will do.
func (r *recipe) as(step *plan.Step, last *recipe) *recipe {
	switch {
	case step == nil || step == r.step:
		return r
	case last != nil && step == last.step:
		return last
	}
	return recipeOf(step, r.gathered)
}

func recipeOf(step *plan.Step, input [sha256.Size]byte) *recipe {
	spec := step.Spec
	text := appendTexts(input[:], spec.Function, spec.Input)
	if !step.IsFunction() {
		text = appendTexts(text, spec.Cwd)
		text = appendTexts(text, step.Env...)
		text = appendTexts(text, slices.Sorted(slices.Values(step.ExpandedEnv))...)
	}
	if step.IsResident() {
		// These decide the form in which the program gets an item.
		text = appendTexts(text, "resident", strconv.FormatBool(spec.ItemsPerJob > 0))
		text = appendTexts(text, step.Columns...)
	}
	if step.IsGang() {
		text = appendTexts(text, strconv.Itoa(int(spec.Gang.Size)), strconv.FormatBool(spec.Gang.Torchrun))
	}
	if mentions(step, "MUSTER_STEP") {
		text = appendTexts(text, step.Name)
	}
	return &recipe{step: step, gathered: input, shared: sha256.Sum256(text), byIndex: step.IsGang() || mentions(step, "MUSTER_INDEX")}
}

// mentions reports whether a step's commands or variables name one of Muster's variables.
func mentions(step *plan.Step, variable string) bool {
	inText := func(text string) bool { return strings.Contains(text, variable) }
	inCandidate := func(c plan.Candidate) bool { return slices.ContainsFunc(c.Typed, inText) }
	return slices.ContainsFunc(step.Candidates, inCandidate) || slices.ContainsFunc(step.ExpandedEnv, inText)
}

// of gives the fingerprint of a job when it runs as this candidate, and how many bytes were hashed for it.
func (r *recipe) of(index int64, item []string, candidate int32) (fingerprint, int) {
	if r.step.IsGang() {
		candidate = int32(plan.CandidateOf(int(index - 1)))
	}
	words := item
	if !r.step.IsFunction() {
		words = r.step.Candidates[candidate].Command.Expand(item, index)
	}
	r.buffer = appendTexts(append(r.buffer[:0], r.shared[:]...), words...)
	if r.step.IsResident() {
		r.buffer = appendTexts(r.buffer, item...)
	}
	if r.byIndex {
		r.buffer = binary.AppendVarint(r.buffer, index)
	}
	sum := sha256.Sum256(r.buffer)
	return fingerprint(sum[:]), len(r.buffer)
}

// appendTexts encodes a list so that no other list, and no part of one, has the same bytes.
func appendTexts(to []byte, texts ...string) []byte {
	to = binary.AppendUvarint(to, uint64(len(texts)))
	for _, text := range texts {
		to = binary.AppendUvarint(to, uint64(len(text)))
		to = append(to, text...)
	}
	return to
}
