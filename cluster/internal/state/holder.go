package state

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// holder is the process that has a directory open for writing, as the lock file names it. The first release names no host.
type holder struct {
	pid  int
	host string
}

func thisProcess() holder {
	// A machine that does not know its name is taken for no other.
	host, _ := os.Hostname()
	return holder{os.Getpid(), host}
}

// readHolder gives the zero holder if the lock file names nobody.
func readHolder(path string) holder {
	text, _ := os.ReadFile(path)
	pidText, host, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
	pid, err := strconv.Atoi(pidText)
	if err != nil {
		return holder{}
	}
	return holder{pid, host}
}

func (h holder) line() []byte { return fmt.Appendln(nil, h.pid, h.host) }

func (h holder) isElsewhere() bool { return h.host != "" && h.host != thisProcess().host }

func (h holder) String() string {
	switch {
	case h.pid == 0:
		return "another Muster process"
	case h.isElsewhere():
		return fmt.Sprintf("Muster process %d on %s", h.pid, h.host)
	}
	return fmt.Sprintf("Muster process %d", h.pid)
}
