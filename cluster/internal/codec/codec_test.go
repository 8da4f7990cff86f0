package codec

import (
	"reflect"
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

func FuzzSimpleValuesAreCodedAsAnyOthers(f *testing.F) {
	for _, seed := range []string{
		"0", "-0", "-7", "+7", "07", "1_0", " 7", "7.0", "1e3", "9223372036854775807", "9223372036854775808", "-9223372036854775808",
		"", "null", `"`, `""`, `"a b"`, `"a"b"`, `"a\n"`, `"a\"`, "<&>", "a\\b", "\"\t\"", "\"é\x7f\"", "\"\xff\"", "\x037",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		agreesWithTheGeneralWay[int](t, value)
		agreesWithTheGeneralWay[int64](t, value)
		agreesWithTheGeneralWay[string](t, value)
		agreesWithTheGeneralWay[string](t, append([]byte{3}, value...))
	})
}

func agreesWithTheGeneralWay[T any](t *testing.T, value []byte) {
	var want T
	wantErr := decodeInto(value, &want)
	got, err := Decode[T](value)
	require.Equal(t, wantErr == nil, err == nil)
	require.Equal(t, want, got)

	wantEncoded, err := encode(reflect.ValueOf(&want).Elem())
	require.NoError(t, err)
	encoded, err := Encode(want)
	require.NoError(t, err)
	require.Equal(t, wantEncoded, encoded)
}
