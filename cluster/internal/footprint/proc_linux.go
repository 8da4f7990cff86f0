package footprint

import (
	"bytes"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// tick is the unit of times in /proc. It is the same on every architecture that Go supports.
	tick = 10 * time.Millisecond
	// flagOnlyForked is the kernel's PF_FORKNOEXEC.
	flagOnlyForked = 0x40
)

var pageSize = int64(os.Getpagesize())

// ReadHead reads the start of a /proc file, in fewer system calls than package os. It returns nothing on failure.
func ReadHead(path string, buffer []byte) []byte {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	n, _ := unix.Read(fd, buffer)
	_ = unix.Close(fd)
	return buffer[:max(n, 0)]
}

// HighWater returns a living process's peak resident size, or 0.
func HighWater(pid int) int64 { return new(procReader).sizes(pid).highWater }

// procReader reads the files that proc(5) describes.
type procReader struct {
	// In a status, the list of the user's groups comes before the sizes, and may be long.
	buffer [16 << 10]byte
}

func (p *procReader) read(pid int, name string) []byte {
	return ReadHead("/proc/"+strconv.Itoa(pid)+"/"+name, p.buffer[:])
}

// stat is from /proc/PID/stat.
type stat struct {
	parent, session int
	// started tells a process from an earlier one with the same id.
	started       int64
	faults, pages int64
	cpuTime       time.Duration
	// onlyForked says that the process has not called exec.
	onlyForked bool
}

func (p *procReader) stat(pid int) (s stat, alive bool) { return parseStat(p.read(pid, "stat")) }

func parseStat(text []byte) (s stat, ok bool) {
	// These are the fields by their numbers in proc(5).
	const (
		state, ppid, session, flags, minflt, majflt = 3, 4, 6, 9, 10, 12
		utime, stime, cutime, cstime                = 14, 15, 16, 17
		starttime, rss                              = 22, 24
	)
	var field [rss + 1]int64
	number := state
	// The name in parentheses may hold anything, parentheses too.
	for word := range bytes.FieldsSeq(text[bytes.LastIndexByte(text, ')')+1:]) {
		if number > rss {
			break
		}
		if number > state {
			field[number], _ = strconv.ParseInt(string(word), 10, 64)
		}
		number++
	}
	s = stat{
		parent: int(field[ppid]), session: int(field[session]), started: field[starttime],
		faults: field[minflt] + field[majflt], pages: field[rss], onlyForked: field[flags]&flagOnlyForked != 0,
		cpuTime: time.Duration(field[utime]+field[stime]+field[cutime]+field[cstime]) * tick,
	}
	// A process that is being reaped shows a session of -1.
	return s, number > rss && s.session >= 0
}

// sizes is from /proc/PID/status, in bytes. All are zero for a process that has ended.
type sizes struct{ resident, files, highWater int64 }

func (p *procReader) sizes(pid int) sizes { return parseSizes(p.read(pid, "status")) }

func parseSizes(status []byte) sizes {
	all, _ := sizeNamed(status, "\nVmRSS:")
	files, _ := sizeNamed(status, "\nRssFile:")
	highWater, _ := sizeNamed(status, "\nVmHWM:")
	return sizes{resident: all - files, files: files, highWater: highWater}
}

// proportional returns a process's part of the memory that it shares, and all that it does not. Where the kernel will not say,
// as for a program of another user, that is its resident size.
func (p *procReader) proportional(pid int, resident int64) int64 {
	return parseProportional(p.read(pid, "smaps_rollup"), resident)
}

func parseProportional(rollup []byte, resident int64) int64 {
	all, found := sizeNamed(rollup, "\nPss:")
	if !found {
		return resident
	}
	// Before Linux 5.3 the part of files is not given. The resident size, which leaves them out, then bounds the error.
	files, _ := sizeNamed(rollup, "\nPss_File:")
	return min(all-files, resident)
}

func sizeNamed(text []byte, label string) (size int64, found bool) {
	_, rest, found := bytes.Cut(text, []byte(label))
	number, _, _ := bytes.Cut(rest, []byte("kB"))
	kib, _ := strconv.ParseInt(string(bytes.TrimSpace(number)), 10, 64)
	return kib << 10, found
}

// latestID returns the id of the process or thread that was made last on this machine, or 0.
func (p *procReader) latestID() int {
	text := bytes.TrimSpace(ReadHead("/proc/loadavg", p.buffer[:]))
	id, _ := strconv.Atoi(string(text[bytes.LastIndexByte(text, ' ')+1:]))
	return id
}
