package virtualtest

import (
	"context"
	"math/rand/v2"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
)

var measure = cluster.Func("measure", func(_ context.Context, data []byte) (int, error) { return len(data), nil })

// noise cannot be compressed.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8)}).Read(data)
	return data
}

// runOneJob needs a worker that has measure.
func (w *World) runOneJob(on cluster.Client) {
	w.T.Helper()
	future, err := measure.Submit(w.Ctx, on, noise(10))
	require.NoError(w.T, err)
	size, err := future.Wait(w.Ctx)
	require.NoError(w.T, err)
	require.Equal(w.T, 10, size)
}
