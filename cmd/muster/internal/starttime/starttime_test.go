package starttime

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"
)

// eveOfDaylightSaving is noon on the day before the clocks of New York go from 02:00 to 03:00.
func eveOfDaylightSaving(t *testing.T) time.Time {
	zone, err := time.LoadLocation("America/New_York")
	require.NoError(t, err)
	return time.Date(2030, time.March, 9, 12, 0, 0, 0, zone)
}

func TestWhatPeopleTypeIsUnderstood(t *testing.T) {
	for typed, want := range map[string]string{
		"2030-12-31T03:00:00Z":      "2030-12-30T22:00:00-05:00",
		"2030-12-31t03:00+01:00":    "2030-12-30T21:00:00-05:00",
		"2030-12-31 03:00:00 +0100": "2030-12-30T21:00:00-05:00",
		"2030-07-01 03:00":          "2030-07-01T03:00:00-04:00",
		"2030-12-31T03:00:07":       "2030-12-31T03:00:07-05:00",
		"2030-12-31":                "2030-12-31T00:00:00-05:00",
		"12:01":                     "2030-03-09T12:01:00-05:00",
		"12:00":                     "2030-03-10T12:00:00-04:00",
		"1:30":                      "2030-03-10T01:30:00-05:00",
		"02:30":                     "2030-03-10T03:00:00-04:00",
	} {
		parsed, err := Parse(typed, eveOfDaylightSaving(t))
		require.NoError(t, err, typed)
		require.Equal(t, want, parsed.At.Format(time.RFC3339), typed)
	}
	for _, typed := range []string{"", "3", "24:00", "3pm", "2030-02-30", "12/31/2030", "2030-12-31 03:00 CET"} {
		_, err := Parse(typed, eveOfDaylightSaving(t))
		require.ErrorContains(t, err, "is not a time", typed)
	}
}

func TestATimeOfDayIsRecognisedOnALaterDay(t *testing.T) {
	now := eveOfDaylightSaving(t)
	first, err := Parse("02:30", now)
	require.NoError(t, err)
	again, err := Parse("02:30", now.AddDate(0, 0, 2))
	require.NoError(t, err)
	require.True(t, again.CouldHaveMeant(first.At.UTC()))
	require.False(t, again.CouldHaveMeant(first.At.Add(time.Hour)))
}
