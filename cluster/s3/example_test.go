package s3_test

import (
	"context"
	"log"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/s3"
)

func ExampleNew() {
	files, err := s3.New(s3.Config{URL: "s3://lab/muster"})
	if err != nil {
		log.Fatal(err)
	}
	node, err := cluster.Open(context.Background(), cluster.Config{Dir: "state", Listen: "lab1:7460", Files: files})
	if err != nil {
		log.Fatal(err)
	}
	<-node.Done()
}
