package executor

import (
	"context"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	bytesize "github.com/docker/go-units"

	"github.com/muster/muster/cluster/internal/machine"
	"github.com/muster/muster/cluster/internal/process"
	"github.com/muster/muster/messages"
)

const (
	// codeKILL is the exit status of a command that was ended by KILL, or of a shell whose child was.
	codeKILL = 137
	// oomMemory is how long after a kill by the kernel a command's end may be put down to it. A large process takes a while to
	// go, and a script may clean up before it exits.
	oomMemory = time.Minute
	// oomInterval is how often the counter is read, so that an old kill is known to be old.
	oomInterval = 15 * time.Second
)

// oomKills tells the kernel's kills for memory from other uses of KILL. Only its log says whom the kernel killed, and that
// needs privileges, so this goes by when its counter rose.
type oomKills struct {
	root fs.FS
	// needed is set once a command has had a limit. Until then nothing is read.
	needed atomic.Bool

	mu     sync.Mutex
	read   func() int64
	count  int64
	roseAt time.Time
}

// look reads the counter, and returns when it was last seen to have risen.
func (k *oomKills) look(now time.Time) time.Time {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.needed.Swap(true) {
		k.read = machine.OOMCounter(k.root)
	}
	if count := k.read(); count > k.count {
		k.count = count
		k.roseAt = now
	}
	return k.roseAt
}

func (k *oomKills) watch(ctx context.Context) {
	ticker := time.NewTicker(oomInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if k.needed.Load() {
				k.look(time.Now())
			}
		case <-ctx.Done():
			return
		}
	}
}

// explain reports whether the kernel is taken to have killed a command for memory. look must have been called at its start,
// so that earlier kills are not laid at its door.
func (k *oomKills) explain(exit process.Exit, started, now time.Time) bool {
	if exit.Code != codeKILL || exit.Err != nil || exit.LeaseEnded {
		return false
	}
	roseAt := k.look(now)
	return roseAt.After(started) && now.Sub(roseAt) < oomMemory
}

func passedLimit(limit int64) *verdict {
	reason := fmt.Sprintf("out of memory: it used more than %s", bytesize.BytesSize(float64(limit)))
	return &verdict{outcome: messages.Outcome_OUTCOME_OUT_OF_MEMORY, reason: reason}
}

var killedByKernel = verdict{outcome: messages.Outcome_OUTCOME_OUT_OF_MEMORY, reason: "out of memory: the kernel killed it"}

// Usage returns what the command's processes have used so far.
func (c *command) Usage() (peakMemory int64, cpuTime time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.process == nil {
		return 0, 0
	}
	usage := c.process.Usage()
	return usage.PeakMemory, usage.CPUTime
}
