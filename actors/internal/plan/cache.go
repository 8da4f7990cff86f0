package plan

import (
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

const (
	// A Cache keeps up to cachedSteps steps, each of up to cachedBytes without its input, and then starts afresh.
	cachedSteps = 512
	cachedBytes = 2 << 10
	// A step with more input than cachedInput goes around the Cache, as encoding it would cost more than compiling it.
	cachedInput = 16 << 10
	// A workflow of more than fewSteps steps goes around the Cache, so that it does not displace all that is there.
	fewSteps = 32
)

// Cache spares the compiling of steps that are submitted again and again, as a service's are. Steps that differ only
// in their input, limits and rates count as the same. The zero value is ready to use, and any goroutine may use it.
type Cache struct {
	// KeepsSpecs spares the copy of a workflow, whose owner then must not change it.
	KeepsSpecs bool

	mu sync.Mutex
	// steps holds compiled steps, with no Spec and no edges, by the encoding of their Spec without those.
	steps map[string]Step
}

// Compile gives what the function [Compile] would, for a copy of spec.
func (c *Cache) Compile(spec *messages.Workflow) (*Plan, error) {
	if !c.KeepsSpecs {
		spec = proto.CloneOf(spec)
	}
	if len(spec.GetSteps()) > fewSteps {
		return Compile(spec)
	}
	return compileWith(spec, c.compileStep)
}

func (c *Cache) compileStep(step *Step) error {
	key, cacheable := keyOf(step.Spec)
	if !cacheable {
		return step.compile()
	}
	c.mu.Lock()
	known, found := c.steps[string(key)]
	c.mu.Unlock()
	if found {
		known.Spec = step.Spec
		known.Number = step.Number
		*step = known
		return nil
	}
	if err := step.compile(); err != nil {
		return err
	}
	c.keep(string(key), *step)
	return nil
}

func (c *Cache) keep(key string, step Step) {
	// The Spec would keep the input, which may be large, in memory.
	step.Spec = nil
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.steps == nil || len(c.steps) >= cachedSteps {
		c.steps = map[string]Step{}
	}
	c.steps[key] = step
}

var (
	stepFields = new(messages.Step).ProtoReflect().Descriptor().Fields()
	// unkeyed holds the fields that differ from one of a service's submits to the next, and that the compiled step does not depend on.
	unkeyed = []protowire.Number{stepFields.ByName("input").Number(), stepFields.ByName("limits").Number(), stepFields.ByName("rates").Number()}
)

// keyOf encodes all that compiling a step depends on.
func keyOf(spec *messages.Step) (key []byte, cacheable bool) {
	if spec == nil || proto.Size(spec) > cachedBytes+cachedInput {
		return nil, false
	}
	encoded, err := proto.MarshalOptions{Deterministic: true, UseCachedSize: true}.Marshal(spec)
	// The key is written over the encoding, and never overtakes the reading of it.
	key = encoded[:0]
	for field := range fieldsExcept(encoded, unkeyed) {
		key = append(key, field...)
	}
	return key, err == nil && len(key) <= cachedBytes
}
