//go:build unix

package process

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/cluster/internal/footprint"
)

// The host and a helper exchange frames over two pipes: a kind, a length, and that many bytes. Both are the same
// executable, so the format has no versions.
type frameKind byte

const (
	// From the host.
	frameBaseEnv   frameKind = iota + 1 // once, first
	frameStdin                          // a piece of the next command's input
	frameConnected                      // the next command gets the descriptors that the helper was started with
	frameStart
	frameOrders

	// From the helper.
	frameGroup // the command's process group, where the host could not otherwise find it
	frameStdout
	frameStderr
	frameUsage
	frameMeasure // the usage, as the host has asked for it
	frameExit
)

const (
	headerSize = 5
	// chunkSize is the most input or output in one frame, and the usual capacity of a pipe.
	chunkSize = 64 << 10
)

var byteOrder = binary.NativeEndian

// beginFrame appends a header, whose length endFrame fills in.
func beginFrame(b []byte, kind frameKind) []byte { return append(b, byte(kind), 0, 0, 0, 0) }

func endFrame(b []byte, start int) []byte {
	byteOrder.PutUint32(b[start+1:], uint32(len(b)-start-headerSize))
	return b
}

func appendFrame(b []byte, kind frameKind, body []byte) []byte {
	return endFrame(append(beginFrame(b, kind), body...), len(b))
}

// frameBuffer cuts a stream into frames.
type frameBuffer struct {
	data []byte
	used int
}

// fill calls read once. It invalidates the bodies that next has returned.
func (f *frameBuffer) fill(read func([]byte) (int, error)) (int, error) {
	f.data = slices.Grow(slices.Delete(f.data, 0, f.used), chunkSize)
	f.used = 0
	n, err := read(f.data[len(f.data):cap(f.data)])
	f.data = f.data[:len(f.data)+max(n, 0)]
	return n, err
}

// next returns the first frame, if all of it has arrived.
func (f *frameBuffer) next() (kind frameKind, body []byte, ok bool) {
	rest := f.data[f.used:]
	if len(rest) < headerSize {
		return 0, nil, false
	}
	end := headerSize + int(byteOrder.Uint32(rest[1:]))
	if len(rest) < end {
		return 0, nil, false
	}
	f.used += end
	return frameKind(rest[0]), rest[headerSize:end], true
}

// fields reads a frame's body in the order in which it was written.
type fields []byte

func (f *fields) int() int64 {
	n, size := binary.Varint(*f)
	*f = (*f)[size:]
	return n
}

func (f *fields) bool() bool { return f.int() != 0 }

func (f *fields) strings() []string {
	size := f.int()
	list := strings.Split(string((*f)[:size]), "\x00")
	*f = (*f)[size:]
	return list[:len(list)-1]
}

func appendBool(b []byte, v bool) []byte {
	if v {
		return binary.AppendVarint(b, 1)
	}
	return binary.AppendVarint(b, 0)
}

func appendStrings(b []byte, list ...string) []byte {
	b = binary.AppendVarint(b, int64(stringBytes(list)))
	for _, s := range list {
		b = append(append(b, s...), 0)
	}
	return b
}

// A lease is sent as a reading of the system's monotonic clock. Go's own readings mean nothing in another process, and
// a duration would be lengthened by the time spent on the way. Each side reads its two clocks in such an order that a
// pause between the readings can only shorten the lease.
func appendLease(b []byte, lease time.Time) []byte {
	if lease.IsZero() {
		return binary.AppendVarint(b, 0)
	}
	const century = 100 * 365 * 24 * time.Hour
	now := systemClock()
	return binary.AppendVarint(b, int64(max(1, now+min(time.Until(lease), century))))
}

func (f *fields) lease() time.Time {
	end := time.Duration(f.int())
	if end == 0 {
		return time.Time{}
	}
	now := time.Now()
	return now.Add(end - systemClock())
}

func systemClock() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for an unknown clock
	return time.Duration(now.Nano())
}

func appendOrders(b []byte, o orders) []byte {
	b = appendBool(b, o.stop)
	b = appendBool(b, o.kill)
	b = appendBool(b, o.suspend)
	b = binary.AppendVarint(b, int64(o.crowd))
	b = binary.AppendVarint(b, int64(o.measures))
	b = appendStrings(b, o.claims...)
	return appendLease(b, o.lease)
}

func (f *fields) orders() orders {
	return orders{
		stop: f.bool(), kill: f.bool(), suspend: f.bool(), crowd: int(f.int()), measures: int(f.int()), claims: f.strings(), lease: f.lease(),
	}
}

// appendSpec leaves out the streams, which have frames of their own, and the lease, which is among the orders.
func appendSpec(b []byte, s Spec) []byte {
	b = appendStrings(b, s.Args...)
	b = appendStrings(b, s.Env...)
	b = appendStrings(b, s.Dir)
	b = appendStrings(b, s.TouchIfOrphaned...)
	b = binary.AppendVarint(b, int64(s.KillAfter))
	b = binary.AppendVarint(b, int64(s.Timeout))
	b = binary.AppendVarint(b, s.MemoryLimit)
	return binary.AppendVarint(b, int64(s.Linger))
}

func (f *fields) spec() Spec {
	return Spec{
		Args: f.strings(), Env: f.strings(), Dir: f.strings()[0], TouchIfOrphaned: f.strings(),
		KillAfter: time.Duration(f.int()), Timeout: time.Duration(f.int()), MemoryLimit: f.int(), Linger: time.Duration(f.int()),
	}
}

func appendUsage(b []byte, u footprint.Usage) []byte {
	b = binary.AppendVarint(b, u.PeakMemory)
	return binary.AppendVarint(b, int64(u.CPUTime))
}

func (f *fields) usage() footprint.Usage {
	return footprint.Usage{PeakMemory: f.int(), CPUTime: time.Duration(f.int())}
}

func appendExit(b []byte, e Exit) []byte {
	message := ""
	if e.Err != nil {
		message = e.Err.Error()
	}
	b = binary.AppendVarint(b, int64(e.Code))
	b = binary.AppendVarint(b, e.PeakMemory)
	b = binary.AppendVarint(b, int64(e.CPUTime))
	b = appendBool(b, e.LeaseEnded)
	b = binary.AppendVarint(b, int64(e.Obstacle))
	b = binary.AppendVarint(b, int64(shortageErrno(e.Err)))
	b = appendBool(b, e.TimedOut)
	b = appendBool(b, e.OutOfMemory)
	b = appendBool(b, e.HelperSignalled)
	b = binary.AppendVarint(b, int64(e.Lingered))
	return appendStrings(b, append([]string{e.Signal, message}, e.Leftovers...)...)
}

func (f *fields) exit() Exit {
	e := Exit{Code: int(f.int()), PeakMemory: f.int(), CPUTime: time.Duration(f.int()), LeaseEnded: f.bool()}
	e.Obstacle = Obstacle(f.int())
	shortOf := unix.Errno(f.int())
	e.TimedOut = f.bool()
	e.OutOfMemory = f.bool()
	e.HelperSignalled = f.bool()
	e.Lingered = time.Duration(f.int())
	texts := f.strings()
	e.Signal = texts[0]
	e.Leftovers = append(e.Leftovers, texts[2:]...)
	if shortOf != 0 {
		e.Err = shortOf
	} else if texts[1] != "" {
		e.Err = errors.New(texts[1])
	}
	return e
}
