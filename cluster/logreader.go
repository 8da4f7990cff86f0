package cluster

import (
	"context"
	"time"

	"github.com/muster/muster/cluster/internal/logread"
	"github.com/muster/muster/messages"
)

// LogReader reads what attempts wrote, and waits for the parts that lie on a server which is down, as during its
// restart. It is safe for concurrent use, and must not be copied once used. To read many logs from far away, read them at
// the same time: the calls share one connection.
type LogReader struct {
	// OutputWait is how long to wait for a server. It counts from when any read first missed that server, so one that stays
	// down is waited for once. With zero, a read waits only the few seconds that a server does by itself.
	OutputWait time.Duration
	// Waiting, unless nil, is told every few seconds what a read is waiting for. Returning false ends that wait.
	Waiting func(cause error, waited time.Duration) bool

	outages logread.Outages
}

// Read hands receive the log, each byte once and in order. If a part is lost, or the wait for it is over, Read goes on
// with the rest, and then gives a refusal with the code for data loss.
func (r *LogReader) Read(ctx context.Context, from Client, request *messages.ReadLogRequest, receive func(*messages.ReadLogResponse) error) error {
	try := func(ctx context.Context, request *messages.ReadLogRequest, receive func(*messages.ReadLogResponse) error) error {
		return messages.Stream(ctx, from, request, receive)
	}
	return logread.Reader{Patience: r.OutputWait, Waiting: r.Waiting, Outages: &r.outages}.Read(ctx, try, request, receive)
}
