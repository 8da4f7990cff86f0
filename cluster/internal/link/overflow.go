package link

import (
	"encoding/binary"
	"fmt"
	"os"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/protocol"
)

const lengthSize = 4

// overflow is a queue of chunks in a file that lasts no longer than the process. A restarted worker has no use for
// it, because its old attempts are requeued.
type overflow struct {
	file       *os.File
	unlinked   bool
	head, tail int64
}

func newOverflow(dir string) (*overflow, error) {
	var file *os.File
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		file, err = os.CreateTemp(dir, "muster-spool-*")
	}
	if err != nil {
		return nil, fmt.Errorf("the spool directory cannot be written: %w", err)
	}
	return &overflow{file: file, unlinked: os.Remove(file.Name()) == nil}, nil
}

// holds reports whether any chunk is queued. It is safe to call on a nil overflow.
func (o *overflow) holds() bool { return o != nil && o.head < o.tail }

func (o *overflow) size() int64 { return o.tail }

func (o *overflow) push(chunk *protocol.LogChunk) error {
	record, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, lengthSize, weight(chunk)), chunk)
	if err != nil {
		return err
	}
	binary.LittleEndian.PutUint32(record, uint32(len(record)-lengthSize))
	if _, err := o.file.WriteAt(record, o.tail); err != nil {
		return err
	}
	o.tail += int64(len(record))
	return nil
}

func (o *overflow) pop() (*protocol.LogChunk, error) {
	var length [lengthSize]byte
	if _, err := o.file.ReadAt(length[:], o.head); err != nil {
		return nil, err
	}
	record := make([]byte, min(binary.LittleEndian.Uint32(length[:]), 2*maxChunk))
	if _, err := o.file.ReadAt(record, o.head+lengthSize); err != nil {
		return nil, err
	}
	o.head += lengthSize + int64(len(record))
	if o.head >= o.tail {
		o.empty()
	}
	chunk := &protocol.LogChunk{}
	return chunk, proto.Unmarshal(record, chunk)
}

func (o *overflow) empty() {
	o.head, o.tail = 0, 0
	_ = o.file.Truncate(0) // only to free the space
}

func (o *overflow) close() error {
	err := o.file.Close()
	if !o.unlinked && err == nil {
		err = os.Remove(o.file.Name())
	}
	return err
}
