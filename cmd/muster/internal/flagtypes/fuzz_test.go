package flagtypes_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/cmd/muster/internal/habits"
	"github.com/muster/muster/cmd/muster/internal/starttime"
	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

// roundTrips parse what people type in flags. Each checks that a value which is accepted is in range, and that it means the
// same when it is written out plainly.
var roundTrips = []func(t *testing.T, text string){
	func(t *testing.T, text string) {
		ranges, err := flagtypes.Indexes(text)
		if err != nil {
			return
		}
		var words []string
		for _, r := range ranges {
			require.True(t, 1 <= r.First && r.First <= r.Last && r.Last <= messages.MaxJobs, "%v", r)
			words = append(words, fmt.Sprint(r.First, "-", r.Last))
		}
		again, err := flagtypes.Indexes(strings.Join(words, ","))
		require.NoError(t, err)
		require.EqualExportedValues(t, ranges, again)
	},
	func(t *testing.T, text string) {
		if limit, err := flagtypes.Limit(text); err == nil {
			require.Positive(t, limit.Count)
			again, err := flagtypes.Limit(fmt.Sprint(limit.Key, "=", limit.Count))
			require.NoError(t, err)
			require.EqualExportedValues(t, limit, again)
		}
	},
	func(t *testing.T, text string) {
		if rate, err := flagtypes.Rate(text); err == nil {
			require.Positive(t, rate.Count)
			require.GreaterOrEqual(t, rate.Per.AsDuration(), time.Millisecond)
			again, err := flagtypes.Rate(fmt.Sprintf("%s=%d/%dns", rate.Key, rate.Count, rate.Per.AsDuration()))
			require.NoError(t, err)
			require.EqualExportedValues(t, rate, again)
		}
	},
	func(t *testing.T, text string) {
		if d, err := units.ParseDuration(text); err == nil {
			require.GreaterOrEqual(t, d, time.Duration(0))
			if standard, err := time.ParseDuration(text); err == nil {
				require.Equal(t, standard, d)
			}
			again, err := units.ParseDuration(units.FormatDuration(d))
			require.NoError(t, err)
			require.InDelta(t, float64(d), float64(again), float64(d/10+time.Microsecond))
		}
	},
	func(t *testing.T, text string) {
		sizes, err := units.ParseSizes(text)
		if err != nil {
			return
		}
		require.Len(t, sizes, strings.Count(text, ",")+1)
		for _, size := range sizes {
			again, err := units.ParseSize(fmt.Sprint(size, "B"))
			require.NoError(t, err)
			require.Equal(t, size, again)
		}
	},
	func(t *testing.T, text string) {
		now := time.Date(2030, 3, 30, 12, 0, 0, 0, time.FixedZone("east", 3600))
		start, err := starttime.Parse(text, now)
		if err != nil {
			return
		}
		require.True(t, start.CouldHaveMeant(start.At))
		if start.IsTimeOfDay() {
			require.WithinRange(t, start.At, now.Add(1), now.Add(24*time.Hour))
		}
		if year := start.At.UTC().Year(); 0 <= year && year <= 9999 {
			again, err := starttime.Parse(start.At.UTC().Format(time.RFC3339Nano), now)
			require.NoError(t, err)
			require.True(t, again.At.Equal(start.At))
		}
	},
	func(t *testing.T, text string) {
		if jobs, err := habits.ParseJobs(text); err == nil {
			slots := jobs.OnMachine(8)
			require.True(t, 1 <= slots && slots <= messages.MaxSlots, "%d slots", slots)
		}
	},
}

func FuzzFlagValues(f *testing.F) {
	for _, seed := range []string{
		"3,7-9", "#1 - #4 5", "9999999-10000000", "db=4", "a=b=2", "api=10/s", "api=100/1h30m", "1w2d", "1.5h", "250ms", "4G,16GiB,1.5Ti", "4,16G",
		"03:00", "2030-12-31 03:00", "2030-12-31t03:00:00.5+02:00", "50%", "-1", "+0",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, roundTrip := range roundTrips {
			roundTrip(t, text)
		}
	})
}
