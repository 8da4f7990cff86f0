package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	// A server in a bare container has no zones of its own.
	_ "time/tzdata"

	cron "github.com/netresearch/go-cron"
	"github.com/xhit/go-str2duration/v2"

	"github.com/muster/muster/messages"
)

const (
	// searchYears is longer than any gap between due times. The longest is that between fifth Fridays of February.
	searchYears = 41
	// longestEvery is the longest interval of @every.
	longestEvery = 366 * 24 * time.Hour
)

// Without DowOrDom the library would want both the day of the month and the day of the week to match, unlike cron.
var parser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor |
	cron.DowOrDom | cron.DomL | cron.DowNth | cron.DowLast).WithMaxSearchYears(searchYears)

// Parse reads a cron expression and the name of a zone.
func Parse(expression, zone string) (*Calendar, error) {
	if len(expression) > messages.MaxName || len(zone) > messages.MaxName {
		return nil, invalid("the cron expression or the time zone is over the limit of %d bytes", messages.MaxName)
	}
	calendar := &Calendar{}
	var err error
	if words := strings.Fields(expression); len(words) > 0 && words[0] == "@every" {
		calendar.every, err = parseEvery(strings.Join(words[1:], " "))
	} else {
		calendar.fields, err = parseFields(words)
	}
	if err != nil {
		return nil, invalid("the cron expression %q %v", expression, err)
	}
	calendar.zone, err = loadZone(zone)
	return calendar, err
}

func parseEvery(text string) (time.Duration, error) {
	every, err := str2duration.ParseDuration(text)
	if err != nil || every < time.Second || every > longestEvery || every%time.Second != 0 {
		return 0, errors.New("needs a whole number of seconds from 1s to 366d, as in '@every 90s' or '@every 2h'")
	}
	return every, nil
}

const fiveFields = "write minute, hour, day of month, month and day of week, as in '0 3 * * *' for 03:00 each day"

func parseFields(words []string) (*cron.SpecSchedule, error) {
	text := strings.Join(words, " ")
	isWord := strings.HasPrefix(text, "@")
	switch {
	case strings.HasPrefix(text, "TZ=") || strings.HasPrefix(text, "CRON_TZ="):
		return nil, errors.New("names a time zone; give that apart, with --tz or TimeZone")
	case !isWord && len(words) == 6:
		return nil, fmt.Errorf("has 6 fields, not 5; %s, or '@every 10s' for seconds", fiveFields)
	case !isWord && len(words) == 1:
		return nil, fmt.Errorf("is one field of 5; within one pair of quotes, %s", fiveFields)
	case !isWord && len(words) != 5:
		return nil, fmt.Errorf("needs 5 fields, and has %d; %s", len(words), fiveFields)
	}
	if !isWord {
		text = withoutWholeSteps(words)
	}
	parsed, err := parser.Parse(text)
	fields, isFields := parsed.(*cron.SpecSchedule)
	if isWord && !isFields {
		return nil, errors.New("is none of @hourly, @daily, @weekly, @monthly, @yearly and '@every DURATION'")
	}
	if err == nil && !isWord {
		err = checkRanges(words)
	}
	if err != nil {
		return nil, fmt.Errorf("is not valid: %w; %s, or an interval, as in '@every 90m'", err, fiveFields)
	}
	fields.Location = time.UTC
	if fields.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, errors.New("names a day that no year has; for the last day of a month, write L")
	}
	return fields, nil
}

// bounds holds the lowest and the highest number of each field.
var bounds = [5][2]int{{0, 59}, {0, 23}, {1, 31}, {1, 12}, {0, 7}}

// withoutWholeSteps joins the fields, and writes a step of a whole field as its first value. The library refuses */60 for
// minutes, which to cron is every hour. A longer step stays refused, since */90 would not be every 90 minutes.
func withoutWholeSteps(words []string) string {
	fields := slices.Clone(words)
	for i, field := range fields {
		lowest, highest := bounds[i][0], bounds[i][1]
		if step := highest - lowest + 1; field == fmt.Sprintf("*/%d", step) || field == fmt.Sprintf("%d-%d/%d", lowest, highest, step) {
			fields[i] = strconv.Itoa(lowest)
		}
	}
	return strings.Join(fields, " ")
}

// checkRanges refuses what the library lets through, and gives a meaning that nobody intended: an empty entry of a list,
// a range from *, and a range that wraps around with an end that is out of bounds.
func checkRanges(words []string) error {
	for i, word := range words {
		lowest, highest := bounds[i][0], bounds[i][1]
		for entry := range strings.SplitSeq(word, ",") {
			span, _, _ := strings.Cut(entry, "/")
			if span == "" || len(span) > 1 && strings.ContainsAny(span, "*?") {
				return fmt.Errorf("%q is not a list of values and ranges", word)
			}
			for end := range strings.SplitSeq(span, "-") {
				if n, err := strconv.Atoi(end); err == nil && (n < lowest || n > highest) {
					return fmt.Errorf("%d is not from %d to %d", n, lowest, highest)
				}
			}
		}
	}
	return nil
}

// zoneName keeps out the other files in a machine's folder of zones, such as localtime, which differ between servers.
var zoneName = regexp.MustCompile(`^[A-Z][\w+-]*(/[A-Z][\w+-]*)*$`)

func loadZone(name string) (*time.Location, error) {
	if name == "" {
		return time.UTC, nil
	}
	if strings.HasPrefix(strings.ToLower(name), "local") {
		return nil, invalid("the time zone %q would depend on which server leads; name one, as in Europe/Berlin", name)
	}
	if zoneName.MatchString(name) {
		if zone, err := time.LoadLocation(name); err == nil {
			return zone, nil
		}
	}
	return nil, invalid("the time zone %q is not known; give an IANA name, with its capitals, as in Europe/Berlin, America/New_York or UTC", name)
}

func invalid(format string, args ...any) error {
	return messages.Refuse(messages.Refusal_CODE_INVALID, format, args...)
}
