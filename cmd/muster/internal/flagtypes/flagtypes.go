// Package flagtypes defines flags whose values are checked as they are parsed.
package flagtypes

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cmd/muster/internal/units"
)

// Define adds a flag that hands each parsed value to store. A word in back quotes in usage names the value.
func Define[T any](flags *pflag.FlagSet, name, short, usage string, parse func(string) (T, error), store func(T)) {
	flags.FuncP(name, short, usage, func(text string) error {
		value, err := parse(text)
		if err == nil {
			store(value)
		}
		return err
	})
}

// Into stores a value in a variable.
func Into[T any](variable *T) func(T) { return func(value T) { *variable = value } }

// IntoOptional stores a value in a variable that is nil until the flag is given.
func IntoOptional[T any](variable **T) func(T) { return func(value T) { *variable = &value } }

// Duration parses a duration into its message.
func Duration(text string) (*durationpb.Duration, error) {
	d, err := units.ParseDuration(text)
	return durationpb.New(d), err
}

// PositiveDuration is [Duration] where zero makes no sense.
func PositiveDuration(text string) (*durationpb.Duration, error) {
	d, err := Duration(text)
	if err == nil && d.AsDuration() < time.Millisecond {
		err = errors.New("it must be at least 1ms")
	}
	return d, err
}

// Amount parses a number that may be a fraction, but is not negative.
func Amount(text string) (float64, error) {
	amount, err := strconv.ParseFloat(text, 64)
	if err != nil || !(amount >= 0) || math.IsInf(amount, 0) {
		return 0, errors.New("it must be a number that is not negative, such as 2 or 0.5")
	}
	return amount, nil
}

// Whole gives a parser of whole numbers in a range.
func Whole[T int | int32 | int64](least, most T) func(string) (T, error) {
	return func(text string) (T, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < int64(least) || n > int64(most) {
			return 0, errors.New("it must be a whole number from " + strconv.FormatInt(int64(least), 10) +
				" to " + strconv.FormatInt(int64(most), 10))
		}
		return T(n), nil
	}
}

// Word refuses the empty string, which is what an unset shell variable gives.
func Word(text string) (string, error) {
	if text == "" {
		return "", errors.New("it is empty")
	}
	return text, nil
}

// Pair is a key and its value.
type Pair struct{ Key, Value string }

// Label parses key=value.
func Label(text string) (Pair, error) {
	key, value, found := strings.Cut(text, "=")
	if !found || key == "" {
		return Pair{}, errors.New("write it as key=value")
	}
	return Pair{key, value}, nil
}

// IntoMap adds each pair to a map, which it makes if need be.
func IntoMap(variable *map[string]string) func(Pair) {
	return func(pair Pair) {
		if *variable == nil {
			*variable = map[string]string{}
		}
		(*variable)[pair.Key] = pair.Value
	}
}
