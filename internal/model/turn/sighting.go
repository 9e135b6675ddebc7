package turn

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Sighting is one library's record of a call, with just what tells whether another library's is of the same call.
type Sighting struct {
	Turn       otlp.TraceID
	Span       otlp.SpanID
	Start, End int64
	// Library, Model, Service and Response are digests. Each of the last three is 0 if it is not known.
	Library, Model, Service uint32
	Response                uint64
	Standing                Standing
	Embedding, Detached     bool

	Tokens     Tokens
	Extras     dialect.Extras
	NanoUSD    int64
	HasCost    bool
	FirstToken int64
}

// Standing says how much of an agent's work a call's turn shows. Of two turns, the higher keeps the call.
type Standing uint8

const (
	callAlone Standing = iota
	callInRequest
	callInAgent
)

// TwinWindow is how far apart the ends of one call's spans can be, in two traces.
const TwinWindow = 2 * time.Second

const (
	// clockSlack allows for JavaScript's start times, which are whole milliseconds.
	clockSlack = 2 * time.Millisecond
	// callbackDelay is how long a framework may take to pass on what its client has done.
	callbackDelay = 250 * time.Millisecond
	// handlerDelay is how long after one of a framework's callback handlers the next may run.
	handlerDelay = 100 * time.Millisecond
)

func sightingOf(n *node) Sighting {
	f := n.facts
	return Sighting{
		Span: n.id, Start: f.Start, End: f.End, Library: f.Library, Model: nameDigest(modelFamily(f.Model)), Response: f.Response,
		Embedding: f.Op == dialect.OpEmbedding, Detached: f.Detached,
		Tokens: f.Tokens, Extras: f.Extras, NanoUSD: f.NanoUSD, HasCost: f.HasCost, FirstToken: f.FirstToken,
	}
}

func nameDigest(name string) uint32 {
	if name == "" {
		return 0
	}
	return uint32(xxhash.Sum64String(name)) | 1
}

// modelFamily drops what two libraries may spell differently: a provider's prefix, and the date that a reply adds.
func modelFamily(model string) string {
	model, _, _ = strings.Cut(model[strings.LastIndexByte(model, '/')+1:], "-202")
	return strings.TrimSuffix(strings.ToLower(model), "-latest")
}

// likeness is the evidence that two spans record one call.
type likeness uint8

const (
	unlike likeness = iota
	// sameMoment is all that there can be where one has no usage: the same model, and one span tightly around the other.
	sameMoment
	// sameReply is the same response id or the same usage, at the same time.
	sameReply
)

func (s *Sighting) likeness(other *Sighting) likeness {
	a, b := s.Tokens, other.Tokens
	switch {
	case s.Library == other.Library, s.Embedding != other.Embedding, s.Start >= other.End, other.Start >= s.End:
	case s.sameResponse(other):
		return sameReply
	case a != Tokens{} && b != Tokens{}:
		if a.Agrees(b) {
			return sameReply
		}
	case s.Model == other.Model && s.nests(other) && distance(s.End, other.End) <= callbackDelay:
		return sameMoment
	}
	return unlike
}

// sameResponse says nothing by being false: some libraries give the id of their own run.
func (s *Sighting) sameResponse(other *Sighting) bool {
	return s.Response != 0 && s.Response == other.Response
}

// nests reports that one of the two spans lies within the other.
func (s *Sighting) nests(other *Sighting) bool {
	holds := func(outer, inner *Sighting) bool {
		return inner.Start >= outer.Start-int64(clockSlack) && inner.End-int64(clockSlack) <= outer.End
	}
	return holds(s, other) || holds(other, s)
}

func distance(a, b int64) time.Duration { return time.Duration(max(a, b) - min(a, b)) }

// Twin reports that two turns have recorded the same call. Traces have less in common than the spans of
// one, so without a response id it asks for more: one process, and a library that would not have been
// the other's parent.
func (s *Sighting) Twin(other *Sighting) bool {
	switch {
	case s.Turn == other.Turn, distance(s.End, other.End) > TwinWindow, s.likeness(other) == unlike:
		return false
	case s.sameResponse(other):
		return true
	case s.Service != other.Service && s.Service != 0 && other.Service != 0:
		return false
	case s.Detached && other.Detached && max(distance(s.Start, other.Start), distance(s.End, other.End)) <= handlerDelay:
		return true
	}
	return (s.Detached || other.Detached) && s.nests(other)
}

// outranks says which of two twins' turns counts the call.
func (s *Sighting) outranks(other *Sighting) bool {
	return cmp.Or(one(s.Tokens != Tokens{})-one(other.Tokens != Tokens{}), cmp.Compare(s.Standing, other.Standing),
		one(s.HasCost)-one(other.HasCost), one(s.Detached)-one(other.Detached), cmp.Compare(s.Library, other.Library)) > 0
}

// numbers lists what is encoded as varints, and flags what is encoded as bits.
func (s *Sighting) numbers() [9]*int64 {
	t := &s.Tokens
	return [...]*int64{&s.Start, &s.End, &t.Input, &t.Output, &t.CacheRead, &t.CacheWrite, &t.Reasoning, &s.NanoUSD, &s.FirstToken}
}

func (s *Sighting) flags() [3]*bool { return [...]*bool{&s.Embedding, &s.Detached, &s.HasCost} }

// Append appends the sighting's encoding.
func (s *Sighting) Append(dst []byte) []byte {
	dst = append(append(dst, s.Turn[:]...), s.Span[:]...)
	bits := uint64(s.Standing)
	for _, flag := range s.flags() {
		bits = bits<<1 | uint64(one(*flag))
	}
	for _, n := range [...]uint64{bits, uint64(s.Library), uint64(s.Model), uint64(s.Service), s.Response} {
		dst = binary.AppendUvarint(dst, n)
	}
	for _, n := range s.numbers() {
		dst = binary.AppendVarint(dst, *n)
	}
	for _, n := range s.Extras.Counts() {
		dst = binary.AppendVarint(dst, int64(*n))
	}
	return dst
}

// ParseSighting reads what Append wrote.
func ParseSighting(encoded []byte) (s Sighting, err error) {
	r := packed.NewReader(encoded)
	copy(s.Turn[:], r.Bytes(len(s.Turn)))
	copy(s.Span[:], r.Bytes(len(s.Span)))
	bits, flags := r.Uvarint(), s.flags()
	for _, flag := range slices.Backward(flags[:]) {
		*flag, bits = bits&1 != 0, bits>>1
	}
	s.Standing = Standing(bits)
	s.Library, s.Model, s.Service, s.Response = uint32(r.Uvarint()), uint32(r.Uvarint()), uint32(r.Uvarint()), r.Uvarint()
	for _, n := range s.numbers() {
		*n = r.Varint()
	}
	for _, n := range s.Extras.Counts() {
		*n = int32(r.Varint())
	}
	if r.Failed() || r.More() {
		return s, errors.New("malformed sighting of a call")
	}
	return s, nil
}

// Sightings lists the calls that another trace may have recorded too, by their ends. They are those of a
// library that makes no span active, and those of a turn without an agent or a tool, which is where the
// client's span then lands. The list does not depend on SetTwins.
func (t *Tally) Sightings(id otlp.TraceID) (all []Sighting) {
	t.refresh()
	t.eachSighting(id, func(_ *node, s Sighting) { all = append(all, s) })
	slices.SortFunc(all, compareEnd)
	return all
}

func compareEnd(a, b Sighting) int {
	return cmp.Or(cmp.Compare(a.End, b.End), bytes.Compare(a.Turn[:], b.Turn[:]), bytes.Compare(a.Span[:], b.Span[:]))
}

func (t *Tally) eachSighting(id otlp.TraceID, visit func(*node, Sighting)) {
	root, standing := t.findRoot(), callInRequest
	if t.hasAgentStep {
		standing = callInAgent
	} else if root != nil && root.facts.Op.IsCall() {
		standing = callAlone
	}
	bare := root != nil && !t.hasAgentStep
	if !bare && !t.hasDetached {
		return
	}
	for _, n := range t.records {
		if !mayBeTwin(n) || n.shareInTurn() == (share{}) || !bare && !n.facts.Detached {
			continue
		}
		s := sightingOf(n)
		s.Turn, s.Standing = id, standing
		if service := n.facts.Resource.Service; dialect.NamesService(service) {
			s.Service = nameDigest(service)
		}
		visit(n, s)
	}
}

// SetTwins gives the tally the other turns' sightings of its calls, in place of those it had. Of two twins
// one counts, with the fuller usage of the two. Sightings that are no call's twin are ignored.
func (t *Tally) SetTwins(others []Sighting) {
	t.elsewhere = slices.SortedFunc(slices.Values(others), compareEnd)
}

// acrossTraces is what other turns' sightings have changed of a call's share.
type acrossTraces struct {
	countedElsewhere bool
	// fuller is the call's facts with its twin's usage, or nil.
	fuller *dialect.Facts
}

// usage returns the facts that a call's tokens and cost are read from.
func (n *node) usage() *dialect.Facts { return cmp.Or(n.fuller, n.facts) }

func (t *Tally) settleAcrossTraces(id otlp.TraceID) {
	for _, n := range t.crossed {
		t.cross(n, acrossTraces{})
	}
	if t.crossed = nil; len(t.elsewhere) == 0 {
		return
	}
	t.eachSighting(id, func(n *node, own Sighting) {
		if verdict := t.judgeTwins(n, &own); verdict != (acrossTraces{}) {
			t.cross(n, verdict)
			t.crossed = append(t.crossed, n)
		}
	})
}

func (t *Tally) cross(n *node, verdict acrossTraces) {
	n.acrossTraces = verdict
	t.recount(n)
}

func (t *Tally) judgeTwins(n *node, own *Sighting) acrossTraces {
	fullest, firstToken := own, own.FirstToken
	from, _ := slices.BinarySearchFunc(t.elsewhere, Sighting{End: own.End - int64(TwinWindow)}, compareEnd)
	for i := from; i < len(t.elsewhere) && distance(t.elsewhere[i].End, own.End) <= TwinWindow; i++ {
		other := &t.elsewhere[i]
		if !own.Twin(other) {
			continue
		}
		if other.outranks(own) {
			return acrossTraces{countedElsewhere: true}
		}
		if detail(other.Tokens, other.Extras) > detail(fullest.Tokens, fullest.Extras) {
			fullest = other
		}
		firstToken = cmp.Or(firstToken, other.FirstToken)
	}
	if fullest == own && firstToken == own.FirstToken {
		return acrossTraces{}
	}
	fuller := *n.facts
	fuller.FirstToken = firstToken
	fuller.Tokens, fuller.Extras, fuller.NanoUSD, fuller.HasCost = fullest.Tokens, fullest.Extras, fullest.NanoUSD, fullest.HasCost
	return acrossTraces{fuller: &fuller}
}
