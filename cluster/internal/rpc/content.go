package rpc

import (
	"cmp"
	"context"
	"math"
	"net/http"

	"connectrpc.com/connect"
	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/inflight"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	// maxContentRequest is the most bytes in a request to send or read files. It leaves room for base64, in JSON.
	maxContentRequest = 2 * messages.MaxPieceBytes
	// maxContentInFlight is the most content that a server is being sent at one time, and also the most that it is sending.
	// A byte of it takes about four in memory: it is there both encoded and decoded, and the collector lets the heap double.
	maxContentInFlight = 16 << 20
	// smallRequest is the most bytes in a request that is let in however much else is on its way.
	smallRequest = 64 << 10
)

// contentLimits is more than the content that may be arriving needs. It bounds the requests that carry none.
var contentLimits = inflight.Limits{Medium: 4 * maxContentInFlight, Large: 4 * maxContentInFlight}

// holdsContent reports whether a message has pieces of files, in itself or in a request that it wraps.
func holdsContent(message protoreflect.MessageDescriptor) bool {
	if message == (*messages.FilePiece)(nil).ProtoReflect().Descriptor() {
		return true
	}
	// Those of the API that hold pieces are defined elsewhere, which spares a start the walk through all the others.
	if message.ParentFile() == messages.File_muster_v1_api_proto {
		return false
	}
	for _, field := range fieldsWithMessages(message) {
		if holdsContent(field.Message()) {
			return true
		}
	}
	return false
}

func carriesContent(method protoreflect.MethodDescriptor) bool {
	return !method.IsStreamingServer() && (holdsContent(method.Input()) || holdsContent(method.Output()))
}

func isForStaging(method protoreflect.MethodDescriptor) bool {
	return carriesContent(method) || method.ParentFile() == wire.File_muster_v1_staging_proto
}

// uncompressed is for content. Large files are mostly compressed already, and trying would take longer than a fast network does.
func uncompressed() connect.Option { return connect.WithCompressMinBytes(math.MaxInt) }

func contentOptions(method protoreflect.MethodDescriptor) connect.ClientOption {
	if carriesContent(method) {
		return uncompressed()
	}
	return connect.WithClientOptions()
}

// contentHandlers makes the handlers of the methods that carry content, and bounds the memory that they take together.
type contentHandlers struct {
	options            connect.HandlerOption
	budgets            budgets
	arriving, outgoing *semaphore.Weighted
}

func newContentHandlers() contentHandlers {
	return contentHandlers{
		options:  connect.WithHandlerOptions(HandlerOptions(), uncompressed()),
		budgets:  budgets{intake: NewIntake("requests for files", maxContentRequest, 2*maxContentRequest, contentLimits)},
		arriving: semaphore.NewWeighted(maxContentInFlight),
		outgoing: semaphore.NewWeighted(maxContentInFlight),
	}
}

func (c contentHandlers) handler(method protoreflect.MethodDescriptor, serve Serve, needs credentials.Kind, h *Handler) http.Handler {
	switch {
	case needs == credentials.Server:
		return c.budgets.unbounded().handler(method, serve, c.options)
	case holdsContent(method.Input()):
		return c.boundArriving(c.budgets.handler(method, serve, c.options), h)
	}
	return c.budgets.handler(method, c.awaitRoom(serve), c.options)
}

// boundArriving refuses a request for which there is no room. It cannot wait, because its unread body would use up the
// window of its connection, and so hold up the requests for whose room it waited.
func (c contentHandlers) boundArriving(next http.Handler, h *Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size := min(r.ContentLength, maxContentRequest)
		if size < 0 || r.Header.Get("Content-Encoding") != "" {
			size = maxContentRequest
		}
		if size > smallRequest {
			if !c.arriving.TryAcquire(size) {
				h.refuse(w, r, connect.CodeUnavailable, inflight.Busy("%d MiB of files on their way to it", maxContentInFlight>>20))
				return
			}
			defer c.arriving.Release(size)
		}
		next.ServeHTTP(w, r)
	})
}

func (c contentHandlers) awaitRoom(serve Serve) Serve {
	return func(ctx context.Context, request proto.Message, send func(proto.Message) error) error {
		read, _ := request.(*messages.ReadFilesRequest)
		if forJob, ok := request.(*wire.ReadJobFilesRequest); ok {
			read = forJob.GetRead()
		}
		size := int64(min(cmp.Or(max(read.GetMaxBytes(), 0), messages.MaxPieceBytes), messages.MaxPieceBytes))
		if err := c.outgoing.Acquire(ctx, size); err != nil {
			return err
		}
		keepUntilWritten(ctx, func() { c.outgoing.Release(size) })
		return serve(ctx, request, send)
	}
}
