package rpc

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/inflight"
)

// compressedFlag is the first byte of the prefix of a message that is compressed.
const compressedFlag = 1

var errCutShort = errors.New("the request ends in the middle of a message")

// readFailure makes sure that a broken connection is not taken for a refusal, which its caller would not retry.
func readFailure(err error) error {
	if _, explained := errors.AsType[*connect.Error](err); explained || inflight.IsBusy(err) {
		return err
	}
	return connect.NewError(connect.CodeUnknown, err)
}

// Source is the body of one call, from which an [Intake] reads messages in Connect's stead.
type Source struct {
	intake *Intake
	body   io.Reader
	// length is that of the body, or negative if it is unknown.
	length int64
	// prefixed says that each message follows a prefix. Otherwise the body is one message.
	prefixed    bool
	compression string
	codec       measuringCodec
	prefix      [prefixSize]byte
}

type sourceKey struct{}

// SourceOf gives the source of a call that [Intake.Divert] has passed on.
func SourceOf(ctx context.Context) *Source { return ctx.Value(sourceKey{}).(*Source) }

// Divert keeps a call's body for [SourceOf], and gives Connect one empty message in its place. Connect still checks the
// headers, and writes the responses and errors.
func (in *Intake) Divert(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		source := in.sourceOf(r)
		r = r.WithContext(context.WithValue(r.Context(), sourceKey{}, source))
		r.Body = http.NoBody
		if source.prefixed {
			r.Body = io.NopCloser(bytes.NewReader(make([]byte, prefixSize)))
		}
		next.ServeHTTP(w, r)
	})
}

func (in *Intake) sourceOf(r *http.Request) *Source {
	s := &Source{intake: in, body: r.Body, length: r.ContentLength, codec: binaryCodec{}}
	contentType := strings.ToLower(r.Header.Get("Content-Type"))
	encodingHeader := "Content-Encoding"
	switch {
	case strings.HasPrefix(contentType, "application/grpc"):
		s.prefixed, encodingHeader = true, "Grpc-Encoding"
	case strings.HasPrefix(contentType, "application/connect+"):
		s.prefixed, encodingHeader = true, "Connect-Content-Encoding"
	}
	if strings.Contains(contentType, "json") {
		s.codec = jsonCodec{}
	}
	if name := r.Header.Get(encodingHeader); name != "identity" {
		s.compression = name
	}
	return s
}

// Receive reads the next message of a stream, or gives [io.EOF]. The caller releases the room when it has done with the
// message.
func (s *Source) Receive(ctx context.Context, into proto.Message) (inflight.Room, error) {
	arrived, compression, err := s.readPrefixed()
	if err != nil {
		return inflight.Room{}, readFailure(err)
	}
	room, _, err := s.intake.decode(ctx, &arrived, compression, s.codec, into)
	return room, err
}

// receiveOnly reads a body that has one message, and also gives about how much memory that takes.
func (s *Source) receiveOnly(ctx context.Context, into proto.Message) (inflight.Room, int, error) {
	arrived, compression, err := s.readOnly()
	if err != nil {
		arrived.Release()
		return inflight.Room{}, 0, readFailure(err)
	}
	return s.intake.decode(ctx, &arrived, compression, s.codec, into)
}

func (s *Source) readOnly() (arrived inflight.Buffer, compression string, err error) {
	if s.prefixed {
		arrived, compression, err = s.readPrefixed()
	} else {
		arrived, err = s.readWhole()
		compression = s.compression
	}
	if errors.Is(err, io.EOF) {
		return arrived, "", malformed("the request has no message")
	} else if err != nil {
		return arrived, "", err
	}
	// Reading the end of the body also lifts its deadline.
	_, err = io.ReadFull(s.body, s.prefix[:1])
	switch {
	case errors.Is(err, io.EOF):
		return arrived, compression, nil
	case err != nil:
		return arrived, "", err
	case s.prefixed:
		return arrived, "", malformed("the request has more than one message")
	}
	return arrived, "", s.overLimit()
}

func (s *Source) readWhole() (inflight.Buffer, error) {
	arrived := inflight.Buffer{Budget: s.intake.Arriving, Most: s.intake.MaxEncoded}
	if s.length > int64(arrived.Most) {
		return arrived, s.overLimit()
	} else if s.length >= 0 {
		arrived.Most, arrived.Exact = int(s.length), true
	}
	err := arrived.Fill(s.body)
	return arrived, err
}

// readPrefixed holds no room if it fails.
func (s *Source) readPrefixed() (arrived inflight.Buffer, compression string, err error) {
	if _, err := io.ReadFull(s.body, s.prefix[:]); errors.Is(err, io.ErrUnexpectedEOF) {
		return arrived, "", errCutShort
	} else if err != nil {
		return arrived, "", err
	}
	flags, size := s.prefix[0], binary.BigEndian.Uint32(s.prefix[1:])
	switch {
	case int64(size) > int64(s.intake.MaxEncoded):
		return arrived, "", s.overLimit()
	case flags == compressedFlag && s.compression != "":
		compression = s.compression
	case flags != 0:
		return arrived, "", malformed("a message has the flags %d, which its headers do not allow", flags)
	}
	arrived = inflight.Buffer{Budget: s.intake.Arriving, Most: int(size), Exact: true}
	err = arrived.Fill(s.body)
	if err == nil && len(arrived.Bytes()) < arrived.Most {
		err = errCutShort
	}
	if err != nil {
		arrived.Release()
	}
	return arrived, compression, err
}

func (s *Source) overLimit() error {
	return tooLarge("the request is over the limit of %d MiB", s.intake.MaxEncoded>>20)
}
