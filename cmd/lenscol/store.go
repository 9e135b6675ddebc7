package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger"
	"github.com/lenscol/lenscol/internal/storage/store/mongo"
	"github.com/lenscol/lenscol/internal/storage/transfer"
)

// storeFlags name a store that a command opens itself, without a server.
type storeFlags struct {
	cmd           *cobra.Command
	data, mongodb string
}

func addStoreFlags(cmd *cobra.Command) *storeFlags {
	f := &storeFlags{cmd: cmd}
	cmd.Flags().StringVar(&f.data, "data", lensstore.DefaultDirectory, "the data `folder`, whose server must be stopped")
	f.addMongoDB()
	return f
}

func (f *storeFlags) addMongoDB() {
	f.cmd.Flags().StringVar(&f.mongodb, "mongodb", "", "the `URI` of a MongoDB store, or $"+mongoEnv)
}

// uri is empty if the store is the data folder's. A folder that was named wins over the environment.
func (f *storeFlags) uri() string {
	if f.cmd.Flags().Changed("data") {
		return f.mongodb
	}
	return cmp.Or(f.mongodb, os.Getenv(mongoEnv))
}

// access is what a command does to a store.
type access int

const (
	reads access = iota
	writes
)

// withEngine runs do on a store that exists. A mistyped name must not pass for an empty store.
func withEngine(ctx context.Context, data, uri string, how access, do func(store.Engine) error) (err error) {
	var engine store.Engine
	switch folder := lensstore.BadgerDirectory(data); {
	case uri != "":
		engine, err = mongo.OpenExisting(ctx, uri)
	case how == reads:
		engine, err = badger.OpenReadOnly(folder)
	default:
		engine, err = badger.Open(folder, badger.Options{MustExist: true})
	}
	if err != nil {
		return err
	}
	return errors.Join(do(engine), engine.Close())
}

// checkFiles reads a data folder's files through. MongoDB looks after its own.
func checkFiles(ctx context.Context, engine store.Engine) error {
	if folder, isFolder := engine.(*badger.ReadOnly); isFolder {
		return folder.Check(ctx)
	}
	return nil
}

// checkWhole fails for a store that is empty, or that a restore, migration or repair has not finished with.
func checkWhole(ctx context.Context, engine store.Engine) error {
	missing := errors.New("there is no lenscol store in that folder or database")
	err := engine.Scan(ctx, store.Range{Expect: 1}, func(_, _ []byte) error {
		missing = nil
		return store.Stop
	})
	return cmp.Or(err, missing, transfer.CheckFinished(ctx, engine))
}

// withSoundStore runs do on a data folder that is to be copied. A copy of a damaged one would pass for whole.
func withSoundStore(ctx context.Context, data string, do func(store.Engine) error) error {
	return withEngine(ctx, data, "", reads, func(engine store.Engine) error {
		if err := cmp.Or(checkFiles(ctx, engine), checkWhole(ctx, engine)); err != nil {
			return err
		}
		return do(engine)
	})
}

// withDestination runs do on a store that may be new.
func withDestination(ctx context.Context, data, uri string, do func(store.Engine) error) error {
	engine, err := lensstore.OpenEngine(ctx, data, uri, nil)
	if err != nil {
		return err
	}
	return errors.Join(do(engine), engine.Close())
}
