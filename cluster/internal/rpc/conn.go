package rpc

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/network"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
)

const (
	// maxExcuses is how many times a stalled call has its timeout extended because its connection is busy with other
	// calls.
	maxExcuses = 10

	// origin is a placeholder host for request URLs. It can be the same for every server, because a Conn is already
	// bound to one.
	origin = "https://muster"
)

var silentServer = Silence{PingAfter: 2 * time.Second, GiveUpAfter: 3 * time.Second}

// Dialer opens connections to the servers of one cluster.
type Dialer struct {
	network network.Network
	tls     *tls.Config
	token   string
	options connect.ClientOption
	// forContent says that its connections accept large frames.
	forContent bool
}

// TokenDialer makes a dialer that presents a token.
func TokenDialer(token credentials.Token) *Dialer {
	return &Dialer{network: network.TCP{}, tls: token.Authority.ClientTLS(), token: token.Text(), options: clientOptions()}
}

// ServerDialer makes a dialer that presents a server's certificate.
func ServerDialer(config *tls.Config) *Dialer {
	return &Dialer{network: network.TCP{}, tls: config, options: clientOptions()}
}

// Over gives a dialer like this one that uses another network.
func (d *Dialer) Over(other network.Network) *Dialer {
	copied := *d
	copied.network = other
	return &copied
}

// ForContent gives a dialer like this one whose connections fetch files more cheaply. It is only for methods that the first
// release lacks, since such a server would fill the large frames with anything.
func (d *Dialer) ForContent() *Dialer {
	copied := *d
	copied.forContent = true
	return &copied
}

// Conn is one HTTP/2 connection to one server. It carries any number of calls at once.
type Conn struct {
	address string
	dialer  *Dialer
	socket  *WatchedConn
	http    *http.ClientConn

	mu      sync.Mutex
	clients map[protoreflect.MethodDescriptor]*connect.Client[envelope, envelope]
}

// Dial connects to a server, and closes the connection if the server falls silent. The context bounds only the
// dialling. An error is an [*Unreachable].
func (d *Dialer) Dial(ctx context.Context, address string) (*Conn, error) {
	settings := silentServer.HTTP2()
	if d.forContent {
		settings.MaxReadFrameSize = contentFrameSize
	}
	conn, err := d.dial(ctx, address, settings)
	if err == nil {
		conn.socket.CloseOn(silentServer)
	}
	return conn, err
}

// DialQuiet is Dial without the pings, for a caller that has heartbeats of its own.
func (d *Dialer) DialQuiet(ctx context.Context, address string) (*Conn, error) {
	return d.dial(ctx, address, nil)
}

func (d *Dialer) dial(ctx context.Context, address string, pings *http.HTTP2Config) (*Conn, error) {
	raw, err := d.network.Dial(ctx, address)
	if err != nil {
		return nil, dialFailure(ctx, address, err)
	}
	NoteMovement(ctx)
	socket := Watch(raw)
	transport := &http.Transport{
		DialContext:        func(context.Context, string, string) (net.Conn, error) { return socket, nil },
		TLSClientConfig:    d.tls.Clone(),
		Protocols:          new(http.Protocols),
		HTTP2:              pings,
		DisableCompression: true,
	}
	transport.Protocols.SetHTTP2(true)
	conn, err := transport.NewClientConn(ctx, "https", address)
	if err != nil {
		_ = socket.Close()
		return nil, dialFailure(ctx, address, err)
	}
	NoteMovement(ctx)
	return newConn(address, d, socket, conn), nil
}

// OverTrusted makes a connection of a socket that needs neither TLS nor a token, because only its owner can open it.
func OverTrusted(ctx context.Context, raw net.Conn, address string) (*Conn, error) {
	socket := Watch(raw)
	transport := &http.Transport{
		DialContext:        func(context.Context, string, string) (net.Conn, error) { return socket, nil },
		Protocols:          new(http.Protocols),
		HTTP2:              silentServer.HTTP2(),
		DisableCompression: true,
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	conn, err := transport.NewClientConn(ctx, "http", "muster:80")
	if err != nil {
		_ = socket.Close()
		return nil, dialFailure(ctx, address, err)
	}
	socket.CloseOn(silentServer)
	return newConn(address, &Dialer{options: clientOptions()}, socket, conn), nil
}

func newConn(address string, dialer *Dialer, socket *WatchedConn, conn *http.ClientConn) *Conn {
	clients := map[protoreflect.MethodDescriptor]*connect.Client[envelope, envelope]{}
	return &Conn{address: address, dialer: dialer, socket: socket, http: conn, clients: clients}
}

func dialFailure(ctx context.Context, address string, err error) error {
	if ctx.Err() != nil {
		return Silent(address)
	}
	return unreachable(address, err)
}

// Address is the address that was dialled.
func (c *Conn) Address() string { return c.address }

// LocalAddr is this end of the connection.
func (c *Conn) LocalAddr() net.Addr { return c.socket.LocalAddr() }

// Broken reports whether the connection can carry no more calls.
func (c *Conn) Broken() bool { return c.http.Err() != nil }

// Close ends every call on the connection at once, even if the server is frozen.
func (c *Conn) Close() {
	_ = c.socket.Close() // Close the socket first, because closing TLS writes to it and could block.
	_ = c.http.Close()
}

// sender adapts a Conn to the HTTP client interface that Connect needs.
type sender struct{ *Conn }

func (s sender) Do(request *http.Request) (*http.Response, error) {
	if token := cmp.Or(s.dialer.token, callerOf(request.Context()).token); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if request.URL.Path == LinkPath {
		request.Body = &joinedPrefixes{ReadCloser: request.Body}
	}
	if observer := observerOf(request.Context()); observer != nil {
		return observedRoundTrip(s.http, request, observer)
	}
	return s.http.RoundTrip(request)
}

// OpenLink starts the stream of a worker's link.
func (c *Conn) OpenLink(ctx context.Context, readLimit int) *connect.BidiStreamForClient[protocol.Uplink, protocol.Downlink] {
	return connect.NewClient[protocol.Uplink, protocol.Downlink](
		sender{c}, origin+LinkPath, c.dialer.options, connect.WithReadMaxBytes(readLimit)).CallBidiStream(ctx)
}

func (c *Conn) client(method protoreflect.MethodDescriptor) *connect.Client[envelope, envelope] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clients[method] == nil {
		c.clients[method] = connect.NewClient[envelope, envelope](sender{c}, origin+pathOf(method),
			c.dialer.options, contentOptions(method), connect.WithResponseInitializer(filledWith(method.Output())))
	}
	return c.clients[method]
}

// Do makes one try at a call. An error is the context's, receive's, a [*messages.Refusal] or an [*Unreachable].
func (c *Conn) Do(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
	request = guarded(request)
	method, err := methodOf(request)
	if err != nil {
		return err
	}
	size := proto.Size(request)
	if size > messages.MaxRequest {
		return messages.Refuse(messages.Refusal_CODE_INVALID,
			"the request has %d MiB, over the limit of %d MiB; upload its tables first", size>>20, messages.MaxRequest>>20)
	}
	if method.IsStreamingServer() {
		return c.stream(ctx, method, request, receive)
	}
	// A large request that has left may still have to be passed on and replicated, which cannot be seen from here.
	limit := Allowance(size)
	try, cancel := whileMoving(ctx, limit, c.crowded())
	defer cancel()
	response, err := c.client(method).CallUnary(try, connect.NewRequest(&envelope{request}))
	switch {
	case err == nil:
		return receive(response.Msg.Message)
	case connect.CodeOf(err) == connect.CodeUnimplemented:
		return refuseUnknownMethod(c.address, method, request)
	case try.Err() != nil:
		err = fmt.Errorf("no answer within %v", limit)
	}
	return c.failure(ctx, err)
}

// crowded gives a function that reports whether the connection has been busy since it was last asked, so that a call
// may have been waiting for its turn. It does so only maxExcuses times, or a call that hangs might never fail.
func (c *Conn) crowded() func() bool {
	carried, excuses := c.socket.carried.Load(), 0
	return func() bool {
		before := carried
		carried = c.socket.carried.Load()
		excuses++
		return excuses <= maxExcuses && transferTime(int(carried-before)) >= callTimeout/2
	}
}

func (c *Conn) stream(ctx context.Context, method protoreflect.MethodDescriptor, request proto.Message, receive func(proto.Message) error) error {
	try, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.client(method).CallServerStream(try, connect.NewRequest(&envelope{request}))
	if err != nil {
		return c.failure(ctx, err)
	}
	defer func() {
		cancel() // Cancel first, so that Close does not wait for the server.
		_ = stream.Close()
	}()
	for stream.Receive() {
		if err := receive(stream.Msg().Message); err != nil {
			return err
		}
	}
	return c.failure(ctx, stream.Err())
}

func (c *Conn) failure(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return FromWire(c.address, err)
}
