package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/cluster/internal/state"
	"github.com/muster/muster/messages"
)

// enrolPatience is how long a new server tries to reach the cluster that it is to join.
const enrolPatience = 30 * time.Second

// openWithPort determines which cluster the directory belongs to, and opens the store. The port accepts nothing
// meanwhile, so no other server can write to a directory that is about to be refused.
func (s *Server) openWithPort(ctx context.Context) (err error) {
	if s.port, err = listen(s.platform.Network, s.config.Listen, s.config.Advertise, s.logger); err != nil {
		return err
	}
	keys, err := credentials.LoadKeys(s.config.Dir)
	hadKeys, join := keys != nil, s.config.Join
	switch {
	case err != nil:
	case hadKeys && join != nil && join.Authority != keys.Fingerprint():
		err = messages.Refuse(messages.Refusal_CODE_DENIED,
			"%s belongs to another cluster than the token; join with an empty directory", s.config.Dir)
	case !hadKeys && join != nil:
		keys, err = s.enrol(ctx, *join)
	case !hadKeys:
		keys, err = credentials.NewKeys()
	}
	if err != nil {
		return err
	}
	s.ring = credentials.NewRing(keys)
	hostname, _ := os.Hostname()
	if s.port.listenTLS, s.port.dialTLS, err = keys.Issue(append(s.port.hosts, hostname)...); err != nil {
		return err
	}
	s.peers = newPeers(rpc.ServerDialer(s.port.dialTLS).Over(s.platform.Network))

	transport := s.port.raftTransport()
	config := s.storeConfig()
	config.Transport = transport
	config.OnFeatures = func() { s.port.raft.fenced.Store(true) }
	s.port.raft.guarded = len(s.features) > 0
	config.Bootstrap = !hadKeys && join == nil
	s.store, err = state.Open(config)
	if err != nil {
		_ = transport.Close() // never fails
		return err
	}
	if err := s.checkDirectory(hadKeys); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(s.config.Dir, "server.token")); err == nil && !hadKeys && join == nil {
		s.logger.Warn("the cluster's keys were missing, so all tokens are new; hand them out again", "file", credentials.KeysPath(s.config.Dir))
	}
	if config.Bootstrap {
		s.logger.Info("this server starts a new cluster; if it is to replace a server of another, stop it and join with an empty directory",
			"dir", s.config.Dir)
	}
	s.warnOfFormerPeers()
	return keys.Save(s.config.Dir)
}

// warnOfFormerPeers logs a warning when servers of another cluster dial this lone server as one of their own. That
// happens when a cluster's first server, which was never given a token to join with, has lost its disk. Their
// handshakes fail, so only the TLS ClientHello shows it.
func (s *Server) warnOfFormerPeers() {
	var warned atomic.Bool
	s.port.listenTLS.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if slices.Contains(hello.SupportedProtos, raftProtocol) && len(s.store.Servers()) == 1 && !warned.Swap(true) {
			s.logger.Warn("a server that is not of this cluster takes this address for one of its own; "+
				"if this server's disk was replaced, stop it and join that cluster with a server token and an empty directory",
				"caller", hello.Conn.RemoteAddr())
		}
		return nil, nil
	}
}

// checkDirectory refuses a directory whose keys and state do not belong together, because using it would start a second
// cluster under the name of the first.
func (s *Server) checkDirectory(hadKeys bool) error {
	dir, servers, joining := s.config.Dir, s.store.Servers(), s.config.Join != nil
	switch {
	case hadKeys && !joining && len(servers) == 0:
		return fmt.Errorf("%s has a cluster's keys but none of its state; join the cluster with a server token, "+
			"or remove %s to start a new one", dir, credentials.KeysPath(dir))
	case !hadKeys && !joining && len(servers) > 1:
		return fmt.Errorf("%s is missing; copy it from another server, or join again with a server token", credentials.KeysPath(dir))
	case !hadKeys && joining && len(servers) == 1:
		return fmt.Errorf("%s holds state of its own; join with an empty directory", dir)
	}
	return nil
}

// checkLogs refuses to start a new cluster beside an earlier one's logs. It would use their ids again, and show their
// output as that of its own jobs.
func (s *Server) checkLogs() error {
	dir := s.config.Dir
	if s.config.Join != nil || state.CheckEmpty(dir) != nil {
		return nil
	}
	if workflows, _ := s.logs.Workflows(); len(workflows) > 0 {
		return fmt.Errorf("%s is missing, though jobs have run there; restore a backup, join the cluster with a server token, "+
			"or remove %s to start afresh", state.Path(dir), s.logs.Pattern())
	}
	return nil
}

func (s *Server) enrol(ctx context.Context, token credentials.Token) (keys *credentials.Keys, err error) {
	book, err := rpc.NewAddressBook(token.Addresses)
	if err != nil {
		return nil, err
	}
	cluster := client.NewRemote(rpc.TokenDialer(token).Over(s.platform.Network), book, enrolPatience, s.logger)
	defer cluster.Close()
	err = cluster.Do(ctx, &protocol.EnrolRequest{}, func(record proto.Message) (err error) {
		keys, err = credentials.KeysFrom(record.(*protocol.ClusterKeys))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot join the cluster: %w", err)
	}
	return keys, nil
}
