// Package backup writes a cluster's state to a file, and makes a data directory from one.
//
// # Format
//
// A backup is the line "muster backup VERSION"; the length of a [protocol.BackupHeader], in 4 little-endian bytes, and
// the header; a stream as package table writes it, compressed with zstd; and the SHA-256 of all that.
package backup

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
)

const (
	// A backup is written in the first version, which every release can restore, unless a workflow that uses a feature
	// has been stored.
	firstVersion        = 1
	versionWithFeatures = 2

	firstWords  = "muster backup "
	firstLine   = firstWords + "%d\n"
	maxHeader   = 64 << 10
	pieceBytes  = 256 << 10
	windowBytes = 1 << 20
)

// Source is a store, running or not.
type Source interface {
	WriteSnapshot(w io.Writer) error
	Features() []string
}

func versionOf(source Source) int {
	if len(source.Features()) > 0 {
		return versionWithFeatures
	}
	return firstVersion
}

// Send answers a request for a backup. The keys are nil for a private node.
func Send(source Source, keys *credentials.Keys, withKeys bool, send func(proto.Message) error) error {
	header := &protocol.BackupHeader{Id: rand.Text(), TakenAt: timestamppb.Now()}
	if keys != nil {
		header.Authority = new(keys.Fingerprint())[:]
		if withKeys {
			header.Keys = keys.Record()
		}
	}
	encoded, err := proto.Marshal(header)
	if err != nil {
		return err
	}
	version := versionOf(source)
	// Write errors can be ignored here, because out keeps its first error and Flush returns it.
	sum, out := sha256.New(), bufio.NewWriterSize(&sender{send: send}, pieceBytes)
	summed := io.MultiWriter(sum, out)
	_, _ = summed.Write(append(binary.LittleEndian.AppendUint32(fmt.Appendf(nil, firstLine, version), uint32(len(encoded))), encoded...))
	packer, err := zstd.NewWriter(summed, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(windowBytes))
	if err != nil {
		return err
	}
	if err := source.WriteSnapshot(packer); err != nil {
		return err
	}
	if err := packer.Close(); err != nil {
		return err
	}
	if versionOf(source) != version {
		// The snapshot may now hold data of a newer format than the first line says, so the caller must start again.
		return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "the format of the state changed during the backup")
	}
	_, _ = out.Write(sum.Sum(nil))
	return out.Flush()
}

type sender struct {
	send   func(proto.Message) error
	offset int64
}

func (s *sender) Write(data []byte) (int, error) {
	if err := s.send(&messages.BackupResponse{Offset: s.offset, Data: bytes.Clone(data)}); err != nil {
		return 0, err
	}
	s.offset += int64(len(data))
	return len(data), nil
}

// reader is a backup whose header has been read. Nothing in it can be trusted until verify has succeeded.
type reader struct {
	file   *os.File
	header *protocol.BackupHeader
	// The compressed stream lies from start to end.
	start, end int64
}

func invalid(format string, args ...any) error {
	return messages.Refuse(messages.Refusal_CODE_INVALID, format, args...)
}

func damaged(file *os.File) error {
	return invalid("the backup %s is cut short or damaged; copy it again, or use another", file.Name())
}

func newReader(file *os.File) (*reader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, invalid("%s is not a plain file; give one that `muster backup` wrote", file.Name())
	}
	head, err := io.ReadAll(io.NewSectionReader(file, 0, maxHeader))
	if err != nil {
		return nil, err
	}
	line, rest, _ := bytes.Cut(head, []byte("\n"))
	var found int
	_, err = fmt.Sscanf(string(line)+"\n", firstLine, &found)
	switch {
	case !strings.HasPrefix(string(line), firstWords):
		return nil, invalid("%s is not a Muster backup; give a file that `muster backup` wrote", file.Name())
	case found > versionWithFeatures:
		return nil, invalid("%s was written by a newer Muster (format %d; this one reads up to %d); upgrade Muster to restore it",
			file.Name(), found, versionWithFeatures)
	case err != nil || len(rest) < 4 || int64(binary.LittleEndian.Uint32(rest)) > int64(len(rest)-4):
		return nil, damaged(file)
	}
	encoded := rest[4:][:binary.LittleEndian.Uint32(rest)]
	r := &reader{file: file, header: &protocol.BackupHeader{}, start: int64(len(line) + 1 + 4 + len(encoded)), end: info.Size() - sha256.Size}
	if proto.Unmarshal(encoded, r.header) != nil || r.end < r.start {
		return nil, damaged(file)
	}
	return r, nil
}

func (r *reader) verify() error {
	sum, want := sha256.New(), make([]byte, sha256.Size)
	_, err := io.Copy(sum, io.NewSectionReader(r.file, 0, r.end))
	_, tailErr := r.file.ReadAt(want, r.end)
	if err := errors.Join(err, tailErr); err != nil {
		return err
	}
	if !bytes.Equal(sum.Sum(nil), want) {
		return damaged(r.file)
	}
	return nil
}

// state returns the decompressed snapshot, which the caller must close.
func (r *reader) state() (*zstd.Decoder, error) {
	return zstd.NewReader(io.NewSectionReader(r.file, r.start, r.end-r.start), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(windowBytes))
}
