package rpc

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/messages"
)

func TestASubmitThatUsesAFeatureNeverReachesAServerOfTheFirstRelease(t *testing.T) {
	var served atomic.Int32
	admit := func(context.Context, string) (credentials.Pass, error) {
		return credentials.Pass{Kind: credentials.Client}, nil
	}
	firstRelease := NewHandler(admit, func(_ context.Context, _ proto.Message, send func(proto.Message) error) error {
		served.Add(1)
		return send(&messages.SubmitResponse{Id: 1})
	}, http.NotFoundHandler())
	delete(firstRelease.routes, "/muster.v1.Muster/SubmitWithFeatures")
	server := httptest.NewUnstartedServer(firstRelease)
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()

	trusted := x509.NewCertPool()
	trusted.AddCert(server.Certificate())
	dialer := ServerDialer(&tls.Config{RootCAs: trusted})
	dialer.token = "any"
	conn, err := dialer.Dial(t.Context(), server.Listener.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	submit := func(step *messages.Step) error {
		_, err := messages.Call(t.Context(), conn, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{step}}})
		return err
	}

	require.NoError(t, submit(&messages.Step{Shell: "true"}))
	require.EqualError(t, submit(&messages.Step{Bash: "true"}),
		"the request uses the feature bash, which the server at "+conn.Address()+" does not know; upgrade Muster on every server")
	require.EqualValues(t, 1, served.Load())
}
