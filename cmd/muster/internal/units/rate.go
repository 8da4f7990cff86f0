package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// ParseRate reads a rate such as 10/s, 100/15m or 1000/d. A unit without a number stands for one of it.
func ParseRate(text string) (count int32, per time.Duration, err error) {
	number, span, found := strings.Cut(text, "/")
	n, err := strconv.ParseInt(strings.TrimSpace(number), 10, 32)
	if !found || err != nil || n < 1 {
		return 0, 0, fmt.Errorf("%q is not a rate; write one like 10/s, 100/15m or 1000/d, with a whole number from 1 to %d", text, math.MaxInt32)
	}
	span = strings.TrimSpace(span)
	if span != "" && unicode.IsLetter([]rune(span)[0]) {
		span = "1" + span
	}
	per, err = ParseDuration(span)
	if err != nil || per < time.Millisecond {
		return 0, 0, fmt.Errorf("%q needs a duration of a millisecond or more after its slash, as in %d/s, %[2]d/15m, %[2]d/h or %[2]d/d", text, n)
	}
	return int32(n), per, nil
}
