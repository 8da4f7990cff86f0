package flagtypes

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

// Limit parses KEY=N.
func Limit(text string) (*messages.Limit, error) {
	key, number, found := cutKey(text)
	if !found {
		return nil, errors.New("write it as KEY=N, as in database=4; to bound this workflow alone, use -j N")
	}
	if err := checkSingle(key); err != nil {
		return nil, err
	}
	count, err := Whole[int32](1, math.MaxInt32)(number)
	if err != nil {
		return nil, fmt.Errorf("%q is how many jobs run at once, so %w", number, err)
	}
	return &messages.Limit{Key: key, Count: count}, nil
}

// Rate parses KEY=N/DURATION.
func Rate(text string) (*messages.Rate, error) {
	key, rate, found := cutKey(text)
	if !found {
		return nil, errors.New("write it as KEY=N/DURATION, as in api=10/s")
	}
	if err := checkSingle(key); err != nil {
		return nil, err
	}
	count, per, err := units.ParseRate(rate)
	return &messages.Rate{Key: key, Count: count, Per: durationpb.New(per)}, err
}

// earlierEntry matches the db=2 of db=2,api=3, and the like with a rate.
var earlierEntry = regexp.MustCompile(`=\d+(/\w+)?[,; ]`)

// checkSingle refuses a key that is all but the end of a list, which would be shared with no other job and so limit nothing.
func checkSingle(key string) error {
	if earlierEntry.MatchString(key) {
		return errors.New("it takes one key; repeat the flag for each")
	}
	return nil
}

// cutKey cuts at the last equals sign, so that a key may hold others.
func cutKey(text string) (key, value string, found bool) {
	at := strings.LastIndexByte(text, '=')
	if at < 1 {
		return "", "", false
	}
	return text[:at], text[at+1:], true
}
