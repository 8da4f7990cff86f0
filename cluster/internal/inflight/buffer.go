package inflight

import (
	"errors"
	"io"
)

// Buffer gathers a message as it arrives, and holds room for what it has allocated. It never waits for room. Bytes that
// are left unread use up the window of their connection, and so could hold up the very messages whose room they await.
type Buffer struct {
	Budget *Budget
	// Most is a size that the message cannot pass, and Exact says that it is the message's size.
	Most  int
	Exact bool

	data []byte
	room Room
}

// Bytes gives what has arrived.
func (b *Buffer) Bytes() []byte { return b.data }

// Release empties the buffer and gives its room back.
func (b *Buffer) Release() {
	b.data = nil
	b.room.Release()
}

// Append adds a piece, which must fit within Most.
func (b *Buffer) Append(piece []byte) error {
	if err := b.reserve(len(piece)); err != nil {
		return err
	}
	b.data = append(b.data, piece...)
	return nil
}

// Fill reads until the source ends or the buffer has Most bytes.
func (b *Buffer) Fill(source io.Reader) error {
	for len(b.data) < b.Most {
		if err := b.reserve(1); err != nil {
			return err
		}
		n, err := source.Read(b.data[len(b.data):cap(b.data)])
		b.data = b.data[:len(b.data)+n]
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (b *Buffer) reserve(more int) error {
	if len(b.data)+more <= cap(b.data) {
		return nil
	}
	capacity := nextCapacity(len(b.data)+more, b.Most, b.Exact)
	room, err := b.Budget.Try(capacity)
	if err != nil {
		b.Release()
		return err
	}
	b.data = append(make([]byte, 0, capacity), b.data...)
	b.room.Release()
	b.room = room
	return nil
}
