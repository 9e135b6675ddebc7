package mongo

import (
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// MongoDB's error codes.
const (
	codeNamespaceExists = 48
	codeSnapshotTooOld  = 239
	codeAtlasRefuses    = 8000
)

func hasCode(err error, code int) bool {
	server, ok := errors.AsType[driver.ServerError](err)
	return ok && server.HasErrorCode(code)
}

// setUp checks the server, and may create the collection and shard it. Several processes may do so at once.
func (e *Engine) setUp(ctx context.Context, create bool) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var hello struct {
		SetName string `bson:"setName"`
		Msg     string `bson:"msg"`
	}
	if err := e.client.Database("admin").RunCommand(ctx, bson.M{"hello": 1}).Decode(&hello); err != nil {
		return fmt.Errorf("cannot connect: %w", err)
	}
	sharded := hello.Msg == "isdbgrid"
	if !sharded && hello.SetName == "" {
		return errors.New("it is a standalone server, which has no transactions: start it with --replSet and initiate the set (one member will do)")
	}
	if !create {
		return nil
	}
	if err := e.createCollection(ctx); err != nil {
		return fmt.Errorf("creating the collection: %w", err)
	}
	if sharded {
		if err := e.shardCollection(ctx); err != nil {
			return fmt.Errorf("sharding the collection: %w", err)
		}
	}
	return nil
}

func (e *Engine) createCollection(ctx context.Context) error {
	database := e.entries.Database()
	names, err := database.ListCollectionNames(ctx, bson.M{"name": collectionName})
	if err != nil || len(names) > 0 {
		return err
	}
	zstd := bson.M{"wiredTiger": bson.M{"configString": "block_compressor=zstd"}}
	err = database.CreateCollection(ctx, collectionName, options.CreateCollection().SetStorageEngine(zstd))
	if hasCode(err, codeAtlasRefuses) { // Atlas chooses the compression itself
		err = database.CreateCollection(ctx, collectionName)
	}
	if hasCode(err, codeNamespaceExists) {
		return nil
	}
	return err
}

// shardCollection asks first, so that later starts need no right to shard.
func (e *Engine) shardCollection(ctx context.Context) error {
	var stats struct {
		Sharded bool `bson:"sharded"`
	}
	database := e.entries.Database()
	if err := database.RunCommand(ctx, bson.M{"collStats": collectionName}).Decode(&stats); err != nil || stats.Sharded {
		return err
	}
	key := bson.M{"p": "hashed"}
	if _, err := e.entries.Indexes().CreateOne(ctx, driver.IndexModel{Keys: key}); err != nil {
		return err
	}
	return e.client.Database("admin").RunCommand(ctx, bson.D{
		{Key: "shardCollection", Value: database.Name() + "." + collectionName},
		{Key: "key", Value: key},
	}).Err()
}
