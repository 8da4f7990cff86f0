// Package machine reads what a worker has to offer, and how much of it other programs are using.
//
// GPUs keep nvidia-smi's indexes, and jobs get CUDA_DEVICE_ORDER. UUIDs would need no order, but scripts read
// CUDA_VISIBLE_DEVICES as numbers.
package machine

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/shirou/gopsutil/v4/mem"
)

// Capacity is what this process may use.
type Capacity struct {
	// CPUs is fractional under a container's quota.
	CPUs float64
	// Memory is in bytes.
	Memory int64
	// GPUs holds ids as CUDA_VISIBLE_DEVICES takes them.
	GPUs []string
	// GPUWarning says why GPUs may be missing or not the ones meant, as when nvidia-smi failed. It is not an error, because
	// a machine with a broken driver can still do other work.
	GPUWarning string
}

// Detect finds the capacity within the process's CPU affinity, its control groups' limits and its own
// CUDA_VISIBLE_DEVICES.
func Detect(ctx context.Context) (Capacity, error) {
	memory, err := mem.VirtualMemoryWithContext(ctx)
	if err != nil {
		return Capacity{}, fmt.Errorf("read the size of memory: %w", err)
	}
	c := Capacity{CPUs: float64(runtime.NumCPU()), Memory: int64(memory.Total)}
	if runtime.GOOS == "linux" {
		c = withinControlGroups(c, os.DirFS("/"))
	}
	c.GPUs, err = detectGPUs(ctx, gpuTimeout)
	if ctx.Err() != nil {
		return Capacity{}, ctx.Err()
	}
	if err != nil {
		c.GPUWarning = err.Error()
	}
	return c, nil
}
