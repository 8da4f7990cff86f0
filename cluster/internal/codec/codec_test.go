package codec

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"", `["a",null]`, `{"id":7}`, "\x01\x08\x07", "\x02\x03\x01\x08\x07\x00", "\x02\x03\x02\x01\x03", "\x03a\n\xff"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		_, _ = Decode[*messages.WorkflowRef](value)
		_, _ = Decode[[][]*messages.WorkflowRef](value)
		_, _ = Decode[map[string][2]int](value)
		survives[string](t, value)
		survives[[]string](t, value)
		survives[[][]string](t, value)
	})
}

// survives requires that whatever can be decoded comes back the same from being encoded.
func survives[T any](t *testing.T, value []byte) {
	first, err := Decode[T](value)
	if err != nil {
		return
	}
	encoded, err := Encode(first)
	require.NoError(t, err)
	second, err := Decode[T](encoded)
	require.NoError(t, err)
	require.Equal(t, first, second)
}
