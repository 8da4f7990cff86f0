package main

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// TestMain is also a worker. That says what it loads, and on the first try of a job stands still in
// its third round until its standard input closes.
func TestMain(m *testing.M) {
	token := os.Getenv("KMEANS_WORKER")
	if token == "" {
		os.Exit(m.Run())
	}
	gated, rounds := steps, 0
	gated.CheckpointEvery = time.Nanosecond
	gated.Load = func(ctx context.Context, p part) ([]point, error) {
		fmt.Println("load", p.Share+1)
		return load(ctx, p)
	}
	gated.Update = func(ctx context.Context, centres []point, t tally) ([]point, *clustering, error) {
		rounds++
		if rounds == 3 && cluster.Attempt(ctx).Number == 1 {
			fmt.Println("halfway")
			_, _ = os.Stdin.Read(make([]byte, 1))
		}
		return recentre(ctx, centres, t)
	}
	config := cluster.WorkerConfig{Token: token, Name: os.Args[1], CPUs: 1, Funcs: []cluster.Handler{cluster.Iterate("kmeans", gated)}}
	fmt.Println(cluster.Work(context.Background(), config))
}

func write(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "points.csv")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func TestItFindsPlainClustersHoweverTheFileIsSaved(t *testing.T) {
	for _, text := range []string{"x,y,\r0,0,\r0,2,\r10,0,\r10,2,\r10,4,\r", "x,y\n0,0\n0,2\n10,0\n10,2\n10,4\n", "\uFEFFx;y\r\n0;0\r\n;\r\n0;2\r\n10;0\r\n10;2\r\n10;4", "0\t0\n0\t2\n10\t0\n10\t2\n10\t4\n"} {
		var out strings.Builder
		require.NoError(t, run(t.Context(), &out, "", write(t, text), 2, 3))
		require.Equal(t, "sizes [2 3]\nsum of squared distances 10.000000000\ncentres [[0.0000 1.0000] [10.0000 2.0000]]\n", out.String())
	}
	_, err := readPoints(write(t, "x,y\n1,2\n3,n/a\n"))
	require.ErrorContains(t, err, `points.csv:3: "n/a" is not a number`)
}

// serial is the same rounds, in one goroutine.
func serial(t *testing.T, centres []point, parts []part) clustering {
	for rounds := 1; ; rounds++ {
		var sum tally
		for i, p := range parts {
			points, err := load(t.Context(), p)
			require.NoError(t, err)
			if one, _ := assign(t.Context(), points, centres); i == 0 {
				sum = one
			} else {
				sum = add(sum, one)
			}
		}
		var found *clustering
		centres, found, _ = recentre(t.Context(), centres, sum)
		if found != nil {
			require.Greater(t, rounds, 3)
			return *found
		}
	}
}

// KMEANS_CSV runs this on a file of one's own.
func TestAKilledWorkerChangesNoBitOfTheResult(t *testing.T) {
	file := os.Getenv("KMEANS_CSV")
	if file == "" {
		var rows strings.Builder
		for random, i := rand.New(rand.NewPCG(1, 2)), 0; i < 300; i++ {
			fmt.Fprintf(&rows, "%g,%g\n", random.NormFloat64()+float64(i%3), random.NormFloat64())
		}
		file = write(t, rows.String())
	}
	centres, parts, err := divide(file, 3, 3)
	require.NoError(t, err)
	want := serial(t, centres, parts)
	t.Log(want.Sizes, want.Error)

	for name, rank := range map[string]int{"the master's": 0, "a mapper's": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, dir := t.Context(), t.TempDir()
			node, err := cluster.Open(ctx, cluster.Config{Dir: dir, Listen: "127.0.0.1:0", NoWorker: true, Settings: &messages.Settings{
				HeartbeatInterval: durationpb.New(250 * time.Millisecond), HeartbeatTimeout: durationpb.New(4 * time.Second), MinQuality: proto.Float64(0),
			}})
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, node.Close()) })
			said, workers, release := startWorkers(t, dir)

			future, err := kmeans.Submit(ctx, node, centres, parts)
			require.NoError(t, err)
			loads := map[string]int{}
			for line := <-said; line != "halfway"; line = <-said {
				loads[line]++
			}
			jobs, err := messages.Call(ctx, node, &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: future.ID()}})
			require.NoError(t, err)
			victim := jobs.Jobs[rank].Attempts[0].Worker
			require.NoError(t, workers[victim].Kill())
			release()

			found, err := future.Wait(ctx)
			require.NoError(t, err)
			require.Equal(t, want, found)
			for _, worker := range workers {
				_ = worker.Kill()
			}
			for line := range said {
				loads[line]++
			}
			for _, job := range jobs.Jobs[1:] {
				times := map[bool]int{true: 2, false: 1}[job.Attempts[0].Worker == victim]
				require.Equal(t, times, loads[fmt.Sprint("load ", job.Index-1)], "rank %d", job.Index-1)
			}
		})
	}
}

// startWorkers gives what three worker processes print, until all have ended, and a way to close their standard input.
func startWorkers(t *testing.T, dir string) (<-chan string, map[string]*os.Process, func()) {
	token, err := os.ReadFile(filepath.Join(dir, "worker.token"))
	require.NoError(t, err)
	gate, opener, err := os.Pipe()
	require.NoError(t, err)
	output, printer, err := os.Pipe()
	require.NoError(t, err)
	workers := map[string]*os.Process{}
	for _, name := range []string{"a", "b", "c"} {
		command := exec.CommandContext(t.Context(), os.Args[0], name)
		command.Env, command.Stdin, command.Stdout = append(os.Environ(), "KMEANS_WORKER="+string(token)), gate, printer
		require.NoError(t, command.Start())
		t.Cleanup(func() { _ = command.Wait() })
		workers[name] = command.Process
	}
	require.NoError(t, printer.Close())
	require.NoError(t, gate.Close())
	said := make(chan string, 100)
	go func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			said <- lines.Text()
		}
		_ = output.Close()
		close(said)
	}()
	return said, workers, func() { require.NoError(t, opener.Close()) }
}
