package cluster_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// slowTest is for what takes minutes or gigabytes.
func slowTest(t *testing.T) {
	if os.Getenv("MUSTER_FAULTS") == "" {
		t.Skip("set MUSTER_FAULTS")
	}
}

// stallers are callers of one server that stop half way.
type stallers struct {
	*testing.T
	server node
	// client has so small a window that a response which is not read soon blocks the server.
	client outsider
	// noisy is a workflow with a large result and a large log.
	noisy   int64
	attempt *messages.Attempt
}

func newStallers(t *testing.T) stallers {
	config := serverConfig()
	config.MetricsListen, config.NoWorker, config.Worker = "127.0.0.1:0", false, smallWorker("w")
	s := stallers{T: t, server: open(t, config)}
	s.client = newOutsider(t, s.server, s.server.token(t, "client"), true)
	transport := s.client.Transport.(*http.Transport)
	transport.HTTP2, transport.DisableCompression = &http.HTTP2Config{MaxReceiveBufferPerStream: 16 << 10}, true
	noise := shell("head -c 1000000 /dev/urandom")
	noise.Capture = true
	s.noisy, s.attempt = run(t, s.server, noise)
	return s
}

// dial sends some bytes and no more, over TLS unless the configuration is nil.
func (s stallers) dial(address string, config *tls.Config, start string) net.Conn {
	socket, err := new(net.Dialer).DialContext(testContext(s.T), "tcp", address)
	require.NoError(s, err)
	s.Cleanup(func() { _ = socket.Close() })
	require.NoError(s, socket.SetDeadline(time.Now().Add(2*hangLimit)))
	conn := socket
	if config != nil {
		config = config.Clone()
		config.ServerName = "127.0.0.1"
		conn = tls.Client(socket, config)
	}
	_, err = io.WriteString(conn, start)
	require.NoError(s, err)
	return conn
}

// unfinished gives connections on which a request never ends.
func (s stallers) unfinished() map[string]net.Conn {
	const head = "POST " + service + "Submit HTTP/1.1\r\nHost: muster\r\nContent-Type: application/json\r\nContent-Length: 99\r\n"
	port, secure := s.server.Addr(), s.client.tls
	return map[string]net.Conn{
		"silence":              s.dial(port, nil, ""),
		"a handshake":          s.dial(port, nil, "\x16\x03\x01\x02\x00"),
		"headers":              s.dial(port, secure, head),
		"a body with no token": s.dial(port, secure, head+"\r\n{"),
		"a body":               s.dial(port, secure, head+"Authorization: Bearer "+s.client.token+"\r\n\r\n{"),
		"a scrape":             s.dial(s.server.MetricsAddr(), nil, "GET /metrics HTTP/1.1\r\n"),
	}
}

// stream gives a response that has begun, unread.
func (s stallers) stream(method string, request proto.Message) io.Reader {
	encoded, err := proto.Marshal(request)
	require.NoError(s, err)
	body := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(encoded))), encoded...)
	post, err := http.NewRequestWithContext(s.Context(), http.MethodPost, s.client.base+service+method, bytes.NewReader(body))
	require.NoError(s, err)
	post.Header.Set("Content-Type", "application/connect+proto")
	response, err := s.client.Do(post)
	require.NoError(s, err)
	s.Cleanup(func() { _ = response.Body.Close() })
	return response.Body
}

func (s stallers) unread() map[string]io.Reader {
	return map[string]io.Reader{
		"a watch":  s.stream("Watch", &messages.WatchRequest{Workflow: ref(s.noisy), WithJobs: true, WithResults: true}),
		"a log":    s.stream("ReadLog", &messages.ReadLogRequest{Workflow: s.noisy, Attempt: s.attempt.Id}),
		"a backup": s.stream("Backup", &messages.BackupRequest{}),
	}
}

// deafWorker goes on with heartbeats that have long answers, and reads none. The channel closes with its link.
func (s stallers) deafWorker() <-chan struct{} {
	worker := s.client
	worker.token = newOutsider(s.T, s.server, s.server.token(s.T, "worker"), true).token
	ctx, cancel := context.WithCancel(s.Context())
	link := connect.NewClient[protocol.Uplink, protocol.Downlink](worker, worker.base+rpc.LinkPath).CallBidiStream(ctx)
	beat := &wire.Heartbeat{Held: make([]*wire.Held, 2000)}
	frame := &wire.WorkerFrame{Session: 1, Body: &wire.WorkerFrame_Hello{Hello: &wire.Hello{Info: &messages.WorkerInfo{Name: "deaf", Slots: 1}}}}
	closed := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() {
		defer close(closed)
		for ; link.Send(&protocol.Uplink{Frames: []*wire.WorkerFrame{frame}}) == nil; <-time.After(100 * time.Millisecond) {
			frame = &wire.WorkerFrame{Session: 1, Body: &wire.WorkerFrame_Heartbeat{Heartbeat: beat}}
		}
	})
	s.Cleanup(func() {
		cancel()
		beating.Wait()
		_, _ = link.CloseRequest(), link.CloseResponse()
	})
	return closed
}

func (s stallers) requireOthersServed() {
	remote := s.server.connect(s.T)
	id, attempt := run(s.T, remote, shell("echo served"))
	require.Equal(s, "served\n", stdoutOf(s.T, remote, id, attempt))
	require.Len(s, stdoutOf(s.T, remote, s.noisy, s.attempt), 1_000_000)
	require.NoError(s, messages.Stream(testContext(s.T), remote, &messages.BackupRequest{}, func(*messages.BackupResponse) error { return nil }))
	status, _ := s.server.fetch(s.T, "/readyz")
	require.Equal(s, http.StatusOK, status)
}

func TestStalledCallersHoldUpNeitherOthersNorClose(t *testing.T) {
	t.Parallel()
	s := newStallers(t)
	s.unfinished()
	s.unread()
	s.stream("Events", &messages.EventsRequest{})
	s.deafWorker()
	call(t, s.server, &messages.UploadRequest{Id: "abandoned", Values: []string{"a"}})
	s.requireOthersServed()
	require.NoError(t, s.server.Close())
}

func TestStalledCallersAreCutOff(t *testing.T) {
	slowTest(t)
	t.Parallel()
	s := newStallers(t)
	unread, deaf := s.unread(), s.deafWorker()
	s.requireOthersServed()
	for what, conn := range s.unfinished() {
		_, err := io.ReadAll(conn)
		assert.NotErrorIs(t, err, os.ErrDeadlineExceeded, what)
	}
	<-deaf
	// The watch's one response is large, and has the longest.
	_, _ = io.ReadAll(s.unfinished()["a body"])
	for what, response := range unread {
		_, err := io.ReadAll(response)
		assert.Error(t, err, what)
	}
	s.requireOthersServed()
}

func TestACrowdOfIdleConnectionsKeepsNobodyOut(t *testing.T) {
	slowTest(t)
	s := newStallers(t)
	events := s.stream("Events", &messages.EventsRequest{})
	for address, limit := range map[string]int{s.server.Addr(): 4096, s.server.MetricsAddr(): 256} {
		var crowd []net.Conn
		for range limit + 1 {
			crowd = append(crowd, s.dial(address, nil, ""))
		}
		_, err := crowd[0].Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF, "the first of %d", limit+1)
	}
	s.requireOthersServed()
	_, err := io.ReadFull(events, make([]byte, 20))
	require.NoError(t, err, "the oldest connection of all has shown a token")
}
