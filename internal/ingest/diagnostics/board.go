// Package diagnostics remembers who sent what lately, to answer "why is my trace missing?".
// It lives in one process's memory and holds no content.
package diagnostics

import (
	"cmp"
	"context"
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

// Report is what one service sent, through one client, since the server started.
type Report struct {
	Sender
	// Service is empty where requests were not read.
	Service  string    `json:"service"`
	Dialects []string  `json:"dialects"`
	LastSeen time.Time `json:"lastSeen"`
	// Spans and Logs count the records that were received, and Rejected those not kept.
	Spans    int64 `json:"spans"`
	Logs     int64 `json:"logs"`
	Rejected int64 `json:"rejected"`
	// MetricRequests were acknowledged, and not kept.
	MetricRequests int64 `json:"metricRequests"`
	// Problems are what its latest requests show, and Mended are those that they no longer do.
	Problems []Problem `json:"problems"`
	Mended   []Problem `json:"mended"`
}

// Board collects reports. The zero value is ready, and it is safe for concurrent use.
type Board struct {
	// KeepsNoContent says that the server removes content, so that no sender is blamed for its lack.
	KeepsNoContent bool

	mu        sync.Mutex
	instances map[string]*simplelru.LRU[identity, *history]
	// strangers are the histories with no service that have a problem. A later request may show one mended.
	strangers []*history
	// requests counts those of the current second.
	second, requests int64
}

type identity struct {
	Sender
	service string
}

// find returns the history of a request's sender. The board must be locked.
func (b *Board) find(r request, instance, service string) *history {
	senders := b.instances[instance]
	if senders == nil {
		senders, _ = simplelru.NewLRU[identity, *history](limits.Senders, nil) // it fails only on a size below 1
		if b.instances == nil {
			b.instances = map[string]*simplelru.LRU[identity, *history]{}
		}
		b.instances[instance] = senders
	}
	who := identity{r.Sender, dialect.Clip(service, nameChars)}
	h, ok := senders.Get(who)
	if !ok {
		h = &history{Report: Report{Sender: who.Sender, Service: who.service}, instance: instance, troubles: map[Code]*trouble{}}
		senders.Add(who, h)
	}
	h.LastSeen, h.Client = time.Now().UTC(), r.Client
	return h
}

// Refused notes a request that was not taken.
func (b *Board) Refused(ctx context.Context, instance string, code Code, detail string) {
	r := requestOf(ctx)
	b.mu.Lock()
	defer b.mu.Unlock()
	if code == BadKey && b.blameKeyHolders(r) {
		return
	}
	h := b.find(r, instance, "")
	h.note(code, anySignal, 1, detail)
	b.strangers = append(slices.DeleteFunc(b.strangers, func(other *history) bool { return other == h }), h)
	b.strangers = b.strangers[max(0, len(b.strangers)-limits.Senders):]
}

// blameKeyHolders tells the services that last sent with a key that it has stopped working, if there are any.
func (b *Board) blameKeyHolders(r request) (found bool) {
	for _, senders := range b.instances {
		for _, h := range senders.Values() {
			if r.key != noKey && h.workingKey == r.key && h.Sender == r.Sender {
				h.note(BadKey, anySignal, 1, "the key that this service sent with has been revoked")
				h.LastSeen, found = time.Now().UTC(), true
			}
		}
	}
	return found
}

// Metrics notes a request of metrics.
func (b *Board) Metrics(ctx context.Context, instance string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.find(requestOf(ctx), instance, "").MetricRequests++
}

// Rejected notes a service's records that were left out of a request before the store saw it.
func (b *Board) Rejected(ctx context.Context, instance, service string, signal otlp.Signal, count int, reason string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	h := b.find(requestOf(ctx), instance, service)
	h.Rejected += int64(count)
	h.note(RejectedRecords, signal, int64(count), reason)
}

// Stored notes a request's records, of which the store may have rejected some. It keeps no view of them.
func (b *Board) Stored(ctx context.Context, instance string, records []otlp.Record) {
	r := requestOf(ctx)
	services := examine(records, b.samples(r.began))
	b.mu.Lock()
	defer b.mu.Unlock()
	var joined time.Time // when the newest of its services first got through
	for _, found := range services {
		h := b.find(r, instance, found.service)
		if h.workingKey = r.key; h.joined.IsZero() {
			h.joined = r.began
		}
		if h.joined.After(joined) {
			joined = h.joined
		}
		h.add(found, !b.KeepsNoContent)
		h.passed(r.began, found.signal)
	}
	b.strangers = slices.DeleteFunc(b.strangers, func(h *history) bool {
		if h.host == r.host && (h.instance == instance || h.instance == NoInstance) {
			h.passedUnnamed(r, joined)
		}
		return !h.hasProblems()
	})
}

func (b *Board) samples(now time.Time) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.Unix() > b.second {
		b.second, b.requests = now.Unix(), 0
	}
	if b.requests++; b.requests > carefulPerSecond {
		return fewSamples
	}
	return carefulSamples
}

// Reports lists an instance's senders, the latest first.
func (b *Board) Reports(instance string) []Report {
	b.mu.Lock()
	defer b.mu.Unlock()
	reports := []Report{}
	senders := b.instances[instance]
	if senders == nil {
		return reports
	}
	// A service's spans and logs may come through different clients.
	sendsSpans := map[string]bool{}
	for _, h := range senders.Values() {
		sendsSpans[h.Service] = sendsSpans[h.Service] || h.Spans > 0
	}
	for _, h := range slices.Backward(senders.Values()) {
		reports = append(reports, h.report(sendsSpans[h.Service]))
	}
	slices.SortStableFunc(reports, func(a, b Report) int { return cmp.Compare(b.LastSeen.UnixNano(), a.LastSeen.UnixNano()) })
	return reports
}
