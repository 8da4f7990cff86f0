package limittest

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
)

// These tell a child process to be a server.
const (
	dirVariable  = "MUSTER_CAPPED_DIR"
	capVariable  = "MUSTER_CAPPED_BYTES"
	joinVariable = "MUSTER_CAPPED_JOIN"
)

func TestMain(m *testing.M) {
	cluster.Main()
	if os.Getenv(dirVariable) == "" {
		os.Exit(m.Run())
	}
	if err := serveCapped(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// serveCapped prints the address of its server, and serves until its input ends.
func serveCapped() error {
	most, err := strconv.ParseUint(os.Getenv(capVariable), 10, 64)
	if err != nil {
		return err
	}
	// This limit counts the heap and the stacks, and not the address space that Go and the state file only reserve.
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: most, Max: most}); err != nil {
		return err
	}
	node, err := cluster.Open(context.Background(), cluster.Config{
		Dir: os.Getenv(dirVariable), Join: os.Getenv(joinVariable), Listen: "127.0.0.1:0", NoWorker: true, Logger: hclog.NewNullLogger(),
	})
	if err != nil {
		return err
	}
	fmt.Println(node.Addr())
	_, _ = io.Copy(io.Discard, os.Stdin)
	return node.Close()
}

// server is a child process.
type server struct {
	dir, address string
	// joined says that it is one of several.
	joined bool
}

// startServer starts a server that may take so many MiB. It joins the cluster of the token, unless that is empty.
func startServer(t *testing.T, mebibytes int, join string) server {
	if os.Getenv("MUSTER_FAULTS") == "" {
		t.Skip("set MUSTER_FAULTS")
	}
	s := server{dir: t.TempDir(), joined: join != ""}
	child := exec.Command(os.Args[0])
	// The cap is for two cores, since each more lets the collector fall further behind.
	child.Env = append(os.Environ(), "GOMAXPROCS=2", dirVariable+"="+s.dir, fmt.Sprint(capVariable, "=", mebibytes<<20), joinVariable+"="+join)
	var complaints strings.Builder
	child.Stderr = &complaints
	input, err := child.StdinPipe()
	require.NoError(t, err)
	output, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	t.Cleanup(func() {
		peak := peakOf(child.Process.Pid)
		_ = input.Close()
		err := child.Wait()
		assert.NoError(t, err, "the server did not last: %.200s", complaints.String())
		t.Logf("the server's peak memory was %s, under a cap of %d MiB", peak, mebibytes)
	})
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	s.address = strings.TrimSpace(line)
	return s
}

// peakOf asks /proc, because the figure that wait gives includes the parent's memory at the time of the fork.
func peakOf(pid int) string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		return "unknown"
	}
	return fmt.Sprint(kibibytes>>10, " MiB")
}

func (s server) read(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(s.dir, name))
	require.NoError(t, err)
	return strings.TrimSpace(string(text))
}

func (s server) connect(t *testing.T) *cluster.Remote {
	remote, err := cluster.Connect(t.Context(), s.read(t, "client.token"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, remote.Close()) })
	return remote
}

// post makes one try at a call, on a connection of its own, with a token of the given kind. The caller closes the response.
func (s server) post(t *testing.T, kind, path string, header http.Header, body io.Reader) (*http.Response, error) {
	authority := x509.NewCertPool()
	authority.AppendCertsFromPEM([]byte(s.read(t, "ca.pem")))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authority}, ForceAttemptHTTP2: true, DisableCompression: true}
	t.Cleanup(transport.CloseIdleConnections)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+s.address+path, body)
	if err != nil {
		return nil, err
	}
	request.Header = header.Clone()
	request.Header.Set("Authorization", "Bearer "+s.read(t, kind+".token"))
	return transport.RoundTrip(request)
}
