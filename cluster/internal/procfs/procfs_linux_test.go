package procfs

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
	assert.Equal(t, Stat{Parent: 5, Group: 6, Session: 7, Started: 777, Faults: 102, Pages: 55, CPUTime: time.Second, OnlyForked: true}, s)
	for _, text := range []string{"", "9 (a) S 5 6 7", "9 (a) X 0 -1 -1 0 -1 0 100 9 2 9 10 20 30 40 20 0 1 0 777 0 0 0 0\n"} {
		_, ok := parseStat([]byte(text))
		assert.False(t, ok, text)
	}
}

func TestAListingHoldsTheProcessesWithinItsBounds(t *testing.T) {
	self := os.Getpid()
	assert.Equal(t, []int{self}, List(self-1, self))
	assert.Equal(t, []int{self}, listFrom(0, self-1, self))
	assert.NotContains(t, List(self, math.MaxInt32), self)
	assert.Contains(t, List(0, math.MaxInt32), self)
}
