package footprint

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/cluster/internal/procfs"
)

// Available reports whether processes can be measured while they run.
func Available() bool { return procfs.Available() }

// Descendants is the [Tree] of everything below the calling process, which must be a subreaper, lead its session, and keep to
// one thread. It serves one command after another.
type Descendants struct {
	proc procReader
	// members has parents before their children. A child that is waited for during a reading is then missed once, where the
	// other order would count its CPU time twice.
	members []member
	faults  int64
	search  search
}

// member is one process, as last read.
type member struct {
	pid int
	// clock is its own CPU time to the nanosecond, which shows whether it has run at all.
	clock int64
	procfs.Stat
	sizes
}

// Begin forgets the last command. It makes no system call, so a command that is never looked at costs nothing.
func (d *Descendants) Begin(pid int) {
	d.members = append(d.members[:0], member{pid: pid})
	d.faults = 0
	d.search = search{triedTo: pid, seenTo: pid}
}

// Read implements [Tree].
func (d *Descendants) Read() Reading {
	if !Available() {
		return Reading{}
	}
	latest := d.proc.latestID()
	// The dead are dropped before the search, so that their ids cannot mislead it.
	ran := d.refresh(0)
	known := len(d.members)
	d.addNewcomers(latest, ran)
	d.refresh(known)

	r := Reading{Faulted: d.faults * pageSize}
	for _, m := range d.members {
		r.CPUTime += m.CPUTime
		r.Resident += m.resident
		r.Largest = max(r.Largest, m.resident)
		r.Files = max(r.Files, m.files)
		r.HighWater = max(r.HighWater, m.highWater)
	}
	return r
}

// refresh reads the members from the given place on, and drops those that are gone. It reports whether any has run.
func (d *Descendants) refresh(from int) (ran bool) {
	kept := d.members[:from]
	for _, m := range d.members[from:] {
		clock := cpuClock(m.pid)
		if clock != 0 && clock == m.clock {
			kept = append(kept, m)
			continue
		}
		ran = true
		m.clock = clock
		now, alive := d.proc.stat(m.pid)
		if reused := m.Started != 0 && m.Started != now.Started; !alive || reused {
			continue
		}
		if now.Pages != m.Pages || now.Faults != m.Faults {
			m.sizes = d.proc.sizes(m.pid)
		}
		d.faults += now.Faults - m.Faults
		m.Stat = now
		kept = append(kept, m)
	}
	d.members = kept
	return ran
}

// cpuClock reads the clock that clock_getcpuclockid(3) names, or gives 0.
func cpuClock(pid int) int64 {
	const scheduledTime = 2 // CPUCLOCK_SCHED
	var now unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|scheduledTime), &now)
	return now.Nano()
}

// Proportional implements [Tree].
func (d *Descendants) Proportional() int64 {
	shares := make([]int64, len(d.members))
	for i, m := range d.members {
		if m.resident > 0 && !d.borrowsMemory(m) {
			shares[i] = d.proc.proportional(m.pid, m.resident)
		}
	}
	// When a process ends or calls exec, its part of the shared pages passes to the others. If that happened during the
	// loop above, the part was counted twice, so none counts for more than it holds now.
	var total int64
	for i, m := range d.members {
		if shares[i] > 0 {
			total += min(shares[i], d.proc.sizes(m.pid).resident)
		}
	}
	return total
}

// borrowsMemory reports whether a process runs in its parent's address space, as between vfork and exec. The kernel then
// shows the whole of it under both.
func (d *Descendants) borrowsMemory(m member) bool {
	if !m.OnlyForked {
		return false
	}
	const compareAddressSpaces = 1 // KCMP_VM
	order, _, errno := unix.RawSyscall6(unix.SYS_KCMP, uintptr(m.pid), uintptr(m.Parent), compareAddressSpaces, 0, 0, 0)
	if errno == 0 {
		return order == 0
	}
	// Containers often forbid that call. A real fork does not inherit the mapped pages of files, so its sizes differ.
	return slices.ContainsFunc(d.members, func(parent member) bool { return parent.pid == m.Parent && parent.sizes == m.sizes })
}

// Spent implements [Tree].
func (*Descendants) Spent() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // This fails only for an unknown clock.
	return time.Duration(now.Nano())
}
