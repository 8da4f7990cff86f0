package cluster

import (
	"context"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/platform"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
)

// Remote is a client of a cluster that runs elsewhere. It is safe for concurrent use.
type Remote struct {
	remote interface {
		Client
		Close()
	}
}

// ConnectOption changes how [Connect] reaches a cluster.
type ConnectOption func(*connectConfig)

type connectConfig struct {
	servers  []string
	patience time.Duration
	logger   hclog.Logger
}

// Servers replaces the addresses in the token, if any are given. The client still learns of other servers from these.
func Servers(addresses ...string) ConnectOption {
	return func(c *connectConfig) { c.servers = addresses }
}

// Patience makes a call give up once it has found no server, or no leader, for about this long. Without it a call is
// retried ten times, over some three minutes. Neither limits a call that a server is working on.
func Patience(d time.Duration) ConnectOption {
	return func(c *connectConfig) { c.patience = d }
}

// Logger is told of calls that are retried.
func Logger(logger hclog.Logger) ConnectOption {
	return func(c *connectConfig) { c.logger = logger }
}

// Connect returns once a server has accepted the token, which is the text of a client.token or a server.token. The
// context bounds only that.
func Connect(ctx context.Context, token string, options ...ConnectOption) (*Remote, error) {
	var config connectConfig
	for _, option := range options {
		option(&config)
	}
	dialer, book, err := wayIn(ctx, token, credentials.Client, config.servers)
	if err != nil {
		return nil, err
	}
	remote := client.NewRemote(dialer, book, config.patience, orSilent(config.logger))
	if err := remote.Connect(ctx); err != nil {
		remote.Close()
		return nil, err
	}
	return &Remote{remote}, nil
}

// Do implements [Client]. A call that loses its server, or finds no leader, is tried again on any server.
func (r *Remote) Do(ctx context.Context, request proto.Message, receive func(response proto.Message) error) error {
	return r.remote.Do(ctx, request, receive)
}

// Close fails the calls in progress with [ErrClosed], and cancels no workflow. It may be called again.
func (r *Remote) Close() error {
	r.remote.Close()
	return nil
}

// readToken parses a token and checks its kind. It refuses what any server would refuse, without waiting to reach one.
func readToken(text string, needed credentials.Kind) (credentials.Token, error) {
	token, err := credentials.ParseToken(text)
	if err != nil {
		return token, messages.Refuse(messages.Refusal_CODE_INVALID, "%v", err)
	}
	if err := token.Kind.Permit(needed); err != nil {
		return token, messages.Refuse(messages.Refusal_CODE_DENIED, "%v", err)
	}
	return token, nil
}

func wayIn(ctx context.Context, text string, needed credentials.Kind, servers []string) (*rpc.Dialer, *rpc.AddressBook, error) {
	token, err := readToken(text, needed)
	if err != nil {
		return nil, nil, err
	}
	if len(servers) == 0 {
		servers = token.Addresses
	}
	book, err := rpc.NewAddressBook(servers)
	return rpc.TokenDialer(token).Over(platform.Of(ctx).Network), book, err
}
