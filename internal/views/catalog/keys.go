package catalog

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"unicode"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/store"
)

const (
	hashLen = 8
	timeLen = 8
	refLen  = timeLen + len(otlp.TraceID{})
	// nameTextLen is how much of an id stays readable in a key, and so how far a prefix narrows a scan.
	nameTextLen = 64
)

// Fold maps ids that differ only in letter case to the same text.
func Fold(id string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, id)
}

func hashOf(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:hashLen]
}

// nameOf is a short form of an id that sorts beside the ids with the same prefix in any case.
func nameOf(id string) []byte {
	if spelledOut(id) {
		return append([]byte(id), 0)
	}
	return append(append(nameText(id), hashOf(id)...), 1)
}

func spelledOut(id string) bool { return len(id) <= nameTextLen && Fold(id) == id }

func nameText(id string) []byte {
	folded := Fold(id)
	return []byte(folded[:min(len(folded), nameTextLen)])
}

func timeBytes(at int64) []byte {
	return binary.BigEndian.AppendUint64(make([]byte, 0, timeLen), uint64(at)^1<<63)
}

func timeFrom(key []byte) int64 { return int64(binary.BigEndian.Uint64(key) ^ 1<<63) }

// refFrom reads the ref that ends a key.
func refFrom(key []byte) Ref {
	tail := key[len(key)-refLen:]
	return Ref{timeFrom(tail), otlp.TraceID(tail[timeLen:])}
}

func (c *Catalog) entryKey(ref Ref) []byte {
	return c.space.Key(store.TableTimeline, timeBytes(ref.Start), ref.ID[:])
}

func (c *Catalog) memberKey(session string, ref Ref) []byte {
	return c.space.Key(store.TableSessionTurns, hashOf(session), timeBytes(ref.Start), ref.ID[:])
}

// during is the keys that follow a prefix with a time in the window.
func during(prefix []byte, w Window) store.Range {
	r := store.Range{Prefix: prefix, From: slices.Concat(prefix, timeBytes(w.From))}
	if w.To != Always.To {
		r.To = slices.Concat(prefix, timeBytes(w.To))
	}
	return r
}
