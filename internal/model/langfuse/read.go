package langfuse

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// Read returns any turn as a trace, whichever library sent it. Each observation comes with its span.
func Read(t *turn.Turn) (trace Trace, observations []Observation, spans []*turn.Span, err error) {
	trace = Trace{ID: Text(t.ID.String()), Timestamp: At(t.Start), UserID: Text(t.User), Tags: []string{}, Public: new(false), Environment: DefaultEnvironment}
	if t.Session != t.ID.String() {
		trace.SessionID = Text(t.Session)
	}
	for _, label := range t.Labels {
		switch label.Key {
		case dialect.LabelEnvironment:
			trace.Environment = Text(label.Value)
		case dialect.LabelRelease:
			trace.Release = Text(label.Value)
		}
	}
	root, ids, metadata := RootID(t.ID), map[otlp.SpanID]Text{}, map[string]jsontext.Value{}
	var top Observation
	for _, s := range t.Spans {
		content, err := s.Open()
		if err != nil {
			return trace, nil, nil, err
		}
		attrs := content.Record.Attrs
		if trace.read(attrs, metadata); s.ID == root {
			if attrs.Get(traceNameKey).Text() != "" {
				trace.Name = Text(content.Name()) // it outlasts content, which the attribute may not
			}
			continue
		}
		o := observationOf(s, content)
		if ids[s.ID] = o.ID; s == t.Root {
			top = o
		}
		observations, spans = append(observations, o), append(spans, s)
	}
	for _, label := range t.Labels {
		if label.Key == dialect.LabelTag && label.Value != dialect.ValueMany {
			trace.Tags = append(trace.Tags, label.Value)
		}
	}
	slices.Sort(trace.Tags)
	trace.Tags, trace.Metadata, trace.Name = slices.Compact(trace.Tags), encode(metadata), cmp.Or(trace.Name, top.Name)
	trace.Input, trace.Output = firstOf(trace.Input, top.Input), firstOf(trace.Output, top.Output)
	for i, s := range spans {
		o := &observations[i]
		if o.TraceID, o.Environment = trace.ID, cmp.Or(o.Environment, trace.Environment); !s.ParentID.IsZero() && s.ParentID != root {
			o.ParentID = cmp.Or(ids[s.ParentID], Text(s.ParentID.String()))
		}
	}
	return trace, observations, spans, nil
}

// read takes what one span says of its trace.
func (t *Trace) read(attrs otlp.Attrs, metadata map[string]jsontext.Value) {
	if id := attrs.Get(traceIDKey).Str(); id != "" && TurnID(id) == TurnID(string(t.ID)) { // masking may have changed it
		t.ID = Text(id)
	}
	t.Name, t.Version = cmp.Or(t.Name, Text(attrs.Get(traceNameKey).Text())), cmp.Or(t.Version, Text(attrs.Get(versionKey).Text()))
	t.Input, t.Output = firstOf(t.Input, jsonOf(attrs.Get(traceInputKey).Text())), firstOf(t.Output, jsonOf(attrs.Get(traceOutputKey).Text()))
	if public, _ := attrs.Get(publicKey).Bool(); public {
		t.Public = &public
	}
	if tags := attrs.Get(tagsKey); tags.Type == otlp.TypeArray {
		for tag := range tags.Items() {
			t.Tags = append(t.Tags, tag.Text())
		}
	}
	readMetadata(attrs, traceMetadataKey, metadata)
}

var operationTypes = map[dialect.Operation]string{
	dialect.OpModel: "generation", dialect.OpEmbedding: "embedding", dialect.OpTool: "tool", dialect.OpAgent: "agent", dialect.OpRetrieval: "retriever",
}

func observationOf(s *turn.Span, content *dialect.Content) Observation {
	attrs, f := content.Record.Attrs, s.Facts
	text := func(key string) string { return attrs.Get(key).Text() }
	metadata := map[string]jsontext.Value{}
	readMetadata(attrs, metadataKey, metadata)
	o := Observation{
		ID: Text(s.ID.String()), Type: Text(strings.ToUpper(cmp.Or(text(typeKey), operationTypes[f.Op], "span"))), Name: Text(content.Name()),
		StartTime: At(s.Start), EndTime: At(s.End), Level: "DEFAULT", StatusMessage: Text(text(statusMessageKey)), Version: Text(text(versionKey)),
		Environment: Text(text(environmentKey)), Input: jsonOf(text(inputKey)), Output: jsonOf(text(outputKey)), Metadata: encode(metadata),
		Model: Text(cmp.Or(text(modelKey), f.Model)), ModelParameters: jsonOf(text(parametersKey)), PromptName: Text(text(promptNameKey)),
		CostDetails: numbersIn(text(costKey)), UsageDetails: numbersIn(text(usageKey)),
	}
	if id := text(dialect.LangfuseObservationIDKey); SpanID(id) == s.ID {
		o.ID = Text(id)
	}
	if version, ok := attrs.Get(promptVersionKey).Int(); ok {
		o.PromptVersion = new(int(version))
	}
	if f.FirstToken > 0 {
		o.CompletionStartTime = At(s.Start + f.FirstToken)
	}
	if level := text(levelKey); f.Failed {
		o.Level, o.StatusMessage = "ERROR", cmp.Or(o.StatusMessage, Text(content.ErrorMessage()))
	} else if level == "DEBUG" || level == "WARNING" {
		o.Level = Text(level)
	}
	if text(typeKey) == "" {
		for _, body := range content.Bodies() {
			switch body.Kind {
			case dialect.KindPrompt, dialect.KindToolArguments:
				o.Input = firstOf(o.Input, jsonOf(body.Text))
			case dialect.KindCompletion, dialect.KindToolResult:
				o.Output = firstOf(o.Output, jsonOf(body.Text))
			default:
			}
		}
	}
	o.Usage = Usage{Input: float64(f.Tokens.Input), Output: float64(f.Tokens.Output), Total: float64(f.Tokens.Input + f.Tokens.Output), Unit: "TOKENS"}
	if other := gjson.Parse(text(otherUsageKey)); other.IsObject() {
		o.Usage = Usage{Input: other.Get("input").Num, Output: other.Get("output").Num, Total: other.Get("total").Num, Unit: Text(other.Get("unit").Str)}
	}
	if counts := o.Usage.counts(); !gjson.GetBytes(o.UsageDetails, "input").Exists() && counts != "" {
		o.UsageDetails = jsontext.Value(counts)
	}
	return o
}

// jsonOf is the reverse of attributeText. As in Langfuse, text that reads as JSON is taken for it.
func jsonOf(text string) jsontext.Value {
	if value := jsontext.Value(text); text == "" {
		return nil
	} else if value.IsValid(Lenient) {
		return value
	}
	return encode(text)
}

func firstOf(value, other jsontext.Value) jsontext.Value {
	if value != nil {
		return value
	}
	return other
}

func numbersIn(object string) jsontext.Value {
	numbers := map[string]jsontext.Value{}
	for name, value := range gjson.Parse(object).ForEach {
		if name.Type == gjson.String && value.Type == gjson.Number {
			numbers[name.Str] = jsonOf(value.Raw)
		}
	}
	return encode(numbers)
}

func readMetadata(attrs otlp.Attrs, key string, into map[string]jsontext.Value) {
	for _, a := range attrs {
		if name, isMember := strings.CutPrefix(a.Key, key+"."); isMember {
			into[name] = jsonOf(a.Value.Text())
		} else if a.Key != key {
			continue
		} else if whole := jsonOf(a.Value.Text()); whole.Kind() != '{' {
			into["metadata"] = whole
		} else {
			for name, value := range gjson.ParseBytes(whole).ForEach {
				into[name.Str] = jsontext.Value(value.Raw)
			}
		}
	}
}

// ContentKey returns the attribute that holds the input, output or metadata of an observation, or else of a trace.
func ContentKey(field string, ofObservation bool) string {
	if ofObservation {
		return "langfuse.observation." + field
	}
	return "langfuse.trace." + field
}
