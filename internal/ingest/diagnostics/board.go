// Package diagnostics remembers who sent what lately, to answer "why is my trace missing?".
// It lives in one process's memory and holds no content.
package diagnostics

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// NoInstance files the senders whose key named no instance. Only the owner should see them.
const NoInstance = ""

// The characters kept of a sender's name, and of a problem's detail.
const (
	nameChars   = 120
	detailChars = 300
)

// Sender is what a receiver knows of a client.
type Sender struct {
	Transport string `json:"transport"`
	UserAgent string `json:"userAgent"`
}

// Feedback is the transport of feedback that was given through the API, MCP or the UI.
const Feedback = "feedback"

type senderKey struct{}

// WithSender names the client behind the calls made with a context.
func WithSender(ctx context.Context, sender Sender) context.Context {
	return context.WithValue(ctx, senderKey{}, sender)
}

// Report is what one sender did since the server started.
type Report struct {
	Sender
	// Service is empty where requests were refused before they were read.
	Service  string    `json:"service"`
	Dialects []string  `json:"dialects"`
	LastSeen time.Time `json:"lastSeen"`
	// Spans and Logs count the records that were received, and Rejected those not kept.
	Spans    int64     `json:"spans"`
	Logs     int64     `json:"logs"`
	Rejected int64     `json:"rejected"`
	Problems []Problem `json:"problems"`
}

// Problem is something that a sender should change.
type Problem struct {
	Code Code `json:"code"`
	// Count is of requests if they were refused, and else of the records examined that had the problem.
	Count int64 `json:"count"`
	// Detail describes the latest case.
	Detail string `json:"detail"`
	Fix    string `json:"fix"`
}

// Board collects reports. The zero value is ready, and it is safe for concurrent use.
type Board struct {
	mu        sync.Mutex
	instances map[string]*simplelru.LRU[identity, *entry]
}

type identity struct {
	Sender
	service string
}

type entry struct {
	Report
	evidence
	problems map[Code]Problem
}

func (e *entry) note(code Code, count int64, detail string) {
	if count > 0 {
		e.problems[code] = Problem{code, e.problems[code].Count + count, dialect.Clip(detail, detailChars), fixes[code]}
	}
}

// update changes the entry of the context's sender.
func (b *Board) update(ctx context.Context, instance, service string, change func(*entry)) {
	sender, _ := ctx.Value(senderKey{}).(Sender)
	sender.UserAgent = dialect.Clip(sender.UserAgent, nameChars)
	who := identity{sender, dialect.Clip(service, nameChars)}

	b.mu.Lock()
	defer b.mu.Unlock()
	senders := b.instances[instance]
	if senders == nil {
		senders, _ = simplelru.NewLRU[identity, *entry](limits.Senders, nil) // it fails only on a size below 1
		if b.instances == nil {
			b.instances = map[string]*simplelru.LRU[identity, *entry]{}
		}
		b.instances[instance] = senders
	}
	e, ok := senders.Get(who)
	if !ok {
		e = &entry{Report: Report{Sender: who.Sender, Service: who.service}, problems: map[Code]Problem{}}
		senders.Add(who, e)
	}
	e.LastSeen = time.Now().UTC()
	change(e)
}

// Refused notes a request that was not taken.
func (b *Board) Refused(ctx context.Context, instance string, code Code, detail string) {
	b.update(ctx, instance, "", func(e *entry) { e.note(code, 1, detail) })
}

// Rejected notes records that were left out of a request before the store saw it.
func (b *Board) Rejected(ctx context.Context, instance string, count int, reason string) {
	b.update(ctx, instance, "", func(e *entry) { e.reject(count, reason) })
}

func (e *entry) reject(count int, reason string) {
	e.Rejected += int64(count)
	e.note(RejectedRecords, int64(count), reason)
}

// Stored notes a request's records, and how many of them the store rejected. It keeps no view of them.
func (b *Board) Stored(ctx context.Context, instance string, records []otlp.Record, rejected int, reason string) {
	// A collector in front sends many services in one request. Its rejections go to the first.
	for len(records) > 0 {
		run := 1
		for run < len(records) && sameResource(records[run].Origin, records[0].Origin) {
			run++
		}
		found := examine(records[:run])
		b.update(ctx, instance, found.service, func(e *entry) {
			if records[0].Signal == otlp.Logs {
				e.Logs += int64(run)
			} else {
				e.Spans += int64(run)
			}
			e.reject(rejected, reason)
			e.note(DroppedAttributes, found.droppedAttributes, "the SDK dropped attributes before sending")
			e.note(DroppedEvents, found.droppedEvents, "the SDK dropped events before sending")
			e.add(found.evidence)
		})
		records, rejected = records[run:], 0
	}
}

func sameResource(a, b *otlp.Origin) bool {
	return a == b || string(a.RawResource) == string(b.RawResource)
}

// Reports lists an instance's senders, the latest first.
func (b *Board) Reports(instance string) []Report {
	b.mu.Lock()
	defer b.mu.Unlock()
	reports := []Report{}
	if senders := b.instances[instance]; senders != nil {
		for _, e := range slices.Backward(senders.Values()) {
			report := e.Report
			report.Dialects = append([]string{}, e.dialects...)
			report.Problems = slices.AppendSeq(e.gaps(), maps.Values(e.problems))
			slices.SortFunc(report.Problems, func(a, b Problem) int { return cmp.Compare(a.Code, b.Code) })
			reports = append(reports, report)
		}
	}
	return reports
}
