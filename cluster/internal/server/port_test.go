package server

import (
	"net"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheAdvertisedAddressIsCompletedFromThePort(t *testing.T) {
	hostname, err := os.Hostname()
	require.NoError(t, err)
	for _, test := range []struct{ listenHost, advertise, want string }{
		{"lab1", "", "lab1:7460"},
		{"", "", hostname + ":7460"},
		{"0.0.0.0", "", hostname + ":7460"},
		{"::", "lab1", "lab1:7460"},
		{"::", "[::1]", "[::1]:7460"},
		{"127.0.0.1", "gateway:443", "gateway:443"},
	} {
		got, err := advertised(test.listenHost, &net.TCPAddr{Port: 7460}, test.advertise)
		require.NoError(t, err)
		assert.Equal(t, test.want, got)
	}
	_, err = advertised("", &net.TCPAddr{Port: 7460}, "https://lab1")
	assert.ErrorContains(t, err, "HOST:PORT")
}
