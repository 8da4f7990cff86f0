package rpc

import (
	"io"

	"connectrpc.com/connect"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/muster/muster/messages"
)

const (
	// compressFrom is large enough that batches of small jobs are not compressed. A large value is compressed by
	// itself.
	compressFrom = 256 << 10
	// maxMessage is above the limit of every method. Responses, which have no limit of their own, are held to it.
	maxMessage = 4 * messages.MaxValue

	gzipName      = "gzip"
	zstdName      = "zstd"
	maxZstdWindow = 8 << 20
)

// HandlerOptions are the codecs and compression of a handler behind [Intake.Divert]. Options hold pools, so handlers
// should share them.
func HandlerOptions() connect.HandlerOption {
	return connect.WithHandlerOptions(
		connect.WithCompressMinBytes(compressFrom),
		connect.WithCompression(gzipName, bounded(maxMessage, newGzipReader), newGzipWriter),
		connect.WithCompression(zstdName, bounded(maxMessage, newZstdReader), newZstdWriter),
		connect.WithCodec(binaryCodec{}),
		connect.WithCodec(jsonCodec{"json"}),
		connect.WithCodec(jsonCodec{"json; charset=utf-8"}),
	)
}

func clientOptions() connect.ClientOption {
	return connect.WithClientOptions(
		connect.WithReadMaxBytes(maxMessage),
		connect.WithCompressMinBytes(compressFrom),
		connect.WithAcceptCompression(gzipName, nil, nil),
		connect.WithAcceptCompression(zstdName, bounded(maxMessage, newZstdReader), newZstdWriter),
		connect.WithSendCompression(zstdName),
	)
}

func newGzipReader() inflater           { return new(gzip.Reader) }
func newGzipWriter() connect.Compressor { return gzip.NewWriter(io.Discard) }

// With a concurrency of one, neither zstd codec starts a goroutine or needs closing. They fail only on bad options.

func newZstdReader() inflater {
	reader, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow),
		zstd.WithDecodeBuffersBelow(0)) // Otherwise it would inflate a small input whole, past the limit.
	return reader
}

func newZstdWriter() connect.Compressor {
	writer, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithWindowSize(1<<20))
	return writer
}

type inflater interface {
	io.Reader
	Reset(io.Reader) error
}

// boundedInflater fails as soon as its output passes the limit. Connect alone would inflate all of a decompression bomb
// in order to report its size.
type boundedInflater struct {
	inflater
	limit, read int
}

func bounded(limit int, open func() inflater) func() connect.Decompressor {
	return func() connect.Decompressor { return &boundedInflater{inflater: open(), limit: limit} }
}

func (b *boundedInflater) Read(p []byte) (int, error) {
	if b.read > b.limit {
		return 0, messages.Refuse(messages.Refusal_CODE_INVALID, "the limit of %d MiB holds after decompression too", b.limit>>20)
	}
	n, err := b.inflater.Read(p)
	b.read += n
	return n, err
}

func (b *boundedInflater) Reset(source io.Reader) error {
	b.read = 0
	return b.inflater.Reset(source)
}

func (*boundedInflater) Close() error { return nil }
