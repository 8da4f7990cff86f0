package procfs

import (
	"bytes"
	"strconv"
	"time"
)

const (
	// StatBytes is enough of a process's stat to hold the fields that are read.
	StatBytes = 1024
	// tick is the unit of times in /proc. It is the same on every architecture that Go supports.
	tick = 10 * time.Millisecond
	// flagOnlyForked is the kernel's PF_FORKNOEXEC.
	flagOnlyForked = 0x40
)

// Stat is from /proc/PID/stat.
type Stat struct {
	Parent, Group, Session int
	Zombie, Stopped        bool
	// Started tells a process from an earlier one with the same id.
	Started       int64
	Faults, Pages int64
	CPUTime       time.Duration
	// OnlyForked says that the process has not called exec.
	OnlyForked bool
}

// StatOf reads a process's stat through a buffer of at least [StatBytes].
func StatOf(pid int, buffer []byte) (s Stat, alive bool) { return parseStat(Read(pid, "stat", buffer)) }

func parseStat(text []byte) (s Stat, ok bool) {
	// These are the fields by their numbers in proc(5).
	const (
		state, ppid, pgrp, session, flags = 3, 4, 5, 6, 9
		minflt, majflt                    = 10, 12
		utime, stime, cutime, cstime      = 14, 15, 16, 17
		starttime, rss                    = 22, 24
	)
	var field [rss + 1]int64
	var letter byte
	number := state
	// The name in parentheses may hold anything, parentheses too.
	for word := range bytes.FieldsSeq(text[bytes.LastIndexByte(text, ')')+1:]) {
		if number > rss {
			break
		}
		if number == state {
			letter = word[0]
		} else {
			field[number], _ = strconv.ParseInt(string(word), 10, 64)
		}
		number++
	}
	s = Stat{
		Parent: int(field[ppid]), Group: int(field[pgrp]), Session: int(field[session]), Zombie: letter == 'Z', Stopped: letter == 'T',
		Started: field[starttime], Faults: field[minflt] + field[majflt], Pages: field[rss], OnlyForked: field[flags]&flagOnlyForked != 0,
		CPUTime: time.Duration(field[utime]+field[stime]+field[cutime]+field[cstime]) * tick,
	}
	// A process that is being reaped shows a session of -1.
	return s, number > rss && s.Session >= 0
}
