package mongo

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lenscol/lenscol/internal/storage/store"
)

const (
	// partBytes is the longest value in one document: a swap names two, and a command holds 16 MiB.
	partBytes = 4 << 20
	// uploadLifetime is far past callTimeout and any clock skew. By then an upload's write has ended.
	uploadLifetime = time.Hour
	// partPrefix sorts after every hex digit, so that no scan of keys meets a part.
	partPrefix = "~"
)

// part is a piece of a long value. Parts are written first, outside the transaction, whose size
// the server's cache bounds. They count once the key's document refers to them.
type part struct {
	ID        string    `bson:"_id"`
	Partition int32     `bson:"p"`
	Key       []byte    `bson:"key"`
	Upload    string    `bson:"upload"`
	Value     []byte    `bson:"v"`
	Written   time.Time `bson:"written"`
	// Settled says that the write has ended, so that if the key does not refer to the part, it never will.
	Settled bool `bson:"settled"`
}

type upload struct {
	store.Entry
	split split
}

func newUpload(entry store.Entry) upload {
	sum := sha256.Sum256(entry.Value)
	return upload{entry, split{Upload: rand.Text(), Parts: (len(entry.Value) + partBytes - 1) / partBytes, Sum: sum[:]}}
}

func uploadPrefix(key []byte, upload string) string {
	return partPrefix + idOf(key) + "/" + upload + "/"
}

func idsFrom(prefix string) bson.M {
	return bson.M{"$gte": prefix, "$lt": prefix + partPrefix}
}

func uploadFilter(key []byte, upload string) bson.M {
	return bson.M{"_id": idsFrom(uploadPrefix(key, upload)), "p": partitionOf(key)}
}

func (e *Engine) upload(ctx context.Context, uploads []upload) error {
	for _, u := range uploads {
		var parts []part
		for value := range slices.Chunk(u.Value, partBytes) {
			parts = append(parts, part{
				ID:        fmt.Sprintf("%s%06d", uploadPrefix(u.Key, u.split.Upload), len(parts)),
				Partition: partitionOf(u.Key), Key: u.Key, Upload: u.split.Upload, Value: value, Written: time.Now(),
			})
		}
		if _, err := e.entries.InsertMany(ctx, parts); err != nil {
			return err
		}
	}
	return nil
}

// settle lets a sweep judge the parts at once. If it fails, they wait out uploadLifetime instead.
func (e *Engine) settle(ctx context.Context, uploads []upload) {
	for _, u := range uploads {
		_, _ = e.entries.UpdateMany(ctx, uploadFilter(u.Key, u.split.Upload), bson.M{"$set": bson.M{"settled": true}})
	}
}

func (e *Engine) download(inSession context.Context, key []byte, s *split) ([]byte, error) {
	value, count := make([]byte, 0, s.Parts*partBytes), 0
	err := eachDocument(inSession, e.entries, uploadFilter(key, s.Upload), options.Find().SetSort(bson.M{"_id": 1}), func(p part) (bool, error) {
		value, count = append(value, p.Value...), count+1
		return true, nil
	})
	if err == nil && count != s.Parts {
		err = fmt.Errorf("%w: a long value was replaced while it was being read", store.ErrUnavailable)
	}
	return value, err
}

// sweepParts deletes, under a prefix of keys, the parts that their key does not refer to.
func (e *Engine) sweepParts(ctx context.Context, prefix []byte) error {
	ended := bson.M{
		"_id": idsFrom(partPrefix + idOf(prefix)),
		"$or": bson.A{bson.M{"settled": true}, bson.M{"written": bson.M{"$lt": time.Now().Add(-uploadLifetime)}}},
	}
	keys := map[string][]byte{}
	err := e.read(ctx, func(ctx context.Context) error {
		return eachDocument(ctx, e.entries, ended, options.Find().SetProjection(bson.M{"v": 0}), func(p part) (bool, error) {
			keys[p.Upload] = p.Key
			return true, nil
		})
	})
	if err != nil {
		return err
	}
	for upload, key := range keys {
		err := e.read(ctx, func(ctx context.Context) error {
			return withTimeout(ctx, func(ctx context.Context) error {
				referring, err := e.entries.CountDocuments(ctx, append(keyFilter(key), bson.E{Key: "s.upload", Value: upload}))
				if err == nil && referring == 0 {
					_, err = e.entries.DeleteMany(ctx, uploadFilter(key, upload))
				}
				return err
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}
