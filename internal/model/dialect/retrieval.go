package dialect

import (
	"cmp"
	"encoding/hex"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// Use says whether a fetched text reached a prompt.
type Use uint8

// The uses.
const (
	UseUnknown Use = iota
	Unused
	Used
)

func useOf(used, known bool) Use {
	switch {
	case !known:
		return UseUnknown
	case used:
		return Used
	}
	return Unused
}

// Retrieval is what a search returned.
type Retrieval struct {
	// Documents are in the source's order, and at most limits.Candidates.
	Documents []Document
	// Unlisted are those that follow, as far as limits.JudgedCandidates.
	Unlisted []Document
	// Fetched is the true total, or -1 if the span does not tell.
	Fetched int
	// Used is the count that the producer gave, or -1.
	Used int
	// Memory says that the source is a memory, which gives no scores.
	Memory bool
	// Summary is the summary of a conversation that a memory returned beside its documents, or nil.
	Summary *Document
}

// Document is one result of a search.
type Document struct {
	// ID fits the Lens schema, and may be empty.
	ID       string
	Score    float64
	HasScore bool
	// Text is the document, or a marker.
	Text Body
	// Hash is the hex SHA-256 that the producer gave for the text, or empty.
	Hash string
	// Use is the producer's word.
	Use Use
	// Snapshot and EntryKey are those of a playbook's or a memory's candidate. Their text may be empty.
	Snapshot, EntryKey Body
	// Members are its other members in the Lens API: GroupCandidate, GroupPlaybook and GroupMemory.
	Members Members
}

func (c *Content) query() string { return cmp.Or(c.view.text(fieldQuery), c.view.text(fieldInput)) }

// Retrieval returns what the step fetched, or nil if it is no retrieval.
func (c *Content) Retrieval() *Retrieval {
	v := &c.view
	if v.operation != OpRetrieval {
		return nil
	}
	component := v.text(fieldComponent)
	r := &Retrieval{Memory: component == ComponentMemory || v.attrs.Get("iris.retrieval.kind").Str() == "memory"}
	kind, snapshot := KindDocument, KindMemorySnapshot
	if r.Memory {
		kind = KindMemory
	} else if component == ComponentPlaybook {
		kind, snapshot = KindPlaybookEntry, KindPlaybookSnapshot
	}
	total, known := c.eachDocument(func(read func() Document) {
		if r.Fetched++; r.Fetched > limits.JudgedCandidates {
			return
		}
		d := read()
		d.Text = Body{Kind: kind, Text: cmp.Or(d.Text.Text, MarkerNotCaptured)}
		d.Snapshot.Kind, d.EntryKey.Kind = snapshot, KindPlaybookEntry
		if len(r.Documents) < limits.Candidates {
			r.Documents = append(r.Documents, d)
		} else {
			r.Unlisted = append(r.Unlisted, d)
		}
	})
	r.Fetched = max(r.Fetched, total)
	if v.has(fieldFetched) {
		r.Fetched = max(r.Fetched, int(count(v.value(fieldFetched))))
	} else if !known {
		r.Fetched = -1
	}
	r.Used = -1
	if used, ok := v.attrs.Get(memberKey(GroupRetrieval, "usedCount")).Int(); ok && used >= 0 {
		r.Used = int(used)
	}
	if summary := v.attrs.Get(memorySummaryKey).Text(); summary != "" {
		r.Summary = &Document{Text: Body{Kind: KindMemory, Text: summary}, Use: useOf(v.attrs.Get(memberKey(GroupSummary, "used")).Bool())}
	}
	return r
}

// eachDocument offers every document, and reports whether the span tells what was fetched.
// It gives their total where only some of them remain.
func (c *Content) eachDocument(offer func(read func() Document)) (total int, known bool) {
	v := &c.view
	if v.at[fieldDocuments] == 0 && v.hasList(fieldDocuments) {
		for _, it := range v.list(fieldDocuments) {
			offer(func() Document { return plainDocument(it.last("id"), it.last("score"), it.last("content")) })
		}
		return 0, true
	}
	for _, event := range c.Record.Events {
		if event.Name == vectorResultEvent {
			it := item(event.Attrs)
			offer(func() Document {
				return plainDocument(it.last("id"), it.last("score"), cmp.Or(it.last("document"), it.last("entity"), it.last("metadata")))
			})
			known = true
		}
	}
	if known {
		return 0, true
	}
	text := cmp.Or(c.find(fieldDocuments), v.text(fieldOutput))
	if marker := markerIn(text); marker != text {
		return offerRemains(parseJSON(text), marker, offer)
	}
	if text == "" || Absence(text) != Available {
		return 0, false
	}
	each(documentList(text), func(value gjson.Result) { offer(func() Document { return jsonDocument(value) }) })
	return 0, true
}

// offerRemains is eachDocument for what WithoutContent kept.
func offerRemains(remains gjson.Result, marker string, offer func(read func() Document)) (total int, known bool) {
	total, listed := int(jsonCount(remains.Get("count"))), remains.Get("documents").Array()
	for i := range min(total, limits.Candidates) {
		offer(func() Document {
			if i < len(listed) {
				return jsonDocument(listed[i])
			}
			return Document{Text: Body{Text: marker}}
		})
	}
	return total, remains.Get("count").Exists()
}

// documentList returns the array of documents in a value, or else the value as one document.
func documentList(text string) gjson.Result {
	list := parseContainer(text)
	if inner := objectOf(list).get("documents", "docs", "results", "matches", "points", "nodes", "chunks", "output", "outputs", "result"); inner.IsArray() {
		return inner
	}
	if !list.Exists() {
		return gjson.Result{Type: gjson.String, Str: PlainText(text)}
	}
	return list
}

// The members that a document has of its own, and in a component's object.
var (
	candidateMembers = []string{"type", "created_at"}
	componentMembers = []string{"version", "selection", "content_digest", "capture", "session_id"}
)

// textMembers are the names under which a document has its text.
var textMembers = []string{"text", "content", "page_content", "pageContent", "document", "document.content", "snippet", "chunk", "chunk_text", "body"}

// documentGroups names the objects inside a document that hold a group's members.
var documentGroups = map[Group]string{GroupPlaybook: ComponentPlaybook, GroupMemory: ComponentMemory}

func plainDocument(id, score, text otlp.Value) Document {
	d := Document{ID: FitID(id.Text()), Text: Body{Text: text.Text()}}
	d.Score, d.HasScore = score.Float()
	return d
}

func jsonDocument(value gjson.Result) Document {
	if pair := value.Array(); len(pair) == 2 && pair[0].IsObject() && pair[1].Type == gjson.Number {
		d := jsonDocument(pair[0]) // LangChain's (document, score)
		d.Score, d.HasScore = otlp.StringValue(pair[1].Raw).Float()
		return d
	}
	if !value.IsObject() {
		return Document{Text: Body{Text: jsonText(value)}}
	}
	o := objectOf(value)
	if inner := o.get("kwargs", "node", "document"); inner.IsObject() { // LangChain's, LlamaIndex's and others' wrappers
		o = append(objectOf(inner), o...)
	}
	metadata := objectOf(o.get("metadata", "payload", "properties", "entity", "_source")) // where vector stores keep the text too
	id := o.get("id", "id_", "doc_id", "document_id", "document.id")
	if !id.Exists() || id.IsArray() {
		id = metadata.get("id", "doc_id", "doc_uri", "source")
	}
	d := plainDocument(otlp.StringValue(jsonText(id)),
		otlp.StringValue(cmp.Or(o.text("score", "relevance_score", "similarity", "document.score"), metadata.text("score", "relevance_score"))),
		otlp.StringValue(cmp.Or(o.text(textMembers...), metadata.text(textMembers...))))
	if hash := strings.ToLower(o.get("hash").Str); len(hash) == 64 {
		if _, err := hex.DecodeString(hash); err == nil {
			d.Hash = strings.Clone(hash)
		}
	}
	d.Use = useOf(o.get("used").Bool(), o.get("used").IsBool())
	d.Members = d.Members.with(GroupCandidate, o, candidateMembers...)
	for _, group := range [...]Group{GroupPlaybook, GroupMemory} {
		inner := objectOf(o.get(documentGroups[group]))
		d.Members = d.Members.with(group, inner, componentMembers...)
		d.Snapshot.Text = cmp.Or(d.Snapshot.Text, inner.text("snapshot"))
		d.EntryKey.Text = cmp.Or(d.EntryKey.Text, inner.text("entry_key"))
	}
	return d
}

// UsedHashes returns the hashes of the fetched texts that the step says went into a prompt.
func (c *Content) UsedHashes() (hashes []string) {
	each(parseContainer(c.view.text(fieldUsedHashes)), func(hash gjson.Result) {
		hashes = append(hashes, strings.Clone(strings.ToLower(hash.Str)))
	})
	return hashes
}
