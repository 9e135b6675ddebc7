package lens

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

func mcpResult(texts ...string) string {
	for i, text := range texts {
		texts[i] = `{"type":"text","text":` + strconv.Quote(text) + `}`
	}
	return `{"content":[` + strings.Join(texts, ",") + `]}`
}

// results maps a result to its classification, and then each block's with its number of records.
var results = map[string]string{
	`{"results":[{"id":1},{"id":2}],"count":2}`: "RECORDS: RECORDS 2",
	`{"results":[]}`:                                                "RECORDS: RECORDS 0",
	` [{"type":"car"},{"type":"van"}] `:                             "RECORDS: RECORDS 2",
	`{"id":"o-1","items":[1,2,3],"error":"late"}`:                   "RECORDS: RECORDS 1",
	`{"structuredContent":{"records":[1]},"content":[]}`:            "RECORDS: RECORDS 1",
	`{"results":[null,{"id":2}]}`:                                   "RECORDS: RECORDS 1",
	`{"count":12}`:                                                  "AGGREGATE: AGGREGATE 0",
	`{"query_type":"Aggregate","results":[{"sum":3}]}`:              "AGGREGATE: AGGREGATE 0",
	`{"error":{"code":1}}`:                                          "TOOL_ERROR: TOOL_ERROR 0",
	`{"error":null,"rows":[1]}`:                                     "RECORDS: RECORDS 1",
	`{"isError":true,"content":[{"type":"text","text":"[1]"}]}`:     "TOOL_ERROR: TOOL_ERROR 0",
	`[{"type":"text","text":"[1]"},{"type":"image","data":"AA=="}]`: "RECORDS: RECORDS 1 UNCLASSIFIED 0",
	mcpResult("Found:", `{"count":1}`, `[{}]`):                      "RECORDS: UNCLASSIFIED 0 AGGREGATE 0 RECORDS 1",
	`no rows`:              "UNCLASSIFIED: UNCLASSIFIED 0",
	`{"results":[{"id":1}`: "UNCLASSIFIED: UNCLASSIFIED 0",
	`[1] [2]`:              "UNCLASSIFIED: UNCLASSIFIED 0",
	strings.Repeat("[", 99) + strings.Repeat("]", 99): "UNCLASSIFIED: UNCLASSIFIED 0",
}

func TestClassify(t *testing.T) {
	for result, want := range results {
		class, blocks := classify(result)
		got := string(class) + ":"
		for _, block := range blocks {
			got += " " + string(block.Classification) + " " + strconv.Itoa(len(block.Records))
		}
		require.Equal(t, want, got, result)
	}
}

func FuzzClassify(f *testing.F) {
	for result := range results {
		f.Add(result)
	}
	f.Add(`{"rows":[{"provenance":{"usage":{},"source_version":1,"retrieved_at":"2026-01-02","hybrid_score":0.5}}]}`)
	f.Fuzz(func(t *testing.T, result string) {
		class, blocks := classify(result)
		require.True(t, class.Valid())
		_, err := json.Marshal(blocks, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		require.NoError(t, err)
	})
}

func TestInstantReadsTheUsualSpellings(t *testing.T) {
	want := time.Date(2026, 3, 1, 9, 30, 0, 0, time.UTC)
	for _, text := range []string{
		"2026-03-01T09:30:00Z", "2026-03-01t10:30:00.000+01:00", "2026-03-01 09:30:00", "2026-03-01 09:30:00+00:00",
		"1772357400", "1772357400.0", "1772357400000", "1772357400000000", "1772357400000000000",
	} {
		require.Equal(t, want, instant(otlp.StringValue(text)), text)
	}
	for _, text := range []string{"", "yesterday", "0", "7", "2026", "20260301", "-5", "9999-12-31T23:59:59-01:00"} {
		require.Zero(t, instant(otlp.StringValue(text)), text)
	}
}
