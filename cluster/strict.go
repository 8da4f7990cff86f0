package cluster

import (
	"slices"

	"github.com/muster/muster/cluster/internal/codec"
)

// StrictInput fails a job, without its retries, if its input has a field that the function's input type does not, at any
// depth. Otherwise that field is dropped, so a job that was queued before a field was renamed gets its zero value.
//
// It is an option of [Func] alone, because it is the worker's function that decodes the input.
func StrictInput() Option {
	return Option{strictInput: true, err: invalid("StrictInput has no effect here; give it to Func, which decodes the input")}
}

// takeDecoder gives the way of decoding an input that the options of [Func] ask for, and the rest of them.
func takeDecoder[In any](options []Option) (decode func([]byte) (In, error), rest []Option) {
	rest = slices.DeleteFunc(slices.Clone(options), func(o Option) bool { return o.strictInput })
	if len(rest) < len(options) {
		return codec.DecodeStrictly[In], rest
	}
	return codec.Decode[In], rest
}
