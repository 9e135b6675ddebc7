package transfer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/klauspost/compress/zstd"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// A backup is one zstd frame, whose checksum covers all of it. docs/backup.md describes what is inside.
const (
	magic      = "lenscol backup\n"
	windowSize = 1 << 20
)

var (
	// ErrNotBackup means that a file does not start as a backup does.
	ErrNotBackup = errors.New("this is not a lenscol backup")
	// ErrDamaged means that a backup is cut short or fails its checksum.
	ErrDamaged = errors.New("the backup is damaged or incomplete")
)

// Backup writes one snapshot of the store, which holds every write that returned before the call.
// If it fails, what it has written reads as incomplete.
func Backup(ctx context.Context, engine store.Engine, w io.Writer) error {
	if err := CheckFinished(ctx, engine); err != nil {
		return err
	}
	// A store that has not been upgraded yet gives a backup that its own lenscol can restore.
	stamp, err := store.GetOne(ctx, engine, store.FormatKey)
	if err != nil {
		return err
	}
	version, _ := strconv.ParseUint(string(stamp), 10, 64) // an empty store has none
	out, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(windowSize), zstd.WithEncoderCRC(true))
	if err != nil {
		return err
	}
	if _, err := out.Write(binary.AppendUvarint([]byte(magic), cmp.Or(version, store.FormatVersion))); err != nil {
		return err
	}
	if err := each(ctx, engine, store.Range{}, func(key, value []byte) error { return writeFields(out, key, value) }); err != nil {
		return err
	}
	if err := writeFields(out, nil); err != nil {
		return err
	}
	return out.Close()
}

func writeFields(w io.Writer, fields ...[]byte) error {
	var length [binary.MaxVarintLen64]byte
	for _, field := range fields {
		if _, err := w.Write(binary.AppendUvarint(length[:0], uint64(len(field)))); err != nil {
			return err
		}
		if _, err := w.Write(field); err != nil {
			return err
		}
	}
	return nil
}

// Check reads a backup to its end, and reports whether it is whole.
func Check(r io.Reader) (store.Size, error) {
	var size store.Size
	err := readBackup(r, func(key, value []byte) error {
		size.Add(key, value)
		return nil
	})
	return size, err
}

// Restore checks a backup, then copies it into an empty store, or one that an unfinished transfer left.
func Restore(ctx context.Context, backup io.ReadSeeker, to store.Engine, progress Progress) (store.Size, error) {
	size, err := Check(backup)
	if err != nil {
		return store.Size{}, err
	}
	if _, err := backup.Seek(0, io.SeekStart); err != nil {
		return store.Size{}, err
	}
	if err := begin(ctx, to, nil); err != nil {
		return store.Size{}, err
	}
	l := store.Loader{To: to, Written: func(_ []byte, loaded store.Size) error {
		progress("Restoring", loaded.Bytes, size.Bytes)
		return nil
	}}
	if err := readBackup(backup, func(key, value []byte) error { return l.Add(ctx, key, value) }); err != nil {
		return store.Size{}, err
	}
	if err := l.Flush(ctx); err != nil {
		return store.Size{}, err
	}
	return size, finish(ctx, to)
}

func readBackup(r io.Reader, visit func(key, value []byte) error) error {
	frame, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	if err != nil {
		return err
	}
	defer frame.Close()
	in := bufio.NewReader(frame)
	if err := readHeader(in); err != nil {
		return err
	}
	var key, value bytes.Buffer
	for {
		if err := readField(in, &key); err != nil {
			return err
		}
		if key.Len() == 0 {
			break
		}
		if err := readField(in, &value); err != nil {
			return err
		}
		if err := visit(key.Bytes(), value.Bytes()); err != nil {
			return err
		}
	}
	switch _, err := in.ReadByte(); { // reaching the end is what checks the checksum
	case err == nil:
		return fmt.Errorf("%w: data follows its end", ErrDamaged)
	case errors.Is(err, io.EOF):
		return nil
	default:
		return damaged(err)
	}
}

func damaged(cause error) error {
	return fmt.Errorf("%w: %w", ErrDamaged, cause)
}

func readHeader(in *bufio.Reader) error {
	start := make([]byte, len(magic))
	switch _, err := io.ReadFull(in, start); {
	case errors.Is(err, zstd.ErrMagicMismatch), err == nil && string(start) != magic:
		return ErrNotBackup
	case err != nil:
		return damaged(err)
	}
	version, err := binary.ReadUvarint(in)
	if err != nil {
		return damaged(err)
	}
	if version > store.FormatVersion {
		return fmt.Errorf("the backup has format %d, newer than this lenscol's %d: upgrade lenscol", version, store.FormatVersion)
	}
	return nil
}

// readField grows the buffer only as bytes arrive, so a damaged length costs no more than the file holds.
func readField(in *bufio.Reader, field *bytes.Buffer) error {
	field.Reset()
	length, err := binary.ReadUvarint(in)
	if err == nil {
		_, err = io.CopyN(field, in, int64(min(length, 1<<62)))
	}
	if err != nil {
		return damaged(err)
	}
	return nil
}
