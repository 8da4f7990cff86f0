package state

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages/wire"
)

func encodedBatch(t *testing.T, writes int) []byte {
	batch := &wire.Batch{Epoch: 3, Term: 300}
	for i := range writes {
		batch.Writes = append(batch.Writes, &wire.Write{Key: []byte{'k', byte(i)}, Value: make([]byte, i%4), Delete: i%5 == 0})
	}
	data, err := proto.Marshal(batch)
	require.NoError(t, err)
	return data
}

func TestABatchIsDecodedAsProtobufWouldWhateverItsBytes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		data := encodedBatch(t, r.IntN(40))
		for range r.IntN(3) {
			data[r.IntN(len(data))] = byte(r.Uint32())
		}
		if r.IntN(4) == 0 {
			data = data[:r.IntN(len(data))]
		}
		want := &wire.Batch{}
		wantErr := proto.Unmarshal(data, want)
		got, err := decodeBatch(data)
		require.Equal(t, wantErr == nil, err == nil, "%x", data)
		require.True(t, err != nil || proto.Equal(want, got), "%x", data)
	}
}

func TestAnOrdinaryBatchIsDecodedInPlaceAndItsValuesCannotOverwriteEachOther(t *testing.T) {
	data := encodedBatch(t, 40)
	original := slices.Clone(data)
	batch, inPlace := decodeInPlace(data)
	require.True(t, inPlace)
	for _, write := range batch.Writes {
		_ = append(write.Key, 0xff)
		_ = append(write.Value, 0xff)
	}
	require.Equal(t, original, data)
}
