package workflowfile

import (
	"go.yaml.in/yaml/v4"

	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

// memory reads one size, or a ladder of them.
func (d *decoder) memory(c *messages.Candidate, f field) {
	needs := needsOf(c)
	if f.Kind != yaml.SequenceNode {
		if sizes, _ := units.ParseSizes(f.Value); len(sizes) > 1 {
			d.failAt(f.line, "a ladder of memory is a list; write it as [%s]", f.Value)
		}
		needs.Memory = d.size(f)
		return
	}
	entries := d.list(f, "a list of sizes")
	if len(entries) == 0 {
		d.failAt(f.line, "memory is an empty list; give a size like 4G, or rising sizes like [4G, 16G]")
		return
	}
	needs.Memory = d.size(entries[0])
	for _, entry := range entries[1:] {
		needs.MemoryLadder = append(needs.MemoryLadder, *d.size(entry))
	}
}
