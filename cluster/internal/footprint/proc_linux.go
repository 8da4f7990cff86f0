package footprint

import (
	"bytes"
	"os"
	"strconv"

	"github.com/muster/muster/cluster/internal/procfs"
)

var pageSize = int64(os.Getpagesize())

// HighWater returns a living process's peak resident size, or 0.
func HighWater(pid int) int64 { return new(procReader).sizes(pid).highWater }

// procReader reads the files that proc(5) describes.
type procReader struct {
	// In a status, the list of the user's groups comes before the sizes, and may be long.
	buffer [16 << 10]byte
}

func (p *procReader) read(pid int, name string) []byte {
	return procfs.Read(pid, name, p.buffer[:])
}

func (p *procReader) stat(pid int) (s procfs.Stat, alive bool) {
	return procfs.StatOf(pid, p.buffer[:])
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
	text := bytes.TrimSpace(procfs.ReadHead("/proc/loadavg", p.buffer[:]))
	id, _ := strconv.Atoi(string(text[bytes.LastIndexByte(text, ' ')+1:]))
	return id
}
