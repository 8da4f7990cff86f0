package bridge

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sort"
)

// A map has up to two steps, since a step either has inputs of each job's own or has not, and those cost time.
const (
	plainStep   = "call"
	spilledStep = "large-call"
)

// layout says which job has which item of a map. An item's place counts from 0, and a job's index from 1.
type layout struct {
	size int
	// spilled is the places of the items of spilledStep, in rising order.
	spilled []int
}

func newLayout(size int, spilled []int) (layout, error) {
	for i, place := range spilled {
		if place < 0 || place >= size || i > 0 && place <= spilled[i-1] {
			return layout{}, errors.New("the places of the large items do not rise within the map")
		}
	}
	return layout{size, spilled}, nil
}

func (l layout) digest() string {
	sum := sha256.Sum256(fmt.Append(nil, l.size, l.spilled))
	return hex.EncodeToString(sum[:12])
}

// steps names those that have jobs.
func (l layout) steps() (names []string) {
	if l.size > len(l.spilled) {
		names = append(names, plainStep)
	}
	if len(l.spilled) > 0 {
		names = append(names, spilledStep)
	}
	return names
}

// split gives each step its items.
func (l layout) split(items []string) map[string][]string {
	if len(l.spilled) == 0 {
		return map[string][]string{plainStep: items}
	}
	byStep := map[string][]string{}
	for place, item := range items {
		step, _, _ := l.jobAt(place)
		byStep[step] = append(byStep[step], item)
	}
	return byStep
}

func (l layout) jobAt(place int) (step string, index int64, ok bool) {
	before, isSpilled := slices.BinarySearch(l.spilled, place)
	if isSpilled {
		return spilledStep, int64(before + 1), true
	}
	return plainStep, int64(place - before + 1), place >= 0 && place < l.size
}

func (l layout) placeOf(step string, index int64) (place int, ok bool) {
	switch {
	case index < 1:
	case step == spilledStep && index <= int64(len(l.spilled)):
		return l.spilled[index-1], true
	case step == plainStep && index <= int64(l.size-len(l.spilled)):
		// The spilled item i has spilled[i] - i plain ones before it.
		before := sort.Search(len(l.spilled), func(i int) bool { return int64(l.spilled[i]-i) >= index })
		return int(index) - 1 + before, true
	}
	return 0, false
}
