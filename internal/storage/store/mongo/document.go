package mongo

import (
	"crypto/sha256"
	"encoding/hex"
	"hash/crc32"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/keyrange"
)

// document is one entry.
type document struct {
	// ID is the key in hex, which sorts as the bytes do. BSON binary would sort by length first.
	ID string `bson:"_id"`
	// Partition is the shard key. The key decides it, so a key cannot be on two shards.
	Partition int32 `bson:"p"`
	// Value is empty if Split is set.
	Value []byte `bson:"v"`
	Split *split `bson:"s,omitempty"`
	// Transaction names the one that swapped the key, for the horizon. It also makes each swap a change:
	// MongoDB skips a write that changes nothing, and two transactions could then both pass the condition.
	Transaction int64 `bson:"t,omitempty"`
}

// split says where a value longer than partBytes is.
type split struct {
	Upload string `bson:"upload"`
	Parts  int    `bson:"parts"`
	Sum    []byte `bson:"sum"`
}

// byID is the hint that keeps a sharded read off the shard key's index, which has no order.
const byID = "_id_"

func idOf(key []byte) string {
	return hex.EncodeToString(key)
}

func partitionOf(key []byte) int32 {
	if len(key) > 0 {
		key = key[:min(len(key), store.PartitionLen(store.Table(key[0])))]
	}
	return int32(crc32.ChecksumIEEE(key))
}

func keyFilter(key []byte) bson.D {
	return bson.D{{Key: "_id", Value: idOf(key)}, {Key: "p", Value: partitionOf(key)}}
}

// valueFilter matches a key only while it holds the value.
func valueFilter(key, value []byte) bson.D {
	if len(value) > partBytes {
		sum := sha256.Sum256(value)
		return append(keyFilter(key), bson.E{Key: "s.sum", Value: sum[:]})
	}
	return append(keyFilter(key), bson.E{Key: "v", Value: value}, bson.E{Key: "s", Value: nil})
}

// rangeFilter names the partition if the range has just one, so that one shard is asked.
func rangeFilter(bounds keyrange.Bounds) bson.M {
	filter := bson.M{"_id": bson.M{"$gte": idOf(bounds.From), "$lt": idOf(bounds.To)}}
	if shared := bounds.Shared(); len(shared) > 0 && len(shared) >= store.PartitionLen(store.Table(shared[0])) {
		filter["p"] = partitionOf(shared)
	}
	return filter
}
