package sdk

import (
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
)

// attributes collects a span's attributes, leaving out those that have no value.
type attributes []attribute.KeyValue

func (a *attributes) text(key, value string) {
	if value != "" {
		*a = append(*a, attribute.String(key, value))
	}
}

func (a *attributes) count(key string, value int64) {
	if value != 0 {
		*a = append(*a, attribute.Int64(key, value))
	}
}

func (a *attributes) number(key string, value *float64) {
	if value != nil {
		*a = append(*a, attribute.Float64(key, *value))
	}
}

// operation adds a GenAI operation, and returns the name that the conventions give its span.
func (a *attributes) operation(name, subject string) string {
	a.text("gen_ai.operation.name", name)
	if subject == "" {
		return name
	}
	return name + " " + subject
}

// members adds each field of a struct that is set, under the key in its attr or content tag.
func (a *attributes) members(of any, withContent bool) {
	for field, value := range reflect.Indirect(reflect.ValueOf(of)).Fields() {
		key := field.Tag.Get("attr")
		if key == "" && withContent {
			key = field.Tag.Get("content")
		}
		if key == "" || value.IsZero() {
			continue
		}
		switch value := reflect.Indirect(value).Interface().(type) {
		case string:
			a.text(key, value)
		case int:
			*a = append(*a, attribute.Int(key, value))
		case bool:
			*a = append(*a, attribute.Bool(key, value))
		case []string:
			*a = append(*a, attribute.StringSlice(key, value))
		case time.Time:
			a.text(key, value.Format(time.RFC3339Nano))
		}
	}
}

// encode leaves <, > and & as they are, so that a body reads as it was written.
func encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return ""
	}
	return strings.TrimSuffix(text.String(), "\n")
}
