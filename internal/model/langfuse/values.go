package langfuse

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// Lenient are the options to read and write with. The SDKs cut long text, at times within a character.
var Lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))

// Text is a string that is null when it is empty. It also reads a number, as ids often are.
type Text string

// MarshalJSONTo implements json.MarshalerTo.
func (t Text) MarshalJSONTo(to *jsontext.Encoder) error {
	if t == "" {
		return to.WriteToken(jsontext.Null)
	}
	return to.WriteToken(jsontext.String(string(t)))
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(raw []byte) error {
	value := gjson.ParseBytes(raw)
	if value.Type == gjson.JSON {
		return fmt.Errorf("%.40s is not a string", raw)
	}
	*t = Text(value.String())
	return nil
}

// Time is null when it is zero. It is read with a space or a T, and is in UTC unless it names a zone.
type Time struct{ time.Time }

// At returns the time of Unix nanoseconds, of which 0 is none.
func At(nanos int64) Time {
	if nanos == 0 {
		return Time{}
	}
	return Time{time.Unix(0, nanos)}
}

// Nanos is the reverse of At.
func (t Time) Nanos() int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

func (t Time) String() string { return t.UTC().Format(time.RFC3339Nano) }

// ParseTime reads a time as Time does. The empty text is none.
func ParseTime(text string) (Time, error) {
	if text == "" {
		return Time{}, nil
	}
	spelled := strings.Replace(strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(text)), " UTC"), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05", time.DateOnly} {
		if t, err := time.Parse(layout, spelled); err == nil && t.Year() >= 1970 && t.Year() < 2262 {
			return Time{t}, nil
		}
	}
	return Time{}, fmt.Errorf("%.40q is not a time such as 2026-01-31T09:30:00Z", text)
}

// MarshalJSON implements json.Marshaler.
func (t Time) MarshalJSON() ([]byte, error) {
	if t.IsZero() {
		return []byte("null"), nil
	}
	return []byte(`"` + t.String() + `"`), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *Time) UnmarshalJSON(raw []byte) (err error) {
	*t, err = ParseTime(gjson.ParseBytes(raw).String())
	return err
}

// attributeText returns JSON as the SDKs put it in an attribute: a string as itself, and null as nothing.
func attributeText(value gjson.Result) string {
	switch value.Type {
	case gjson.Null, gjson.String:
		return value.Str
	default:
		return value.Raw
	}
}

func textOf(value jsontext.Value) string { return attributeText(gjson.ParseBytes(value)) }

// detailsOf is textOf for an object that says nothing when it has no members.
func detailsOf(value jsontext.Value) (text string) {
	parsed := gjson.Parse(textOf(value))
	parsed.ForEach(func(_, member gjson.Result) bool {
		if member.Type != gjson.Null {
			text = parsed.Raw
		}
		return text == ""
	})
	return text
}

func encode(value any) jsontext.Value {
	encoded, _ := json.Marshal(value, Lenient) // it is given only strings, finite numbers and valid JSON
	return encoded
}
