package footprint

import (
	"math"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAStatIsReadWhateverTheProcessIsCalled(t *testing.T) {
	s, ok := parseStat([]byte("9 (a) Z 1 (b) S 5 6 7 0 -1 4194368 100 9 2 9 10 20 30 40 20 0 1 0 777 4096 55 0 0\n"))
	assert.True(t, ok)
	assert.Equal(t, stat{parent: 5, session: 7, started: 777, faults: 102, pages: 55, cpuTime: time.Second, onlyForked: true}, s)
	for _, text := range []string{"", "9 (a) S 5 6 7", "9 (a) X 0 -1 -1 0 -1 0 100 9 2 9 10 20 30 40 20 0 1 0 777 0 0 0 0\n"} {
		_, ok := parseStat([]byte(text))
		assert.False(t, ok, text)
	}
}

func TestThePagesOfFilesAreLeftOut(t *testing.T) {
	status := "Name:\ta\nVmHWM:\t 900 kB\nVmRSS:\t 700 kB\nRssAnon:\t 100 kB\nRssFile:\t 400 kB\nRssShmem:\t 200 kB\n"
	assert.Equal(t, sizes{resident: 300 << 10, files: 400 << 10, highWater: 900 << 10}, parseSizes([]byte(status)))
	for rollup, want := range map[string]int64{
		"[rollup]\nRss: 700 kB\nPss: 500 kB\nPss_File: 400 kB\n": 100 << 10,
		"[rollup]\nRss: 700 kB\nPss: 500 kB\n":                   300 << 10,
		"":                                                       300 << 10,
	} {
		assert.Equal(t, want, parseProportional([]byte(rollup), 300<<10), rollup)
	}
}

func TestAListingHoldsTheProcessesWithinItsBounds(t *testing.T) {
	self := os.Getpid()
	assert.Equal(t, []int{self}, listProcesses(self-1, self))
	assert.Equal(t, []int{self}, listFrom(0, self-1, self))
	assert.NotContains(t, listProcesses(self, math.MaxInt32), self)
	assert.Contains(t, listProcesses(0, math.MaxInt32), self)
}
