package ownersocket

import (
	"context"
	"net"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/rpc"
)

const dialTimeout = 2 * time.Second

// Caller calls the node of one directory, and dials again when its connection has broken.
type Caller struct {
	dir  string
	mu   sync.Mutex
	conn *rpc.Conn
}

// NewCaller dials nothing yet.
func NewCaller(dir string) *Caller { return &Caller{dir: dir} }

// Try makes one try at a call.
func (c *Caller) Try(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
	conn, err := c.connection(ctx)
	if err != nil {
		return err
	}
	return conn.Do(ctx, request, receive)
}

func (c *Caller) connection(ctx context.Context) (conn *rpc.Conn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil && !c.conn.Broken() {
		return c.conn, nil
	}
	c.hangUp()
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := dial(ctx, folderOf(c.dir))
	if err != nil {
		return nil, &rpc.Unreachable{Failures: []rpc.Failure{{Address: c.dir, Cause: err}}}
	}
	c.conn, err = rpc.OverTrusted(ctx, socket, c.dir)
	return c.conn, err
}

func dial(ctx context.Context, folder string) (net.Conn, error) {
	address, release, err := addressIn(folder)
	if err != nil {
		return nil, err
	}
	defer release()
	return new(net.Dialer).DialContext(ctx, "unix", address)
}

// Close ends the connection, if there is one.
func (c *Caller) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hangUp()
}

func (c *Caller) hangUp() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}
