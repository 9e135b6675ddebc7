package archive_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/archive/archivetest"
)

// The index keeps few bits of each key, so in a full one some words share their entry with a stretch of text.
func TestEachWordOfAFullIndexFindsItsTurn(t *testing.T) {
	const turns, wordsInTurn = 300, 400
	in := archivetest.NewWith(t, archive.Options{Manual: true}).Instance("default")
	callOf := func(turn int) call {
		var prompt strings.Builder
		for word := range wordsInTurn {
			fmt.Fprintf(&prompt, "w%dx%d ", turn, word)
		}
		return call{otlp.TraceID{1, byte(turn >> 8), byte(turn)}, otlp.SpanID{1}, fmt.Sprint("s", turn), prompt.String(), 1}
	}
	for turn := range turns {
		archivetest.Send(t, in, otlp.Traces, request(callOf(turn)))
	}
	findAll := func() {
		for turn := range turns {
			candidates, err := in.Candidates(t.Context(), fmt.Sprintf("w%dx%d", turn, turn))
			require.NoError(t, err)
			refs, few := candidates.Refs()
			require.True(t, few)
			require.Len(t, refs, 1)
			require.Equal(t, callOf(turn).turn, refs[0].ID)
		}
	}
	findAll()
	require.NoError(t, in.Archive().Compact(t.Context(), nil))
	findAll()
}
