//go:build unix

package machine

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const threeCards = `echo 'GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-aaaa-1)
GPU 1: NVIDIA H100 80GB HBM3 (UUID: GPU-bbbb-2)
GPU 2: NVIDIA A100-SXM4-40GB (UUID: GPU-cccc-3)
  MIG 3g.20gb     Device  0: (UUID: MIG-dddd-4)
  MIG 3g.20gb     Device  1: (UUID: MIG-eeee-5)'`

// withGPUTool leaves only a fake nvidia-smi on PATH, or nothing if the script is empty.
func withGPUTool(t testing.TB, script string) {
	dir := t.TempDir()
	if script != "" {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "nvidia-smi"), []byte("#!/bin/sh\nPATH=/usr/bin:/bin\n"+script), 0o755))
	}
	t.Setenv("PATH", dir)
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	require.NoError(t, os.Unsetenv("CUDA_VISIBLE_DEVICES"))
}

func detect(t *testing.T) Capacity {
	c, err := Detect(t.Context())
	require.NoError(t, err)
	return c
}

func TestMachineWithoutGPUToolHasCPUsAndMemory(t *testing.T) {
	withGPUTool(t, "")
	c := detect(t)
	assert.Positive(t, c.CPUs)
	assert.LessOrEqual(t, c.CPUs, float64(runtime.NumCPU()))
	assert.Positive(t, c.Memory)
	assert.Empty(t, c.GPUs)
	assert.Empty(t, c.GPUWarning)
}

func TestSplitCardIsOfferedAsItsInstances(t *testing.T) {
	withGPUTool(t, threeCards)
	assert.Equal(t, []string{"0", "1", "MIG-dddd-4", "MIG-eeee-5"}, detect(t).GPUs)
}

func TestOwnVisibleDevicesAreHonoured(t *testing.T) {
	withGPUTool(t, threeCards)
	for visible, want := range map[string][]string{
		"":             nil,
		"-1":           nil,
		"NoDevFiles":   nil,
		"1, 0":         {"1", "0"},
		"1,7,0":        {"1"},
		"0,0,GPU-aaaa": {"0"},
		"GPU-bb":       {"GPU-bbbb-2"},
		"MIG-eeee-5":   {"MIG-eeee-5"},
	} {
		t.Setenv("CUDA_VISIBLE_DEVICES", visible)
		assert.Equal(t, want, detect(t).GPUs, "CUDA_VISIBLE_DEVICES=%s", visible)
	}
}

func TestIndexesOfUnlikeCardsAreDoubtedUnlessTheirOrderIsStated(t *testing.T) {
	warning := func(listing, visible, order string) string {
		withGPUTool(t, listing)
		t.Setenv("CUDA_VISIBLE_DEVICES", visible)
		t.Setenv("CUDA_DEVICE_ORDER", order)
		return detect(t).GPUWarning
	}
	assert.Contains(t, warning(threeCards, "1", ""), "CUDA_DEVICE_ORDER=PCI_BUS_ID")
	assert.Empty(t, warning(threeCards, "1", "PCI_BUS_ID"))
	assert.Empty(t, warning(threeCards, "GPU-bbbb", ""))
	assert.Empty(t, warning("echo 'GPU 0: T4 (UUID: GPU-a1)'; echo 'GPU 1: T4 (UUID: GPU-b2)'", "1", ""))
}

func TestFailingGPUToolIsAWarningAndKeepsHealthyCards(t *testing.T) {
	withGPUTool(t, "echo 'GPU 0: T4 (UUID: GPU-a1)'; echo 'Unable to determine the device handle for gpu 1'; exit 15")
	c := detect(t)
	assert.Equal(t, []string{"0"}, c.GPUs)
	assert.Contains(t, c.GPUWarning, "Unable to determine the device handle")
}

func TestHangingGPUToolIsGivenUp(t *testing.T) {
	withGPUTool(t, "exec sleep 600")
	gpus, err := detectGPUs(t.Context(), 20*time.Millisecond)
	assert.Empty(t, gpus)
	assert.EqualError(t, err, "nvidia-smi did not answer within 20ms")
}

func TestCancelledDetectionFails(t *testing.T) {
	withGPUTool(t, threeCards)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Detect(ctx)
	assert.ErrorIs(t, err, context.Canceled)
}

func BenchmarkDetect(b *testing.B) {
	withGPUTool(b, "")
	for b.Loop() {
		_, err := Detect(b.Context())
		require.NoError(b, err)
	}
}
