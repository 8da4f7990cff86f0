//go:build unix

package scenarios

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cmd/muster/internal/report"
)

func TestAGangFinishesOnASpareWorkerAfterOneIsKilled(t *testing.T) {
	for name, rank := range map[string]int{"the master's": 0, "a mapper's": 2} {
		t.Run(name, func(t *testing.T) { loseAMember(newLab(t), rank) })
	}
}

func loseAMember(l lab, rank int) {
	l.startServer("a", quickTimeout...)
	workers := map[string]*process{}
	for _, name := range []string{"w1", "w2", "w3"} {
		workers[name] = l.startWorker(name, "1", "--gang-address", "localhost")
	}
	id := l.submit("--gang", "3", "member")
	l.until("the members have met", func() bool { return strings.Count(l.muster("logs", id), "met at localhost\n") == 3 })
	l.startWorker("spare", "1", "--gang-address", "localhost")

	workers[l.jobs(id)[rank].Attempts[0].Worker].kill()
	l.muster("wait", id)

	jobs := l.jobs(id)
	require.Equal(l, []string{"lost", "succeeded"}, outcomes(jobs[rank]))
	require.Equal(l, "spare", jobs[rank].Attempts[1].Worker)
	for other, job := range jobs {
		if other != rank {
			require.Equal(l, new(int32(peerVanished)), job.Attempts[0].ExitCode, "rank %d", other)
			require.Equal(l, job.Attempts[0].Worker, job.Attempts[1].Worker, "a survivor keeps its place")
		}
	}
	require.Equal(l, "met at localhost\nthe ranks add up to 3\n", l.muster("logs", id, "--index", "1"))
	require.Contains(l, l.muster("logs", id), "rank 2\tthe ranks add up to 3\n")
	gang := list[report.WorkflowJSON](l, "status", id)[0].Steps[0].Gang
	require.EqualValues(l, 2, gang.Generation)
	require.Contains(l, gang.Cause, fmt.Sprintf("rank %d was lost", rank))
	require.Contains(l, l.muster("status", id), "generation 2, 1 restart used\n  first cause: "+gang.Cause)
}

const peerVanished = 9

// runMember is a program that adds up its ranks over TCP. Its first generation never gets that far: it stays until a
// peer vanishes, and then fails, whatever Muster asks of it meanwhile.
func runMember() {
	signal.Ignore(syscall.SIGTERM)
	rank, _ := strconv.Atoi(os.Getenv("RANK"))
	size, _ := strconv.Atoi(os.Getenv("WORLD_SIZE"))
	peers := meet(net.JoinHostPort(os.Getenv("MASTER_ADDR"), os.Getenv("MASTER_PORT")), rank, size)
	fmt.Println("met at", os.Getenv("MASTER_ADDR"))
	if os.Getenv("MUSTER_GENERATION") == "1" {
		for _, peer := range peers {
			go func() {
				_, _ = io.Copy(io.Discard, peer)
				os.Exit(peerVanished)
			}()
		}
		select {}
	}
	sum := []byte{byte(rank)}
	if rank > 0 {
		must(peers[0].Write(sum))
		must(io.ReadFull(peers[0], sum))
	} else {
		for _, peer := range peers {
			part := []byte{0}
			must(io.ReadFull(peer, part))
			sum[0] += part[0]
		}
		for _, peer := range peers {
			must(peer.Write(sum))
		}
	}
	fmt.Println("the ranks add up to", sum[0])
}

// meet gives the master a connection to each mapper, and a mapper one to the master.
func meet(address string, rank, size int) (peers []net.Conn) {
	if rank == 0 {
		for listener := must(net.Listen("tcp4", address)); len(peers) < size-1; {
			peers = append(peers, must(listener.Accept()))
		}
		return peers
	}
	for ; ; time.Sleep(pollEvery) {
		if master, err := net.Dial("tcp4", address); err == nil {
			return []net.Conn{master}
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
