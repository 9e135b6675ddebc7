package dialect

import (
	"time"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// firstToken returns how long a call took to begin its reply, or 0. Libraries give that as a length of
// time, as a moment, or as an event for each chunk.
func (v *view) firstToken(r *otlp.Record) time.Duration {
	var wait time.Duration
	switch {
	case v.has(fieldFirstTokenSeconds):
		wait = durationOf(v.value(fieldFirstTokenSeconds), time.Second)
	case v.has(fieldFirstTokenMillis):
		wait = durationOf(v.value(fieldFirstTokenMillis), time.Millisecond)
	case v.has(fieldFirstTokenTime):
		if at, err := time.Parse(time.RFC3339Nano, v.plain(fieldFirstTokenTime)); err == nil {
			wait = at.Sub(time.Unix(0, r.Start))
		}
	default:
		for i := range r.Events {
			if isChunkEvent(r.Events[i].Name) {
				at := r.Events[i].Time
				if at < r.Start/100 { // MLflow's are microseconds
					at *= 1000
				}
				wait = time.Duration(at - r.Start)
				break
			}
		}
	}
	// One that comes after the call's end is in another unit or time zone. LlamaIndex ends its span early.
	if wait < 0 || wait > time.Duration(r.End-r.Start)+lateFirstToken {
		return 0
	}
	return wait
}

const lateFirstToken = 10 * time.Second

func durationOf(value otlp.Value, unit time.Duration) time.Duration {
	if n, ok := value.Float(); ok && n > 0 && n < float64(24*time.Hour/unit) {
		return time.Duration(n * float64(unit))
	}
	return 0
}

func isChunkEvent(name string) bool {
	switch name {
	case "First Token Stream Event", // OpenInference
		"gen_ai.content.completion.chunk", "llm.content.completion.chunk", // OpenLLMetry
		langChainChunkEvent, "mlflow.chunk.item.0", // MLflow
		"ai.stream.firstChunk":
		return true
	}
	return false
}
