package schedule

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

var newYear = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func defined(t *testing.T, expression string) (*messages.ScheduleStatus, *Calendar) {
	status, calendar := &messages.ScheduleStatus{}, mustParse(t, expression, "")
	Define(status, &messages.Schedule{Cron: expression}, calendar, newYear)
	return status, calendar
}

func TestYearsOfDowntimeMakeOneRunAndOneSkip(t *testing.T) {
	for expression, interval := range map[string]time.Duration{"@every 1s": time.Second, "* * * * *": time.Minute, "@daily": 24 * time.Hour} {
		status, calendar := defined(t, expression)
		due := newYear.AddDate(20, 0, 0)
		require.True(t, Advance(status, calendar, due.Add(interval/2), false))
		require.Equal(t, due, status.LastDueAt.AsTime())
		require.Equal(t, due.Add(interval), status.NextDueAt.AsTime())
		require.Len(t, status.Skips, 1)
		require.Equal(t, newYear.Add(interval), status.Skips[0].FirstDueAt.AsTime())
		require.Equal(t, due.Add(-interval), status.Skips[0].LastDueAt.AsTime())
	}
}

func TestAChangeOfLeaderIsTooShortToMissADueTime(t *testing.T) {
	for late, runs := range map[time.Duration]bool{grace: true, grace + time.Second: false} {
		status, calendar := defined(t, "@hourly")
		status.Schedule.SkipMissed = true
		require.Equal(t, runs, Advance(status, calendar, newYear.Add(time.Hour+late), false))
	}
}

func TestAClockThatHasGoneBackBringsNoDueTimeAgain(t *testing.T) {
	status, calendar := defined(t, "@hourly")
	Advance(status, calendar, newYear.Add(5*time.Hour), false)
	Pause(status)
	Unpause(status, calendar, newYear)
	require.Equal(t, newYear.Add(6*time.Hour), status.NextDueAt.AsTime())
	Define(status, &messages.Schedule{Cron: "*/30 * * * *"}, mustParse(t, "*/30 * * * *", ""), newYear)
	require.Equal(t, newYear.Add(330*time.Minute), status.NextDueAt.AsTime())
}

func TestANewDefinitionKeepsAnOverdueTimeOnlyIfItsTimesAreTheSame(t *testing.T) {
	status, calendar := defined(t, "0 3 * * *")
	noon := newYear.Add(12 * time.Hour)
	Define(status, &messages.Schedule{Cron: "0 3 * * *", AllowOverlap: true}, calendar, noon)
	require.True(t, IsDue(status, noon))
	Define(status, &messages.Schedule{Cron: "0 9 * * *"}, mustParse(t, "0 9 * * *", ""), noon)
	require.False(t, IsDue(status, noon))
}

func TestSkipsJoinUnlessARunCameBetweenAndOnlyTheLatestAreKept(t *testing.T) {
	status, calendar := defined(t, "@hourly")
	refuse := func(reason string) {
		Advance(status, calendar, status.NextDueAt.AsTime(), false)
		Refused(status, errors.New(reason))
	}
	refuse("no")
	refuse("no")
	require.Len(t, status.Skips, 1)
	Advance(status, calendar, status.NextDueAt.AsTime(), false)
	Ran(status, 1)
	refuse("no")
	require.Len(t, status.Skips, 2)
	for i := range 20 {
		refuse(fmt.Sprint(i))
	}
	require.Len(t, status.Skips, keptSkips)
	require.Equal(t, "refused: 19", status.Skips[keptSkips-1].Reason)
}
