package otlpjson

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

const (
	ids        = `"traceId":"5f624b2351404eaf3063fd07ef4ea7fa","spanId":"0102030405060708"`
	everyValue = `[{"key":"s","value":{"stringValue":"a\"\n\u00e9\ud83d\ude00"}},{"key":"empty","value":{"stringValue":""}},
		{"key":"b","value":{"boolValue":false}},{"key":"i","value":{"intValue":"-9223372036854775808"}},{"key":"0","value":{"intValue":"0"}},
		{"key":"d","value":{"doubleValue":0.25}},{"key":"inf","value":{"doubleValue":"-Infinity"}},{"key":"y","value":{"bytesValue":"+/8="}},
		{"key":"a","value":{"arrayValue":{"values":[{"intValue":"1"},{},{"kvlistValue":{"values":[{"key":"k","value":{}}]}}]}}}]`
	origin = `"resource":{"attributes":` + everyValue + `,"droppedAttributesCount":1,
		"entityRefs":[{"schemaUrl":"u","type":"t","idKeys":["a","b"],"descriptionKeys":["c"]}]},"schemaUrl":"r"`
	scope = `"scope":{"name":"n","version":"v","attributes":` + everyValue + `,"droppedAttributesCount":2},"schemaUrl":"s"`

	everySpanField = `{"resourceSpans":[{` + origin + `,"scopeSpans":[{` + scope + `,"spans":[{` + ids + `,"traceState":"a=b",
		"parentSpanId":"1112131415161718","name":"n","kind":3,"startTimeUnixNano":"1700000000000000001","endTimeUnixNano":"18446744073709551615",
		"attributes":` + everyValue + `,"droppedAttributesCount":3,"droppedEventsCount":4,"droppedLinksCount":5,"flags":769,
		"events":[{"timeUnixNano":"7","name":"e","attributes":` + everyValue + `,"droppedAttributesCount":6}],
		"links":[{` + ids + `,"traceState":"c=d","attributes":` + everyValue + `,"droppedAttributesCount":7,"flags":1}],
		"status":{"message":"m","code":2}}]}]}]}`
	everyLogField = `{"resourceLogs":[{` + origin + `,"scopeLogs":[{` + scope + `,"logRecords":[{` + ids + `,"timeUnixNano":"1",
		"observedTimeUnixNano":"2","severityNumber":17,"severityText":"E","body":{"kvlistValue":{"values":` + everyValue + `}},
		"attributes":` + everyValue + `,"droppedAttributesCount":3,"flags":1,"eventName":"e"}]}]}]}`
)

func spans(members ...string) string {
	return `{"resourceSpans":[{"scopeSpans":[{"spans":[{` + strings.Join(members, "},{") + `}]}]}]}`
}

func withValue(value string) string { return ids + `,"attributes":[{"key":"k","value":` + value + `}]` }

func roundTrip(t *testing.T, signal otlp.Signal, text string) (string, Dropped) {
	t.Helper()
	request, dropped, err := ToProto(nil, signal, []byte(text))
	require.NoError(t, err)
	back, err := FromProto(signal, request)
	require.NoError(t, err)
	return string(back), dropped
}

func TestEveryFieldAgreesWithTheCollector(t *testing.T) {
	long := strings.ReplaceAll(everySpanField, `"name":"n"`, `"name":"`+strings.Repeat("long ", 5000)+`"`)
	for _, text := range []string{everySpanField, long} {
		traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces([]byte(text))
		require.NoError(t, err)
		want, err := new(ptrace.JSONMarshaler).MarshalTraces(traces)
		require.NoError(t, err)
		got, _ := roundTrip(t, otlp.Traces, text)
		require.JSONEq(t, string(want), got)
	}

	logs, err := new(plog.JSONUnmarshaler).UnmarshalLogs([]byte(everyLogField))
	require.NoError(t, err)
	want, err := new(plog.JSONMarshaler).MarshalLogs(logs)
	require.NoError(t, err)
	got, _ := roundTrip(t, otlp.Logs, everyLogField)
	require.JSONEq(t, string(want), got)
}

func TestLooseSpellings(t *testing.T) {
	for name, c := range map[string]struct{ loose, clean string }{
		"base64 ids":      {`"traceId":"X2JLI1FATq8wY/0H706n+g==","spanId":"AQIDBAUGBwg="`, ids},
		"URL base64 ids":  {`"traceId":"X2JLI1FATq8wY_0H706n-g==","spanId":"AQIDBAUGBwg="`, ids},
		"upper-case ids":  {`"traceId":"5F624B2351404EAF3063FD07EF4EA7FA","spanId":"0102030405060708"`, ids},
		"protobuf names":  {ids + `,"start_time_unix_nano":5`, ids + `,"startTimeUnixNano":"5"`},
		"nulls":           {ids + `,"parentSpanId":null,"endTimeUnixNano":null,"events":null,"links":[null]`, ids},
		"empty parent":    {ids + `,"parentSpanId":""`, ids},
		"unknown members": {ids + `,"later":{"a":[1]}`, ids},
		"enum names":      {ids + `,"kind":"SPAN_KIND_CLIENT","status":{"code":"Error"}`, ids + `,"kind":3,"status":{"code":2}`},
		"float enum":      {ids + `,"kind":3.0,"flags":1.0`, ids + `,"kind":3,"flags":1`},
		"float time":      {ids + `,"startTimeUnixNano":1.7e18`, ids + `,"startTimeUnixNano":"1700000000000000000"`},
		"null number":     {withValue(`{"doubleValue":null}`), withValue(`{}`)},
		"null in array":   {withValue(`{"arrayValue":{"values":[null]}}`), withValue(`{"arrayValue":{"values":[{}]}}`)},
		"exponent int":    {withValue(`{"intValue":1e3}`), withValue(`{"intValue":"1000"}`)},
		"huge int":        {withValue(`{"intValue":1e21}`), withValue(`{"doubleValue":1e21}`)},
		"lone surrogate":  {withValue(`{"stringValue":"a\ud83d b"}`), withValue(`{"stringValue":"a\ufffd b"}`)},
		"cut surrogate":   {withValue(`{"stringValue":"a\ud83d"}`), withValue(`{"stringValue":"a\ufffd"}`)},
		"invalid UTF-8":   {withValue("{\"stringValue\":\"a\xffb\"}"), withValue(`{"stringValue":"a\ufffdb"}`)},
	} {
		t.Run(name, func(t *testing.T) {
			want, _ := roundTrip(t, otlp.Traces, spans(c.clean))
			got, dropped := roundTrip(t, otlp.Traces, "\ufeff\r\n"+spans(c.loose)+"\r\n")
			require.Zero(t, dropped)
			require.Equal(t, want, got)
		})
	}
}

func TestABadValueCostsOnlyItsRecord(t *testing.T) {
	want, _ := roundTrip(t, otlp.Traces, spans(ids, ids))
	for bad, reason := range map[string]string{
		`"traceId":"not an id"`:                "traceId is not 16 bytes",
		`"traceId":"5f624b2351404eaf3063fd07"`: "traceId is not 16 bytes",
		`"spanId":"010203040506070g"`:          "spanId is not 8 bytes",
		`"spanId":1234567812345678`:            "spanId is not 8 bytes",
		ids + `,"name":{"a":1}`:                "name is not a string",
		ids + `,"startTimeUnixNano":-1`:        "startTimeUnixNano is not a number",
		ids + `,"attributes":{"a":"b"}`:        "attributes is not an array",
		ids + `,"kind":"sideways"`:             "kind is not a number or",
		withValue(`"bare"`):                    "value is not an object",
	} {
		got, dropped := roundTrip(t, otlp.Traces, spans(ids, bad, ids))
		require.Equal(t, want, got, bad)
		require.Equal(t, 1, dropped.Count, bad)
		require.Contains(t, dropped.Reason, reason)
	}
}

func nested(depth int) string {
	return spans(withValue(strings.Repeat(`{"kvlistValue":{"values":[{"key":"k","value":`, depth) + `{}` + strings.Repeat(`}]}}`, depth)))
}

func TestRefusals(t *testing.T) {
	roundTrip(t, otlp.Traces, nested(limits.ValueDepth))
	for text, cause := range map[string]string{
		nested(limits.ValueDepth + 1):          "nested more than",
		`{"x":` + strings.Repeat("[", 100_000): "depth",
		`[]`:                                   "not a JSON object",
		`{}{}`:                                 "more text",
		`{"resourceSpans":[{"scopeSpans":[`:    "EOF",
		`{"resourceSpans":{}}`:                 "resourceSpans is not an array",
		`{"resourceLogs":[]}`:                  "another signal",
	} {
		_, _, err := ToProto(nil, otlp.Traces, []byte(text))
		require.ErrorContains(t, err, cause)
		require.Less(t, len(err.Error()), 500)
	}
}

// Whatever is accepted can be parsed for the store and exported again.
func FuzzToProto(f *testing.F) {
	f.Add([]byte(everySpanField), false)
	f.Add([]byte(everyLogField), true)
	f.Add([]byte(nested(limits.ValueDepth)), false)
	f.Fuzz(func(t *testing.T, text []byte, logs bool) {
		signal := otlp.Traces
		if logs {
			signal = otlp.Logs
		}
		request, _, err := ToProto(nil, signal, text)
		if err != nil {
			return
		}
		_, err = new(otlp.Parser).Request(signal, request)
		require.NoError(t, err)
		back, err := FromProto(signal, request)
		require.NoError(t, err)
		_, dropped, err := ToProto(nil, signal, back)
		require.NoError(t, err)
		require.Zero(t, dropped)
	})
}

func BenchmarkToProto(b *testing.B) {
	prompt := fmt.Sprintf("%q", strings.Repeat(`{"role":"user","content":"Where is my order? It was due on Tuesday, and nothing came."},`, 60))
	var members []string
	for range 100 {
		members = append(members, ids+`,"attributes":`+everyValue, withValue(`{"stringValue":`+prompt+`}`))
	}
	text := []byte(spans(members...))
	b.SetBytes(int64(len(text)))
	var out []byte
	for b.Loop() {
		out, _, _ = ToProto(out[:0], otlp.Traces, text)
	}
}
