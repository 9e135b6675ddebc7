package turn

import (
	"slices"
	"strconv"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Opening reports whether a record of a stream is a prompt, and when it opens its turn.
func Opening(f *dialect.Facts) (at int64, opens bool) {
	return f.End, f.Step && f.Op == dialect.OpAgent
}

// Split returns the turn of each record of a stream. Each prompt opens a turn, which lasts until the
// next. What came before the first prompt belongs to its turn.
func Split(stream otlp.TraceID, facts []*dialect.Facts) []otlp.TraceID {
	var prompts []int64
	for _, f := range facts {
		if at, opens := Opening(f); opens {
			prompts = append(prompts, at)
		}
	}
	if len(prompts) == 0 {
		prompts = []int64{0}
	}
	slices.Sort(prompts)
	prompts = slices.Compact(prompts)
	ids := make([]otlp.TraceID, len(prompts))
	for i, time := range prompts {
		ids[i] = dialect.DeriveID(stream.String(), strconv.FormatInt(time, 10))
	}
	turns := make([]otlp.TraceID, len(facts))
	for i, f := range facts {
		at, exact := slices.BinarySearch(prompts, f.End)
		if !exact {
			at = max(at-1, 0)
		}
		turns[i] = ids[at]
	}
	return turns
}
