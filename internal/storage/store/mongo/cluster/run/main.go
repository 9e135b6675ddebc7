// Command run keeps a throwaway two-shard MongoDB on loopback until it is interrupted.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/lenscol/lenscol/internal/storage/store/mongo/cluster"
)

func main() {
	port := flag.Int("port", 27017, "port of mongos, or 0 for any")
	members := flag.Int("members", 1, "servers in each shard")
	flag.Parse()
	if err := run(*port, max(*members, 1)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(port, members int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "lenscol-cluster-")
	if err != nil {
		return err
	}
	fmt.Println("Starting two shards in", dir)
	c, err := cluster.Start(ctx, cluster.Options{Dir: dir, Members: []int{members, members}, Port: port})
	if err != nil {
		return err
	}
	fmt.Printf("Ready. Ctrl-C stops the cluster and deletes its data.\n\n  lenscol serve --mongodb %s\n", c.URI("lenscol"))
	<-ctx.Done()
	c.Stop()
	return os.RemoveAll(dir)
}
