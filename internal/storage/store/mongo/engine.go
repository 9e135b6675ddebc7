// Package mongo keeps a store in a MongoDB replica set or sharded cluster, which many processes may share.
package mongo

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"

	"github.com/lenscol/lenscol/internal/storage/store"
)

const (
	defaultDatabase = "lenscol"
	collectionName  = "entries"

	// selectionTimeout is the wait for a primary. It lets a sender hear 503 before its own 10 s are up.
	selectionTimeout = 5 * time.Second
	// callTimeout bounds one read or write, since the driver sets no bound of its own.
	callTimeout = time.Minute
	// sweepTimeout bounds a call that deletes a whole range.
	sweepTimeout = 30 * time.Minute
)

// Engine is a store.Engine on MongoDB.
type Engine struct {
	client  *driver.Client
	entries *driver.Collection
	horizon *horizon
	idle    idleSessions
	killing sync.Mutex
}

var _ store.Engine = (*Engine)(nil)

// Open connects to the database that the URI names, or to "lenscol", and sets it up at first use.
// The URI cannot weaken the read and write concerns, and its password is in no error.
func Open(ctx context.Context, uri string) (*Engine, error) {
	return open(ctx, uri, true)
}

// OpenExisting is Open without the set-up, so it writes nothing. A database that has had none reads as empty.
func OpenExisting(ctx context.Context, uri string) (*Engine, error) {
	return open(ctx, uri, false)
}

func open(ctx context.Context, uri string, create bool) (*Engine, error) {
	parsed, err := connstring.ParseAndValidate(uri)
	if err != nil {
		return nil, describeBadURI(uri, err)
	}
	client, err := driver.Connect(options.Client().
		SetAppName("lenscol").
		SetServerSelectionTimeout(selectionTimeout).
		ApplyURI(uri).
		SetReadPreference(readpref.Primary()).
		SetReadConcern(readconcern.Majority()).
		SetWriteConcern(&writeconcern.WriteConcern{W: "majority", Journal: new(true)}))
	if err != nil {
		return nil, describeBadURI(uri, err)
	}
	database := parsed.Database
	if database == "" {
		database = defaultDatabase
	}
	e := &Engine{client: client, entries: client.Database(database).Collection(collectionName), horizon: newHorizon()}
	if err := e.setUp(ctx, create); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot use MongoDB at %s: %w", strings.Join(parsed.Hosts, ","), err), e.Close())
	}
	return e, nil
}

// describeBadURI leaves out the driver's reason where it might quote a piece of a secret.
func describeBadURI(uri string, err error) error {
	if strings.Contains(uri, "@") || strings.Contains(strings.ToLower(uri), "password") {
		return errors.New("the MongoDB URI is not valid: write mongodb://USER:PASSWORD@HOST/DATABASE?OPTIONS, " +
			"percent-encode : / ? # [ ] @ % in the user and password, and check the host and options")
	}
	return fmt.Errorf("the MongoDB URI is not valid: %w", err)
}

// classify takes every failure of the database as one that may pass, since a sender drops
// data on any other answer. Even a full disk or a revoked role is something an operator mends.
func classify(ctx context.Context, err error) error {
	switch {
	case err == nil, errors.Is(err, store.ErrConflict), errors.Is(err, store.ErrUnavailable):
		return err
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	}
	if bulk, ok := errors.AsType[driver.BulkWriteException](err); ok && len(bulk.WriteErrors) > 1 {
		bulk.WriteErrors = bulk.WriteErrors[:1] // an aborted transaction gives its reason once for each of thousands of writes
		err = bulk
	}
	return fmt.Errorf("%w: MongoDB: %w", store.ErrUnavailable, err)
}

// Status reports the size of the database's files, for one member of each shard.
func (e *Engine) Status(ctx context.Context) (store.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, selectionTimeout)
	defer cancel()
	var stats struct {
		TotalSize float64 `bson:"totalSize"`
	}
	err := e.entries.Database().RunCommand(ctx, bson.M{"dbStats": 1}).Decode(&stats)
	return store.Status{Engine: "mongodb", DiskBytes: int64(stats.TotalSize)}, classify(ctx, err)
}

// Exclusive is always false.
func (*Engine) Exclusive() bool {
	return false
}

// Close disconnects.
func (e *Engine) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	e.endSessions(ctx)
	if err := e.client.Disconnect(ctx); !errors.Is(err, driver.ErrClientDisconnected) {
		return err
	}
	return nil
}
