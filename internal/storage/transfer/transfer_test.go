package transfer_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger"
	"github.com/lenscol/lenscol/internal/storage/store/storetest"
	"github.com/lenscol/lenscol/internal/storage/transfer"
)

func quiet(string, int64, int64) {}

func empty(t *testing.T) store.Engine {
	t.Helper()
	engine, err := badger.Open(t.TempDir(), badger.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return engine
}

func filled(t *testing.T) store.Engine {
	t.Helper()
	entries := []store.Entry{
		{Key: []byte("Mformat"), Value: []byte{}},
		{Key: storetest.Key(store.TablePacks, 1), Value: storetest.Noise(1, 3<<20)},
	}
	for i := range 9000 {
		entries = append(entries, store.Entry{Key: storetest.Key(store.TableTimeline, i), Value: []byte("turn")})
	}
	engine := empty(t)
	storetest.Write(t, engine, entries...)
	return engine
}

func requireSame(t *testing.T, want, got store.Engine) {
	t.Helper()
	storetest.RequireSame(t, storetest.Scan(t, want, store.Range{}), storetest.Scan(t, got, store.Range{}))
}

func backupOf(t *testing.T, engine store.Engine) []byte {
	t.Helper()
	var backup bytes.Buffer
	require.NoError(t, transfer.Backup(t.Context(), engine, &backup))
	return backup.Bytes()
}

// faulty passes each batch through a hook.
type faulty struct {
	store.Engine
	hook func(*store.Batch) error
}

func (f faulty) Write(ctx context.Context, batch *store.Batch) error {
	if err := f.hook(batch); err != nil {
		return err
	}
	return f.Engine.Write(ctx, batch)
}

func failingAfter(engine store.Engine, entries int) store.Engine {
	return faulty{engine, func(batch *store.Batch) error {
		if entries -= len(batch.Changes); entries < 0 {
			return store.ErrUnavailable
		}
		return nil
	}}
}

func TestBackupLayout(t *testing.T) {
	engine := empty(t)
	storetest.Write(t, engine, store.Entry{Key: []byte("Mk"), Value: []byte("one")}, store.Entry{Key: []byte("w"), Value: []byte{}})
	frame, err := zstd.NewReader(bytes.NewReader(backupOf(t, engine)))
	require.NoError(t, err)
	defer frame.Close()
	content, err := io.ReadAll(frame)
	require.NoError(t, err)
	require.Equal(t, "lenscol backup\n\x02"+"\x02Mk\x03one"+"\x01w\x00"+"\x00", string(content))
}

func TestRestore(t *testing.T) {
	source, target := filled(t), empty(t)
	backup := backupOf(t, source)

	_, err := transfer.Restore(t.Context(), bytes.NewReader(backup), failingAfter(target, 5000), quiet)
	require.ErrorIs(t, err, store.ErrUnavailable)
	require.ErrorIs(t, transfer.CheckFinished(t.Context(), target), transfer.ErrUnfinished)

	size, err := transfer.Restore(t.Context(), bytes.NewReader(backup), target, quiet)
	require.NoError(t, err)
	require.EqualValues(t, 9002, size.Entries)
	requireSame(t, source, target)

	_, err = transfer.Restore(t.Context(), bytes.NewReader(backupOf(t, empty(t))), target, quiet)
	require.ErrorIs(t, err, transfer.ErrNotEmpty)
	requireSame(t, source, target)
}

func TestEveryCutAndFlipIsNoticed(t *testing.T) {
	source, target := empty(t), empty(t)
	storetest.Write(t, source, store.Entry{Key: []byte("Pack"), Value: storetest.Noise(1, 300)})
	backup := backupOf(t, source)
	for at := range backup {
		_, err := transfer.Restore(t.Context(), bytes.NewReader(backup[:at]), target, quiet)
		require.ErrorIs(t, err, transfer.ErrDamaged, "cut at %d", at)

		flipped := bytes.Clone(backup)
		flipped[at] ^= 0xff
		_, err = transfer.Restore(t.Context(), bytes.NewReader(flipped), target, quiet)
		require.Error(t, err, "flip at %d", at)
	}
	require.Empty(t, storetest.Scan(t, target, store.Range{}))
}

func TestOtherFilesAreNamed(t *testing.T) {
	_, err := transfer.Check(strings.NewReader(`{"error": "not found"}`))
	require.ErrorIs(t, err, transfer.ErrNotBackup)

	encoder, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	_, err = transfer.Check(bytes.NewReader(encoder.EncodeAll([]byte("lenscol backup\n\x7f\x00"), nil)))
	require.ErrorContains(t, err, "upgrade lenscol")
}

// stoppedScan fails after some entries.
type stoppedScan struct{ store.Engine }

func (s stoppedScan) Scan(ctx context.Context, r store.Range, visit func(key, value []byte) error) error {
	r.To = storetest.Key(store.TableTimeline, 100)
	return errors.Join(s.Engine.Scan(ctx, r, visit), store.ErrUnavailable)
}

func TestAFailedBackupReadsAsIncomplete(t *testing.T) {
	var backup bytes.Buffer
	require.ErrorIs(t, transfer.Backup(t.Context(), stoppedScan{filled(t)}, &backup), store.ErrUnavailable)
	_, err := transfer.Check(&backup)
	require.ErrorIs(t, err, transfer.ErrDamaged)
}

func TestMigrateResumes(t *testing.T) {
	source, target := filled(t), empty(t)
	_, err := transfer.Migrate(t.Context(), source, failingAfter(target, 7000), quiet)
	require.ErrorIs(t, err, store.ErrUnavailable)
	require.ErrorIs(t, transfer.CheckFinished(t.Context(), target), transfer.ErrUnfinished)

	_, err = transfer.Migrate(t.Context(), source, failingAfter(target, 4000), quiet)
	require.NoError(t, err)
	requireSame(t, source, target)

	_, err = transfer.Migrate(t.Context(), source, target, quiet)
	require.ErrorIs(t, err, transfer.ErrNotEmpty)
}

func TestMigrateStartsOverIfTheSourceChanged(t *testing.T) {
	source, target := filled(t), empty(t)
	_, err := transfer.Migrate(t.Context(), source, failingAfter(target, 7000), quiet)
	require.ErrorIs(t, err, store.ErrUnavailable)
	storetest.Write(t, source, store.Entry{Key: []byte("Mformat")}, store.Entry{Key: storetest.Key(store.TableTimeline, 1)})

	_, err = transfer.Migrate(t.Context(), source, target, quiet)
	require.NoError(t, err)
	requireSame(t, source, target)
}

func TestMigrateNoticesABadCopy(t *testing.T) {
	source, target := filled(t), empty(t)
	_, err := transfer.Migrate(t.Context(), source, faulty{target, func(batch *store.Batch) error {
		if len(batch.Changes) > 100 {
			batch.Changes[50].Value = []byte("tern")
		}
		return nil
	}}, quiet)
	require.ErrorContains(t, err, "differs from its source")
	require.ErrorIs(t, transfer.CheckFinished(t.Context(), target), transfer.ErrUnfinished)

	_, err = transfer.Migrate(t.Context(), source, target, quiet)
	require.NoError(t, err)
	requireSame(t, source, target)
}
