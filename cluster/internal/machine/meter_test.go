package machine

import (
	"fmt"
	"io/fs"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	initPID   = 1
	selfPID   = 100
	helperPID = 101
	jobPID    = 102
	muster    = "/opt/muster"
)

// fakeProc is the /proc of a machine with two CPUs, where Muster runs with one helper.
type fakeProc struct {
	files fstest.MapFS
	load  *foreignLoad
	busy  [2]int
	now   int
}

func newFakeProc(t *testing.T) *fakeProc {
	p := &fakeProc{files: fstest.MapFS{}}
	p.load = &foreignLoad{proc: p.files, self: selfPID, usable: func(int) bool { return true }}
	p.set(initPID, 0, "/sbin/init", 0, 0)
	p.set(selfPID, initPID, muster, 0, 0)
	p.set(helperPID, selfPID, muster, 0, 0)
	_, ok := p.pass(0, 0)
	require.False(t, ok, "one reading is no sample")
	return p
}

func (p *fakeProc) set(pid, parent int, executable string, own, reaped int) {
	stat := fmt.Sprintf("%d (odd) name) S %d 1 1 0 -1 0 0 0 0 0 %d 0 0 %d 20 0 1\n", pid, parent, own, reaped)
	p.files[fmt.Sprint(pid, "/stat")] = &fstest.MapFile{Data: []byte(stat)}
	p.files[fmt.Sprint(pid, "/exe")] = &fstest.MapFile{Data: []byte(executable), Mode: fs.ModeSymlink}
}

func (p *fakeProc) remove(pid int) {
	delete(p.files, fmt.Sprint(pid, "/stat"))
	delete(p.files, fmt.Sprint(pid, "/exe"))
}

// pass lets 100 ticks go by, with each CPU busy for so many of them, and takes a sample.
func (p *fakeProc) pass(busy0, busy1 int) (float64, bool) {
	p.now += 100
	p.busy[0] += busy0
	p.busy[1] += busy1
	line := func(name string, busy, total int) string {
		return fmt.Sprintf("%s %d 0 0 %d 0 0 0 0 0 0\n", name, busy, total-busy)
	}
	stat := line("cpu ", p.busy[0]+p.busy[1], 2*p.now) + line("cpu0", p.busy[0], p.now) + line("cpu1", p.busy[1], p.now)
	p.files["stat"] = &fstest.MapFile{Data: []byte(stat + "intr 1 2 3\n")}
	return p.load.sample()
}

func (p *fakeProc) share(t *testing.T, busy0, busy1 int) float64 {
	share, ok := p.pass(busy0, busy1)
	require.True(t, ok)
	return share
}

func TestOtherProgramsAreLoad(t *testing.T) {
	p := newFakeProc(t)
	p.set(200, initPID, "/bin/miner", 100, 0)
	p.set(selfPID, initPID, muster, 50, 0)
	assert.Equal(t, 0.5, p.share(t, 100, 50))
}

func TestOwnJobsAreNotLoadAliveOrReaped(t *testing.T) {
	p := newFakeProc(t)
	p.set(jobPID, helperPID, "/bin/sh", 50, 0)
	p.set(7, jobPID, "/bin/gzip", 150, 0)
	assert.Zero(t, p.share(t, 100, 100), "alive")

	p.remove(jobPID)
	p.remove(7)
	p.set(helperPID, selfPID, muster, 20, 380)
	assert.Zero(t, p.share(t, 100, 100), "reaped, with others that were never seen")

	p.remove(helperPID)
	p.set(selfPID, initPID, muster, 0, 400)
	assert.Zero(t, p.share(t, 0, 0), "the helper ended")
}

func TestOtherWorkersAreNotLoad(t *testing.T) {
	p := newFakeProc(t)
	p.set(300, initPID, muster+" (deleted)", 10, 90)
	p.set(301, 300, "/bin/gzip", 100, 0)
	assert.Zero(t, p.share(t, 100, 100))

	p.remove(300)
	p.remove(301)
	assert.Zero(t, p.share(t, 0, 0), "nor is their leaving")
}

func TestProcessThatBecomesAWorkerIsNoticed(t *testing.T) {
	p := newFakeProc(t)
	p.set(300, initPID, "/bin/sh", 0, 0)
	p.pass(0, 0)
	p.set(300, initPID, muster, 0, 0)
	for range recheckEvery {
		p.pass(0, 0)
	}
	p.set(300, initPID, muster, 100, 0)
	assert.Zero(t, p.share(t, 100, 0))
}

func TestJobReapedDuringTheReadingSpoilsOnlyThatSample(t *testing.T) {
	p := newFakeProc(t)
	p.set(jobPID, helperPID, "/bin/gzip", 100, 0)
	p.pass(100, 0)
	p.remove(jobPID)
	_, ok := p.pass(0, 0)
	assert.False(t, ok)
	p.set(helperPID, selfPID, muster, 0, 100)
	assert.LessOrEqual(t, p.share(t, 0, 0), 0.0)
}

func TestLoadOutsideTheAffinityDoesNotCount(t *testing.T) {
	p := newFakeProc(t)
	p.load.usable = func(cpu int) bool { return cpu == 1 }
	p.pass(0, 0)
	assert.Equal(t, 0.25, p.share(t, 100, 25))
}

func TestQualityFallsAndRecoversSmoothly(t *testing.T) {
	var m Meter
	feed := func(share float64, seconds int) float64 {
		for range seconds {
			m.record(share, time.Second)
		}
		return m.Quality()
	}
	assert.Equal(t, 1.0, m.Quality())
	assert.Greater(t, feed(1, 1), 0.9, "a burst")
	assert.InDelta(t, 0.37, feed(1, 19), 0.01)
	assert.InDelta(t, 0.25, feed(0.75, 200), 0.01)
	assert.Equal(t, 1.0, feed(-50, 200))
	assert.Less(t, feed(1, 5), 0.9, "overcounting is not saved up")
}

func TestMeterStartsAtOneAndClosesTwice(t *testing.T) {
	m := NewMeter(time.Hour)
	assert.Equal(t, 1.0, m.Quality())
	m.Close()
	m.Close()
}

func BenchmarkSample(b *testing.B) {
	load := systemLoad()
	if load == nil {
		b.Skip("load is not measured on this system")
	}
	for b.Loop() {
		load.sample()
	}
}
