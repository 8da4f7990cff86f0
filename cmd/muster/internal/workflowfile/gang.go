package workflowfile

import (
	"fmt"
	"math"

	"github.com/muster/muster/messages"
)

var gangKeys = keys[*messages.Gang]{
	"size":             func(d *decoder, g *messages.Gang, f field) { g.Size = d.gangSize(f) },
	"master":           func(d *decoder, g *messages.Gang, f field) { g.Master = d.candidate(f, "a gang's master") },
	"allowed_failures": func(d *decoder, g *messages.Gang, f field) { g.AllowedFailures = new(d.integer(f, 0)) },
	"restarts":         func(d *decoder, g *messages.Gang, f field) { g.Restarts = new(d.integer(f, 0)) },
	"spread":           func(d *decoder, g *messages.Gang, f field) { g.Spread = d.boolean(f) },
	"torchrun":         func(d *decoder, g *messages.Gang, f field) { g.Torchrun = d.boolean(f) },
}

func (d *decoder) gang(f field) *messages.Gang {
	gang := &messages.Gang{}
	gangKeys.apply(d, gang, "a gang", d.mapping(f, "a mapping, like {size: 4}"))
	if gang.Size == 0 {
		d.failAt(f.line, "the gang has no size; give the number of its members, master included")
	}
	return gang
}

func (d *decoder) gangSize(f field) int32 {
	size := d.integer(f, math.MinInt32)
	if size < 1 || size > messages.MaxGang {
		d.failType(f, fmt.Sprintf("a whole number from 1 to the limit of %d", messages.MaxGang))
	}
	return size
}
