package mongo_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/mongo"
	"github.com/lenscol/lenscol/internal/storage/store/mongo/cluster"
	"github.com/lenscol/lenscol/internal/storage/store/storetest"
)

func startCluster(t *testing.T, members ...int) *cluster.Cluster {
	t.Helper()
	lenstest.NeedProgram(t, "mongod")
	c, err := cluster.Start(t.Context(), cluster.Options{Dir: t.TempDir(), Members: members})
	require.NoError(t, err)
	t.Cleanup(c.Stop)
	return c
}

func open(t *testing.T, uri string) *mongo.Engine {
	t.Helper()
	engine, err := mongo.Open(t.Context(), uri)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return engine
}

func TestReplicaSet(t *testing.T) {
	c := startCluster(t, 1)
	storetest.Run(t, func(t *testing.T) store.Engine { return open(t, c.URI(rand.Text())) })
	t.Run("dead parts are swept", func(t *testing.T) { deadPartsAreSwept(t, c) })
	t.Run("a dead process's transaction holds no one up", func(t *testing.T) { abandonedTransaction(t, c) })
	t.Run("a slow transaction is left alone", func(t *testing.T) { slowTransaction(t, c) })
	t.Run("Atlas refuses a choice of compression", func(t *testing.T) {
		require.NoError(t, c.RefuseOnce(t.Context(), "create", 8000))
		require.NoError(t, insert(t.Context(), open(t, c.URI("atlas")), storetest.Key(store.TablePacks, 1)))
	})
	t.Run("a wrong password is not repeated", func(t *testing.T) {
		_, err := mongo.Open(t.Context(), "mongodb://ada:hunter2@"+c.URI("x")[len("mongodb://"):])
		require.ErrorContains(t, err, "Authentication")
		require.NotContains(t, err.Error(), "hunter2")
	})
	t.Run("a lost database is unavailable", func(t *testing.T) {
		engine := open(t, c.URI("lost")+"&serverSelectionTimeoutMS=2000")
		c.Stop()
		key := storetest.Key(store.TablePacks, 1)
		_, err := engine.Get(t.Context(), key)
		require.ErrorIs(t, err, store.ErrUnavailable)
		require.ErrorIs(t, insert(t.Context(), engine, key), store.ErrUnavailable)
		_, err = engine.Status(t.Context())
		require.ErrorIs(t, err, store.ErrUnavailable)
	})
}

func TestShardedCluster(t *testing.T) {
	c := startCluster(t, 3, 1)
	storetest.Run(t, func(t *testing.T) store.Engine { return open(t, c.URI(rand.Text())) })
	t.Run("processes may start at once", func(t *testing.T) {
		var starts sync.WaitGroup
		for range 3 {
			starts.Go(func() {
				if engine, err := mongo.Open(t.Context(), c.URI("race")); assert.NoError(t, err) {
					assert.NoError(t, engine.Close())
				}
			})
		}
		starts.Wait()
	})
	t.Run("an insert is one operation, and inserts spread", func(t *testing.T) { insertsSpread(t, c) })
	t.Run("a partition is read from one shard", func(t *testing.T) { readsAreTargeted(t, c) })
	t.Run("another process's swap implies the rest of its batch", func(t *testing.T) { swapImpliesBatch(t, c) })
	t.Run("a dead process's transaction holds no one up", func(t *testing.T) { abandonedTransaction(t, c) })
	t.Run("failover loses nothing", func(t *testing.T) { failover(t, c) })
}

func insert(ctx context.Context, engine store.Engine, key []byte) error {
	var batch store.Batch
	batch.Swap(key, nil, key)
	return engine.Write(ctx, &batch)
}

// counted returns the commands that do caused, for mongos and then for each shard.
func counted(t *testing.T, c *cluster.Cluster, do func()) []map[string]int64 {
	read := func() []map[string]int64 {
		counts := make([]map[string]int64, 3)
		var err error
		counts[0], err = c.Operations(t.Context())
		require.NoError(t, err)
		for shard := range 2 {
			counts[1+shard], err = c.ShardOperations(t.Context(), shard)
			require.NoError(t, err)
		}
		return counts
	}
	before := read()
	do()
	after := read()
	for i := range after {
		for name := range after[i] {
			if after[i][name] -= before[i][name]; after[i][name] == 0 {
				delete(after[i], name)
			}
		}
	}
	return after
}

func insertsSpread(t *testing.T, c *cluster.Cluster) {
	engine := open(t, c.URI("spread"))
	counts := counted(t, c, func() {
		for i := range 60 {
			require.NoError(t, insert(t.Context(), engine, storetest.Key(store.TablePacks, i)))
		}
	})
	require.Equal(t, map[string]int64{"insert": 60}, counts[0])
	require.Greater(t, counts[1]["insert"], int64(15))
	require.Greater(t, counts[2]["insert"], int64(15))
}

func readsAreTargeted(t *testing.T, c *cluster.Cluster) {
	engine := open(t, c.URI("targeted"))
	key := storetest.Key(store.TableSessionTurns, 1)
	require.NoError(t, insert(t.Context(), engine, key))
	const rounds = 50
	counts := counted(t, c, func() {
		for range rounds {
			require.Equal(t, key, storetest.Get(t, engine, key))
			require.Len(t, storetest.Scan(t, engine, store.Range{Prefix: key[:store.PartitionLen(store.TableSessionTurns)]}), 1)
		}
	})
	require.Equal(t, map[string]int64{"find": 2 * rounds}, counts[0])
	require.Less(t, min(counts[1]["find"], counts[2]["find"]), int64(rounds), "MongoDB makes a few of its own")
}

func swapImpliesBatch(t *testing.T, c *cluster.Cluster) {
	writer, reader := open(t, c.URI("causal")), open(t, c.URI("causal"))
	head := storetest.Key(store.TableState, 0)
	var rest [][]byte // on both shards
	for i := range 8 {
		rest = append(rest, storetest.Key(store.TableListings, i))
	}
	const rounds = 15
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		for count := []byte(nil); len(count) < rounds; {
			var batch store.Batch
			next := make([]byte, len(count)+1)
			batch.Swap(head, count, next)
			for _, key := range rest {
				batch.Put(key, next)
			}
			if count = next; !assert.NoError(t, writer.Write(t.Context(), &batch)) {
				return
			}
		}
	})
	for seen := 0; seen < rounds && !t.Failed(); {
		seen = len(storetest.Get(t, reader, head))
		values, err := reader.Get(t.Context(), rest...)
		require.NoError(t, err)
		for _, value := range values {
			require.GreaterOrEqual(t, len(value), seen)
		}
	}
}

// spreadBatch sets keys on every shard.
func spreadBatch(value string) *store.Batch {
	var batch store.Batch
	for i := range 8 {
		batch.Put(storetest.Key(store.TableListings, i), []byte(value))
	}
	return &batch
}

func abandonedTransaction(t *testing.T, c *cluster.Cluster) {
	dead, living := open(t, c.URI("abandoned")), open(t, c.URI("abandoned"))
	require.NoError(t, dead.Abandon(t.Context(), spreadBatch("dead")))
	beforeMongoDBAbortsIt, cancel := context.WithTimeout(t.Context(), 45*time.Second)
	defer cancel()
	require.NoError(t, living.Write(beforeMongoDBAbortsIt, spreadBatch("living")))
	storetest.RequireSame(t, spreadBatch("living").Changes, storetest.Scan(t, living, store.Range{}))
}

func slowTransaction(t *testing.T, c *cluster.Cluster) {
	slow, waiting := open(t, c.URI("slow")), open(t, c.URI("slow"))
	var heldUp sync.WaitGroup
	tries := 0
	require.NoError(t, slow.WriteSlowly(t.Context(), spreadBatch("slow"), func() {
		if tries++; tries == 1 {
			heldUp.Go(func() { assert.NoError(t, waiting.Write(t.Context(), spreadBatch("waiting"))) })
			time.Sleep(mongo.Silence * 3 / 2)
		}
	}))
	heldUp.Wait()
	require.Equal(t, 1, tries)
	storetest.RequireSame(t, spreadBatch("waiting").Changes, storetest.Scan(t, slow, store.Range{}))
}

func failover(t *testing.T, c *cluster.Cluster) {
	engine := open(t, c.URI("failover"))
	var want []store.Entry
	killed := make(chan error, 1)
	for i := range 60 {
		if i == 20 {
			go func() { killed <- c.KillPrimary(t.Context(), 0) }()
		}
		if i == 40 {
			require.NoError(t, <-killed)
		}
		pair := []store.Entry{
			{Key: storetest.Key(store.TableListings, 2*i), Value: []byte("a")},
			{Key: storetest.Key(store.TableListings, 2*i+1), Value: []byte("b")},
		}
		lenstest.Await(t, "a new primary", func() bool {
			err := engine.Write(t.Context(), &store.Batch{Changes: pair})
			return err == nil || !assert.ErrorIs(t, err, store.ErrUnavailable)
		})
		want = append(want, pair...)
	}
	storetest.RequireSame(t, want, storetest.Scan(t, engine, store.Range{}))
}

func deadPartsAreSwept(t *testing.T, c *cluster.Cluster) {
	engine := open(t, c.URI("parts"))
	client, err := driver.Connect(options.Client().ApplyURI(c.URI("parts")))
	require.NoError(t, err)
	defer func() { require.NoError(t, client.Disconnect(t.Context())) }()
	documents := func() int64 {
		count, err := client.Database("parts").Collection("entries").CountDocuments(t.Context(), bson.M{})
		require.NoError(t, err)
		return count
	}

	key, twoParts := storetest.Key(store.TablePacks, 1), storetest.Noise(2, 5<<20)
	storetest.Write(t, engine, store.Entry{Key: key, Value: storetest.Noise(1, 5<<20)})
	storetest.Write(t, engine, store.Entry{Key: key, Value: twoParts})
	require.NoError(t, engine.Reclaim(t.Context()))
	require.EqualValues(t, 3, documents())
	storetest.RequireSame(t, []store.Entry{{Key: key, Value: twoParts}}, storetest.Scan(t, engine, store.Range{}))

	require.NoError(t, engine.Drop(t.Context(), key[:10]))
	require.Zero(t, documents())
}

func TestOpenErrorsHoldNoPassword(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	for password, want := range map[string]string{
		"hunter2":      "cannot use MongoDB at " + silent.Addr().String(),
		"hunter2%zz":   "not valid",
		"hunter2/x":    "not valid",
		"x@hunter2":    "not valid",
		"hunter2:x?y=": "not valid",
	} {
		_, err := mongo.Open(t.Context(), fmt.Sprintf("mongodb://ada:%s@%s/?serverSelectionTimeoutMS=100", password, silent.Addr()))
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
