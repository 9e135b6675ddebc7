package langfuse

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

func second(n int) Time { return Time{time.Date(2026, 3, 1, 12, 0, n, 0, time.UTC)} }

func decoded[T any](t *testing.T, text string) *T {
	value := new(T)
	require.NoError(t, json.Unmarshal([]byte(text), value, Lenient))
	return value
}

// apply stores a batch as the archive would: a span's later copy wins.
func apply(t *testing.T, stored map[otlp.SpanID]*otlp.Record, b *Batch) {
	var earlier []*otlp.Record
	for id, r := range stored {
		if b.Changes(r.TraceID, id) {
			earlier = append(earlier, r)
		}
	}
	request, err := b.Request(earlier...)
	require.NoError(t, err)
	records, err := new(otlp.Parser).Request(otlp.Traces, request)
	require.NoError(t, err)
	for i := range records {
		require.Empty(t, records[i].Fault)
		stored[records[i].SpanID] = &records[i]
	}
}

func TestEventsGiveTheSameSpansInAnyOrderAndBatching(t *testing.T) {
	trace := func(at int, body string) func(*Batch) error {
		return func(b *Batch) error { return b.AddTrace(decoded[Trace](t, body), second(at)) }
	}
	observation := func(at int, isUpdate bool, body string) func(*Batch) error {
		return func(b *Batch) error {
			o := decoded[Observation](t, body)
			o.TraceID = "order 7"
			return b.AddObservation(o, second(at), isUpdate)
		}
	}
	events := []func(*Batch) error{
		trace(0, `{"id":"order 7","timestamp":"2026-03-01T12:00:00Z","name":"first","userId":42,"tags":["b"],"input":{"q":"hi"},"metadata":{"plan":"free","n":1}}`),
		trace(9, `{"id":"order 7","timestamp":"2026-03-01T12:00:09Z","name":"chat","tags":["a"],"output":"bye","metadata":{"plan":"pro"}}`),
		observation(1, false, `{"id":"outer","type":"AGENT","name":"plan","startTime":"2026-03-01 12:00:01"}`),
		observation(7, true, `{"id":"outer","type":"SPAN","endTime":"2026-03-01T13:00:07+01:00"}`),
		observation(2, false, `{"id":"call","type":"GENERATION","parentObservationId":"outer","startTime":"2026-03-01T12:00:02Z","model":"m","output":"a"}`),
		observation(2, true, `{"id":"call","type":"GENERATION","output":"b","usage":{"promptTokens":1}}`),
		observation(4, true, `{"id":"call","type":"GENERATION","output":"c","model":null,"usage":{"input":5,"output":2,"totalCost":0.5}}`),
		observation(8, true, `{"id":"call","type":"GENERATION","endTime":"2026-03-01T12:00:08Z","level":"ERROR","usage":{},"usageDetails":{}}`),
	}
	turn, random := TurnID("order 7"), rand.New(rand.NewPCG(1, 2))
	for range 300 {
		sent := append(slices.Clone(events), events[random.IntN(len(events))])
		random.Shuffle(len(sent), func(i, j int) { sent[i], sent[j] = sent[j], sent[i] })
		stored := map[otlp.SpanID]*otlp.Record{}
		for some := range slices.Chunk(sent, 1+random.IntN(len(sent))) {
			var b Batch
			for _, add := range some {
				require.NoError(t, add(&b))
			}
			apply(t, stored, &b)
		}
		require.Len(t, stored, 3)
		root, outer, call := stored[RootID(turn)], stored[SpanID("outer")], stored[SpanID("call")]
		require.Equal(t, []any{"chat", second(0).Nanos(), second(8).Nanos(), otlp.StatusUnset}, []any{root.Name, root.Start, root.End, root.Status})
		for key, want := range map[string]string{
			tagsKey: `["a","b"]`, userKey: "42", traceInputKey: `{"q":"hi"}`, traceOutputKey: "bye", traceMetadataKey + ".plan": "pro", traceMetadataKey + ".n": "1",
		} {
			require.Equal(t, want, root.Attrs.Get(key).Text(), key)
		}
		require.Equal(t, []any{root.SpanID, second(1).Nanos(), second(7).Nanos(), dialect.OpAgent}, []any{outer.ParentID, outer.Start, outer.End, dialect.Extract(outer).Op})
		facts := dialect.Extract(call)
		require.Equal(t, []any{outer.SpanID, "c", "m", true}, []any{call.ParentID, call.Attrs.Get(outputKey).Str(), facts.Model, facts.Failed})
		require.EqualValues(t, []int64{5, 2, 5e8}, []int64{facts.Tokens.Input, facts.Tokens.Output, facts.NanoUSD})
	}
}

func TestATraceFailsWithItsLastTopLevelObservation(t *testing.T) {
	stored := map[otlp.SpanID]*otlp.Record{}
	for _, step := range []struct {
		end   int
		level Text
		want  otlp.Status
	}{{2, "ERROR", otlp.StatusError}, {1, "DEFAULT", otlp.StatusError}, {3, "DEFAULT", otlp.StatusUnset}} {
		var b Batch
		o := &Observation{ID: Text(second(step.end).String()), TraceID: "t", Type: "SPAN", StartTime: second(0), EndTime: second(step.end), Level: step.level}
		require.NoError(t, b.AddObservation(o, second(step.end), false))
		apply(t, stored, &b)
		require.Equal(t, step.want, stored[RootID(TurnID("t"))].Status)
	}
}

func TestIDsKeepTheirDigitsWhereTheyCan(t *testing.T) {
	const digits = "0af7651916cd43dd8448eb211c80319c"
	require.Equal(t, digits, TurnID(digits).String())
	require.Equal(t, digits, TurnID("0AF76519-16CD-43DD-8448-EB211C80319C").String())
	require.Equal(t, "ba7816bf8f01cfea414140de5dae2223", TurnID("abc").String(), "the start of its SHA-256")
	require.Equal(t, digits[:16], SpanID(digits[:16]).String())
	require.True(t, SpanID("").IsZero())
	require.False(t, TurnID("00000000000000000000000000000000").IsZero())
}

func TestScoresComeBackAsTheyWereGiven(t *testing.T) {
	for given, want := range map[string]Score{
		`"value":0.5,"comment":"fair","metadata":{"a":1}`:               {DataType: Numeric, Value: 0.5, Comment: "fair", Metadata: []byte(`{"a":1}`)},
		`"value":1,"dataType":"BOOLEAN"`:                                {DataType: Boolean, Value: 1.0, StringValue: "True"},
		`"value":false`:                                                 {DataType: Boolean, Value: 0.0, StringValue: "False"},
		`"value":"3"`:                                                   {DataType: Categorical, Value: 0.0, StringValue: "3"},
		`"value":0,"stringValue":"warm","dataType":"CATEGORICAL"`:       {DataType: Categorical, Value: 0.0, StringValue: "warm"},
		`"value":"Say sorry.","dataType":"CORRECTION","comment":"rude"`: {DataType: Correction, Value: 0.0, StringValue: "Say sorry.", Comment: "rude"},
	} {
		a, err := decoded[Score](t, `{"id":"s","name":"n","sessionId":"chat",`+given+`}`).Authored(second(1))
		require.NoError(t, err)
		records, err := new(otlp.Parser).Request(otlp.Logs, dialect.AuthoredRequest(a))
		require.NoError(t, err)
		a, _ = dialect.AuthoredIn(&records[0])
		want.ID, want.Name, want.SessionID, want.Source, want.Environment, want.Timestamp = "s", "n", "chat", "API", DefaultEnvironment, At(second(1).Nanos())
		require.Equal(t, want, ScoreOf(&a), given)
	}
	for _, given := range []string{`"value":2,"dataType":"BOOLEAN"`, `"value":"x","dataType":"NUMERIC"`, `"value":null`, `"value":{}`} {
		_, err := decoded[Score](t, `{"name":"n","traceId":"t",`+given+`}`).Authored(second(1))
		require.ErrorContains(t, err, "no value that fits", given)
	}
}
