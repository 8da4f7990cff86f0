package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func mustParse(t *testing.T, expression, zone string) *Calendar {
	t.Helper()
	calendar, err := Parse(expression, zone)
	require.NoError(t, err)
	return calendar
}

func instant(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse("2006-01-02 15:04 -0700", text)
	require.NoError(t, err)
	return at
}

func TestDueTimes(t *testing.T) {
	for name, c := range map[string]struct {
		cron, zone, after string
		want              []string
	}{
		"a dropped time is due when the clocks change": {"30 2 * * *", "Europe/Berlin", "2030-03-30 12:00 +0100",
			[]string{"2030-03-31 03:00 +0200", "2030-04-01 02:30 +0200"}},
		"a dropped time leaves the next one alone": {"30 2,3 * * *", "America/New_York", "2030-03-10 00:00 -0500",
			[]string{"2030-03-10 03:00 -0400", "2030-03-10 03:30 -0400", "2030-03-11 02:30 -0400"}},
		"several dropped times are one": {"*/20 2 * * *", "Europe/Berlin", "2030-03-31 00:00 +0100",
			[]string{"2030-03-31 03:00 +0200", "2030-04-01 02:00 +0200"}},
		"a repeated time is due the first time": {"30 2 * * *", "Europe/Berlin", "2030-10-26 12:00 +0200",
			[]string{"2030-10-27 02:30 +0200", "2030-10-28 02:30 +0100"}},
		"a repeated time is not due again for one who starts between the two": {"30 1 * * *", "America/New_York", "2030-11-03 01:10 -0500",
			[]string{"2030-11-04 01:30 -0500"}},
		"half an hour is dropped": {"15 2 * * *", "Australia/Lord_Howe", "2030-10-05 12:00 +1030",
			[]string{"2030-10-06 02:30 +1100", "2030-10-07 02:15 +1100"}},
		"half an hour is repeated": {"45 1 * * *", "Australia/Lord_Howe", "2030-04-06 12:00 +1100",
			[]string{"2030-04-07 01:45 +1100", "2030-04-08 01:45 +1030"}},
		"midnight is dropped": {"@daily", "America/Sao_Paulo", "2018-11-03 12:00 -0300",
			[]string{"2018-11-04 01:00 -0200", "2018-11-05 00:00 -0200"}},
		"midnight is repeated": {"@daily", "America/Havana", "2022-11-05 12:00 -0400",
			[]string{"2022-11-06 00:00 -0400", "2022-11-07 00:00 -0500"}},
		"a whole day is dropped": {"0 12 * * *", "Pacific/Apia", "2011-12-29 13:00 -1000",
			[]string{"2011-12-31 00:00 +1400", "2011-12-31 12:00 +1400"}},
		"every hour keeps its pace through a dropped one": {"30 * * * *", "Europe/Berlin", "2030-03-31 01:00 +0100",
			[]string{"2030-03-31 01:30 +0100", "2030-03-31 03:30 +0200"}},
		"every hour keeps its pace through a repeated one": {"*/30 * * * *", "Europe/Berlin", "2030-10-27 02:00 +0200",
			[]string{"2030-10-27 02:30 +0200", "2030-10-27 02:00 +0100", "2030-10-27 02:30 +0100", "2030-10-27 03:00 +0100"}},
		"either day matches": {"0 0 13 * FRI", "", "2030-01-05 00:00 +0000",
			[]string{"2030-01-11 00:00 +0000", "2030-01-13 00:00 +0000"}},
		"a step may be the whole field": {"*/60 */24 * * *", "", "2030-01-01 00:00 +0000",
			[]string{"2030-01-02 00:00 +0000", "2030-01-03 00:00 +0000"}},
		"seven is Sunday":        {"0 0 * * 7", "", "2030-01-01 00:00 +0000", []string{"2030-01-06 00:00 +0000"}},
		"days have names":        {"0 0 * jan wed-THU", "", "2030-01-01 00:00 +0000", []string{"2030-01-02 00:00 +0000", "2030-01-03 00:00 +0000"}},
		"L is the last day":      {"0 0 L * *", "", "2030-02-01 00:00 +0000", []string{"2030-02-28 00:00 +0000"}},
		"a weekday has a number": {"0 0 * * MON#2,FRI#L", "", "2030-01-01 00:00 +0000", []string{"2030-01-14 00:00 +0000", "2030-01-25 00:00 +0000"}},
		"a leap day is far off":  {"0 0 29 2 *", "", "2096-03-01 00:00 +0000", []string{"2104-02-29 00:00 +0000"}},
		"an interval does not depend on when it began": {"@every 2h", "", "2030-01-01 00:59 +0000",
			[]string{"2030-01-01 02:00 +0000", "2030-01-01 04:00 +0000"}},
	} {
		t.Run(name, func(t *testing.T) {
			calendar, due := mustParse(t, c.cron, c.zone), instant(t, c.after)
			for _, want := range c.want {
				due = calendar.Next(due)
				require.Equal(t, instant(t, want).UTC(), due)
			}
		})
	}
}

func TestATimeOfDayIsDueOnceOnEachDay(t *testing.T) {
	for _, zone := range []string{"Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "America/Havana"} {
		for _, expression := range []string{"0 0 * * *", "30 0 * * *", "45 1 * * *", "0 2 * * *", "15 2 * * *", "0 3 * * *", "30 23 * * *"} {
			calendar := mustParse(t, expression, zone)
			// This is a leap year, and past the changes that any zone lists one by one.
			first := time.Date(2040, 1, 1, 0, 0, 0, 0, calendar.zone)
			due := first.Add(-time.Second)
			for day := range 368 {
				// Whenever in between the question is asked, the answer is the same.
				next := calendar.Next(due)
				if day > 0 {
					require.Equal(t, next, calendar.Next(due.Add(50*time.Minute)))
				}
				require.Equal(t, next, calendar.Next(next.Add(-time.Nanosecond)))
				due = next
				require.Equal(t, time.Date(2040, 1, 1+day, 12, 0, 0, 0, time.UTC).YearDay(), due.In(calendar.zone).YearDay(), "%s in %s", expression, zone)
			}
		}
	}
}

func TestEveryHourIsDueEachHourOfAYear(t *testing.T) {
	calendar := mustParse(t, "@hourly", "America/New_York")
	for due := instant(t, "2040-01-01 00:00 +0000").UTC(); due.Year() < 2041 || due.YearDay() < 3; due = due.Add(time.Hour) {
		require.Equal(t, due.Add(time.Hour), calendar.Next(due))
	}
}

func TestWhatCannotBeMeantIsRefusedWithAdvice(t *testing.T) {
	for expression, advice := range map[string]string{
		"": "needs 5 fields", "0": "quotes",
		"0 3 * *": "needs 5 fields, and has 4", "0 0 3 * * *": "@every 10s", "TZ=UTC": "--tz", "CRON_TZ=UTC 0 3 * * *": "--tz",
		"60 * * * *": "above maximum", "0 25-3 * * *": "25 is not from 0 to 23", ", * * * *": "not a list", "*-5 * * * *": "not a list",
		"*/90 * * * *": "@every 90m",
		"*/0 * * * *":  "step", "0 0 30 2 *": "no year has", "0 0 * * someday": "not valid", "@reboot": "none of", "@manual": "none of",
		"@every": "whole number of seconds", "@every 1.5s": "whole number of seconds", "@every -1h": "from 1s",
	} {
		_, err := Parse(expression, "")
		require.ErrorContains(t, err, advice, expression)
	}
	for _, zone := range []string{"Local", "localtime", "Berlin", "europe/berlin", "Europe", "posix/Europe/Berlin", "../UTC", "+02:00"} {
		_, err := Parse("@daily", zone)
		require.ErrorContains(t, err, "Europe/Berlin", zone)
	}
}

func FuzzAnExpressionIsRefusedOrAlwaysHasANextDueTime(f *testing.F) {
	for _, seed := range []string{"0 3 * * *", "*/7 22-2 L-3 feb-apr 5#5", "0 0 * 2 FRI#5", "@every 1d", "1,2 ? 29 2 ?"} {
		f.Add(seed, uint32(1_900_000_000))
	}
	f.Fuzz(func(t *testing.T, expression string, unix uint32) {
		if calendar, err := Parse(expression, "Australia/Lord_Howe"); err == nil {
			after := time.Unix(int64(unix), 0)
			require.True(t, calendar.Next(after).After(after))
		}
	})
}
