// Package cluster runs a throwaway MongoDB on loopback, for tests, benchmarks and `make cluster`.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"
)

// Options describe a cluster.
type Options struct {
	// Dir receives the data and logs.
	Dir string
	// Members holds the size of each shard. A single one makes a plain replica set, without mongos.
	Members []int
	// Port is where mongos listens. Zero means any free port.
	Port int
}

// Cluster is the running servers.
type Cluster struct {
	opts   Options
	shards [][]*server
	router *server

	mu  sync.Mutex
	all []*server
}

// Start runs the mongod and mongos on PATH, and returns once the cluster takes writes.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	c := &Cluster{opts: opts, shards: make([][]*server, len(opts.Members))}
	if err := c.start(ctx); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	if len(c.shards) == 1 {
		c.shards[0], err = c.startSet(ctx, shardName(0), c.opts.Members[0])
		return err
	}
	sets, setsCtx := errgroup.WithContext(ctx)
	for i, members := range c.opts.Members {
		sets.Go(func() (err error) {
			c.shards[i], err = c.startSet(setsCtx, shardName(i), members, "--shardsvr")
			return err
		})
	}
	sets.Go(func() error {
		config, err := c.startSet(setsCtx, "config", 1, "--configsvr")
		if err == nil {
			c.router, err = c.launch(setsCtx, "mongos", "router", c.opts.Port, "--configdb", "config/"+addresses(config))
		}
		return err
	})
	if err := sets.Wait(); err != nil {
		return err
	}
	for i, members := range c.shards {
		if err := c.router.command(ctx, bson.M{"addShard": shardName(i) + "/" + addresses(members)}, nil); err != nil {
			return err
		}
	}
	return nil
}

func shardName(i int) string {
	return fmt.Sprintf("shard%d", i)
}

func addresses(servers []*server) string {
	var all []string
	for _, s := range servers {
		all = append(all, s.address)
	}
	return strings.Join(all, ",")
}

func (c *Cluster) startSet(ctx context.Context, name string, size int, role ...string) ([]*server, error) {
	servers := make([]*server, size)
	members := make([]bson.M, size)
	var launches errgroup.Group
	for i := range servers {
		launches.Go(func() (err error) {
			servers[i], err = c.launch(ctx, "mongod", fmt.Sprintf("%s-%d", name, i), 0, append([]string{
				"--replSet", name, "--dbpath", ".", "--wiredTigerCacheSizeGB", "0.25", "--oplogSize", "512",
			}, role...)...)
			if err == nil {
				members[i] = bson.M{"_id": i, "host": servers[i].address}
			}
			return err
		})
	}
	if err := launches.Wait(); err != nil {
		return nil, err
	}
	config := bson.M{"_id": name, "members": members, "settings": bson.M{"electionTimeoutMillis": 3000, "heartbeatIntervalMillis": 500}}
	if err := servers[0].command(ctx, bson.M{"replSetInitiate": config}, nil); err != nil {
		return nil, err
	}
	_, err := awaitPrimary(ctx, servers)
	return servers, err
}

// awaitPrimary also waits for the other members to become secondaries, so that one can take over.
func awaitPrimary(ctx context.Context, servers []*server) (primary *server, err error) {
	err = poll(ctx, func() (bool, error) {
		primary = nil
		for _, s := range servers {
			if s.ended() {
				continue
			}
			var hello struct {
				Primary   bool `bson:"isWritablePrimary"`
				Secondary bool `bson:"secondary"`
			}
			if s.command(ctx, bson.M{"hello": 1}, &hello) != nil || !hello.Primary && !hello.Secondary {
				return false, nil
			}
			if hello.Primary {
				primary = s
			}
		}
		return primary != nil, nil
	})
	return primary, err
}

// URI returns the address of a database.
func (c *Cluster) URI(database string) string {
	if c.router != nil {
		return fmt.Sprintf("mongodb://%s/%s", c.router.address, database)
	}
	return fmt.Sprintf("mongodb://%s/%s?replicaSet=%s", addresses(c.shards[0]), database, shardName(0))
}

// RefuseOnce has a replica set of one member answer the next such command with an error code.
func (c *Cluster) RefuseOnce(ctx context.Context, command string, code int) error {
	return c.shards[0][0].command(ctx, bson.D{
		{Key: "configureFailPoint", Value: "failCommand"},
		{Key: "mode", Value: bson.M{"times": 1}},
		{Key: "data", Value: bson.M{"failCommands": bson.A{command}, "errorCode": code}},
	}, nil)
}

// KillPrimary ends a shard's primary without warning.
func (c *Cluster) KillPrimary(ctx context.Context, shard int) error {
	primary, err := awaitPrimary(ctx, c.shards[shard])
	if err == nil {
		primary.kill()
	}
	return err
}

// Stop kills every server. It leaves the folder to the caller.
func (c *Cluster) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.all {
		s.kill()
	}
}

// Flush makes every shard write its data files, so that a store's Status gives its true size.
func (c *Cluster) Flush(ctx context.Context) error {
	for _, members := range c.shards {
		primary, err := awaitPrimary(ctx, members)
		if err != nil {
			return err
		}
		if err := primary.command(ctx, bson.M{"fsync": 1}, nil); err != nil {
			return err
		}
	}
	return nil
}

// Operations counts, by name, the commands that clients have sent to read and write data.
func (c *Cluster) Operations(ctx context.Context) (map[string]int64, error) {
	if c.router != nil {
		return c.router.operations(ctx)
	}
	if len(c.shards[0]) > 1 {
		return nil, errors.New("a primary cannot tell its clients' commands from its secondaries'")
	}
	return c.ShardOperations(ctx, 0)
}

// ShardOperations counts the commands that have reached a shard's primary, MongoDB's own included.
func (c *Cluster) ShardOperations(ctx context.Context, shard int) (map[string]int64, error) {
	primary, err := awaitPrimary(ctx, c.shards[shard])
	if err != nil {
		return nil, err
	}
	return primary.operations(ctx)
}
