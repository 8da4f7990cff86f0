package rpc

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/messages"
)

// Serve answers one request, with any number of responses for a stream and one otherwise.
type Serve func(ctx context.Context, request proto.Message, send func(proto.Message) error) error

// Admit checks a token.
type Admit func(ctx context.Context, token string) (credentials.Pass, error)

// Handler serves every method, to those whose token allows it.
type Handler struct {
	admit  Admit
	routes map[string]route
	errors *connect.ErrorWriter
}

type route struct {
	needs   credentials.Kind
	handler http.Handler
	// streams says that a call may last a long time, and so must be ended when its token is replaced.
	streams bool
}

type fromServerKey struct{}

// FromServer reports whether the request being served came from another server of the cluster.
func FromServer(ctx context.Context) bool { return ctx.Value(fromServerKey{}) != nil }

// NewHandler hands [LinkPath] to link, and every other method to serve.
func NewHandler(admit Admit, serve Serve, link http.Handler) *Handler {
	h := &Handler{
		admit:  admit,
		routes: map[string]route{LinkPath: {credentials.Worker, link, true}},
		errors: connect.NewErrorWriter(),
	}
	options, api, content := HandlerOptions(), newAPIBudgets(), newContentHandlers()
	for _, service := range services() {
		for i := range service.methods.Len() {
			method := service.methods.Get(i)
			var handler http.Handler
			switch {
			case carriesContent(method):
				handler = paced(content.handler(method, serve, service.needs, h), contentFrameSize)
			case service.needs == credentials.Server:
				handler = paced(api.unbounded().handler(method, serve, options), stride)
			default:
				handler = paced(api.handler(method, serve, options), stride)
			}
			if !method.IsStreamingServer() {
				handler = reportingMovement(handler)
			}
			h.routes[pathOf(method)] = route{service.needs, handler, method.IsStreamingServer()}
		}
	}
	return h
}

// NewTrustedHandler serves callers who need no token, and gives them what a client's token would.
func NewTrustedHandler(serve Serve) http.Handler {
	asClient := func(context.Context, string) (credentials.Pass, error) {
		return credentials.Pass{Kind: credentials.Client, Life: context.Background()}, nil
	}
	handler := NewHandler(asClient, serve, http.NotFoundHandler())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", "Bearer owner")
		handler.ServeHTTP(w, r)
	})
}

// Omit makes the handler refuse the methods with these names, as a server of an older release does. Call it before the
// handler serves.
func (h *Handler) Omit(methods []string) {
	maps.DeleteFunc(h.routes, func(at string, _ route) bool { return slices.Contains(methods, path.Base(at)) })
}

// paced holds the caller of a method to a [pace]. Calls from other servers are exempt, because a server that forwards a
// call paces its own caller.
func paced(next http.Handler, stride int) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !FromServer(r.Context()) {
			p := &pace{controller: http.NewResponseController(w)}
			r = r.WithContext(context.WithValue(r.Context(), paceKey{}, p))
			w, r.Body = pacedWriter{w, p, stride}, p.hold(r)
		}
		next.ServeHTTP(w, r)
	})
}

// ServeHTTP checks the token before it reads any of the body.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// This is the content type that curl -d sends by default, so treat it as JSON.
	if r.Header.Get("Content-Type") == "application/x-www-form-urlencoded" {
		r.Header.Set("Content-Type", "application/json")
	}
	route, known := h.routes[r.URL.Path]
	ctx, kind, fromServer := r.Context(), credentials.Server, credentials.IsServer(r.TLS)
	if fromServer {
		ctx = context.WithValue(ctx, fromServerKey{}, true)
	}
	// A server that passes a request on sends its caller's token along.
	if header := r.Header.Get("Authorization"); !fromServer || header != "" {
		token, pass, err := h.bearer(ctx, header)
		if err != nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			if !fromServer {
				w.Header().Set("Connection", "close")
			}
			h.refuse(w, r, connect.CodeUnauthenticated, messages.Refuse(messages.Refusal_CODE_DENIED, "%v", err))
			return
		}
		ctx = OnBehalfOf(ctx, token, pass.Kind)
		if !fromServer {
			kind = pass.Kind
		}
		if route.streams {
			var release func()
			ctx, release = untilReplaced(ctx, pass)
			defer release()
		}
	}
	if !known {
		h.refuse(w, r, connect.CodeUnimplemented, messages.Refuse(messages.Refusal_CODE_INVALID,
			"this server has no such method: it may be older than the client; a path looks like /muster.v1.Muster/ListWorkflows"))
	} else if err := kind.Permit(route.needs); err != nil {
		h.refuse(w, r, connect.CodePermissionDenied, messages.Refuse(messages.Refusal_CODE_DENIED, "%v", err))
	} else {
		route.handler.ServeHTTP(w, r.WithContext(ctx))
	}
}

func (h *Handler) bearer(ctx context.Context, header string) (token string, pass credentials.Pass, err error) {
	scheme, token, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return "", pass, errors.New(`no token was given; send the content of client.token as "Authorization: Bearer TOKEN"`)
	}
	pass, err = h.admit(ctx, token)
	return token, pass, err
}

func (h *Handler) refuse(w http.ResponseWriter, r *http.Request, code connect.Code, refusal *messages.Refusal) {
	// Set a deadline, because the HTTP/1 server drains an unread body. Anyone could otherwise hold a connection open by
	// never sending it.
	p := pace{controller: http.NewResponseController(w)}
	_ = p.controller.SetReadDeadline(time.Now().Add(time.Second))
	p.expectRead()
	_ = h.errors.Write(w, r, withDetail(code, refusal)) // fails only if the caller has gone
}
