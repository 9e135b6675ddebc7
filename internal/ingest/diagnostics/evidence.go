package diagnostics

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// About how many of a resource's records in a request have their facts read. A few may all miss what a
// turn has on one span, so a quiet server reads more, for up to carefulPerSecond requests.
const (
	fewSamples       = 4
	carefulSamples   = 64
	carefulPerSecond = 20
)

// evidence is what one request shows of one service.
type evidence struct {
	service                          string
	signal                           otlp.Signal
	records                          int64
	rejected, mistimed               cases
	droppedAttributes, droppedEvents int64

	// The rest is from samples.
	dialects    []string
	traits      [len(traits)]traitEvidence
	standsAlone bool
}

// cases counts records, and describes the first.
type cases struct {
	count  int64
	detail string
}

func (c *cases) add(describe func() string) {
	if c.count++; c.count == 1 {
		c.detail = describe()
	}
}

// examine splits a request by service, since a collector in front sends many in one.
func examine(records []otlp.Record, samples int) (services []*evidence) {
	byName, total := map[string]*evidence{}, len(records)
	for len(records) > 0 {
		run := 1
		for run < len(records) && sameResource(records[run].Origin, records[0].Origin) {
			run++
		}
		name := dialect.ServiceOf(records[0].Origin.Resource)
		if byName[name] == nil {
			byName[name] = &evidence{service: name, signal: records[0].Signal}
			services = append(services, byName[name])
		}
		byName[name].read(records[:run], max(fewSamples, samples*run/total))
		records = records[run:]
	}
	return services
}

func sameResource(a, b *otlp.Origin) bool {
	return a == b || string(a.RawResource) == string(b.RawResource)
}

// read checks every record, and samples a few at random and the first root, which is where a session is most often named.
func (e *evidence) read(records []otlp.Record, samples int) {
	stride := (len(records) + samples - 1) / samples
	next, sawRoot := rand.IntN(stride), false
	latest := time.Now().Add(limits.ClockSkew).UnixNano()
	e.records += int64(len(records))
	for i := range records {
		r := &records[i]
		drawn := i == next
		if drawn {
			next += stride
		}
		if reason := rejection(r); reason != "" {
			e.rejected.add(func() string { return reason })
			continue
		}
		if r.Signal == otlp.Traces && (r.Start < limits.EarliestTime || max(r.Start, r.End) > latest) {
			e.mistimed.add(func() string { return describeTime(r) })
		}
		e.droppedAttributes += int64(min(r.DroppedAttrs, 1))
		e.droppedEvents += int64(min(r.DroppedEvents, 1))
		if drawn {
			e.sample(r, int64(stride))
		} else if !sawRoot && isRoot(r) {
			e.sample(r, 1)
		}
		sawRoot = sawRoot || isRoot(r)
	}
}

// rejection says why the store did not keep a record, if it did not.
func rejection(r *otlp.Record) string {
	if r.Fault == "" && r.TraceID.IsZero() {
		_, isScore := dialect.AuthoredIn(r) // of a session
		if _, ok := dialect.TurnOf(r); !ok && !isScore {
			return "a log record has no trace id, so it belongs to no turn"
		}
	}
	return r.Fault
}

func describeTime(r *otlp.Record) string {
	at := r.Start
	if at == 0 {
		return "a span has no start time"
	} else if at >= limits.EarliestTime {
		at = max(at, r.End)
	}
	dated := "a span is dated " + time.Unix(0, at).UTC().Format(time.DateOnly)
	for unit, nanos := range map[string]int64{"seconds": 1e9, "milliseconds": 1e6, "microseconds": 1e3} {
		if at >= limits.EarliestTime/nanos && at <= limits.LatestTime/nanos {
			return fmt.Sprintf("%s: its times seem to be in %s", dated, unit)
		}
	}
	return dated
}

func isRoot(r *otlp.Record) bool { return r.Signal == otlp.Traces && r.ParentID.IsZero() }

// sample reads the facts of a record that stands for some.
func (e *evidence) sample(r *otlp.Record, weight int64) {
	facts, name := dialect.Extract(r), dialect.Open(r).Dialect()
	if name != "" && !slices.Contains(e.dialects, name) {
		e.dialects = append(e.dialects, name)
	}
	e.standsAlone = e.standsAlone || facts.Step || len(facts.Scores) > 0 || dialect.IsAddition(r)
	note := func(trait int, has, should bool) {
		switch found := &e.traits[trait]; {
		case has && should:
			found.seen = inPlace
		case has:
			found.seen = max(found.seen, elsewhere)
		case should && name != "":
			found.lackingKnown += weight
			fallthrough
		case should:
			found.lacking += weight
		}
	}
	isCall := r.Signal == otlp.Traces && facts.Op == dialect.OpModel && !facts.Failed
	note(hasDialect, name != "", r.Signal == otlp.Traces)
	note(hasSession, facts.Session != "" || facts.Resource.Session != "", isRoot(r) && r.Attrs.Get(dialect.ExperimentKey).IsEmpty())
	note(hasContent, facts.HasPrompt || facts.HasCompletion, isCall)
	note(hasUsage, facts.Tokens != dialect.Tokens{}, isCall)
}
