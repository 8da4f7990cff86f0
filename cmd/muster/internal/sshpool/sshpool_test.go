package sshpool

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/yamux"
	"github.com/stretchr/testify/require"
)

func TestHostsAreWrittenAsForSSHAndGNUParallel(t *testing.T) {
	hosts, err := AddHosts([]Host{{Name: "first"}}, "lab1, 4/me@lab2,:,2/ssh://lab3:2222,fe80::1%eth0")
	require.NoError(t, err)
	require.Equal(t, []Host{{"first", 0}, {"lab1", 0}, {"me@lab2", 4}, {":", 0}, {"ssh://lab3:2222", 2}, {"fe80::1%eth0", 0}}, hosts)

	for list, complaint := range map[string]string{
		"": "empty", "a,": "empty", "4/": "empty", "a,2/a": "twice", "0/a": "cores", "99999999999999999999/a": "cores",
		"-v": "not a host", "4/-v": "not a host", "me@-v": "not a host", "ssh -p 22 a": "not a host", "a;b": "not a host",
		strings.Repeat("a", maxHostName+1): "not a host", "lab1:2222": "ssh://lab1:2222",
	} {
		_, err := AddHosts(nil, list)
		require.ErrorContains(t, err, complaint, list)
	}
}

func TestTheHostIsNeverTakenForAnOption(t *testing.T) {
	arguments := sshArguments("lab1", false)
	require.Equal(t, []string{"-oBatchMode=yes", "--", "lab1", "exec sh"}, arguments[len(arguments)-4:])
	require.NotContains(t, sshArguments("lab1", true), "-oBatchMode=yes")
}

func TestPlatformsHaveGosNames(t *testing.T) {
	for uname, platform := range map[string]string{
		"Linux x86_64": "linux/amd64", "Linux aarch64": "linux/arm64", "Darwin arm64": "darwin/arm64", "FreeBSD amd64": "freebsd/amd64",
		"Linux i686": "linux/386", "Linux armv7l": "linux/arm", "Linux ppc64le": "linux/ppc64le",
	} {
		require.Equal(t, platform, platformOf(uname))
	}
}

func TestPausesGrowUntilAWorkerHasStayed(t *testing.T) {
	var h history
	for _, seconds := range []int{1, 2, 4, 8, 16, 32, 60} {
		require.Equal(t, time.Duration(seconds)*time.Second, h.pause(steady-1, 0))
	}
	for range 100 {
		require.Equal(t, 45*time.Second, h.pause(0, 1))
	}
	require.Equal(t, time.Second, h.pause(steady, 0))
}

func TestAReasonIsSaidOnceForEachAbsence(t *testing.T) {
	var h history
	require.False(t, h.join())
	require.True(t, h.isNews("refused"))
	require.True(t, h.isNews("no route"))
	require.False(t, h.isNews("refused"))
	require.True(t, h.join())
	require.True(t, h.isNews("refused"))
}

func TestTheReasonIsNeitherABannerNorAnAfterEffect(t *testing.T) {
	require.Empty(t, reasonIn("\r\n"))
	denied := reasonIn("Authorised use only.\r\nme@lab1: Permission denied (publickey,password).\r\n")
	require.Equal(t, "me@lab1: Permission denied (publickey,password)", denied)
	require.True(t, needsPerson(denied))
	require.False(t, needsPerson("mktemp: Permission denied"))
	require.Equal(t, "connect to host gate port 22: Connection refused", reasonIn("ssh: connect to host gate port 22: Connection refused\r\n"+
		"kex_exchange_identification: Connection closed by remote host\r\nConnection closed by UNKNOWN port 65535\r\n"))
}

func TestAnswersAreFoundAmongWhatALoginPrints(t *testing.T) {
	printing := func(text string) *session { return &session{stdout: bufio.NewReader(strings.NewReader(text))} }
	verdict, detail, err := printing("Welcome\n" + strings.Repeat("#", 10_000) + "\nmuster-answer host Linux x86_64\n").answer()
	require.NoError(t, err)
	require.Equal(t, []string{"host", "Linux x86_64"}, []string{verdict, detail})
	_, _, err = printing(strings.Repeat("y\n", maxBanner)).answer()
	require.ErrorAs(t, err, &refusal{})
}

func TestAHostsAddressIsTheOneThatSSHReached(t *testing.T) {
	require.Equal(t, "10.0.1.2", OwnAddress("10.0.1.1 52206 10.0.1.2 22"))
	require.Empty(t, OwnAddress("UNKNOWN 65535 UNKNOWN 65535"))
	require.Empty(t, OwnAddress(""))
}

func TestAnyByteIsASignOfLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, peer := io.Pipe()
		l, err := newLink(yamux.Server, in, io.Discard)
		require.NoError(t, err)
		const gap, bytes = 15*beat + beat/2, 5
		go func() {
			// These are too few to make a frame.
			for range bytes {
				time.Sleep(gap)
				_, _ = peer.Write([]byte{0})
			}
		}()
		began := time.Now()
		require.EqualError(t, l.watch(), "it was silent for 20s")
		require.InDelta(t, bytes*gap+silentBeats*beat, time.Since(began), float64(beat))
		require.NoError(t, peer.Close())
		require.NoError(t, l.watch())
	})
}

func TestAHostReachesOnlyTheServers(t *testing.T) {
	server, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = server.Close() }()
	poolEnd, hostEnd := net.Pipe()
	defer func() { _ = poolEnd.Close() }()
	pool, err := newLink(yamux.Client, poolEnd, poolEnd)
	require.NoError(t, err)
	host, err := newLink(yamux.Server, hostEnd, hostEnd)
	require.NoError(t, err)
	var isServer atomic.Bool
	go pool.relay(t.Context(), Cluster{IsServer: func(context.Context, string) bool { return isServer.Load() }})

	_, err = host.dial(t.Context(), server.Addr().String())
	require.ErrorContains(t, err, "does not know "+server.Addr().String()+" as a server")

	isServer.Store(true)
	conn, err := host.dial(t.Context(), server.Addr().String())
	require.NoError(t, err)
	_, err = io.WriteString(conn, "hello")
	require.NoError(t, errors.Join(err, conn.Close()))
	accepted, err := server.Accept()
	require.NoError(t, err)
	received, err := io.ReadAll(accepted)
	require.NoError(t, errors.Join(err, accepted.Close()))
	require.Equal(t, "hello", string(received))
}
