package lensreceiver

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

func TestBusyInstancesLeaveRoomForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(120)
		var held []*claim
		fill := func(instance string) (total int) {
			for {
				l := &claim{budget: b, instance: instance}
				if err := l.reserve(t.Context(), 10); err != nil {
					require.Equal(t, errBusy, err)
					return total
				}
				held, total = append(held, l), total+10
			}
		}
		require.Equal(t, []int{60, 30, 20, 10}, []int{fill("a"), fill("b"), fill("c"), fill("d")})

		admitted := make(chan *claim, 2)
		for _, instance := range []string{"a", "e"} {
			go func() {
				if l := (&claim{budget: b, instance: instance}); l.reserve(t.Context(), 10) == nil {
					admitted <- l
				}
			}()
			synctest.Wait()
		}
		held[0].close()
		first := <-admitted
		require.Equal(t, "e", first.instance, "it came later, but holds less")

		for _, l := range append(held, first) {
			l.close()
		}
		(<-admitted).close()
		require.Equal(t, b.size, b.free)
		require.Empty(t, b.tenants)
	})
}

func TestBodiesAroundEachBufferSize(t *testing.T) {
	const limit = 1<<20 + 100
	zstdWhole, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	stream := func(open func(io.Writer) io.WriteCloser) func([]byte) []byte {
		return func(plain []byte) []byte {
			// Two frames, so that the size that one declares is not the whole.
			var sent bytes.Buffer
			for _, half := range [][]byte{plain[:len(plain)/2], plain[len(plain)/2:]} {
				w := open(&sent)
				_, err := w.Write(half)
				require.NoError(t, err)
				require.NoError(t, w.Close())
			}
			return sent.Bytes()
		}
	}
	encodings := map[string]func([]byte) []byte{
		"":     bytes.Clone,
		"gzip": stream(func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }),
		"ZSTD": func(plain []byte) []byte { return zstdWhole.EncodeAll(plain, nil) },
		"zstd": stream(func(w io.Writer) io.WriteCloser { zstdWhole.Reset(w); return zstdWhole }),
	}

	random := rand.New(rand.NewPCG(1, 2))
	text := make([]byte, 8*limit)
	for i := range text {
		if text[i] = 'a'; i%997 == 0 {
			text[i] = byte(random.Uint32())
		}
	}
	b := newBudget(16 << 20)
	for _, size := range []int{0, 1, 16<<10 - 1, 16 << 10, 16<<10 + 1, 256 << 10, 256<<10 + 1, 1 << 20, limit, limit + 1, len(text)} {
		for encoding, encode := range encodings {
			sent := encode(text[:size])
			for _, declared := range []int64{int64(len(sent)), -1} {
				l := &claim{budget: b}
				got, err := body{iotest.HalfReader(bytes.NewReader(sent)), declared, encoding}.read(context.Background(), l, limit)
				if size > limit {
					require.Equal(t, errTooLarge(limit), err, "%d bytes as %q", size, encoding)
				} else {
					require.NoError(t, err, "%d bytes as %q", size, encoding)
					require.True(t, bytes.Equal(text[:size], got), "%d bytes as %q", size, encoding)
				}
				l.close()
				require.Equal(t, b.size, b.free)
			}
		}
	}
}
