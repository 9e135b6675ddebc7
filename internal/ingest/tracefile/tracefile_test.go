package tracefile

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/encoding/protowire"
	"pgregory.net/rapid"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/ingest/otlpjson"
)

// found is a sink that names spans by their names, and log records by their bodies.
type found struct {
	records         []*otlp.Record
	names, problems []string
	events          []gjson.Result
	metrics         bool
}

func (f *found) Request() {}
func (f *found) Metrics() { f.metrics = true }

func (f *found) Record(_ Place, r *otlp.Record) error {
	f.records, f.names = append(f.records, r), append(f.names, r.Name+r.Body.Text())
	return nil
}

func (f *found) Problem(at Place, what string) {
	f.problems = append(f.problems, strings.TrimPrefix(at.String()+": "+what, ": "))
}

func read(t require.TestingT, file string) *found {
	f := &found{}
	require.NoError(t, Read(strings.NewReader(file), f))
	return f
}

func resourceOf(span string) string {
	return `{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"s"}}]},"scopeSpans":[{"spans":[` +
		`{"traceId":"0af7651916cd43dd8448eb211c80319c","spanId":"00000000000000b7","name":"` + span + `","startTimeUnixNano":"1"}]}]}`
}

func spanJSON(name string) string { return `{"resourceSpans":[` + resourceOf(name) + `]}` }

const logJSON = `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":{"stringValue":"log"}}]}]}]}`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func protobufOf(signal otlp.Signal, text string) string {
	request, _, err := otlpjson.ToProto(nil, signal, []byte(text))
	return string(must(request, err))
}

func pretty(text, indent string) string {
	var out bytes.Buffer
	return must(&out, json.Indent(&out, []byte(text), "", indent)).String() + "\n"
}

func framed(messages ...string) (file string) {
	for _, message := range messages {
		file += string(binary.BigEndian.AppendUint32(nil, uint32(len(message)))) + message
	}
	return file
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(io.WriteString(w, text))
	return must(&out, w.Close()).String()
}

var zstdWriter = must(zstd.NewWriter(nil))

func zstded(text string) string { return string(zstdWriter.EncodeAll([]byte(text), nil)) }

// forms are files that each hold the spans a and b.
func forms() map[string]string {
	a, b := spanJSON("a"), spanJSON("b")
	both, lines := `[`+resourceOf("a")+`,`+resourceOf("b")+`]`, a+"\n"+b+"\n"
	binaryA, binaryB := protobufOf(otlp.Traces, a), protobufOf(otlp.Traces, b)
	const tempoTail = "\x12\x02\x08\x05\x18\x01\x22\x02ok" // its metrics, status and message
	return map[string]string{
		"lines":                  lines,
		"no last line break":     a + "\n" + b,
		"BOM, CRLF, blank lines": "\ufeff\r\n" + a + "\r\n \t\r\n\r\n\ufeff" + b + "\r\n\r\n",
		"a blank first line":     "\n" + lines,
		"UTF-16":                 must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines)),
		"on one line":            a + " " + b,
		"pretty":                 pretty(`{"resourceSpans":`+both+`}`, "  "),
		"pretty, joined":         pretty(a, "\t") + pretty(b, ""),
		"an array":               "[\n" + a + ",\n" + b + "\n]\n",
		"protobuf's names":       `{"resource_spans":` + both + `}`,
		"Tempo 1":                `{"batches":` + both + `}`,
		"Tempo 2":                pretty(`{"trace":{"resourceSpans":`+both+`},"metrics":{"inspectedBytes":"5"}}`, " "),
		"Tempo 2, protobuf":      string(protowire.AppendString([]byte{tagFirst}, binaryA+binaryB)) + tempoTail,
		"Jaeger 3":               `{"result":` + a + "}\n" + `{"result":` + b + "}",
		"in a wrapper":           pretty(`{"version":1,"export":{"meta":[1],"payload":{"resourceSpans":`+both+`}}}`, " "),
		"in a wrapper's list":    "{\"requests\":[\n" + a + ",\n" + b + "\n]}",
		"in two wrappers":        "{\"first\":\n" + a + ",\n\"second\":\n" + b + "}\n",
		"as a message's text":    `{"at":1,"body":` + strconv.Quote(a) + "}\n" + `{"at":2,"body":` + strconv.Quote(b) + "}",
		"bare resources":         both,
		"with empty requests":    "{}\n" + a + "\n[]\n" + b,
		"protobuf":               binaryA + binaryB,
		"framed protobuf":        framed(binaryA, "", binaryB),
		"framed zstd protobuf":   framed(zstded(binaryA), zstded(binaryB)),
		"framed zstd JSON":       framed(zstded(a), zstded(b)),
		"zstd of frames":         zstded(framed(binaryA)) + zstded(framed(binaryB)),
		"gzip of framed zstd":    gzipped(framed(zstded(binaryA), zstded(binaryB))),
		"gzip, joined":           gzipped(a+"\n") + gzipped(b+"\n"),
		"zstd after a skip":      "\x50\x2a\x4d\x18\x01\x00\x00\x00x" + zstded(lines),
	}
}

func TestEveryFormGivesTheSameRecords(t *testing.T) {
	want := protobufOf(otlp.Traces, `{"resourceSpans":[`+resourceOf("a")+`]}`)
	for name, file := range forms() {
		t.Run(name, func(t *testing.T) {
			got := &found{}
			require.NoError(t, Read(iotest.OneByteReader(strings.NewReader(file)), got))
			require.Empty(t, got.problems)
			require.Equal(t, []string{"a", "b"}, got.names)
			require.Equal(t, want, string(otlp.AppendRequest(nil, got.records[0])))
		})
	}
}

func TestSignalsAreToldApart(t *testing.T) {
	metrics := pmetric.NewMetrics()
	gauge := metrics.ResourceMetrics().AppendEmpty().ScopeMetrics().AppendEmpty().Metrics().AppendEmpty()
	gauge.SetName("sixteen.bytes.xx")
	gauge.SetEmptyGauge().DataPoints().AppendEmpty().SetIntValue(1)
	timeless := strings.Replace(spanJSON("a"), `,"startTimeUnixNano":"1"`, "", 1)
	for _, file := range []string{
		framed(protobufOf(otlp.Logs, logJSON), string(must(new(pmetric.ProtoMarshaler).MarshalMetrics(metrics))), protobufOf(otlp.Traces, timeless)),
		logJSON + "\n" + string(must(new(pmetric.JSONMarshaler).MarshalMetrics(metrics))) + "\n" + timeless,
	} {
		got := read(t, file)
		require.Empty(t, got.problems)
		require.Equal(t, []string{"log", "a"}, got.names)
		require.Equal(t, []otlp.Signal{otlp.Logs, otlp.Traces}, []otlp.Signal{got.records[0].Signal, got.records[1].Signal})
		require.True(t, got.metrics)
	}
}

func TestWhatIsBadCostsOnlyItself(t *testing.T) {
	a, b := spanJSON("a"), spanJSON("b")
	binaryA, binaryB := protobufOf(otlp.Traces, a), protobufOf(otlp.Traces, b)
	between := func(line string) string { return a + "\n\n" + line + "\n" + b + "\n" }
	for name, c := range map[string]struct {
		file     string
		problems []string
	}{
		"text":              {between("hello\n[INFO] started"), []string{"line 3: not JSON", "line 4: not JSON"}},
		"other JSON":        {between(`{"name":"x"}` + "\n7"), []string{"line 3: this JSON holds no spans", "line 4: this JSON holds no spans"}},
		"a Jaeger error":    {between(`{"data":null,"errors":[{"code":404}]}`), []string{"line 3: this JSON holds no spans"}},
		"a stray member":    {"[" + a + ",\n{\"x\":1},2,\n" + b + "]", []string{"line 2: 2 of a list's 4 members hold no spans"}},
		"text at the start": {"$ cat\ntraces\n" + a + b, []string{"line 1: not JSON: invalid character '$' at start of value; nothing can be read from there to line 2"}},
		"a zero id":         {between(strings.Replace(a, "b7", "00", 1)), []string{"line 3: a record is left out: the span id"}},
		"a wrong type":      {between(strings.Replace(a, `"1"`, `[]`, 1)), []string{"line 3: a record is left out: startTimeUnixNano"}},
		"a last line cut":   {a + "\n" + b + "\n" + a[:40], []string{"line 3: the JSON is cut short"}},
		"a pretty one":      {a + "\n" + strings.Replace(pretty(a, " "), `"resource":`, `"resource"`, 1) + b, []string{"line 5: not JSON"}},
		"a bad message":     {framed(binaryA, binaryA[:30], zstded(b)[:20], binaryB), []string{"message 2: the data ends", "message 3: the data ends"}},
		"a message cut":     {framed(binaryA, binaryB, binaryA)[:2*len(binaryA)+12], []string{"message 3: the data ends too early"}},
		"gzip cut":          {strings.TrimSuffix(gzipped(a+"\n"+b+"\n"), "\x00"), []string{"line 2: the data ends too early"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := read(t, c.file)
			assert.Equal(t, []string{"a", "b"}, got.names)
			require.Len(t, got.problems, len(c.problems), "%q", got.problems)
			for i, want := range c.problems {
				assert.True(t, strings.HasPrefix(got.problems[i], want), got.problems[i])
			}
		})
	}
}

func TestALineCutAnywhereSparesTheNext(t *testing.T) {
	jaeger := func(name string) string {
		return `{"traceID":"1","spans":[{"traceID":"1","spanID":"2","operationName":"` + name + `"}],"processes":{}}`
	}
	for _, line := range []func(string) string{
		spanJSON, jaeger, printedSpan,
		func(name string) string { return `{"trace":` + spanJSON(name) + `}` },
		func(name string) string { return `{"data":[` + jaeger(name) + `]}` },
	} {
		for end := 1; end < len(line("cut")); end++ {
			file := line("a") + "\n" + line("cut")[:end] + "\n" + line("b") + "\n"
			got := read(t, file)
			require.Equal(t, []string{"a", "b"}, slices.DeleteFunc(got.names, func(name string) bool { return name == "cut" }), file)
			require.Len(t, got.problems, 1, file)
			require.Equal(t, "line 2: the JSON is cut short", got.problems[0], file)
		}
	}
}

func TestALineThatIsCutSparesALongOne(t *testing.T) {
	long := strings.Repeat("x", 100<<10)
	got := read(t, `{"resourceSpans":[`+"\n"+spanJSON(long)+"\n")
	assert.Equal(t, []string{"line 1: the JSON is cut short"}, got.problems)
	assert.Len(t, got.names, 1)

	got = read(t, `{"requests":[`+"\n"+spanJSON(long)+"\n]}")
	assert.Empty(t, got.problems)
	assert.Len(t, got.names, 1)
}

func TestAnUnknownFormatGetsOneSentence(t *testing.T) {
	for _, file := range []string{
		strings.Repeat("a,b\n", 300),
		"# Notes\n\n{\n\"cut\n[1,\n",
		"[INFO] started\n",
		strings.Repeat(`{"run_id":"1","inputs":{"spans":[{"start":1}]}}`+"\n", 248),
		pretty(`{"spans":[{"id":"1","duration":"long"}],"batches":[{"size":2}],"data":[1]}`, " "),
		pretty(`[{"name":"a","context":{"span_id":"1"},"start_time":"2026-01-01T00:00:00Z","status_code":"OK"}]`, ""),
		"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\n{\n",
		"\x00\x00\x00\x10ftypisom\x00\x00\x02\x00isomiso2avc1mp41",
		gzipped("<html>\n<body>\n"),
	} {
		got := read(t, file)
		assert.Equal(t, []string{unknownFormat}, got.problems, file)
		assert.Empty(t, got.names)
	}
	assert.Equal(t, []string{"line 1: the JSON is cut short"}, read(t, pretty(spanJSON("a"), " ")[:60]).problems)
}

func TestOnlyOnePieceIsBounded(t *testing.T) {
	const bound = 1 << 20
	many := strings.Repeat(resourceOf("a")+",", 3*bound/len(resourceOf("a")))
	got := &found{}
	r := reader{sink: got, pieceBytes: bound}
	require.NoError(t, r.run(strings.NewReader(
		`{"resourceSpans":[`+many+resourceOf("a")+"]}\n"+spanJSON(strings.Repeat("x", 3*bound))+"\n"+spanJSON("b"))))
	assert.Equal(t, []string{"line 2: one resource or trace is larger than 1 MiB"}, got.problems)
	assert.Len(t, got.names, strings.Count(many, "traceId")+2)
}

func TestOneLineMayHoldManyDocuments(t *testing.T) {
	const count = 1000 // several buffers' worth
	got := read(t, strings.Repeat(spanJSON("a"), count))
	assert.Empty(t, got.problems)
	assert.Len(t, got.names, count)
}

func TestWrappersAreBounded(t *testing.T) {
	file := spanJSON("a")
	for range wrappers + 1 {
		file = gzipped(file)
	}
	assert.Equal(t, []string{"the data is compressed or framed too many times over"}, read(t, file).problems)
}

type refusing struct{ found }

var errRefused = errors.New("refused")

func (r *refusing) Record(at Place, record *otlp.Record) error {
	return errors.Join(r.found.Record(at, record), errRefused)
}

func TestTheSinksErrorEndsTheReading(t *testing.T) {
	for name, file := range forms() {
		sink := &refusing{}
		require.ErrorIs(t, Read(strings.NewReader(file), sink), errRefused, name)
		require.Equal(t, []string{"a"}, sink.names, name)
		require.Empty(t, sink.problems, name)
	}
}

func TestJaegerTagsBecomeFields(t *testing.T) {
	got := read(t, string(must(os.ReadFile("testdata/jaeger.json"))))
	require.Empty(t, got.problems)
	const trace, resource = `"traceId":"00000000000000005b8efff798038103"`, `"resource":{"attributes":[
		{"key":"service.name","value":{"stringValue":"trips"}},{"key":"host.name","value":{"stringValue":"web-1"}}]}`
	assert.JSONEq(t, `{"resourceSpans":[{`+resource+`,"scopeSpans":[{"scope":{},"spans":[{`+trace+`,
		"spanId":"00000000000000a1","name":"invoke_agent planner","kind":2,"status":{"code":1},
		"startTimeUnixNano":"1772366400000000000","endTimeUnixNano":"1772366401500000000"}]}]
	},{`+resource+`,"scopeSpans":[{"scope":{"name":"models","version":"1.2"},"spans":[{`+trace+`,
		"spanId":"00000000000000a2","parentSpanId":"00000000000000a1","name":"chat gpt-4o","status":{"code":2,"message":"rate limit"},
		"startTimeUnixNano":"1772366400250000000","endTimeUnixNano":"1772366400251000000",
		"attributes":[
			{"key":"gen_ai.usage.input_tokens","value":{"intValue":"12"}},{"key":"seed","value":{"intValue":"9007199254740993"}},
			{"key":"temperature","value":{"doubleValue":1}},{"key":"stream","value":{"boolValue":false}},{"key":"digest","value":{"bytesValue":"AQI="}}],
		"events":[{"timeUnixNano":"1772366400250500000","name":"gen_ai.user.message",
			"attributes":[{"key":"content","value":{"stringValue":"Weather in Tromsø?"}}]}],
		"links":[{"traceId":"0af7651916cd43dd8448eb211c80319c","spanId":"00000000000000b7"}]}]}]}]}`,
		string(must(otlpjson.FromProto(otlp.Traces, otlp.AppendRequest(nil, got.records...)))))
}

func TestJaegerNumbersMayBeRespelled(t *testing.T) {
	file := string(must(os.ReadFile("testdata/jaeger.json")))
	respelled := strings.NewReplacer("1772366400000000", "1.7723664e+15", "1500000", `"1500000"`, "12}", "12.0}").Replace(file)
	assert.Equal(t, otlp.AppendRequest(nil, read(t, file).records...), otlp.AppendRequest(nil, read(t, respelled).records...))
}

func TestABadJaegerSpanCostsOnlyItself(t *testing.T) {
	got := read(t, strings.Replace(string(must(os.ReadFile("testdata/jaeger.json"))), "1500000", `"long"`, 1))
	assert.Equal(t, []string{"chat gpt-4o"}, got.names)
	assert.Equal(t, []string{"line 3: span 1 of a Jaeger trace is left out: /duration has a value that Jaeger does not write"}, got.problems)
}

// requireSendable holds that whatever is read can be sent, and is taken whole.
func requireSendable(t require.TestingT, file string) {
	for _, record := range read(t, file).records {
		again, err := new(otlp.Parser).Request(record.Signal, otlp.AppendRequest(nil, record))
		require.NoError(t, err)
		require.Len(t, again, 1)
		require.Empty(t, again[0].Fault)
	}
}

func TestDamagedFilesGiveOnlySendableRecords(t *testing.T) {
	for name, file := range forms() {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			at := rapid.IntRange(0, len(file)-1).Draw(t, "at")
			rest := min(len(file), at+rapid.IntRange(0, 3).Draw(t, "removed"))
			requireSendable(t, fmt.Sprintf("%s%s%s", file[:at], rapid.SliceOfN(rapid.Byte(), 0, 3).Draw(t, "added"), file[rest:]))
		}))
	}
}

func FuzzRead(f *testing.F) {
	for _, file := range forms() {
		f.Add(file)
	}
	f.Add(string(must(os.ReadFile("testdata/jaeger.json"))))
	f.Add(logJSON)
	f.Fuzz(func(t *testing.T, file string) { requireSendable(t, file) })
}
