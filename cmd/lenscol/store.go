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
	cmd.Flags().StringVar(&f.mongodb, "mongodb", "", "the `URI` of a MongoDB store, or $"+mongoEnv)
	return f
}

// uri is empty if the store is the data folder's. A folder that was named wins over the environment.
func (f *storeFlags) uri() string {
	if f.cmd.Flags().Changed("data") {
		return f.mongodb
	}
	return cmp.Or(f.mongodb, os.Getenv(mongoEnv))
}

// withStore runs do on a whole store that exists. A mistyped name must not pass for an empty store.
func withStore(ctx context.Context, data, uri string, do func(store.Engine) error) (err error) {
	var engine store.Engine
	if uri == "" {
		engine, err = badger.Open(lensstore.BadgerDirectory(data), badger.Options{MustExist: true})
	} else {
		engine, err = mongo.Open(ctx, uri)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, engine.Close()) }()
	if err := transfer.CheckFinished(ctx, engine); err != nil {
		return err
	}
	missing := errors.New("there is no lenscol store in that folder or database")
	err = engine.Scan(ctx, store.Range{Expect: 1}, func(_, _ []byte) error {
		missing = nil
		return store.Stop
	})
	if err := cmp.Or(err, missing); err != nil {
		return err
	}
	return do(engine)
}

// withDestination runs do on a store that may be new.
func withDestination(ctx context.Context, data, uri string, do func(store.Engine) error) error {
	engine, err := lensstore.OpenEngine(ctx, data, uri, nil)
	if err != nil {
		return err
	}
	return errors.Join(do(engine), engine.Close())
}
