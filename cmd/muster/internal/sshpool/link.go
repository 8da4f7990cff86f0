package sshpool

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

// protocol names what the two ends say to each other. A host's own muster may be of another release, so a change that it
// would misread needs a new name.
const protocol = "muster-ssh-1"

const (
	// Each end sends something at every beat, and gives the other up after silentBeats without a byte. Once the pool is
	// stopping, someone is waiting for it, and partingBeats are enough.
	beat         = time.Second
	silentBeats  = 20
	partingBeats = 3
	// streamWindow is twice the window of an ssh session, so that it is never what limits a transfer.
	streamWindow = 4 << 20
	maxStreams   = 64
	maxLine      = 64 << 10
)

// order is a line to the host. The first starts its worker, and the second stops it.
type order struct {
	Token string   `json:"token,omitempty"`
	Flags []string `json:"flags,omitempty"`
}

// report is a line from the host.
type report struct {
	Joined bool   `json:"joined,omitempty"`
	Log    string `json:"log,omitempty"`
	// Ended comes last, with the reason. Refused says that another worker would end in the same way.
	Ended   string `json:"ended,omitempty"`
	Refused bool   `json:"refused,omitempty"`
}

// workerFailure is why a host's worker ended while its connection was good.
type workerFailure struct{ error }

// link carries many connections over one session. The pool opens one, for orders and reports. The host opens the others, each
// with a line that names a server, which is answered by an empty line or by why it cannot be reached.
type link struct {
	*yamux.Session
	heard atomic.Bool
	// patience is the beats of silence after which the other end is given up.
	patience atomic.Int32
}

// newLink takes [yamux.Client] or [yamux.Server] as its side.
func newLink(side func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error), in io.Reader, out io.Writer) (*link, error) {
	l := &link{}
	l.patience.Store(silentBeats)
	// Closing a standard input does not interrupt its reader, as closing a pipe does.
	received, feed := io.Pipe()
	go func() {
		_, err := io.Copy(noting{feed, &l.heard}, in)
		_ = feed.CloseWithError(err)
	}()
	// The library's own timeouts wait for particular answers, which on a slow network queue behind the data.
	config := &yamux.Config{
		AcceptBacklog: maxStreams, MaxStreamWindowSize: streamWindow, KeepAliveInterval: beat,
		ConnectionWriteTimeout: 24 * time.Hour, StreamCloseTimeout: time.Minute, LogOutput: io.Discard,
	}
	var err error
	l.Session, err = side(duplex{received, out}, config)
	return l, err
}

type duplex struct {
	io.ReadCloser
	io.Writer
}

type noting struct {
	io.Writer
	heard *atomic.Bool
}

func (n noting) Write(data []byte) (int, error) {
	n.heard.Store(true)
	return n.Writer.Write(data)
}

// watch returns when the link has closed, or with an error when the other end has fallen silent. It counts beats and not
// time, so that a pause of this process is not taken for the other's silence.
func (l *link) watch() error {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for silent := int32(0); silent < l.patience.Load(); silent++ {
		select {
		case <-l.CloseChan():
			return nil
		case <-ticker.C:
		}
		if l.heard.Swap(false) {
			silent = -1
		}
	}
	return fmt.Errorf("it was silent for %v", time.Duration(l.patience.Load())*beat)
}

// sendBeats writes empty lines until the stream fails.
func sendBeats(control io.Writer) {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for range ticker.C {
		if _, err := io.WriteString(control, "\n"); err != nil {
			return
		}
	}
}

// send writes a line in one call, so that several goroutines may share the stream.
func send[T order | report](control io.Writer, message T) error {
	return json.NewEncoder(control).Encode(message)
}

// receive passes over the beats.
func receive[T order | report](control io.Reader) (message T, err error) {
	var line string
	for line == "" {
		if line, err = readLine(control); err != nil {
			return message, err
		}
	}
	err = json.Unmarshal([]byte(line), &message)
	return message, err
}

// readLine reads nothing beyond the line, since the rest of a stream is for someone else.
func readLine(stream io.Reader) (string, error) {
	var line strings.Builder
	next := make([]byte, 1)
	for line.Len() < maxLine {
		if _, err := io.ReadFull(stream, next); err != nil {
			return "", err
		}
		if next[0] == '\n' {
			return line.String(), nil
		}
		line.Write(next)
	}
	return "", fmt.Errorf("a line is over the limit of %d KiB", maxLine>>10)
}

// socket makes a stream close as a socket does: at once, and for its own readers too.
type socket struct{ net.Conn }

func (s socket) Close() error {
	go func() { _ = s.Conn.Close() }()
	return s.SetDeadline(time.Unix(1, 0))
}
