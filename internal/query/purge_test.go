package query

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

func TestCompactingPurgesTheColumnsOfErasedTurns(t *testing.T) {
	const blocks, rows = 3, 4200
	f := newFixture(t)
	var erased []otlp.TraceID
	for block := range blocks {
		spans := make([]span, rows)
		for i := range spans {
			n := block*rows + i + 1
			spans[i] = span{turn: n, id: rootID, start: noon.Add(-time.Duration(n) * time.Second), took: time.Second}
		}
		f.send(spans...)
		id, _ := otlp.ParseTraceID(must(f.Search(f.ctx, Search{Order: Oldest, Limit: 1})).Items[0].TraceID)
		erased = append(erased, id)
	}
	require.NoError(t, f.archive.Erase(f.ctx, erased))
	untidy := func() bool {
		columns, _, err := f.archive.Columns(f.ctx)
		return must(must(columns, err).TidySteps(f.ctx)) > 0
	}
	require.True(t, untidy())
	require.NoError(t, f.service.store.Archive.Compact(f.ctx, nil))
	assert.False(t, untidy())
	assert.EqualValues(t, blocks*(rows-1), f.stats("").Turns)
}
