package rpc

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/messages"
)

// Serve answers one request, with any number of responses for a stream and one otherwise.
type Serve func(ctx context.Context, request proto.Message, send func(proto.Message) error) error

// Handler serves every method, to those whose token allows it.
type Handler struct {
	authenticate func(token string) (credentials.Kind, error)
	routes       map[string]route
	errors       *connect.ErrorWriter
}

type route struct {
	needs   credentials.Kind
	handler http.Handler
}

type fromServerKey struct{}

// FromServer reports whether the request being served came from another server of the cluster.
func FromServer(ctx context.Context) bool { return ctx.Value(fromServerKey{}) != nil }

// NewHandler hands [LinkPath] to link, and every other method to serve.
func NewHandler(authenticate func(token string) (credentials.Kind, error), serve Serve, link http.Handler) *Handler {
	h := &Handler{
		authenticate: authenticate,
		routes:       map[string]route{LinkPath: {credentials.Worker, link}},
		errors:       connect.NewErrorWriter(),
	}
	options := HandlerOptions(messages.MaxRequest)
	for _, service := range services() {
		for i := range service.methods.Len() {
			method := service.methods.Get(i)
			h.routes[pathOf(method)] = route{service.needs, methodHandler(method, serve, options)}
		}
	}
	return h
}

func methodHandler(method protoreflect.MethodDescriptor, serve Serve, options connect.HandlerOption) http.Handler {
	initializer := connect.WithRequestInitializer(filledWith(method.Input()))
	if method.IsStreamingServer() {
		return connect.NewServerStreamHandlerSimple(pathOf(method),
			func(ctx context.Context, request *envelope, stream *connect.ServerStream[envelope]) error {
				return ToWire(serve(ctx, request.Message, func(response proto.Message) error {
					return stream.Send(&envelope{response})
				}))
			}, options, initializer)
	}
	return connect.NewUnaryHandlerSimple(pathOf(method), func(ctx context.Context, request *envelope) (*envelope, error) {
		var only envelope
		err := serve(ctx, request.Message, func(response proto.Message) error {
			only.Message = response
			return nil
		})
		if err == nil && only.Message == nil {
			err = errors.New("the request was not answered")
		}
		return &only, ToWire(err)
	}, options, initializer)
}

// ServeHTTP checks the token before it reads any of the body.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// This is what curl -d declares when it is told nothing.
	if r.Header.Get("Content-Type") == "application/x-www-form-urlencoded" {
		r.Header.Set("Content-Type", "application/json")
	}
	kind, err := credentials.Server, error(nil)
	if credentials.IsServer(r.TLS) {
		r = r.WithContext(context.WithValue(r.Context(), fromServerKey{}, true))
	} else if kind, err = h.bearer(r); err != nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		h.refuse(w, r, connect.CodeUnauthenticated, messages.Refuse(messages.Refusal_CODE_DENIED, "%v", err))
		return
	}
	route, known := h.routes[r.URL.Path]
	if !known {
		h.refuse(w, r, connect.CodeUnimplemented, messages.Refuse(messages.Refusal_CODE_INVALID,
			"this server has no such method: it may be older than the client; a path looks like /muster.v1.Muster/ListWorkflows"))
	} else if err := kind.Permit(route.needs); err != nil {
		h.refuse(w, r, connect.CodePermissionDenied, messages.Refuse(messages.Refusal_CODE_DENIED, "%v", err))
	} else {
		route.handler.ServeHTTP(w, r)
	}
}

func (h *Handler) bearer(r *http.Request) (credentials.Kind, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return "", errors.New(`no token was given; send the content of client.token as "Authorization: Bearer TOKEN"`)
	}
	return h.authenticate(token)
}

func (h *Handler) refuse(w http.ResponseWriter, r *http.Request, code connect.Code, refusal *messages.Refusal) {
	// HTTP/1 reads on into an unread body, which would let anyone hold a connection by never sending it.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Second))
	_ = h.errors.Write(w, r, withDetail(code, refusal)) // fails only if the caller has gone
}
