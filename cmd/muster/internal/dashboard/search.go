package dashboard

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// searchTime is how long a request goes on asking for more of a table. One more call must still fit into 200 ms.
	searchTime = 120 * time.Millisecond
	// A search is dropped when no page has asked for it for searchLife, which is above the longest pause between refreshes.
	searchLife  = 12 * time.Second
	maxSearches = 16
)

// found is a page of a table that may take several requests to fill.
type found[Row any] struct {
	Rows []Row  `json:"rows"`
	Next string `json:"next"`
	// Searching says that the page may yet get more rows. Asking again makes the search go on.
	Searching bool `json:"searching"`
}

// fetch gives up to room rows from a token on. It may give none and still not be at the end, where next is empty.
type fetch[Row any] func(ctx context.Context, token string, room int) (rows []Row, next string, err error)

// searches remembers how far the pages have got that one request could not fill.
type searches struct {
	// slice is zero for [searchTime].
	slice time.Duration

	mutex   sync.Mutex
	ongoing map[string]suspended
}

type suspended struct {
	// state is a *search of the table's rows.
	state any
	since time.Time
}

// search is a pass that fills one page.
type search[Row any] struct {
	token string
	rows  []Row
	// whole is the result of the pass before. It is shown meanwhile, so that a refresh does not empty the table.
	whole *found[Row]
}

// fill gives the page that a call asks for, or as much of it as is found in time.
func fill[Row any](ctx context.Context, all *searches, c call, more fetch[Row]) (found[Row], error) {
	first, started := c.keyed("page"), time.Now()
	s, resumed := all.take(c.address).(*search[Row])
	if !resumed {
		s = &search[Row]{token: first}
	}
	for {
		rows, next, err := more(ctx, s.token, pageSize-len(s.rows))
		if err != nil {
			return found[Row]{}, err
		}
		s.rows = append(s.rows, rows...)
		s.token = next
		page := &found[Row]{Rows: append([]Row{}, s.rows...)}
		if next == "" || len(s.rows) >= pageSize {
			page.Next = key(next)
			all.keep(c.address, &search[Row]{token: first, whole: page})
			return *page, nil
		}
		if time.Since(started) >= cmp.Or(all.slice, searchTime) {
			page.Searching = true
			page = cmp.Or(s.whole, page)
			all.keep(c.address, s)
			return *page, nil
		}
	}
}

// take removes a search and gives it, or nil. So two requests never work on the same one.
func (all *searches) take(address string) any {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	maps.DeleteFunc(all.ongoing, func(_ string, s suspended) bool { return time.Since(s.since) > searchLife })
	state := all.ongoing[address].state
	delete(all.ongoing, address)
	return state
}

func (all *searches) keep(address string, state any) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if all.ongoing == nil {
		all.ongoing = map[string]suspended{}
	}
	if len(all.ongoing) >= maxSearches {
		byAge := func(a, b string) int { return all.ongoing[a].since.Compare(all.ongoing[b].since) }
		delete(all.ongoing, slices.MinFunc(slices.Collect(maps.Keys(all.ongoing)), byAge))
	}
	all.ongoing[address] = suspended{state, time.Now()}
}
