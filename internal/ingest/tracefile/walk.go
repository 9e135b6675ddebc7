package tracefile

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/ingest/langfuserow"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/ingest/otlpjson"
)

// deepestWrapper bounds the objects, lists and strings around what is looked for.
const deepestWrapper = 8

// walker looks for spans in one JSON value, whatever they are wrapped in. Its methods report whether
// they found anything in a known format.
type walker struct {
	*documents
	in    *jsontext.Decoder
	depth int
}

// object is the members of a JSON object that were not read as they came.
type object struct {
	at      Place
	names   []string
	members map[string]jsontext.Value
	jaeger  jaegerTrace
	// trace waits for what follows it.
	trace *object
	empty bool
	// found says that one of the other members was in a known format.
	found bool
}

// has reports that all of these members are there, and not null.
func (o *object) has(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return o.members[name] == nil || o.members[name].Kind() == 'n' })
}

func (o *object) set(name string, value jsontext.Value) {
	if o.members == nil {
		o.members = map[string]jsontext.Value{}
	}
	if o.members[name] == nil {
		o.names = append(o.names, name)
	}
	o.members[name] = value
}

func (o *object) text() []byte {
	text := []byte("{")
	for _, name := range o.names {
		text = append(append(append(otlp.AppendJSONString(text, name), ':'), o.members[name]...), ',')
	}
	return append(bytes.TrimSuffix(text, []byte(",")), '}')
}

func (w walker) deeper() walker {
	w.depth++
	return w
}

func (w walker) value() (found bool, err error) {
	switch kind := w.in.PeekKind(); {
	case w.depth > deepestWrapper:
	case kind == '[':
		return w.values(walker.value)
	case kind == '{':
		o, err := w.object()
		if err != nil {
			return false, err
		}
		return w.settle(o), w.stopped
	case kind == '"':
		text, err := w.in.ReadValue()
		if err != nil || !bytes.HasPrefix(text, []byte(`"{`)) && !bytes.HasPrefix(text, []byte(`"[`)) {
			return false, err
		}
		// A queue or a log has a request as the text of its message.
		inner, _ := jsontext.AppendUnquote(nil, text) // the error only reports a U+FFFD
		return w.within(inner), w.stopped
	}
	return false, w.in.SkipValue()
}

// within walks a value that has been read already.
func (w walker) within(text []byte) bool {
	w.in = jsontext.NewDecoder(bytes.NewBuffer(text), lenient...)
	found, _ := w.deeper().value() // the text of a string need not be JSON, and the sink's error is kept
	return found
}

// values reads a list, and reports once on its members that are of no known format if others are.
func (w walker) values(read func(walker) (bool, error)) (found bool, err error) {
	var firstUnknown Place
	unknown, count := 0, 0
	err = w.list(func() error {
		at := w.at
		known, err := read(w.deeper())
		if count++; !known {
			if unknown++; unknown == 1 {
				firstUnknown = at
			}
		}
		return err
	})
	if err == nil && unknown > 0 && unknown < count {
		w.at = firstUnknown
		w.problem("%d of a list's %d members hold no spans in a form that lenscol reads", unknown, count)
	}
	// An export of nothing is an empty list.
	if count == 0 && w.depth == 0 {
		w.recognise()
		return true, err
	}
	return unknown < count, err
}

func (w walker) list(member func() error) error {
	if _, err := w.in.ReadToken(); err != nil {
		return err
	}
	for w.in.PeekKind() != ']' {
		if w.in == w.decoder {
			w.at.Line = w.lines.number
		}
		if err := member(); err != nil {
			return err
		}
	}
	_, err := w.in.ReadToken()
	return err
}

// object reads the members that may be as large as the file as they come, and keeps the others.
func (w walker) object() (*object, error) {
	o := &object{at: w.at}
	if _, err := w.in.ReadToken(); err != nil {
		return nil, err
	}
	o.empty = w.in.PeekKind() == '}'
	for w.in.PeekKind() != '}' {
		token, err := w.in.ReadToken()
		if err != nil {
			return nil, err
		}
		found, err := w.member(o, token.String())
		if err != nil {
			return nil, err
		}
		if found {
			o.found = true
			w.recognise()
		}
	}
	_, err := w.in.ReadToken()
	w.lines.room = w.pieceBytes
	return o, err
}

func (w walker) member(o *object, name string) (found bool, err error) {
	switch kind := w.in.PeekKind(); {
	case kind != '[' && kind != '{' || o.langfuseKind() != langfuserow.Unknown: // a score's column may have any name
	case kind == '[' && (name == "resourceSpans" || name == "resource_spans" || name == "batches"):
		return w.resources(otlp.Traces, name)
	case kind == '[' && (name == "resourceLogs" || name == "resource_logs"):
		return w.resources(otlp.Logs, name)
	case name == "resourceMetrics" || name == "resource_metrics":
		w.sink.Metrics()
		return true, w.in.SkipValue()
	case kind == '[' && name == "spans":
		return w.values(func(w walker) (bool, error) { return w.span(&o.jaeger) })
	case kind == '[' && name == "data" && w.depth == 0: // a reply, which may be empty
		return w.values(walker.value)
	case kind == '{' && name == "trace" && o.trace == nil && w.depth < deepestWrapper:
		o.trace, err = w.deeper().object()
		return false, err
	case slices.Contains([]string{"data", "trace", "traces", "result"}, name):
		return w.deeper().value()
	}
	value, err := w.in.ReadValue()
	o.set(name, value.Clone())
	return false, err
}

// span keeps a span of Jaeger's for the end of its trace, which says what its process is.
func (w walker) span(trace *jaegerTrace) (found bool, err error) {
	text, err := w.in.ReadValue()
	if err != nil {
		return false, err
	}
	if !gjson.GetBytes(text, "spanID").Exists() {
		w.lines.room = w.pieceBytes
		return w.within(text), w.stopped
	}
	trace.spans = append(trace.spans, text.Clone())
	return true, nil
}

// settle passes on what an object is, or else what it wraps.
func (w walker) settle(o *object) (found bool) {
	if o.trace != nil {
		// Langfuse's download lists a trace's observations twice, and in the trace without their inputs and outputs.
		if o.has("observations") && o.trace.has("observations") {
			o.trace.set("observations", jsontext.Value("null"))
		}
		o.found = w.deeper().settle(o.trace) || o.found
	}
	w.at = o.at
	switch {
	case o.langfuseKind() != langfuserow.Unknown:
		w.langfuseObject(o)
	case len(o.jaeger.spans) > 0:
		_ = json.Unmarshal(o.members["processes"], &o.jaeger.processes, lenient...) // a span may hold its own
		w.jaeger(o.jaeger)
	case o.has("scopeSpans") || o.has("scope_spans"):
		w.resourceJSON(otlp.Traces, o.text())
	case o.has("traceId", "spanId", "startTimeUnixNano"):
		bare := object{}
		bare.set("scopeSpans", slices.Concat([]byte(`[{"spans":[`), o.text(), []byte("]}]")))
		if o.has("resource") {
			bare.set("resource", o.members["resource"])
		}
		w.resourceJSON(otlp.Traces, bare.text())
	case isPythonSpan(o):
		w.python(otlp.Traces, o, pythonSpanResource)
	case isPythonLog(o):
		w.python(otlp.Logs, o, pythonLogResource)
	case o.empty && w.depth == 0: // a request with nothing in it
	default:
		for _, name := range o.names {
			o.found = w.stopped == nil && w.within(o.members[name]) || o.found
		}
		return o.found
	}
	return true
}

// resources reads the list of an OTLP request. Only its name in Tempo's replies is not OTLP's alone.
func (w walker) resources(signal otlp.Signal, name string) (found bool, err error) {
	w.sink.Request()
	found = name != "batches"
	err = w.list(func() error {
		w.lines.room = w.pieceBytes
		resource, err := w.in.ReadValue()
		if err != nil {
			return err
		}
		if found = found || bytes.Contains(resource, []byte(`pans"`)); found {
			w.resourceJSON(signal, resource)
		}
		return w.stopped
	})
	return found, err
}

// resourceJSON converts one resource with its records.
func (d *documents) resourceJSON(signal otlp.Signal, resource []byte) {
	d.recognise()
	opening := `{"resourceSpans":[`
	if signal == otlp.Logs {
		opening = `{"resourceLogs":[`
	}
	d.wrapped = append(append(append(d.wrapped[:0], opening...), resource...), "]}"...)
	request, dropped, err := otlpjson.ToProto(make([]byte, 0, len(resource)), signal, d.wrapped)
	if err == nil {
		err = d.request(request, only(signal))
	}
	d.note(err)
	if dropped.Count == 1 {
		d.problem("a record is left out: %s", dropped.Reason)
	} else if dropped.Count > 1 {
		d.problem("%d records are left out, the first because %s", dropped.Count, dropped.Reason)
	}
}
