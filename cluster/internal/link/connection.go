package link

import (
	"context"
	"errors"
	"io"
	"net"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
)

// connection is a worker's stream to one server.
type connection struct {
	stream[protocol.Downlink, protocol.Uplink]
	// host is where the server sees this worker.
	host string
	// remote says that the connection is over a network. paced says that the server has also offered to pace it.
	remote, paced bool
	// learn, if set, takes each roster and gives the address of the leader that it names.
	learn func(*protocol.Roster) string
	// finish says that nothing more will be sent, and abort makes blocked calls fail.
	finish, abort func()
	explain       func(error) error
}

// Receive returns the next message from the server, after passing any roster in it to learn.
func (c *connection) Receive() (*protocol.Downlink, error) {
	downlink, _, err := c.next()
	return downlink, err
}

func (c *connection) next() (downlink *protocol.Downlink, leader string, err error) {
	if downlink, err = c.stream.Receive(); err != nil {
		return nil, "", c.explain(err)
	}
	if downlink.GetRoster() != nil && c.learn != nil {
		leader = c.learn(downlink.GetRoster())
	}
	return downlink, leader, nil
}

func (c *connection) Close() { c.abort() }

// await returns once the server leads. Meanwhile it passes each leader that the server names to suggest. On an error it
// closes the connection.
func (c *connection) await(ctx context.Context, address string, suggest func(string)) error {
	stop := context.AfterFunc(ctx, c.abort)
	for answered := false; ; answered = true {
		downlink, leader, err := c.next()
		if downlink.GetAccepted() && stop() {
			c.paced = c.remote && downlink.GetPacing() != nil
			return nil
		}
		if err == nil && ctx.Err() == nil {
			suggest(leader)
			continue
		}
		stop()
		c.abort()
		switch {
		case ctx.Err() == nil:
			return err
		case answered:
			return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "the server at %s answers, but no leader does", address)
		}
		return rpc.Silent(address)
	}
}

// overNetwork dials a server. The connection that it returns has not been accepted yet.
func overNetwork(ctx context.Context, dialer *rpc.Dialer, book *rpc.AddressBook, address string) (*connection, error) {
	conn, err := dialer.DialQuiet(ctx, address)
	if err != nil {
		return nil, err
	}
	life, cancel := context.WithCancel(context.Background())
	stream := conn.OpenLink(life, maxDownlink)
	_ = stream.Send(nil) // This only sends the headers. A failure shows up in Receive.
	host, _, _ := net.SplitHostPort(conn.LocalAddr().String())
	return &connection{
		stream: stream,
		host:   host,
		remote: true,
		learn:  func(roster *protocol.Roster) string { return book.Learn(address, roster) },
		finish: func() { _ = stream.CloseRequest() },
		abort: func() {
			cancel()
			conn.Close()
			_ = stream.CloseRequest() // Cancelling alone would leave a write to a frozen peer blocked.
		},
		explain: func(err error) error {
			if errors.Is(err, io.EOF) {
				err = errors.New("it closed the link")
			}
			return rpc.FromWire(address, err)
		},
	}, nil
}

// inProcess gives a connection to this process's own server, which has yet to be accepted.
func inProcess(acceptor *Acceptor, host string) *connection {
	life, end := context.WithCancelCause(context.Background())
	mine, theirs := newPipe[protocol.Downlink, protocol.Uplink](life)
	hangUp := func() { end(io.EOF) }
	served := make(chan struct{})
	go func() {
		defer close(served)
		end(acceptor.accept(life, "this process", theirs, interrupts{hangUp, hangUp}))
	}()
	return &connection{
		stream: mine,
		host:   host,
		finish: hangUp,
		abort: func() {
			hangUp()
			<-served
		},
		explain: func(err error) error {
			return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "the link to this node's own server closed: %v", err)
		},
	}
}
