package dashboard

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/messages"
)

func TestOnlyThePageItselfReachesTheCluster(t *testing.T) {
	var reached atomic.Bool
	server := serve(t, func(context.Context, func(messages.Client, bool) error) error {
		reached.Store(true)
		return nil
	})
	type header = map[string]string
	origin, read, change := server.origin(), server.URL()+"api/workflows", server.URL()+"api/workflows/1/cancel"
	const allowed, forbidden = http.StatusOK, http.StatusForbidden
	for _, c := range []struct {
		name, method, url string
		header            header
		want              int
	}{
		{"the page reads", "GET", read, header{"Sec-Fetch-Site": "same-origin"}, allowed},
		{"the page presses a button", "POST", change, header{"Origin": origin}, allowed},
		{"through a forwarded port", "POST", change, header{"Host": "localhost:9000", "Origin": "http://localhost:9000"}, allowed},
		{"no secret", "GET", origin + "/api/workflows", nil, forbidden},
		{"no secret for the front page", "GET", origin + "/", nil, forbidden},
		{"part of the secret", "GET", origin + "/" + server.secret[1:] + "/api/workflows", nil, forbidden},
		{"more than the secret", "GET", origin + "/" + server.secret + "x/api/workflows", nil, forbidden},
		{"another site's name for loopback", "GET", read, header{"Host": "site.example"}, forbidden},
		{"a name that starts like loopback", "GET", read, header{"Host": "127.0.0.1.site.example"}, forbidden},
		{"another site reads", "GET", read, header{"Origin": "http://site.example"}, forbidden},
		{"another port embeds", "GET", read, header{"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"}, forbidden},
		{"another port presses a button", "POST", change, header{"Origin": "http://127.0.0.1:1"}, forbidden},
		{"a hidden origin presses a button", "POST", change, header{"Origin": "null"}, forbidden},
		{"no origin presses a button", "POST", change, nil, forbidden},
		{"a link presses a button", "GET", change, nil, http.StatusNotFound},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := send(t, c.method, c.url, c.header)
			require.Equal(t, c.want, got.status)
			require.Equal(t, c.want == allowed, reached.Swap(false))
			require.NotContains(t, got.body, server.secret)
		})
	}
}

func TestThePageKeepsItsAddressToItself(t *testing.T) {
	server := serve(t, nil)
	page := send(t, "GET", server.URL(), map[string]string{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
	require.Equal(t, http.StatusOK, page.status, "a link to the page may be followed")
	require.Equal(t, "no-referrer", page.header.Get("Referrer-Policy"))
	require.Contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'")
	require.NotContains(t, page.header.Get("Content-Security-Policy"), "unsafe")
	require.Empty(t, page.header.Get("Set-Cookie"))
	require.NotEqual(t, server.secret, serve(t, nil).secret)

	bare := send(t, "GET", strings.TrimSuffix(server.URL(), "/"), nil)
	require.Equal(t, "/"+server.secret+"/", bare.header.Get("Location"))
}

func TestItListensOnlyOnLoopback(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "site.example:0", "8080", ""} {
		_, err := Listen(address)
		require.Equal(t, exit.Usage, exit.Of(err), address)
	}
	server, err := Listen("localhost:0")
	require.NoError(t, err)
	server.Close()
}
