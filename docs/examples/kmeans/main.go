// Kmeans clusters the rows of a CSV file of numbers, with a master and mappers that survive the loss
// of any of their machines.
//
//	kmeans points.csv                        # on this machine
//	kmeans -work worker.token                # as a worker of a cluster, on each machine
//	kmeans -token client.token points.csv    # on that cluster; every worker must see the file
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/muster/muster/cluster"
)

// A member takes half a core, so that the master shares one with a mapper: they take turns anyway.
var kmeans = cluster.Iterate("kmeans", steps, cluster.CPUs(0.5))

func main() {
	k := flag.Int("k", 3, "how many clusters to find")
	mappers := flag.Int("mappers", 3, "how many mappers share the rows")
	tokenFile := flag.String("token", "", "run on the cluster of this client token `file`")
	workFile := flag.String("work", "", "be a worker of the cluster of this worker token `file`")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	err := errors.New("give one CSV file, after any flags; -h lists those")
	if *workFile != "" {
		err = work(ctx, *workFile)
	} else if flag.NArg() == 1 {
		err = run(ctx, os.Stdout, *tokenFile, flag.Arg(0), *k, *mappers)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "kmeans:", err)
		os.Exit(1)
	}
}

func work(ctx context.Context, tokenFile string) error {
	token, err := os.ReadFile(tokenFile)
	if err != nil {
		return err
	}
	return cluster.Work(ctx, cluster.WorkerConfig{Token: string(token), Funcs: []cluster.Handler{kmeans}})
}

type closingClient interface {
	cluster.Client
	io.Closer
}

func connect(ctx context.Context, tokenFile string, members int) (closingClient, error) {
	if tokenFile == "" {
		return cluster.Open(ctx, cluster.Config{Funcs: []cluster.Handler{kmeans}, Worker: cluster.WorkerConfig{CPUs: float64(members)}})
	}
	token, err := os.ReadFile(tokenFile)
	if err != nil {
		return nil, err
	}
	return cluster.Connect(ctx, string(token))
}

func run(ctx context.Context, out io.Writer, tokenFile, file string, k, mappers int) (err error) {
	centres, parts, err := divide(file, k, mappers)
	if err != nil {
		return err
	}
	client, err := connect(ctx, tokenFile, mappers+1)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, client.Close()) }()

	future, err := kmeans.Submit(ctx, client, centres, parts)
	if err != nil {
		return err
	}
	found, err := future.Wait(ctx)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "sizes %v\nsum of squared distances %.9f\ncentres %.4f\n", found.Sizes, found.Error, found.Centres)
	return err
}

// divide starts the centres at evenly spaced rows, and gives each mapper its part.
func divide(file string, k, mappers int) (centres []point, parts []part, err error) {
	if file, err = filepath.Abs(file); err != nil {
		return nil, nil, err
	}
	points, err := readPoints(file)
	if err != nil {
		return nil, nil, err
	}
	if k < 1 || k > len(points) || mappers < 1 || mappers > len(points) {
		return nil, nil, fmt.Errorf("-k and -mappers must be from 1 to the number of rows, %d", len(points))
	}
	for i := range k {
		centres = append(centres, points[i*len(points)/k])
	}
	for share := range mappers {
		parts = append(parts, part{file, share, mappers})
	}
	return centres, parts, nil
}
