// Package starttime reads the time at which a workflow is to start, in the forms that people type.
package starttime

import (
	"fmt"
	"strings"
	"time"
)

var (
	zonedLayouts = []string{"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04Z07:00", "2006-01-02 15:04:05Z0700", "2006-01-02 15:04:05 Z07:00", "2006-01-02 15:04:05 Z0700"}
	localLayouts = []string{"2006-01-02 15:04:05", "2006-01-02 15:04", "2006-01-02"}
	clockLayouts = []string{"15:04:05", "15:04"}
)

// Time is a start time as it was understood.
type Time struct {
	At time.Time
	// clock is set if only a time of day was typed. At is then its next occurrence.
	clock *time.Time
}

// Parse reads RFC 3339, a date with or without a time, or a time of day. What has no offset is in the zone of now.
func Parse(text string, now time.Time) (Time, error) {
	spelled := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), "T", " ", 1)
	if at, ok := parseAny(zonedLayouts, spelled); ok {
		return Time{At: at.In(now.Location())}, nil
	}
	if typed, ok := parseAny(localLayouts, spelled); ok {
		return Time{At: onDay(typed, typed, now.Location())}, nil
	}
	clock, ok := parseAny(clockLayouts, spelled)
	if !ok {
		return Time{}, fmt.Errorf("%q is not a time; write one like 03:00, '2030-12-31 03:00' or 2030-12-31T03:00:00Z", text)
	}
	at := onDay(now, clock, now.Location())
	if !at.After(now) {
		year, month, day := now.Date()
		at = onDay(time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC), clock, now.Location())
	}
	return Time{At: at, clock: &clock}, nil
}

func parseAny(layouts []string, text string) (time.Time, bool) {
	for _, layout := range layouts {
		if parsed, err := time.Parse(layout, text); err == nil {
			return parsed, true
		}
	}
	return time.Time{}, false
}

// onDay gives the moment at which the clocks of a zone show a time on a day. If daylight saving drops that time, it gives
// the end of the gap, where package time might give a moment before it.
func onDay(day, clock time.Time, zone *time.Location) time.Time {
	in := func(zone *time.Location, day, clock time.Time) time.Time {
		return time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), zone)
	}
	at := in(zone, day, clock)
	zoneStart, zoneEnd := at.ZoneBounds()
	switch shown, typed := in(time.UTC, at, at), in(time.UTC, day, clock); {
	case shown.Before(typed):
		return zoneEnd
	case shown.After(typed):
		return zoneStart
	}
	return at
}

// IsTimeOfDay reports whether the same words mean another time on another day.
func (t Time) IsTimeOfDay() bool { return t.clock != nil }

// CouldHaveMeant reports whether the same words could have been understood as earlier when they were typed before.
func (t Time) CouldHaveMeant(earlier time.Time) bool {
	if t.clock == nil {
		return t.At.Equal(earlier)
	}
	zone := t.At.Location()
	return onDay(earlier.In(zone), *t.clock, zone).Equal(earlier)
}

// Format writes a start time for people, with its zone, so that a misunderstanding shows.
func Format(at time.Time) string { return at.Local().Format("2006-01-02 15:04:05 MST") }
