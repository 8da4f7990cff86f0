package terminal

import (
	"fmt"
	"sync/atomic"

	"github.com/muster/muster/cmd/muster/internal/units"
)

// Transfer is how far a transfer has come. It is safe for concurrent use.
type Transfer struct {
	// Verb says what is being done, as in "sending".
	Verb        string
	done, total atomic.Int64
}

// Update takes the bytes that have been moved, of those that have to be.
func (t *Transfer) Update(done, total int64) {
	t.done.Store(done)
	t.total.Store(total)
}

// text is empty if there is no transfer, or nothing is on its way.
func (t *Transfer) text() string {
	if t == nil || t.done.Load() >= t.total.Load() {
		return ""
	}
	return fmt.Sprintf("%s %s of %s", t.Verb, units.FormatSize(t.done.Load()), units.FormatSize(t.total.Load()))
}

// Show puts a transfer on the status line, behind the bar if there is one.
func (p *Progress) Show(transfer *Transfer) { p.transfer.Store(transfer) }
