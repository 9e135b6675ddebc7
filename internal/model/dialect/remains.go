package dialect

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// What remains of a value that held more than text is a JSON object whose first member is the marker.
const (
	remainsMember = "lenscol.content"
	remainsPrefix = `{"` + remainsMember + `":"`
)

// markerIn returns the marker of such remains, and any other text as it is.
func markerIn(text string) string {
	if rest, found := strings.CutPrefix(text, remainsPrefix); found {
		if marker, _, _ := strings.Cut(rest, `"`); marker == MarkerExpired || marker == MarkerNotCaptured || marker == MarkerDamaged {
			return marker
		}
	}
	return text
}

// claudeCodeEvent matches a log body that only names its event.
var claudeCodeEvent = regexp.MustCompile(`^` + regexp.QuoteMeta(claudeCodePrefix) + `[a-z_]+$`)

// WithoutContent is an otlp.Edit, given the marker, that removes the text of an attribute or a log body.
// It keeps what is counted: usage, that a reply was cut off, and documents' ids, scores and number.
// It leaves a value that is not content, or whose text is already gone.
func WithoutContent(key string, value otlp.Value, marker string) (otlp.Value, bool) {
	isBody := key == otlp.BodyKey
	if value.IsEmpty() || !isBody && !IsContent(key) {
		return value, false
	}
	if text := value.Str(); value.Type == otlp.TypeString && (text == "" || Absence(text) != Available || isBody && claudeCodeEvent.MatchString(text)) {
		return value, false
	}
	var kept jsonMembers
	switch f := rules.keys[key].field; {
	case isBody:
		kept = keptDetails(value.Map(), marker).withFinish(value.Text())
	case f == fieldDocuments:
		kept = keptDocuments(value.Text(), marker, true)
	case f == fieldOutput:
		kept = append(keptDocuments(value.Text(), marker, false), keptAccounts(value.Text())...).withFinish(value.Text())
	case f == fieldCompletion:
		kept = keptAccounts(value.Text()).withFinish(value.Text())
	case f == fieldSettings:
		kept = keptSettings(value.Text())
	case f == fieldOtherContent:
		kept = keptAccounts(value.Str())
	}
	return kept.remains(marker), true
}

// jsonMembers are the encoded members of a JSON object.
type jsonMembers []string

func (m jsonMembers) raw(name, value string) jsonMembers {
	return append(m, string(otlp.AppendJSONString(nil, name))+":"+value)
}

// text leaves out an empty value.
func (m jsonMembers) text(name, value string) jsonMembers {
	if value == "" {
		return m
	}
	return m.raw(name, string(otlp.AppendJSONString(nil, value)))
}

func (m jsonMembers) object() string { return "{" + strings.Join(m, ",") + "}" }

// remains is what stands for a value of which only these members are kept.
func (m jsonMembers) remains(marker string) otlp.Value {
	if len(m) == 0 {
		return otlp.StringValue(marker)
	}
	return otlp.StringValue(append(jsonMembers{}.text(remainsMember, marker), m...).object())
}

func (m jsonMembers) withFinish(reply string) jsonMembers {
	if !endsCutOff(reply) {
		return m
	}
	return m.text("finish_reason", "length")
}

// keptSettings keeps what a call is priced by.
func keptSettings(text string) (kept jsonMembers) {
	for _, name := range [...]string{"model", "service_tier"} {
		if value := memberText(text, `"`+name+`"`); isIdentifier(value) {
			kept = kept.text(name, value)
		}
	}
	return kept
}

// keptDetails keeps the members of a log body that could have been its span's attributes.
func keptDetails(details otlp.Attrs, marker string) (kept jsonMembers) {
	for _, attr := range details {
		if f := rules.keys[attr.Key].field; f != fieldNone && f != fieldOtherContent {
			if value, changed := (Removal{}).Edit(marker)(attr.Key, attr.Value); changed {
				attr.Value = value
			} else if (attr.Value.Type == otlp.TypeMap || attr.Value.Type == otlp.TypeArray) && !holdsName(attr.Key) {
				continue // no edit has seen its members
			}
			kept = kept.text(attr.Key, attr.Value.Text())
		}
	}
	return kept
}

// detailsOf returns the members of a log body that is a map, or those that remain of one.
func detailsOf(body otlp.Value) (details otlp.Attrs) {
	if !strings.HasPrefix(body.Str(), remainsPrefix) {
		return body.Map()
	}
	for _, m := range objectOf(parseJSON(body.Str())) {
		details = append(details, otlp.Attr{Key: m.name, Value: otlp.StringValue(m.value.Str)})
	}
	return details
}

// keptDocuments takes whether the key says that these are documents. A plain output may as well be a
// tool's, whose ids are its data, so of an item that has no document's form it keeps only the count.
func keptDocuments(text, marker string, declared bool) jsonMembers {
	list := documentList(text)
	if !declared && !list.IsArray() {
		return nil
	}
	var documents []string
	total := 0
	each(list, func(value gjson.Result) {
		if total++; total > limits.Candidates || len(documents) < total-1 {
			return
		}
		d := jsonDocument(value)
		if !declared && (d.Text.Text == "" || !d.HasScore && !objectOf(value).get("page_content", "pageContent", "kwargs").Exists()) {
			return
		}
		if declared && d.Hash == "" && d.Text.Text != "" && Absence(d.Text.Text) == Available { // a list of used hashes may name it
			sum := sha256.Sum256([]byte(d.Text.Text))
			d.Hash = hex.EncodeToString(sum[:])
		}
		documents = append(documents, keptDocument(d, marker))
	})
	kept := jsonMembers{}.raw("count", strconv.Itoa(total))
	if documents == nil {
		return kept
	}
	return kept.raw("documents", "["+strings.Join(documents, ",")+"]")
}

func keptDocument(d Document, marker string) string {
	gone := func(body Body) string {
		if body.Text == "" || Absence(body.Text) != Available {
			return markerIn(body.Text)
		}
		return marker
	}
	members := func(group Group, names []string) (m jsonMembers) {
		for _, name := range names {
			m = m.text(name, d.Members.Text(group, name))
		}
		return m
	}
	kept := members(GroupCandidate, candidateMembers).text("id", d.ID).text("hash", d.Hash).text("text", gone(d.Text))
	if d.HasScore {
		kept = kept.raw("score", strconv.FormatFloat(d.Score, 'g', -1, 64))
	}
	if d.Use != UseUnknown {
		kept = kept.raw("used", strconv.FormatBool(d.Use == Used))
	}
	bodies := jsonMembers{}.text("snapshot", gone(d.Snapshot)).text("entry_key", gone(d.EntryKey))
	for _, group := range [...]Group{GroupPlaybook, GroupMemory} {
		if inner := slices.Concat(members(group, componentMembers), bodies); len(inner) > 0 {
			kept, bodies = kept.raw(documentGroups[group], inner.object()), nil
		}
	}
	return kept.object()
}
