// Package schedule works out a schedule's due times, and decides what becomes of each.
//
// netresearch/go-cron only matches readings of a wall clock. It is a maintained fork of robfig/cron that takes 7 as Sunday. It
// is asked in UTC, where no hour is dropped or repeated, and this package maps its answers to the zone, so that the rule for
// daylight saving is Muster's and does not change with the library.
package schedule

import (
	"time"

	cron "github.com/netresearch/go-cron"
)

// Calendar is the due times of one expression in one zone. They are whole seconds.
//
// The library is only ever asked about readings of a clock on the wall, which are written as times in UTC. Mapping those
// to instants is done here, so that what happens when the clocks change is Muster's own rule.
type Calendar struct {
	// Either every or fields is set.
	every  time.Duration
	fields *cron.SpecSchedule
	zone   *time.Location
}

// Next gives the first due time that is later than after.
func (c *Calendar) Next(after time.Time) time.Time {
	const allHours = 1<<24 - 1
	after = time.Unix(after.Unix(), 0).UTC()
	switch {
	case c.every != 0:
		seconds := int64(c.every / time.Second)
		return time.Unix((after.Unix()/seconds+1)*seconds, 0).UTC()
	case c.fields.Hour&allHours == allHours:
		return c.nextShown(after)
	}
	return c.firstReaching(c.fields.Next(c.latestReading(after)), after)
}

// nextShown gives the next instant at which the clock shows a matching reading. An expression for every hour goes by it,
// and so keeps its pace through an hour that is dropped or repeated.
func (c *Calendar) nextShown(after time.Time) time.Time {
	for from := after.Add(time.Second); ; {
		offset, end := c.period(from)
		due := c.fields.Next(from.Add(offset - time.Second)).Add(-offset)
		if due.Before(end) {
			return due
		}
		from = end
	}
}

// latestReading gives the highest reading that the clock has shown so far. During a repeated hour that is the last one
// before the clock was set back, which keeps a time of day from being due twice.
func (c *Calendar) latestReading(at time.Time) time.Time {
	offset, _ := c.period(at)
	reading := at.Add(offset)
	start, _ := at.In(c.zone).ZoneBounds()
	if start.IsZero() {
		return reading
	}
	justBefore := start.UTC().Add(-time.Second)
	earlierOffset, _ := c.period(justBefore)
	return later(reading, justBefore.Add(earlierOffset))
}

// firstReaching gives the first instant, starting at from, at which the clock shows the reading or has passed it. For a
// reading that is dropped, that is the moment at which the clock is set forward.
func (c *Calendar) firstReaching(reading, from time.Time) time.Time {
	for {
		offset, end := c.period(from)
		due := later(reading.Add(-offset), from)
		if due.Before(end) {
			return due
		}
		from = end
	}
}

// period gives the zone's offset at an instant, and a later instant up to which that offset holds.
func (c *Calendar) period(at time.Time) (offset time.Duration, end time.Time) {
	local := at.In(c.zone)
	_, seconds := local.Zone()
	_, end = local.ZoneBounds()
	switch {
	case end.IsZero():
		end = at.AddDate(searchYears, 0, 0)
	case !end.After(at):
		// Past a zone's listed changes, Go ends each year's last period after 365 days, also in a leap year.
		end = at.Add(time.Hour)
	}
	return time.Duration(seconds) * time.Second, end.UTC()
}

// latest gives the last due time up to now. First is a due time that is not after now. It looks back over a span that
// doubles, so that a long downtime costs little more than a short one.
func (c *Calendar) latest(first, now time.Time) time.Time {
	found := first
	for span := time.Second; span > 0 && now.Add(-span).After(first); span *= 2 {
		if due := c.Next(now.Add(-span)); !due.After(now) {
			found = due
			break
		}
	}
	for due := c.Next(found); !due.After(now); due = c.Next(due) {
		found = due
	}
	return found
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
