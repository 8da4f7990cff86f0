package flagtypes

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/messages"
)

// RetryDelay parses FIRST[,MAX].
func RetryDelay(text string) (*messages.RetryDelay, error) {
	parts := strings.Split(text, ",")
	if len(parts) > 2 {
		return nil, errors.New("give the first delay and at most one more, the longest, as in 1s,5m; the delay doubles in between")
	}
	delay := &messages.RetryDelay{}
	var err error
	if delay.First, err = PositiveDuration(parts[0]); err != nil || len(parts) == 1 {
		return delay, err
	}
	if delay.Max, err = PositiveDuration(parts[1]); err != nil {
		return nil, err
	}
	if delay.Max.AsDuration() < delay.First.AsDuration() {
		return nil, fmt.Errorf("the first delay comes before the longest; write %s,%s", strings.TrimSpace(parts[1]), strings.TrimSpace(parts[0]))
	}
	return delay, nil
}

// Keep parses how long workflows are kept. It refuses zero, which could be taken to mean either "at once" or "for ever".
func Keep(text string) (*durationpb.Duration, error) {
	if text == "forever" {
		return durationpb.New(0), nil
	}
	d, err := Duration(text)
	if err != nil || d.AsDuration() < time.Second {
		return nil, errors.New("it must be a duration of at least 1s, such as 12h or 30d, or the word forever")
	}
	return d, nil
}
