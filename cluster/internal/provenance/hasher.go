package provenance

import (
	"crypto/sha256"
	"encoding/binary"
	"hash"
)

// Digest is a SHA-256 hash.
type Digest = [sha256.Size]byte

// Hasher hashes a list of texts, so that no two lists give the same bytes.
type Hasher struct{ hash hash.Hash }

// NewHasher starts a list with some texts.
func NewHasher(texts ...string) Hasher {
	h := Hasher{sha256.New()}
	h.Add(texts...)
	return h
}

// Add appends texts to the list.
func (h Hasher) Add(texts ...string) {
	var buffer []byte
	for _, text := range texts {
		buffer = append(binary.AppendUvarint(buffer[:0], uint64(len(text))), text...)
		h.hash.Write(buffer)
	}
}

// Digest gives the hash of the list so far.
func (h Hasher) Digest() (sum Digest) {
	h.hash.Sum(sum[:0])
	return sum
}

// HashOf gives the hash of a list of texts.
func HashOf(texts ...string) Digest { return NewHasher(texts...).Digest() }
