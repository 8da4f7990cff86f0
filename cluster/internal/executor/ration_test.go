package executor

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/cluster/internal/process"
)

const ample = 1 << 20

// slotsOver gives the slots after each of so many ticks.
func slotsOver(r *ration, ticks, room int) (slots []int) {
	for range ticks {
		r.tick(room)
		slots = append(slots, r.slots)
	}
	return slots
}

func refuseOne(r *ration, room int) {
	r.begin()
	r.refuse(room)
}

func TestARationFallsAtARefusalAndGrowsBackAsFarAsThereIsRoom(t *testing.T) {
	r := newRation(64, ample, false)
	refuseOne(&r, 5)
	refuseOne(&r, 9)
	assert.Equal(t, []int{5, 10, 12, 12}, slotsOver(&r, 4, 12))
	assert.Equal(t, []int{24, 48, 64, 64}, slotsOver(&r, 4, ample))
}

func TestARationThatKeepsBeingRefusedTriesLessOften(t *testing.T) {
	r := newRation(64, ample, false)
	refusals := 0
	for range 600 {
		if r.slots > 5 {
			refuseOne(&r, 5)
			refusals++
		}
		r.tick(ample)
	}
	assert.Less(t, refusals, 600/8)
	assert.Contains(t, slotsOver(&r, longestPause+5, ample), 64)
}

func TestFunctionsAreHeldBackOnlyWhileCommandsAreShort(t *testing.T) {
	assert.Equal(t, 30, newRation(2048, 30, false).slots)
	r := newRation(2048, 30, true)
	assert.Equal(t, 2048, r.slots)
	refuseOne(&r, 30)
	assert.Equal(t, []int{30, 2048}, slotsOver(&r, restTicks, 30)[restTicks-2:])
}

func TestWhoGivesUpWhenNoCommandCanStart(t *testing.T) {
	none := &process.Shortage{Resource: process.Memory, Detail: "free some"}
	for name, test := range map[string]struct {
		alone, startedOne bool
		tries             int
	}{
		"a worker that never started one":    {tries: firstTries},
		"a private run that has started one": {alone: true, startedOne: true, tries: laterTries},
		"no other worker":                    {startedOne: true, tries: 1000},
	} {
		var log bytes.Buffer
		config := Config{Slots: 8, Alone: test.alone, Logger: hclog.New(&hclog.LoggerOptions{Output: &log})}
		throttle := newThrottle(config, process.Shortage{Room: ample})
		if test.startedOne {
			throttle.begin()
			throttle.end(nil)
		}
		tries := 0
		for ; tries < 1000 && throttle.stuck.Err() == nil; tries++ {
			for range throttle.slots() {
				throttle.begin()
				throttle.end(none)
			}
			assert.Zero(t, throttle.slots())
			throttle.tick(process.Shortage{Room: ample})
		}
		assert.Equal(t, test.tries, tries, name)
		assert.Equal(t, 1, strings.Count(log.String(), "short of memory: free some"), name)
		if test.tries < 1000 {
			assert.ErrorIs(t, context.Cause(throttle.stuck), none)
		}
	}
}
