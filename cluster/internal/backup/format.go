// Package backup writes a cluster's state to a file, and makes a data directory from one.
//
// # Format
//
// A backup is the line "muster backup VERSION"; the length of a [protocol.BackupHeader], in 4 little-endian bytes, and
// the header; a stream as package table writes it, compressed with zstd; and the SHA-256 of all that.
//
// Version 3 has staged files between the stream and the sum. The entry of each is its hash, its size in 8 bytes, its
// content, and a byte that is 1 if the content is right. After the entries come their length and the number of right ones,
// in 8 bytes each.
package backup

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
)

const (
	// A backup is written in the first version, which every release can restore, unless a workflow that uses a feature
	// has been stored, or it holds files.
	firstVersion        = 1
	versionWithFeatures = 2
	versionWithFiles    = 3

	firstWords  = "muster backup "
	firstLine   = firstWords + "%d\n"
	maxHeader   = 64 << 10
	pieceBytes  = 256 << 10
	windowBytes = 1 << 20
)

// Source is a store, running or not.
type Source interface {
	Snapshot(use func(view actors.View, write func(io.Writer) error) error) error
	Features() []string
}

func versionOf(source Source) int {
	if len(source.Features()) > 0 {
		return versionWithFeatures
	}
	return firstVersion
}

// Contents says what a backup holds beside the state.
type Contents struct {
	// Keys is nil for a private node. Without WithKeys, only their fingerprint is written.
	Keys     *credentials.Keys
	WithKeys bool
	// Read gives the staged files, if WithFiles is set. None may be removed until the backup has been sent.
	Read      ReadFiles
	WithFiles bool
}

// Send answers a request for a backup.
func Send(ctx context.Context, source Source, contents Contents, send func(proto.Message) error) error {
	header := &protocol.BackupHeader{Id: rand.Text(), TakenAt: timestamppb.Now()}
	if contents.Keys != nil {
		header.Authority = new(contents.Keys.Fingerprint())[:]
		if contents.WithKeys {
			header.Keys = contents.Keys.Record()
		}
	}
	sum, out := sha256.New(), bufio.NewWriterSize(&sender{ctx: ctx, send: send}, pieceBytes)
	summed := io.MultiWriter(sum, out)
	stateVersion := versionOf(source)
	version := stateVersion
	var files []storedFile
	err := source.Snapshot(func(view actors.View, write func(io.Writer) error) (err error) {
		// A workflow that cannot be read must not keep the state from being saved.
		if files, err = neededIn(view); err != nil && contents.WithFiles {
			return fmt.Errorf("cannot tell which files the workflows need: %w", err)
		}
		header.NeededFiles = int64(len(files))
		if contents.WithFiles && len(files) > 0 {
			version = versionWithFiles
		}
		return writeState(summed, version, header, write)
	})
	if err != nil {
		return err
	}
	if versionOf(source) != stateVersion {
		// The snapshot may now hold data of a newer format than the first line says, so the caller must start again.
		return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "the format of the state changed during the backup")
	}
	if version == versionWithFiles {
		if err := writeFiles(ctx, summed, files, contents.Read); err != nil {
			return err
		}
	}
	// An error can be ignored here, because out keeps its first and Flush returns it.
	_, _ = out.Write(sum.Sum(nil))
	return out.Flush()
}

func writeState(out io.Writer, version int, header *protocol.BackupHeader, write func(io.Writer) error) error {
	encoded, err := proto.Marshal(header)
	if err != nil {
		return err
	}
	head := binary.LittleEndian.AppendUint32(fmt.Appendf(nil, firstLine, version), uint32(len(encoded)))
	if _, err := out.Write(append(head, encoded...)); err != nil {
		return err
	}
	packer, err := zstd.NewWriter(out, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(windowBytes))
	if err != nil {
		return err
	}
	if err := write(packer); err != nil {
		return err
	}
	return packer.Close()
}

type sender struct {
	ctx    context.Context
	send   func(proto.Message) error
	offset int64
}

func (s *sender) Write(data []byte) (int, error) {
	for piece := range slices.Chunk(data, pieceBytes) {
		if err := s.ctx.Err(); err != nil {
			return 0, err
		}
		if err := s.send(&messages.BackupResponse{Offset: s.offset, Data: bytes.Clone(piece)}); err != nil {
			return 0, err
		}
		s.offset += int64(len(piece))
	}
	return len(data), nil
}

// reader is a backup whose header has been read. Nothing in it can be trusted until verify has succeeded.
type reader struct {
	file   *os.File
	header *protocol.BackupHeader
	// The compressed stream lies from start to end, and the entries of the files from there to filesEnd. The sum covers
	// all before summed.
	start, end, filesEnd, summed int64
	heldFiles                    int64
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
	case found > versionWithFiles:
		return nil, invalid("%s was written by a newer Muster (format %d; this one reads up to %d); upgrade Muster to restore it",
			file.Name(), found, versionWithFiles)
	case err != nil || len(rest) < 4 || int64(binary.LittleEndian.Uint32(rest)) > int64(len(rest)-4):
		return nil, damaged(file)
	}
	encoded := rest[4:][:binary.LittleEndian.Uint32(rest)]
	r := &reader{file: file, header: &protocol.BackupHeader{}, start: int64(len(line) + 1 + 4 + len(encoded)), end: info.Size() - sha256.Size}
	if proto.Unmarshal(encoded, r.header) != nil || r.end < r.start {
		return nil, damaged(file)
	}
	r.summed = r.end
	if found == versionWithFiles {
		return r, r.readTrailer()
	}
	return r, nil
}

func (r *reader) verify() error {
	sum, want := sha256.New(), make([]byte, sha256.Size)
	_, err := io.Copy(sum, io.NewSectionReader(r.file, 0, r.summed))
	_, tailErr := r.file.ReadAt(want, r.summed)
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
