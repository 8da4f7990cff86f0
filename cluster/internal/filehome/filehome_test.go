package filehome_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/filehome"
	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages/wire"
)

// bucket keeps only its marker, and counts removals.
type bucket struct {
	filestore.Bucket
	marker   filestore.Marker
	removals int
}

func (*bucket) Location() string { return "s3://bucket/prefix" }

func (b *bucket) Marker(context.Context) (filestore.Marker, error) { return b.marker, nil }

func (b *bucket) CreateMarker(_ context.Context, marker filestore.Marker) (filestore.Marker, error) {
	if b.marker == (filestore.Marker{}) {
		b.marker = marker
	}
	return b.marker, nil
}

func (b *bucket) ReplaceMarker(_ context.Context, marker filestore.Marker) error {
	b.marker = marker
	return nil
}

func (b *bucket) Remove(context.Context, []wire.Hash) error {
	b.removals++
	return nil
}

// choose gives the last choice that was committed.
func choose(t *testing.T, stored *protocol.FileHome, in filestore.Bucket) (*protocol.FileHome, error) {
	err := filehome.Choose(t.Context(), stored, in, func(home *protocol.FileHome) error {
		stored = home
		return nil
	})
	return stored, err
}

func TestOnlyOneCopyOfAClusterRemovesFiles(t *testing.T) {
	b := &bucket{}
	remove := func(home *protocol.FileHome) error {
		return filehome.Guarded{Bucket: b, Home: func() (*protocol.FileHome, error) { return home, nil }}.Remove(t.Context(), nil)
	}
	original, err := choose(t, nil, b)
	require.NoError(t, err)
	restored, err := filehome.Restored(t.Context(), original, b, "backup")
	require.NoError(t, err)
	require.NoError(t, remove(original))
	require.ErrorIs(t, remove(restored), filestore.ErrNotKeeper)

	require.NoError(t, filehome.Claim(t.Context(), restored, b))
	require.NoError(t, remove(restored))
	require.ErrorIs(t, remove(original), filestore.ErrNotKeeper)
	require.Equal(t, 2, b.removals)
}

func TestAPrefixBelongsToOneCluster(t *testing.T) {
	b := &bucket{}
	first, err := choose(t, nil, b)
	require.NoError(t, err)
	second, err := choose(t, nil, b)
	require.ErrorContains(t, err, "belongs to another cluster")
	require.False(t, filehome.IsFirm(second))

	require.NoError(t, filehome.Check(t.Context(), first, b))
	require.ErrorIs(t, filehome.Check(t.Context(), first, nil), filehome.ErrMisplaced, "a server on its disk")
	require.ErrorIs(t, filehome.Check(t.Context(), first, &bucket{}), filehome.ErrMisplaced, "the same name at another endpoint")
}

func TestACrashAfterTheMarkerLeavesItToItsCluster(t *testing.T) {
	b := &bucket{}
	var stored *protocol.FileHome
	crash := errors.New("crash")
	err := filehome.Choose(t.Context(), nil, b, func(home *protocol.FileHome) error {
		if filehome.IsFirm(home) {
			return crash
		}
		stored = home
		return nil
	})
	require.ErrorIs(t, err, crash)
	require.ErrorIs(t, filehome.MayRemove(t.Context(), stored, b), filestore.ErrNotKeeper)

	home, err := choose(t, stored, b)
	require.NoError(t, err)
	require.NoError(t, filehome.MayRemove(t.Context(), home, b))
}
