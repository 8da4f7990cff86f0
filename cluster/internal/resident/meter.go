package resident

import (
	"time"

	"github.com/muster/muster/cluster/internal/footprint"
)

// measureInterval is how much work a program does between two readings of its usage. A reading wakes its helper.
const measureInterval = 100 * time.Millisecond

// meter divides a process's usage among its jobs. A reading is taken at the end of a job, so a long job has its own figure. A
// quick one is estimated from the last reading, and costs nothing.
type meter struct {
	// total is the last reading, and worked is the time that jobs have taken since.
	total  footprint.Usage
	worked time.Duration
	// cores is the CPU time for each unit of a job's time, between the last two readings.
	cores    float64
	readings int
}

func (m *meter) add(took time.Duration) { m.worked += took }

// isDue asks for the first readings early. The very first takes the program's start out of the later ones.
func (m *meter) isDue() bool {
	return m.readings == 0 || m.worked >= measureInterval || m.readings == 1 && m.worked >= measureInterval/4
}

func (m *meter) note(total footprint.Usage) {
	m.cores = float64(m.soFar(total).CPUTime) / float64(max(m.worked, 1))
	m.total = total
	m.worked = 0
	m.readings++
}

// estimate gives the usage of a job that took so long. Its memory is the most that the process has held.
func (m *meter) estimate(took time.Duration) footprint.Usage {
	return footprint.Usage{PeakMemory: m.total.PeakMemory, CPUTime: time.Duration(m.cores * float64(took))}
}

// soFar takes what the earlier jobs have used out of a reading.
func (m *meter) soFar(total footprint.Usage) footprint.Usage {
	total.CPUTime = max(0, total.CPUTime-m.total.CPUTime)
	return total
}

// rest gives the CPU time of the job with which the process ended.
func (m *meter) rest(total, took time.Duration) time.Duration {
	share := float64(took) / float64(max(m.worked+took, 1))
	return time.Duration(share * float64(max(0, total-m.total.CPUTime)))
}
