// Package server is a node without its worker: the state and the logs, the leader's actors while it leads, and, unless
// it is private, the port through which clients, workers and other servers reach it.
package server

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/backup"
	"github.com/muster/muster/cluster/internal/batching"
	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/link"
	"github.com/muster/muster/cluster/internal/logread"
	"github.com/muster/muster/cluster/internal/logs"
	"github.com/muster/muster/cluster/internal/metrics"
	"github.com/muster/muster/cluster/internal/ownersocket"
	"github.com/muster/muster/cluster/internal/platform"
	"github.com/muster/muster/cluster/internal/replicas"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/cluster/internal/state"
	"github.com/muster/muster/messages/feature"
)

// Config says how to open a [Server].
type Config struct {
	Dir string
	// Listen is empty for a private server.
	Listen, Advertise string
	// Join is a server token of the cluster to join, or nil.
	Join *credentials.Token
	// Restore is a backup to start from, and MetricsListen the address of the metrics. Either may be empty.
	Restore, MetricsListen string
	// OwnerSocket makes a private server answer on a socket in its directory.
	OwnerSocket bool
	// Door, unless it is nil, lets workers into a private server.
	Door net.Listener
	// MaxLog is the most output kept of one attempt, or zero for no limit.
	MaxLog int64
	// Files keeps the staged files in place of the directory, unless it is nil. FilesSize is the most bytes of them in the
	// directory, or zero for half of its file system.
	Files     filestore.Bucket
	FilesSize int64
	// FilesSpare is the most bytes of staged files that stay only for reuse.
	FilesSpare int64
	Runtime    actors.Runtime
	// Leader is the configuration of each term's actors, less what the server knows itself.
	Leader actors.LeaderConfig
}

// Server is safe for concurrent use.
type Server struct {
	config   Config
	platform platform.Platform
	logger   hclog.Logger
	store    *state.Store
	logs     *logs.Store
	depot    *filestore.Depot
	shelf    *replicas.Shelf
	acceptor *link.Acceptor
	// batcher is for the calls of the program that embeds the server.
	batcher *batching.Batcher
	// features are those that this server announces. recording is a lock, held while the features of all servers are
	// being stored.
	features  []string
	recording chan struct{}
	agreement agreement
	home      homeState
	// outages tracks the servers that reads of logs could not reach. shortage makes sure that a lack of descriptors is
	// logged only once.
	outages  logread.Outages
	shortage sync.Once

	// These are nil on a private server.
	port  *port
	peers *peers
	ring  *credentials.Ring
	// tokensKnown closes once the server has asked the others about rotations, and so can check tokens.
	tokensKnown          chan struct{}
	rotating, publishing sync.Mutex

	// Each of these is nil unless it was asked for.
	metrics     *metrics.Endpoint
	ownerSocket *ownersocket.Server
	door        *port
	doorToken   string
	// term is the latest that this server has led.
	term atomic.Uint64

	leaderView atomic.Pointer[leaderView]
	removed    chan struct{}
	disks      atomic.Pointer[diskVerdict]
	// gaveUp is why a leader on this server stopped rebuilding its actors, if one has.
	gaveUp atomic.Pointer[error]

	// life ends as soon as Close is called.
	life       context.Context
	end        context.CancelCauseFunc
	background sync.WaitGroup
}

// Open starts a server, which takes part in its cluster only after [Server.Join].
func Open(ctx context.Context, config Config) (*Server, error) {
	s := &Server{config: config, logger: config.Runtime.Logger, removed: make(chan struct{}), tokensKnown: make(chan struct{})}
	s.platform = platform.Of(ctx)
	s.features = slices.DeleteFunc(feature.OfServer(), func(name string) bool { return slices.Contains(s.platform.Lacks, name) })
	s.batcher = batching.New(s.serveEmbedder)
	s.recording = make(chan struct{}, 1)
	s.home.choosing = make(chan struct{}, 1)
	s.home.misplaced = make(chan error, 1)
	s.life, s.end = context.WithCancelCause(context.Background())
	s.acceptor = &link.Acceptor{
		System: config.Runtime.System, Logger: s.logger, StoreLog: s.storeLog,
		LeaderView: func() link.LeaderView { return s.leaderView.Load().LeaderView },
	}
	var err error
	if s.logs, err = logs.Open(config.Dir, logs.Config{MaxBytes: config.MaxLog, Logger: s.logger}); err != nil {
		return nil, err
	}
	s.openFiles()
	if err = s.open(ctx); err == nil {
		err = s.checkHomeAtStart(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.shelf = replicas.NewShelf(s.store.ID(), s.depot, s.stages())
	s.announce(nil, nil, nil)
	s.judgeDisks(nil)
	s.background.Go(s.followTerms)
	s.background.Go(s.sweepLogs)
	s.background.Go(s.tidyParts)
	if !s.sharesFiles() {
		s.background.Go(func() { s.shelf.Scrub(s.life, s.logger) })
	}
	if s.port != nil {
		s.readRotations()
		s.background.Go(s.followRotations)
		s.background.Go(s.watchDisks)
		s.background.Go(s.awaitHome)
		handler := rpc.NewHandler(s.admit, s.serve, s.acceptor.Handler())
		handler.Omit(s.platform.Lacks)
		s.port.serve(handler)
	}
	if config.Door != nil {
		if err := s.openDoor(config.Door); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	if config.OwnerSocket {
		// The node is of use without the socket, which not every file system can hold.
		if s.ownerSocket, err = ownersocket.Listen(config.Dir, s.serve, s.logger); err != nil {
			s.logger.Info("commands cannot look into this directory while its node runs", "error", err)
		}
	}
	if s.metrics != nil {
		s.metrics.Serve(metrics.Source{Read: s.reading, Healthy: s.healthy, Ready: s.ready}, s.logger)
	}
	return s, nil
}

func (s *Server) open(ctx context.Context) (err error) {
	config := s.config
	if config.MetricsListen != "" {
		if s.metrics, err = metrics.Listen(config.MetricsListen); err != nil {
			return err
		}
	}
	if s.home.reached, err = s.reachBucket(ctx); err != nil {
		return err
	}
	if config.Restore != "" {
		if err := backup.Restore(ctx, config.Restore, config.Dir, s.depot.Store(), s.logger); err != nil {
			return err
		}
	}
	if err := s.checkLogs(); err != nil {
		return err
	}
	if config.Listen != "" {
		return s.openWithPort(ctx)
	}
	if s.store, err = state.Open(s.storeConfig()); err != nil {
		return err
	}
	// A token left by a server would send commands to a port that nobody listens on.
	return credentials.Withdraw(config.Dir)
}

func (s *Server) storeConfig() state.Config {
	return state.Config{
		Dir: s.config.Dir, Logger: s.logger, Drive: s.platform.Drive, SnapshotBytes: s.platform.SnapshotBytes, Features: s.features,
	}
}

// Address is where others reach this server. It is empty for a private one.
func (s *Server) Address() string {
	if s.port == nil {
		return ""
	}
	return s.port.address
}

// Do implements the client interface for the program that embeds the server.
func (s *Server) Do(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
	return client.Retrier{Life: s.life, Logger: s.logger}.Do(ctx, request, receive, s.batcher.Try)
}

// Route is how the server's own worker reaches the leader.
func (s *Server) Route() (link.Route, error) {
	route := link.Route{Local: s.acceptor, Self: s.Address(), Host: "127.0.0.1"}
	if s.port == nil {
		return route, nil
	}
	route.Host, _, _ = net.SplitHostPort(route.Self)
	route.Dialer = s.peers.dialer
	var err error
	route.AddressBook, err = rpc.NewAddressBook(slices.Concat([]string{route.Self}, s.otherAddresses()))
	return route, err
}

// Close fails the calls in progress, and has another server take over if this one leads. Call it once.
func (s *Server) Close() (err error) {
	s.end(client.ErrClosed)
	s.background.Wait()
	if s.store != nil {
		s.handOver()
	}
	if s.metrics != nil {
		s.metrics.Close()
	}
	if s.ownerSocket != nil {
		s.ownerSocket.Close()
	}
	if s.peers != nil {
		s.peers.close()
	}
	// The store holds the directory's lock, so it is closed after all that write there.
	if s.port != nil {
		s.port.close()
	}
	if s.door != nil {
		s.door.close()
	}
	s.depot.Close()
	if s.config.Files != nil {
		s.config.Files.CloseIdle()
	}
	err = s.logs.Close()
	if s.store != nil {
		err = errors.Join(err, s.store.Close())
	}
	return err
}

// handOver transfers leadership to another server, which spares the cluster the wait for an election. It picks only a
// voter that answers, has disk space and is not behind.
func (s *Server) handOver() {
	if s.port == nil || s.store.Leader() != s.Address() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*s.store.Patience())
	defer cancel()
	for server, roster := range s.probeOthers(ctx) {
		if roster != nil && server.Voter && roster.GetDiskError() == "" && !s.store.Follower(server.ID).Behind {
			if err := s.store.TransferLeadership(ctx, server); err != nil {
				s.logger.Debug("leadership was not transferred", "to", server.Address, "error", err)
			}
			return
		}
	}
}
