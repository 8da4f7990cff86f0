package transfer

import "bytes"

// Buffer is a [Target] in memory. Kept is given its content once that has been checked.
type Buffer struct {
	bytes.Buffer
	Kept func(content []byte)
}

func (*Buffer) Discard() {}

func (b *Buffer) Keep() error {
	b.Kept(b.Bytes())
	return nil
}
