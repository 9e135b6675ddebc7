package lensreceiver

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/lenscol/lenscol/internal/base/limits"
)

// errNoRoom means that a buffer was too small.
var errNoRoom = errors.New("the buffer is full")

// body is a request's payload as its transport has it.
type body struct {
	io.Reader
	// size is the length as sent, or negative if the sender did not say.
	size     int64
	encoding string
}

// read returns the whole payload, inflated, in a buffer of the claim.
func (b body) read(ctx context.Context, l *claim, limit int) ([]byte, error) {
	var codec *compression
	switch strings.ToLower(strings.TrimSpace(b.encoding)) {
	case "", "identity":
	case "gzip", "x-gzip":
		codec = &gzipCompression
	case "zstd":
		codec = &zstdCompression
	default:
		return nil, refuse(unsupported, "the encoding %q is not supported: use gzip, zstd or none", b.encoding)
	}
	if b.size > int64(limit) {
		return nil, errTooLarge(limit)
	}

	sent, err := b.readSent(ctx, l, limit)
	switch {
	case errors.As(err, new(*refusal)):
		return nil, err
	case errors.Is(err, os.ErrDeadlineExceeded) || ctx.Err() != nil:
		return nil, errTooSlow
	case err != nil:
		return nil, refuse(malformed, "the body was cut short: %v", err)
	case codec == nil || len(sent) == 0:
		return sent, nil
	}
	defer l.drop(sent)
	return codec.inflateAll(ctx, l, sent, limit)
}

// growth is the factor by which a buffer that proved too small is replaced.
const growth = 4

func (b body) readSent(ctx context.Context, l *claim, limit int) ([]byte, error) {
	if b.size >= 0 {
		buffer, err := l.take(ctx, int(b.size))
		if err != nil {
			return nil, err
		}
		_, err = io.ReadFull(b, buffer[:b.size])
		return buffer[:b.size], err
	}

	var sent []byte
	for size := min(256<<10, limit); ; size = min(size*growth, limit) {
		buffer, err := l.take(ctx, size)
		if err != nil {
			return nil, err
		}
		from := copy(buffer, sent)
		if sent != nil {
			l.drop(sent)
		}
		n, err := fill(buffer[from:size], b)
		sent = buffer[:from+n]
		if !errors.Is(err, errNoRoom) {
			return sent, err
		}
		if size == limit {
			return sent, atEnd(b, errTooLarge(limit))
		}
	}
}

// fill reads to the end of the input, or fails with errNoRoom once the buffer is full.
func fill(buffer []byte, from io.Reader) (n int, err error) {
	for n < len(buffer) {
		read, err := from.Read(buffer[n:])
		n += read
		if err == io.EOF {
			return n, nil
		} else if err != nil {
			return n, err
		}
	}
	return n, errNoRoom
}

// atEnd returns nil if the input has no more bytes, and the error more if it has.
func atEnd(from io.Reader, more error) error {
	n, err := fill(make([]byte, 1), from)
	if n > 0 {
		return more
	}
	return err
}

type compression struct {
	name string
	// sizeOf guesses the inflated size from what the sender declared.
	sizeOf func(sent []byte) uint64
	// inflate fails with errNoRoom rather than go past len(into).
	inflate func(into, sent []byte) (int, error)
}

// inflating bounds the decoders at work, and so their memory. They wait for nothing but a core.
var inflating = make(chan struct{}, runtime.GOMAXPROCS(0))

func (c *compression) inflateAll(ctx context.Context, l *claim, sent []byte, limit int) ([]byte, error) {
	for size := int(min(c.sizeOf(sent), uint64(limit))); ; {
		buffer, err := l.take(ctx, size)
		if err != nil {
			return nil, err
		}
		size = min(len(buffer), limit)
		inflating <- struct{}{}
		n, err := c.inflate(buffer[:size:size], sent)
		<-inflating
		switch {
		case err == nil:
			return buffer[:n], nil
		case !errors.Is(err, errNoRoom):
			return nil, refuse(malformed, "the body is not valid %s: %v", c.name, err)
		case size == limit:
			return nil, errTooLarge(limit)
		}
		l.drop(buffer)
		size = min(size*growth, limit)
	}
}

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

var gzipCompression = compression{
	name: "gzip",
	sizeOf: func(sent []byte) uint64 {
		const trailer, bestRatio = 4, 1032
		if len(sent) < trailer {
			return 0
		}
		return min(uint64(binary.LittleEndian.Uint32(sent[len(sent)-trailer:])), uint64(len(sent))*bestRatio)
	},
	inflate: func(into, sent []byte) (int, error) {
		reader := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(reader)
		if err := reader.Reset(bytes.NewReader(sent)); err != nil {
			return 0, err
		}
		n, err := fill(into, reader)
		if errors.Is(err, errNoRoom) {
			err = atEnd(reader, errNoRoom)
		}
		return n, err
	},
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	// The second limit only admits the widest window that encoders declare: DecodeAll allocates none.
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(2*limits.RequestBytes),
		zstd.WithDecoderConcurrency(cap(inflating)))
})

var zstdCompression = compression{
	name: "zstd",
	sizeOf: func(sent []byte) uint64 {
		const usualRatio = 32
		var header zstd.Header
		if header.Decode(sent) == nil && header.HasFCS {
			return header.FrameContentSize
		}
		return uint64(len(sent)) * usualRatio
	},
	inflate: func(into, sent []byte) (int, error) {
		decoder, err := zstdDecoder()
		if err != nil {
			return 0, err
		}
		inflated, err := decoder.DecodeAll(sent, into[:0])
		// Running out of room within a block has no error of its own.
		const block = 128 << 10
		if errors.Is(err, zstd.ErrDecoderSizeExceeded) || err != nil && len(inflated)+block > len(into) {
			return 0, errNoRoom
		}
		if len(inflated) > 0 && &inflated[0] != &into[0] { // it moves near the buffer's end
			copy(into, inflated)
		}
		return len(inflated), err
	},
}
