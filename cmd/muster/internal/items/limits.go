package items

import (
	"fmt"

	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

// limits bound one source. They are values so that tests can reach them quickly.
type limits struct {
	items int
	lines int // stops an endless stream of blank lines, which add no items and few bytes
	cells int // of a table: each takes 16 bytes of memory, however short it is
	bytes int
	line  int // bytes in one line or row
}

var standardLimits = limits{
	items: messages.MaxJobs,
	lines: 4 * messages.MaxJobs,
	cells: 10 * messages.MaxJobs,
	bytes: messages.MaxItemBytes,
	line:  messages.MaxCommand,
}

func (l limits) tooMany(name string) error {
	return fmt.Errorf("%s has more than the limit of %d items for a workflow; split it, or give each job several", name, l.items)
}

func (l limits) tooLarge(name string) error {
	return fmt.Errorf("%s is over the limit of %s for a list of items; split it", name, size(l.bytes))
}

func size(bytes int) string { return units.FormatSize(int64(bytes)) }
