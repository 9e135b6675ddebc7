package lens

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// classify reads a Context Retriever's result: an MCP tool result, its list of content blocks, or one
// block's JSON alone. The format is not published, and docs/api.md says what is recognised.
func classify(text string) (Classification, []RetrieverBlock) {
	result := parseJSON(text)
	payloads := payloadsOf(result)
	blocks := make([]RetrieverBlock, len(payloads))
	for i, payload := range payloads {
		blocks[i] = classifyBlock(i, payload)
	}
	if member(result, "isError", "is_error").Type == gjson.True {
		for i := range blocks {
			blocks[i] = RetrieverBlock{Position: i, Classification: ClassificationTOOLERROR, Records: []RetrieverRecord{}}
		}
		return ClassificationTOOLERROR, blocks
	}
	for _, class := range []Classification{ClassificationTOOLERROR, ClassificationRECORDS, ClassificationAGGREGATE} {
		if slices.ContainsFunc(blocks, func(b RetrieverBlock) bool { return b.Classification == class }) {
			return class, blocks
		}
	}
	return ClassificationUNCLASSIFIED, blocks
}

// payloadsOf returns the JSON in each of a result's blocks. That of a block without any does not exist.
func payloadsOf(result gjson.Result) (payloads []gjson.Result) {
	if structured := member(result, "structuredContent", "structured_content"); structured.IsObject() && !isContentList(member(result, "content")) {
		return []gjson.Result{structured}
	}
	list := result
	if result.IsObject() {
		list = member(result, "content")
	}
	if !isContentList(list) {
		return []gjson.Result{result}
	}
	for _, block := range list.Array() {
		payloads = append(payloads, parseJSON(member(block, "text").Str))
	}
	return payloads
}

func isContentList(list gjson.Result) bool {
	first := list.Get("0")
	kind := member(first, "type").Str
	return list.IsArray() && (kind == "text" && member(first, "text").Exists() ||
		slices.Contains([]string{"image", "audio", "resource", "resource_link"}, kind) && member(first, "data", "resource", "uri").Exists())
}

func classifyBlock(position int, payload gjson.Result) RetrieverBlock {
	block := RetrieverBlock{
		Position: position, Classification: ClassificationUNCLASSIFIED, Records: []RetrieverRecord{},
		QueryType: member(payload, "query_type", "queryType").Str, Provenance: provenanceOf(payload),
	}
	rows := member(payload, "results", "records", "items", "rows", "result", "record")
	if payload.IsArray() {
		rows = payload
	}
	failure := member(payload, "error")
	isRecord := member(payload, "id", "key").Exists()
	switch {
	case !rows.Exists() && !isRecord && (failure.Str != "" || failure.IsObject()):
		block.Classification = ClassificationTOOLERROR
	case slices.Contains([]string{"aggregate", "aggregation", "count", "summarize"}, strings.ToLower(block.QueryType)):
		block.Classification = ClassificationAGGREGATE
	case isRecord && block.QueryType == "": // a look-up by id
		block.Classification, block.Records = ClassificationRECORDS, recordsOf(position, []gjson.Result{payload})
	case rows.IsArray() || rows.IsObject():
		block.Classification, block.Records = ClassificationRECORDS, recordsOf(position, rows.Array())
	case member(payload, "aggregate", "aggregates", "groups", "count").Exists():
		block.Classification = ClassificationAGGREGATE
	}
	return block
}

func recordsOf(block int, rows []gjson.Result) []RetrieverRecord {
	records := make([]RetrieverRecord, 0, len(rows))
	for i, row := range rows {
		if row.Type != gjson.Null { // a snapshot cannot be null
			records = append(records, RetrieverRecord{BlockPosition: block, ResultPosition: i, Snapshot: jsontext.Value(row.Raw), Provenance: provenanceOf(row)})
		}
	}
	return records
}

func provenanceOf(holder gjson.Result) *Provenance {
	from := member(holder, "provenance", "_provenance")
	raw := func(names ...string) otlp.Value { return otlp.StringValue(member(from, names...).String()) }
	p := Provenance{
		Source:        member(from, "source").Str,
		SourceVersion: integer(raw("source_version", "sourceVersion"), 0, maxExact),
		RetrievedAt:   instant(raw("retrieved_at", "retrievedAt")),
		HybridScore:   number(raw("hybrid_score", "hybridScore")),
	}
	if usage := member(from, "usage"); usage.Type != gjson.Null {
		p.Usage = jsontext.Value(usage.Raw)
	}
	return unlessEmpty(p)
}

// member returns the first of an object's members that has one of the names and is not null.
func member(object gjson.Result, names ...string) gjson.Result {
	if object.IsObject() {
		for _, name := range names {
			if value := object.Get(name); value.Type != gjson.Null {
				return value
			}
		}
	}
	return gjson.Result{}
}

// parseJSON gives nothing for text that is not one JSON value, or is nested too deeply to go into a reply.
func parseJSON(text string) gjson.Result {
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for read := 0; decoder.StackDepth() <= limits.ValueDepth; read++ {
		whole := read > 0 && decoder.StackDepth() == 0
		if _, err := decoder.ReadToken(); whole && errors.Is(err, io.EOF) {
			return gjson.Parse(text)
		} else if whole || err != nil {
			break
		}
	}
	return gjson.Result{}
}
