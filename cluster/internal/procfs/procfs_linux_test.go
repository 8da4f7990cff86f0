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

// FuzzStat checks that nothing which a process can call itself changes what is read of it.
func FuzzStat(f *testing.F) {
	const rest = ") S 7 8 9 0 -1 64 10 0 2 0 3 4 5 6 20 0 1 0 77 1000 55 0\n"
	f.Add("a) R 1 (b")
	want, _ := parseStat([]byte("1 (plain" + rest))
	f.Fuzz(func(t *testing.T, name string) {
		got, ok := parseStat([]byte("1 (" + name + rest))
		assert.True(t, ok)
		assert.Equal(t, want, got)
		assert.NotPanics(t, func() { parseStat([]byte(name)) })
	})
}
