package dashboard

import (
	"net/url"
	"strconv"
	"time"

	"github.com/muster/muster/cmd/muster/internal/terminal"
)

// longestSpan keeps a span from overflowing.
const longestSpan = 10 * 365 * 24 * time.Hour

// window is the part of a timeline that the page asks for. The zero value is all that is recent, on every worker.
type window struct {
	// to is zero for a window that follows the present.
	to   time.Time
	span time.Duration
	// first and last bound the workers' names, unless they are empty.
	first, last string
}

func windowOf(c call) window {
	w := window{first: c.keyed("worker"), last: c.keyed("through")}
	if w.last == "" {
		w.last = w.first
	}
	if to := c.number("to"); to > 0 {
		w.to = time.UnixMilli(to)
	}
	if seconds, err := strconv.ParseFloat(c.query.Get("span"), 64); err == nil && seconds > 0 {
		w.span = time.Duration(min(seconds, longestSpan.Seconds()) * float64(time.Second))
	}
	return w
}

func (w window) hasWorker(name string) bool {
	return w.first == "" || terminal.CompareNaturally(w.first, name) <= 0 && terminal.CompareNaturally(name, w.last) <= 0
}

// workersLink leads to the same time in a view, for only the workers from first to last.
func workersLink(c call, view, first, last string) string {
	query := url.Values{"worker": {key(first)}}
	if last != first {
		query.Set("through", key(last))
	}
	for _, name := range []string{"span", "to"} {
		if c.query.Has(name) {
			query.Set(name, c.query.Get(name))
		}
	}
	return view + "?" + query.Encode()
}

// pageClock is the browser's time zone. Its present offset stands in for a zone that is not known here.
func pageClock(c call) *time.Location {
	if name := c.query.Get("zone"); name != "" {
		if zone, err := time.LoadLocation(name); err == nil {
			return zone
		}
	}
	minutes, _ := strconv.ParseInt(c.query.Get("offset"), 10, 16)
	return time.FixedZone("", int(minutes)*60)
}
