package credentials

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/cluster/internal/protocol"
)

// A rotated secret consists of its rotation number followed by a MAC of that number under the authority's key. So the
// numbers can be replicated and backed up without revealing a secret, and a server that missed a rotation can tell the
// new token from a forgery.
const numberSize = 8

// ParseKind reads the name of a kind of token.
func ParseKind(name string) (Kind, error) {
	if !slices.Contains(kinds(), Kind(name)) {
		return "", fmt.Errorf("%.40q is not a kind of token; it must be client, worker or server", name)
	}
	return Kind(name), nil
}

func numberOf(rotations *protocol.Rotations, kind Kind) uint64 {
	switch kind {
	case Client:
		return rotations.GetClient()
	case Worker:
		return rotations.GetWorker()
	default:
		return rotations.GetServer()
	}
}

func rotationOf(kind Kind, number uint64) *protocol.Rotations {
	switch kind {
	case Client:
		return &protocol.Rotations{Client: number}
	case Worker:
		return &protocol.Rotations{Worker: number}
	default:
		return &protocol.Rotations{Server: number}
	}
}

func (k *Keys) derive(kind Kind, number uint64) []byte {
	secret := binary.BigEndian.AppendUint64(nil, number)
	mac := hmac.New(sha256.New, k.record.GetPrivateKey())
	_, _ = fmt.Fprintf(mac, "%s/%s/%d", tokenFormat, kind, number) // never fails
	return mac.Sum(secret)[:secretSize]
}

// Rotations says which tokens are current. The caller must not change it.
func (k *Keys) Rotations() *protocol.Rotations { return k.record.GetRotations() }

// With returns keys that have, for each kind of token, the later of k's rotation and the one in rotations. It returns k
// itself if nothing in rotations is later.
func (k *Keys) With(rotations *protocol.Rotations) *Keys {
	known := k.Rotations()
	if !slices.ContainsFunc(kinds(), func(kind Kind) bool { return numberOf(rotations, kind) > numberOf(known, kind) }) {
		return k
	}
	next := *k
	next.record = k.Record()
	next.record.Rotations = &protocol.Rotations{
		Client: max(known.GetClient(), rotations.GetClient()),
		Worker: max(known.GetWorker(), rotations.GetWorker()),
		Server: max(known.GetServer(), rotations.GetServer()),
	}
	return &next
}

// Rotate gives the keys with a new token of one kind. Its number comes from the clock, so that a cluster that was
// restored from an older backup does not make a token that it has made before.
func (k *Keys) Rotate(kind Kind, now time.Time) *Keys {
	return k.With(rotationOf(kind, max(numberOf(k.Rotations(), kind)+1, uint64(max(0, now.UnixMicro())))))
}

// ProvedBy returns the rotation that produced a token, or nil if this cluster's keys did not produce it.
func (k *Keys) ProvedBy(text string) *protocol.Rotations {
	token, err := ParseToken(text)
	number := binary.BigEndian.Uint64(token.secret[:numberSize])
	if err != nil || !hmac.Equal(token.secret[:], k.derive(token.Kind, number)) {
		return nil
	}
	return rotationOf(token.Kind, number)
}

// Restored gives the keys for the servers of a cluster that was restored into this epoch. The tokens stay the same.
func (k *Keys) Restored(epoch uint64) *Keys {
	next := *k
	next.record = k.Record()
	next.record.RestoredEpoch = epoch
	return &next
}
