// Package catalog files turn summaries, so that lists never open a span. All of
// it is derived, and none of it is content.
//
// # Keys
//
// Every key starts with its table's byte and the instance's space. Then:
//
//	w  time(start) id[16]                            an entry
//	m  hash(session) time(start) id[16]              empty
//	s  name(session)                                 a session
//	l  hash(list) time(last seen) name(session)      a byte: bit n is set if a turn had outcome n
//	u  hash(folded user) name(session)               empty
//	a  name(agent)                                   int(sessions) text(agent)
//
// time is Unix nanoseconds in 8 big-endian bytes with the top bit flipped. hash is the first 8 bytes
// of a SHA-256. An id is folded by mapping each letter to upper case and then to lower. name is the
// id and a 0 if the id is already folded and at most 64 bytes long; otherwise it is the first 64
// bytes of the folded id, hash(id) and a 1.
//
// A session is on the list "*", and on "=" followed by each of its agents. One with more than 16
// agents is on "*" and "+" instead. One with only plain traces has "-" before each list's name.
//
// # Values
//
// int is a zigzag varint. text is an unsigned varint length and that many bytes. A list is an int
// count and its items. A part in brackets is there only if the flag of that number is set.
//
//	entry    int(flags) [0 text(session)] [1 text(thread)] text(agent) text(user)
//	         [2 int(end-start)] int(arrived - start in seconds) int(outcome + 8*findings) int(spans)
//	         list(charge) list(tool) [3 list(source) text(feedback) list(score)]
//	charge   int(flags + 1024*basis) [0 int(n), and an offer if n is 0] [1 int(minutes since the last charge or the start)]
//	         int(input) int(output) [2 int(cache read)] [3 int(cache write)] [4 int(reasoning)]
//	         [5 8 x int(extras)], and int(nanodollars) if the basis is that the cost was reported
//	offer    text(model) text(provider) int(has terms) [text(requested model) text(tier) text(host) text(region)]
//	tool     text(name) int(calls) int(errors) int(nanoseconds)
//	source   text(name) int(fetched) int(judged) int(used)
//	score    text(name) text(label) int(has a value) int(the value's IEEE 754 bits)
//	session  int(flags) [0 text(id)] int(first seen) int(last - first seen) 6 x int(turns by outcome)
//	         int(plain turns) list(text(agent) int(turns)) list(text(user) int(turns))
//	         [1 int(start - first seen) id[16]]
//	         [2 int(last seen - its own) int(its last seen - start), and id[16] unless flag 3]
//
// A charge has the offer of the one before it, or with flag 0 that of the charge n before it. Its flag 6 says that
// it is not a call of its own. An entry's session defaults to its id in hex, and its thread to its session. Its
// flags 4 and 5 say that it has a prompt and a response, and 6 that it is plain.
// A session's parts 1 and 2 are the turns of its first prompt and last response, and flag 3 says that they are one.
package catalog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Version must be raised when a key or a value changes. The catalog is then rebuilt.
const Version = 1

// Tables hold its keys.
var Tables = []store.Table{store.TableTimeline, store.TableSessions, store.TableSessionTurns, store.TableRecent, store.TableUsers, store.TableAgents}

// OnDamage is called, unless it is nil, when a read finds a view damaged. It returns what to fail with.
type OnDamage func(context.Context) error

// Check passes on any other error.
func (handle OnDamage) Check(ctx context.Context, err error) error {
	if handle != nil && errors.Is(err, store.ErrDamaged) {
		return handle(ctx)
	}
	return err
}

// Catalog is one instance's summaries. It keeps no state of its own.
type Catalog struct {
	engine   store.Engine
	space    store.Space
	OnDamage OnDamage
}

// New returns the catalog in a space.
func New(engine store.Engine, space store.Space) *Catalog {
	return &Catalog{engine: engine, space: space}
}

// Ref is where a summary is filed.
type Ref struct {
	Start int64
	ID    otlp.TraceID
}

// Compare orders turns as the timeline does.
func (r Ref) Compare(other Ref) int {
	if r.Start != other.Start {
		return cmp.Compare(r.Start, other.Start)
	}
	return bytes.Compare(r.ID[:], other.ID[:])
}

// Entry is a turn as the catalog knows it.
type Entry struct {
	turn.Summary
	// Arrived is when the turn's latest record came, in Unix seconds.
	Arrived int64
}

// Ref returns where the entry is filed.
func (e *Entry) Ref() Ref { return Ref{e.Start, e.ID} }

// LastSeen is the turn's latest known time. One that was far in the future when it arrived is not
// known, or it would keep its session at the top of the list for years.
func (e *Entry) LastSeen() int64 {
	switch latest := e.Arrived*int64(time.Second) + int64(limits.ClockSkew); {
	case e.Start > latest:
		return 0
	case e.End > latest:
		return e.Start
	}
	return max(e.Start, e.End)
}

// Duration is how long the turn took, if any of it has ended.
func (e *Entry) Duration() (time.Duration, bool) {
	return time.Duration(max(0, e.End-e.Start)), e.End != 0
}

// Window is the times in [From, To), in Unix nanoseconds.
type Window struct {
	From, To int64
}

// Always is the window with both ends open.
var Always = Window{math.MinInt64, math.MaxInt64}

// Holds reports whether a time is in the window.
func (w Window) Holds(at int64) bool { return w.From <= at && (at < w.To || w.To == Always.To) }
