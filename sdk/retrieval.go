package sdk

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"math"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// Retrieval is a search of documents or memories.
type Retrieval struct {
	Source, Query string
	// Memory marks what is fetched as recalled memories rather than documents.
	Memory bool
	// Threshold is the lowest score that the search accepts.
	Threshold *float64
	// Stage is the step of a search in several steps, such as "search" or "rerank".
	Stage string
	// Via is set when the source is an Iris component.
	Via ComponentCall
}

// Document is one thing that a retrieval fetched.
type Document struct {
	ID, Text string
	Score    *float64
	// Type is the source's word for it, such as a memory's type.
	Type      string
	CreatedAt time.Time
	Playbook  PlaybookEntry
	Memory    MemoryEntry
}

// PlaybookEntry describes a document that came from a Playbook.
type PlaybookEntry struct {
	Version       string `json:"version,omitempty"`
	Selection     string `json:"selection,omitempty"`
	ContentDigest string `json:"content_digest,omitempty"`
	Capture       string `json:"capture,omitempty"`
	Snapshot      string `json:"snapshot,omitempty"`
	EntryKey      string `json:"entry_key,omitempty"`
}

// MemoryEntry describes a document that came from Agent Memory.
type MemoryEntry struct {
	SessionID string `json:"session_id,omitempty"`
	Capture   string `json:"capture,omitempty"`
	Snapshot  string `json:"snapshot,omitempty"`
}

// RetrievalSpan is an open retrieval.
type RetrievalSpan struct{ Span }

// StartRetrieval starts a retrieval, which becomes an entry of the turn's manifest.
func (r *Recorder) StartRetrieval(ctx context.Context, retrieval Retrieval, options ...trace.SpanStartOption) (context.Context, RetrievalSpan) {
	own := retrieval.Via.attributes()
	name := own.operation("retrieval", retrieval.Source)
	kind := "document"
	if retrieval.Memory {
		kind = "memory"
	}
	own.text("iris.retrieval.kind", kind)
	own.text("gen_ai.data_source.id", retrieval.Source)
	own.text("iris.retrieval.stage", retrieval.Stage)
	own.number("iris.retrieval.threshold", retrieval.Threshold)
	ctx, span := r.start(ctx, name, own, options)
	span.setContent("gen_ai.retrieval.query.text", retrieval.Query)
	return ctx, RetrievalSpan{span}
}

// End ends the retrieval with what it fetched, best first, or as failed if err is not nil.
func (s RetrievalSpan) End(documents []Document, err error) {
	last := attributes{attribute.Int("iris.retrieval.document.count", len(documents))}
	if len(documents) > 0 && s.span.IsRecording() {
		list := make([]wireDocument, len(documents))
		for i, document := range documents {
			list[i] = document.wire(s.captures)
		}
		last.text("iris.retrieval.documents", encode(list))
	}
	s.end(last, err)
}

// DeclareUsed says that these documents, and no others that the turn has fetched so far, went into a
// prompt. Without it lenscol looks for their text in the turn's later prompts, which cannot find a
// document that was summarised, or recorded WithoutContent.
func (r *Recorder) DeclareUsed(ctx context.Context, used ...Document) {
	hashes := make([]string, len(used))
	for i, document := range used {
		hashes[i] = document.hash()
	}
	_, span := r.start(ctx, "iris.lens.prompt_assembly", attributes{attribute.StringSlice("iris.prompt_assembly.used_hashes", hashes)}, nil)
	span.end(nil, nil)
}

type wireDocument struct {
	ID        string        `json:"id,omitempty"`
	Score     *float64      `json:"score,omitempty"`
	Hash      string        `json:"hash,omitempty"`
	Text      string        `json:"text,omitempty"`
	Type      string        `json:"type,omitempty"`
	CreatedAt time.Time     `json:"created_at,omitzero"`
	Playbook  PlaybookEntry `json:"playbook,omitzero"`
	Memory    MemoryEntry   `json:"agent_memory,omitzero"`
}

func (d Document) wire(content bool) wireDocument {
	w := wireDocument{ID: d.ID, Score: d.Score, Hash: d.hash(), Text: d.Text, Type: d.Type, CreatedAt: d.CreatedAt, Playbook: d.Playbook, Memory: d.Memory}
	if d.Score != nil && (math.IsNaN(*d.Score) || math.IsInf(*d.Score, 0)) {
		w.Score = nil // JSON has no such number.
	}
	if !content {
		w.Text, w.Playbook.Snapshot, w.Playbook.EntryKey, w.Memory.Snapshot = "", "", "", ""
	}
	return w
}

func (d Document) hash() string {
	if d.Text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(d.Text))
	return hex.EncodeToString(sum[:])
}
