// Package units reads and writes the quantities that people type: durations, sizes and failure limits.
//
// An error starts with the quoted text, so the caller only adds the flag or key that it came from.
package units

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	bytesize "github.com/docker/go-units"
	"github.com/xhit/go-str2duration/v2"
)

const decimal = `([0-9]+\.?[0-9]*|\.[0-9]+)`

var (
	bareNumber = regexp.MustCompile(`^` + decimal + `$`)
	// The library would also take exponents, hexadecimal and signs.
	sizeWithUnit = regexp.MustCompile(`^` + decimal + ` ?[A-Za-z]+$`)
)

func isZero(number string) bool { return strings.Trim(number, "0.") == "" }

// ParseDuration reads a duration such as 90s, 1h30m or 7d. A day is 24 hours and a week is 7 days.
// Units are lower case, since M could be minutes or months. Only zero needs no unit.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if bareNumber.MatchString(text) {
		if isZero(text) {
			return 0, nil
		}
		return 0, fmt.Errorf("%q has no unit; add one, as in %[2]ss, %[2]sm or %[2]sh", text, text)
	}
	d, err := str2duration.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration; write one like 500ms, 90s, 1h30m or 7d, of at most 290 years", text)
	}
	if d < 0 {
		return 0, fmt.Errorf("%q is negative; give a duration of 0 or more", text)
	}
	return d, nil
}

// ParseSize reads a size such as 4G, 512MiB or 1.5gb, in bytes. As in Slurm and Docker, every unit
// is a power of 1024: G, GB and GiB are the same. Only zero needs no unit.
func ParseSize(text string) (int64, error) {
	text = strings.TrimSpace(text)
	if bareNumber.MatchString(text) {
		if isZero(text) {
			return 0, nil
		}
		return 0, fmt.Errorf("%q has no unit; add one, as in %[2]sM or %[2]sG (or %[2]sB for bytes)", text, text)
	}
	spelled := text
	if strings.HasSuffix(strings.ToLower(text), "i") {
		spelled += "B" // Accept the Kubernetes spelling, as in 4Gi.
	}
	size, err := bytesize.RAMInBytes(spelled)
	if err != nil || !sizeWithUnit.MatchString(text) {
		return 0, fmt.Errorf("%q is not a size; write one like 512M, 4G or 1.5GiB", text)
	}
	// The library converts a float unchecked, which gives either extreme, depending on the processor.
	if size < 0 || size == math.MaxInt64 {
		return 0, fmt.Errorf("%q is too large; a size must be under 8192P", text)
	}
	return size, nil
}

// ParseMaxFails reads a number of jobs, N, or a share of them, N%. At most one result is not zero.
// A plain 0 means no limit; 0% is refused, since it reads as the opposite.
func ParseMaxFails(text string) (count int64, percent float64, err error) {
	text = strings.TrimSpace(text)
	if number, ok := strings.CutSuffix(text, "%"); ok {
		percent, err = strconv.ParseFloat(strings.TrimSpace(number), 64)
		if err == nil && percent > 0 && percent <= 100 {
			return 0, percent, nil
		}
		return 0, 0, fmt.Errorf("%q is not a share above 0%% and up to 100%%; to stop at the first failure, write 1", text)
	}
	count, err = strconv.ParseInt(text, 10, 64)
	if err != nil || count < 0 {
		return 0, 0, fmt.Errorf("%q is neither a number of jobs, like 3, nor a share of them, like 10%%", text)
	}
	return count, 0, nil
}

// FormatDuration rounds d for people: 250ms, 4.2s, 3m20s, 2h5m, 7d3h. [ParseDuration] reads the
// result back, unless d is negative.
func FormatDuration(d time.Duration) string {
	var precision time.Duration
	switch size := d.Abs(); {
	case size < time.Millisecond:
		precision = time.Microsecond
	case size < time.Second:
		precision = time.Millisecond
	case size < time.Minute:
		return strings.Replace(d.Round(100*time.Millisecond).String(), "m0s", "m", 1)
	case size < time.Hour:
		precision = time.Second
	case size < str2duration.Day:
		precision = time.Minute
	default:
		precision = time.Hour
	}
	d = d.Round(precision)
	// The library would count weeks, but people count days.
	if days := d / str2duration.Day; days != 0 {
		if hours := d.Abs() % str2duration.Day / time.Hour; hours != 0 {
			return fmt.Sprintf("%dd%dh", days, hours)
		}
		return fmt.Sprintf("%dd", days)
	}
	return str2duration.String(d)
}

// FormatSize rounds a number of bytes for people: 512B, 1.5GiB. [ParseSize] reads the result back.
func FormatSize(bytes int64) string { return bytesize.BytesSize(float64(bytes)) }
