package process

import (
	"bytes"
	"strconv"
)

// memoryGauge finds a command's peak resident size. The figure that wait gives is never below the peak of the process
// that called exec, here the helper, so it counts only when it is above that. Smaller commands are sampled as they run.
type memoryGauge struct {
	floor  int64 // the helper's own peak, when last read
	buffer [4096]byte
}

// countingError allows for the kernel's approximate page counts.
const countingError = 1 << 20

// sample returns a live process's peak so far, or 0.
func (g *memoryGauge) sample(pid int) int64 { return g.peakOf(strconv.Itoa(pid)) }

// fromUsage returns the bytes that a reaped process's ru_maxrss proves, or 0.
func (g *memoryGauge) fromUsage(maxRSS int64) int64 {
	peak := maxRSS << 10
	if peak > g.floor+countingError {
		g.floor = max(g.floor, g.peakOf("self"))
	}
	if peak > g.floor+countingError {
		return peak
	}
	return 0
}

func (g *memoryGauge) peakOf(process string) int64 {
	_, rest, _ := bytes.Cut(readHead("/proc/"+process+"/status", g.buffer[:]), []byte("\nVmHWM:"))
	number, _, _ := bytes.Cut(rest, []byte("kB"))
	kib, _ := strconv.ParseInt(string(bytes.TrimSpace(number)), 10, 64)
	return kib << 10
}
