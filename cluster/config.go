package cluster

import (
	"cmp"
	"net"
	"slices"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/server"
	"github.com/muster/muster/messages"
)

const (
	defaultMaxLog     = 1 << 30
	defaultFilesSpare = 10 << 30
)

// Config describes a node. The zero value is a private node in a temporary directory.
type Config struct {
	// Dir holds the state and the logs, and is created if need be. If it is empty, a temporary directory is used, and
	// removed by Close.
	Dir string
	// Logger is silent if nil.
	Logger hclog.Logger
	// System, if set, is the caller's own actor system, which the node runs in and does not shut down.
	System *actor.ActorSystem

	// Listen, as HOST:PORT, makes the node a server; port 0 picks a free one. Without it the node is private: it opens
	// no port, and applies no minimum quality to its worker.
	Listen string
	// NoSocket keeps a private node from answering [ConnectPrivate] and the command line on a socket in Dir.
	NoSocket bool
	// WorkerListener lets workers reach a private node over connections of the program's own making, such as those of an ssh
	// session. They need [Node.ListenerToken] and a [WorkerConfig.Dial]. Closing the node closes it.
	WorkerListener net.Listener
	// Advertise is the address at which others reach the server, with or without a port. The default is Listen, with
	// this machine's name in place of a host that means all interfaces.
	Advertise string
	// Join is the text of a server.token of the cluster to join. It is needed only the first time.
	Join string
	// Restore is a file that [Backup] wrote. The node starts from it as its cluster's only server, in a directory that has
	// no state. It is ignored once the directory has come from that backup or that path, so it may stay set.
	Restore string
	// MetricsListen, as HOST:PORT, serves /metrics, /healthz and /readyz over plain HTTP, with no token.
	MetricsListen string

	// Funcs are the functions and detectors that the node runs, beside those in Worker.
	Funcs []Handler
	// Middleware wraps every call of a function on the node's own worker. The first is outermost, and that of Worker
	// comes after these.
	Middleware []Middleware
	// NoWorker leaves out the node's own worker, which Worker describes. A server that has detectors then still lists
	// a worker, which takes no job, so that they run while another server leads.
	NoWorker bool
	Worker   WorkerConfig

	// Settings are the cluster's, not the node's: the fields that are set are stored once, as the node starts, and hold
	// under every leader until another start changes them.
	Settings *messages.Settings
	// MaxLog is the most bytes that this node keeps of one attempt's output; the rest is cut with a marker. Zero means
	// 1 GiB on a server and no limit on a private node. A negative number means no limit.
	MaxLog int64
	// Files keeps staged files in a bucket instead of the servers' directories. Every server of a cluster needs the same,
	// at every start.
	Files FileStore
	// FilesSize is the most bytes of staged files that this node keeps in its directory. Zero means half of the file system.
	FilesSize int64
	// FilesSpare is the most bytes of staged files that stay for reuse, while this node leads, though no kept workflow needs
	// them. Zero means 10 GiB. A negative number means none.
	FilesSpare int64
}

// watcher returns the configuration of a worker that only offers detectors, for a server that has no worker of its own.
// It returns nil if none is needed.
func (c Config) watcher() *WorkerConfig {
	detectors := slices.DeleteFunc(slices.Clone(c.Worker.Funcs), func(h Handler) bool { return h.Routine().Check == nil })
	if !c.NoWorker || c.Listen == "" || len(detectors) == 0 {
		return nil
	}
	return &WorkerConfig{Funcs: detectors, CPUs: 0.001, Memory: 1, GPUIDs: []string{}, Slots: 1}
}

// server returns the part of the server's configuration that follows from c alone.
func (c Config) server() (server.Config, error) {
	config := server.Config{Dir: c.Dir, Listen: c.Listen, Advertise: c.Advertise, MaxLog: max(c.MaxLog, 0)}
	if c.Listen == "" && (c.Join != "" || c.Advertise != "") {
		return config, messages.Refuse(messages.Refusal_CODE_INVALID, "a node that joins a cluster or advertises an address needs one to listen on")
	}
	if c.Worker.IdleTimeout != 0 || c.Worker.TimeLimit != 0 {
		return config, invalid("a node's own worker lives as long as the node; for an idle timeout or a time limit, use StartWorker")
	}
	config.OwnerSocket = c.Listen == "" && c.Dir != "" && !c.NoSocket
	if c.WorkerListener != nil && c.Listen != "" {
		return config, invalid("a listener for workers is for a private node; a server takes them on its port")
	}
	config.Door = c.WorkerListener
	if c.FilesSize < 0 {
		return config, messages.Refuse(messages.Refusal_CODE_INVALID, "the size of the file store is negative; leave it at zero for half of the file system")
	}
	config.FilesSize = c.FilesSize
	config.Files = filestore.BucketOf(c.Files)
	if config.Files != nil && c.Dir == "" {
		return config, messages.Refuse(messages.Refusal_CODE_INVALID, "a node that keeps files in a bucket needs a directory, since the prefix comes to belong to the state there")
	}
	if config.Files != nil && c.FilesSize != 0 {
		return config, messages.Refuse(messages.Refusal_CODE_INVALID, "--files-size bounds the files in the directory, and --files keeps them in a bucket; give only one")
	}
	config.FilesSpare = max(cmp.Or(c.FilesSpare, defaultFilesSpare), 0)
	config.Restore = c.Restore
	config.MetricsListen = c.MetricsListen
	if c.Restore != "" && c.Join != "" {
		return config, messages.Refuse(messages.Refusal_CODE_INVALID, "a node cannot both restore a backup and join a cluster; restore one, and join the others to it")
	}
	if c.Listen != "" && c.MaxLog == 0 {
		config.MaxLog = defaultMaxLog
	}
	if c.Join != "" {
		token, err := readToken(c.Join, credentials.Server)
		if err != nil {
			return config, err
		}
		config.Join = &token
	}
	return config, nil
}
