package tracefile

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/ingest/otlpjson"
)

func printedSpan(name string) string {
	return `{"name":"` + name + `","context":{"trace_id":"0x01","span_id":"0x02"},"start_time":"2026-03-01T12:00:00Z","events":[{"name":"e"}]}`
}

// dumpedSpan is testdata/python.json as a program writes it that dumps the span's fields.
const dumpedSpan = `{"name":"chat gpt-4o","kind":"client","start_time":1772366400250000000,"end_time":1772366401000001000,
	"parent":{"trace_id":14576827793038113322513871894673895836,"span_id":161,"is_remote":false},
	"context":{"trace_id":14576827793038113322513871894673895836,"span_id":17293822569102704802,"trace_state":{"entries":{"vendor":"a:1"}}},
	"status":{"status_code":"error","description":"rate limit"},
	"attributes":{"gen_ai.usage.input_tokens":12,"gen_ai.request.temperature":1.0,"gen_ai.response.finish_reasons":["stop"],"stream":false,"city":"Tromsø"},
	"events":[{"name":"exception","timestamp":1772366400500000000,"attributes":{"exception.type":"RateLimitError"}}],
	"links":[{"context":{"trace_id":195,"span_id":183},"attributes":null}],
	"resource":{"attributes":{"service.name":"trips"},"schema_url":""}}`

func asOTLP(t *testing.T, signal otlp.Signal, file string) string {
	got := read(t, file)
	require.Empty(t, got.problems)
	return string(must(otlpjson.FromProto(signal, otlp.AppendRequest(nil, got.records...))))
}

func TestPythonSpansKeepEveryField(t *testing.T) {
	printed := string(must(os.ReadFile("testdata/python.json")))
	for name, file := range map[string]string{
		"printed":           printed,
		"in a list":         "[" + printed + "]",
		"dumped":            `{"spans":[` + dumpedSpan + `],"final_output":{"data":[1]}}`,
		"times with a zone": strings.NewReplacer("T12:00:00.250000Z", " 13:00:00.25+01:00", "01.000001Z", "01.000001").Replace(printed),
	} {
		assert.JSONEq(t, `{"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"trips"}}]},
			"scopeSpans":[{"scope":{},"spans":[{"traceId":"0af7651916cd43dd8448eb211c80319c","spanId":"f0000000000000a2",
			"parentSpanId":"00000000000000a1","traceState":"vendor=a:1","name":"chat gpt-4o","kind":3,"status":{"code":2,"message":"rate limit"},
			"startTimeUnixNano":"1772366400250000000","endTimeUnixNano":"1772366401000001000",
			"attributes":[{"key":"gen_ai.usage.input_tokens","value":{"intValue":"12"}},{"key":"gen_ai.request.temperature","value":{"doubleValue":1}},
				{"key":"gen_ai.response.finish_reasons","value":{"arrayValue":{"values":[{"stringValue":"stop"}]}}},
				{"key":"stream","value":{"boolValue":false}},{"key":"city","value":{"stringValue":"Tromsø"}}],
			"events":[{"timeUnixNano":"1772366400500000000","name":"exception","attributes":[{"key":"exception.type","value":{"stringValue":"RateLimitError"}}]}],
			"links":[{"traceId":"000000000000000000000000000000c3","spanId":"00000000000000b7"}]}]}]}]}`, asOTLP(t, otlp.Traces, file), name)
	}
}

func TestPythonLogRecords(t *testing.T) {
	assert.JSONEq(t, `{"resourceLogs":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"trips"}}]},
		"scopeLogs":[{"scope":{},"logRecords":[{"timeUnixNano":"1772366400000000000","severityNumber":9,"eventName":"gen_ai.user.message",
		"body":{"kvlistValue":{"values":[{"key":"content","value":{"stringValue":"Hi"}}]}},
		"traceId":"0af7651916cd43dd8448eb211c80319c","spanId":"00000000000000a2"}]}]}]}`,
		asOTLP(t, otlp.Logs, `{"body":{"content":"Hi"},"severity_number":"<SeverityNumber.INFO: 9>","severity_text":null,"attributes":null,
		"timestamp":"2026-03-01T12:00:00.000000Z","trace_id":"0x0af7651916cd43dd8448eb211c80319c","span_id":"0x00000000000000a2",
		"resource":{"attributes":{"service.name":"trips"},"schema_url":""},"event_name":"gen_ai.user.message"}`))
}

func TestABadPythonSpanIsNamedWithItsCause(t *testing.T) {
	for change, want := range map[[2]string]string{
		{`"0x01"`, `1.4e+37`}: "an id has lost digits",
		{`"events"`, `"status":{"status_code":"FAILED"},"events"`}: "its status_code is not OK, ERROR or UNSET",
		{`"0x02"`, `"0xzz"`}:                     "a trace_id or span_id is too long or not hexadecimal",
		{`"2026-03-01T12:00:00Z"`, `"1/3/2026"`}: "/start_time has a value that the Python SDK does not write",
		{`"2026-03-01T12:00:00Z"`, `1772366400`}: "/start_time has a value that the Python SDK does not write",
	} {
		got := read(t, strings.Replace(printedSpan("a"), change[0], change[1], 1)+"\n"+printedSpan("b"))
		assert.Equal(t, []string{"b"}, got.names)
		require.Len(t, got.problems, 1)
		assert.Contains(t, got.problems[0], "line 1: a record is left out: "+want)
	}
}
