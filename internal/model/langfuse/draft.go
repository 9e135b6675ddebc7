package langfuse

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// draft is a span that events are applied to. Each field keeps what the latest event gave it, so their order of
// arrival does not matter, and neither does a repeat.
type draft struct {
	ptrace.Span
	// setAt ranks the event that set each field, and is 0 for one that none has.
	setAt [fieldCount]int64
	// rank is that of the event being applied.
	rank int64
}

// rankOf orders events by their microsecond, and within one an update after a creation.
func rankOf(at Time, isUpdate bool) int64 {
	rank := 2 * max(1, at.Nanos()/1000)
	if isUpdate {
		rank++
	}
	return rank
}

func draftOf(span ptrace.Span) *draft {
	d := &draft{Span: span}
	if ranks, ok := span.Attributes().Get(dialect.LangfuseRanksKey); ok && ranks.Type() == pcommon.ValueTypeSlice {
		for i := range min(ranks.Slice().Len(), len(d.setAt)) {
			d.setAt[i] = ranks.Slice().At(i).Int()
		}
	} else if span.StartTimestamp() != 0 { // it came as OTLP
		d.setAt[fieldStart] = 1
	}
	return d
}

func (d *draft) finish() {
	ranks := d.Attributes().PutEmptySlice(dialect.LangfuseRanksKey)
	for _, rank := range d.setAt {
		ranks.AppendEmpty().SetInt(rank)
	}
}

// takes reports that no later event has set a field, and notes that this one does.
func (d *draft) takes(f field) bool {
	d.setAt[f] = max(d.setAt[f], d.rank)
	return d.setAt[f] == d.rank
}

func (d *draft) set(f field, key string, text Text) {
	if text != "" && d.takes(f) {
		d.Attributes().PutStr(key, string(text))
	}
}

func (d *draft) text(key string) string {
	value, _ := d.Attributes().Get(key)
	if value == (pcommon.Value{}) {
		return ""
	}
	return value.Str()
}

// begin keeps the earliest start that was given. Until one is, the earliest guess stands.
func (d *draft) begin(given, guess int64) {
	start := int64(d.StartTimestamp())
	switch known := d.setAt[fieldStart] != 0; {
	case given != 0 && (!known || given < start):
		start, d.setAt[fieldStart] = given, 1
	case !known && (start == 0 || guess < start):
		start = guess
	}
	d.SetStartTimestamp(pcommon.Timestamp(start))
}

// setMetadata gives each member an attribute. An earlier event only adds those that are missing.
func (d *draft) setMetadata(key string, metadata jsontext.Value) {
	text := textOf(metadata)
	if text == "" {
		return
	}
	isLatest := d.takes(fieldMetadata)
	put := func(key, text string) {
		if _, there := d.Attributes().Get(key); text != "" && (isLatest || !there) {
			d.Attributes().PutStr(key, text)
		}
	}
	members := gjson.Parse(text)
	if !members.IsObject() || !gjson.Valid(text) {
		put(key, text)
		return
	}
	for name, value := range members.ForEach {
		put(key+"."+name.Str, attributeText(value))
	}
}

func (d *draft) addTags(tags []string) {
	if len(tags) == 0 {
		return
	}
	tags = slices.Clone(tags)
	if earlier, ok := d.Attributes().Get(tagsKey); ok && earlier.Type() == pcommon.ValueTypeSlice {
		for _, tag := range earlier.Slice().All() {
			tags = append(tags, tag.Str())
		}
	}
	slices.Sort(tags)
	list := d.Attributes().PutEmptySlice(tagsKey)
	for _, tag := range slices.Compact(tags) {
		list.AppendEmpty().SetStr(tag)
	}
}

func (d *draft) setEnvironment(name Text) {
	if name != DefaultEnvironment {
		d.set(fieldEnvironment, environmentKey, name)
	}
}

func (d *draft) applyTrace(t *Trace, at Time) {
	d.rank = rankOf(at, false)
	d.begin(t.Timestamp.Nanos(), at.Nanos())
	if t.Name != "" && d.takes(fieldName) {
		d.SetName(string(t.Name))
		d.Attributes().PutStr(traceNameKey, string(t.Name))
	}
	d.set(fieldUser, userKey, t.UserID)
	d.set(fieldSession, sessionKey, t.SessionID)
	d.set(fieldRelease, releaseKey, t.Release)
	d.set(fieldVersion, versionKey, t.Version)
	d.set(fieldInput, traceInputKey, Text(textOf(t.Input)))
	d.set(fieldOutput, traceOutputKey, Text(textOf(t.Output)))
	d.setEnvironment(t.Environment)
	d.setMetadata(traceMetadataKey, t.Metadata)
	d.addTags(t.Tags)
	if t.Public != nil && d.takes(fieldPublic) {
		if d.Attributes().Remove(publicKey); *t.Public {
			d.Attributes().PutBool(publicKey, true)
		}
	}
}

func (d *draft) applyObservation(o *Observation, at Time, isUpdate bool) {
	d.rank = rankOf(at, isUpdate)
	start, guess := o.StartTime.Nanos(), cmp.Or(o.EndTime.Nanos(), at.Nanos())
	d.begin(start, guess)
	if !isUpdate && d.setAt[fieldParent] == 0 {
		d.setAt[fieldParent] = 1 // it is now known whether it has one
	}
	if !o.EndTime.IsZero() && d.takes(fieldEnd) {
		d.SetEndTimestamp(pcommon.Timestamp(o.EndTime.Nanos()))
	}
	if o.Name != "" && d.takes(fieldName) {
		d.SetName(string(o.Name))
	}
	if o.ParentID != "" && o.ParentID != o.ID && d.takes(fieldParent) {
		d.SetParentSpanID(pcommon.SpanID(SpanID(string(o.ParentID))))
	}
	if string(o.ID) != otlp.SpanID(d.SpanID()).String() {
		d.Attributes().PutStr(dialect.LangfuseObservationIDKey, string(o.ID))
	}
	// The SDKs update an agent, a tool and the like as a span.
	if kind := strings.ToLower(string(o.Type)); kind != "span" || !isUpdate {
		d.set(fieldType, typeKey, Text(kind))
	} else if d.text(typeKey) == "" {
		d.Attributes().PutStr(typeKey, kind)
	}
	if d.text(typeKey) == "event" {
		d.SetEndTimestamp(d.StartTimestamp())
	}
	d.set(fieldLevel, levelKey, Text(strings.ToUpper(string(o.Level))))
	d.set(fieldStatusMessage, statusMessageKey, o.StatusMessage)
	d.set(fieldVersion, versionKey, o.Version)
	d.set(fieldInput, inputKey, Text(textOf(o.Input)))
	d.set(fieldOutput, outputKey, Text(textOf(o.Output)))
	d.setEnvironment(o.Environment)
	d.setMetadata(metadataKey, o.Metadata)
	d.applyCall(o)
}

func (d *draft) applyCall(o *Observation) {
	d.set(fieldModel, modelKey, o.Model)
	d.set(fieldParameters, parametersKey, Text(detailsOf(o.ModelParameters)))
	if !o.CompletionStartTime.IsZero() {
		d.set(fieldFirstToken, firstTokenKey, Text(encode(o.CompletionStartTime)))
	}
	d.set(fieldPromptName, promptNameKey, o.PromptName)
	if o.PromptVersion != nil && d.takes(fieldPromptVersion) {
		d.Attributes().PutInt(promptVersionKey, int64(*o.PromptVersion))
	}
	d.set(fieldCost, costKey, Text(cmp.Or(detailsOf(o.CostDetails), o.Usage.costs())))
	if unit := strings.ToUpper(string(o.Usage.Unit)); unit != "" && unit != "TOKENS" {
		d.set(fieldUsage, otherUsageKey, Text(encode(o.Usage)))
	} else {
		d.set(fieldUsage, usageKey, Text(cmp.Or(detailsOf(o.UsageDetails), o.Usage.counts())))
	}
}

func (u *Usage) counts() string {
	counts := map[string]float64{"input": cmp.Or(u.Input, u.PromptTokens), "output": cmp.Or(u.Output, u.CompletionTokens)}
	if total := cmp.Or(u.Total, u.TotalTokens); total != 0 {
		counts["total"] = total
	} else if counts["input"]+counts["output"] == 0 {
		return ""
	}
	return string(encode(counts))
}

func (u *Usage) costs() string {
	costs := map[string]float64{}
	for name, cost := range map[string]*float64{"input": u.InputCost, "output": u.OutputCost, "total": u.TotalCost} {
		if cost != nil {
			costs[name] = *cost
		}
	}
	return detailsOf(encode(costs))
}

// cover stretches a root over one of its trace's observations. A trace has no end and no level of its own.
func (d *draft) cover(child *draft) {
	start, end := int64(child.StartTimestamp()), int64(child.EndTimestamp())
	if child.setAt[fieldStart] != 0 {
		d.begin(start, start)
		end = max(start, end)
	} else {
		d.begin(0, start)
	}
	d.setAt[fieldEnd] = max(d.setAt[fieldEnd], end)
	if d.rank = end; child.setAt[fieldParent] != 0 && child.ParentSpanID() == d.SpanID() && child.text(typeKey) != "event" && d.takes(fieldOutcome) {
		if d.Status().SetCode(ptrace.StatusCodeUnset); child.text(levelKey) == "ERROR" {
			d.Status().SetCode(ptrace.StatusCodeError)
		}
	}
}
