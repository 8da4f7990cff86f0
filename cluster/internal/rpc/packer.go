package rpc

import (
	"bytes"
	"io"
	"sync"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
)

// Packer encodes and compresses a message that travels in pieces. The zero value is ready, and safe for concurrent use. It
// pools its codecs, so links should share one.
type Packer struct {
	writers sync.Pool
}

// Pack gives the message's encoding in zstd.
func (p *Packer) Pack(message proto.Message) ([]byte, error) {
	encoded, err := proto.Marshal(message)
	if err != nil {
		return nil, err
	}
	writer, pooled := p.writers.Get().(connect.Compressor)
	if !pooled {
		writer = newZstdWriter()
	}
	var packed bytes.Buffer
	writer.Reset(&packed)
	if _, err := writer.Write(encoded); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	writer.Reset(io.Discard) // Reset the writer so that the pool does not keep the bytes alive.
	p.writers.Put(writer)
	return packed.Bytes(), nil
}
