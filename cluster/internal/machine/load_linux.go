package machine

import (
	"os"

	"golang.org/x/sys/unix"
)

func systemLoad() *foreignLoad {
	var affinity unix.CPUSet
	_ = unix.SchedGetaffinity(0, &affinity) // if it stays empty, the whole machine is measured
	return &foreignLoad{proc: os.DirFS("/proc"), self: os.Getpid(), usable: affinity.IsSet}
}
