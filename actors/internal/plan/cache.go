package plan

import (
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

const (
	// A Cache keeps up to cachedSteps steps, each of up to cachedBytes without its input, and then starts afresh.
	cachedSteps = 512
	cachedBytes = 2 << 10
	// A workflow of more than fewSteps steps goes around the Cache, so that it does not displace all that is there.
	fewSteps = 32
)

// Cache spares the compiling of steps that are submitted again and again, as a service's are. Steps that differ only
// in their input, limits and rates count as the same. The zero value is ready to use, and any goroutine may use it.
type Cache struct {
	// KeepsSpecs spares the copy of a large workflow, whose owner then must not change it.
	KeepsSpecs bool

	mu sync.Mutex
	// steps holds compiled steps, with no Spec and no edges, by the encoding of their Spec without those.
	steps map[string]Step
}

// Compile gives what the function [Compile] would, for a copy of spec.
func (c *Cache) Compile(spec *messages.Workflow) (*Plan, error) {
	if len(spec.GetSteps()) > fewSteps {
		if !c.KeepsSpecs {
			spec = proto.CloneOf(spec)
		}
		return Compile(spec)
	}
	// Making a step's key changes the step for a moment, and others may be reading spec.
	return compileWith(proto.CloneOf(spec), c.compileStep)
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

// keyOf encodes all that compiling a step depends on. Of the input, that is only whether it is within its limit.
func keyOf(spec *messages.Step) (key []byte, cacheable bool) {
	if spec == nil || len(spec.Input) > messages.MaxPackedValue {
		return nil, false
	}
	input, limits, rates := spec.Input, spec.Limits, spec.Rates
	spec.Input, spec.Limits, spec.Rates = "", nil, nil
	defer func() { spec.Input, spec.Limits, spec.Rates = input, limits, rates }()
	if proto.Size(spec) > cachedBytes {
		return nil, false
	}
	key, err := proto.MarshalOptions{Deterministic: true, UseCachedSize: true}.Marshal(spec)
	return key, err == nil
}
