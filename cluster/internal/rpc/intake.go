package rpc

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/inflight"
)

// mediumMessages is how many of the largest messages of medium size an intake works on at once.
const mediumMessages = 16

// Intake turns bytes into messages. It holds each to its limits, and all of them together to three budgets, which a
// message passes in order: as it arrives, once it is decompressed, and once it is decoded. Connect's codecs cannot do
// that, since they do not know which call they work for. It is safe for concurrent use.
type Intake struct {
	// MaxEncoded is the most bytes in a message, before and after decompression, and MaxDecoded about the most memory that
	// it takes once decoded.
	MaxEncoded, MaxDecoded int
	// A budget that is nil has no bound.
	Arriving, Inflated, Decoded *inflight.Budget

	gzipReaders, zstdReaders sync.Pool
}

// NewIntake makes an intake whose budgets hold a few of its largest messages, and many more of medium size. Their
// refusals call the messages what.
func NewIntake(what string, maxEncoded, maxDecoded int, arriving inflight.Limits) *Intake {
	const medium = mediumMessages * inflight.Medium
	return &Intake{
		MaxEncoded: maxEncoded,
		MaxDecoded: maxDecoded,
		Arriving:   inflight.NewBudget(what+" on their way to it", arriving),
		Inflated:   inflight.NewBudget(what+" that it is decompressing", inflight.Limits{Medium: medium, Large: 2 * maxEncoded}),
		Decoded:    inflight.NewBudget(what+" that it is working on", inflight.Limits{Medium: medium, Large: max(maxDecoded, medium)}),
	}
}

// Unpack is the reverse of [Packer.Pack]. The caller releases the room when it has done with the message.
func (in *Intake) Unpack(ctx context.Context, packed *inflight.Buffer, into proto.Message) (inflight.Room, error) {
	room, _, err := in.decode(ctx, packed, zstdName, binaryCodec{}, into)
	return room, err
}

// decode empties the buffer into a message, and also gives about how much memory that takes. An empty compression is none.
func (in *Intake) decode(ctx context.Context, arrived *inflight.Buffer, compression string, codec measuringCodec, into proto.Message) (inflight.Room, int, error) {
	defer arrived.Release()
	deadline := time.Now().Add(inflight.Patience)
	encoded := arrived.Bytes()
	if compression != "" && len(encoded) > 0 {
		inflated, room, err := in.inflate(ctx, encoded, compression, deadline)
		if err != nil {
			return inflight.Room{}, 0, err
		}
		defer room.Release()
		encoded = inflated
		arrived.Release()
	}
	size := len(encoded) + codec.overhead(encoded, into.ProtoReflect().Descriptor(), in.MaxDecoded)
	if size > in.MaxDecoded {
		return inflight.Room{}, 0, malformed("it has so many values that it is over the limit of %d MiB once decoded", in.MaxDecoded>>20)
	}
	room, err := in.Decoded.Await(ctx, size, deadline)
	if err != nil {
		return inflight.Room{}, 0, err
	}
	if err := codec.Unmarshal(encoded, into); err != nil {
		room.Release()
		return inflight.Room{}, 0, malformed("unmarshal message: %w", err)
	}
	return room, size, nil
}

// inflate cannot know a message's size beforehand. It tries with the room of each lane in turn, so that no message waits behind
// much larger ones.
func (in *Intake) inflate(ctx context.Context, compressed []byte, compression string, deadline time.Time) ([]byte, inflight.Room, error) {
	sizes := []int{inflight.Small, inflight.Modest, inflight.Medium, in.MaxEncoded}
	if compression != gzipName {
		// A few bytes of zstd can ask for a window of megabytes, so even the smallest message takes room. The window of gzip is
		// small, and the callers that use it often compress every request.
		sizes = sizes[1:]
	}
	for _, most := range sizes {
		most = min(most, in.MaxEncoded)
		room, err := in.Inflated.Await(ctx, most, deadline)
		if err != nil {
			return nil, room, err
		}
		inflated, err := in.inflateUpTo(most+1, compressed, compression)
		if err == nil && len(inflated) <= most {
			room.Shrink(cap(inflated))
			return inflated, room, nil
		}
		room.Release()
		if err != nil {
			return nil, room, malformed("decompress: %w", err)
		}
	}
	return nil, inflight.Room{}, tooLarge("the limit of %d MiB holds after decompression too", in.MaxEncoded>>20)
}

// inflateUpTo takes a compression that Connect has accepted, which is gzip or zstd.
func (in *Intake) inflateUpTo(most int, compressed []byte, compression string) ([]byte, error) {
	pool, open := &in.zstdReaders, newZstdReader
	if compression == gzipName {
		pool, open = &in.gzipReaders, newGzipReader
	}
	reader, pooled := pool.Get().(inflater)
	if !pooled {
		reader = open()
	}
	source := bytes.NewReader(compressed)
	defer pool.Put(reader)
	defer source.Reset(nil) // The pool must not keep the bytes alive.
	if err := reader.Reset(source); err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, int64(most)))
}

func malformed(format string, args ...any) error {
	return connect.NewError(connect.CodeInvalidArgument, fmt.Errorf(format, args...))
}

func tooLarge(format string, args ...any) error {
	return connect.NewError(connect.CodeResourceExhausted, fmt.Errorf(format, args...))
}
