package demo_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/demo"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

func TestALaterLoadHasTheSameSpansInThePastWeek(t *testing.T) {
	spansAt := func(now time.Time) (ids []string) {
		requests, err := demo.Requests(now)
		require.NoError(t, err)
		for _, request := range requests {
			records, err := new(otlp.Parser).Request(otlp.Traces, request)
			require.NoError(t, err)
			for _, r := range records {
				require.Empty(t, r.Fault)
				require.WithinRange(t, time.Unix(0, r.Start), now.AddDate(0, 0, -7), time.Unix(0, r.End))
				require.Less(t, r.End, now.UnixNano())
				ids = append(ids, r.TraceID.String()+r.SpanID.String())
			}
		}
		return ids
	}
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
	first := spansAt(now)
	assert.Greater(t, len(first), 1000)
	assert.Equal(t, first, spansAt(now.Add(31*time.Hour)))
}
