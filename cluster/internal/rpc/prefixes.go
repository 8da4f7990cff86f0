package rpc

import (
	"encoding/binary"
	"io"
)

// joinedPrefixes is the body of a request that streams messages. Connect writes a message's prefix and its content
// separately, and HTTP/2 sends a packet for each read of a body. So this body gives a prefix together with what follows
// it, which halves the packets, and the times that the server is woken.
type joinedPrefixes struct {
	io.ReadCloser
	// left is how much of the current message's content has yet to be read.
	left int
}

func (b *joinedPrefixes) Read(buffer []byte) (int, error) {
	prefix := 0
	if b.left == 0 {
		var err error
		prefix, err = io.ReadAtLeast(b.ReadCloser, buffer[:min(len(buffer), prefixSize)], prefixSize)
		if err != nil {
			return prefix, err
		}
		b.left = int(binary.BigEndian.Uint32(buffer[1:prefixSize]))
		if b.left == 0 {
			return prefix, nil
		}
	}
	content := buffer[prefix:]
	n, err := b.ReadCloser.Read(content[:min(len(content), b.left)])
	b.left -= n
	return prefix + n, err
}
