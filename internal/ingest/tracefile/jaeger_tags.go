package tracefile

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

type jaegerTags []jaegerTag

type jaegerTag struct {
	Key   string         `json:"key"`
	Type  string         `json:"type"`
	Value jsontext.Value `json:"value"`
}

// take removes a tag, and returns its value as text.
func (tags *jaegerTags) take(key string) (text string) {
	if i := slices.IndexFunc(*tags, func(tag jaegerTag) bool { return tag.Key == key }); i >= 0 {
		text = (*tags)[i].text()
		*tags = slices.Delete(*tags, i, i+1)
	}
	return text
}

func (tags *jaegerTags) takeStatus() *tracepb.Status {
	status := &tracepb.Status{
		Code:    tracepb.Status_StatusCode(tracepb.Status_StatusCode_value["STATUS_CODE_"+strings.ToUpper(tags.take("otel.status_code"))]),
		Message: tags.take("otel.status_description"),
	}
	if slices.ContainsFunc(*tags, func(tag jaegerTag) bool { return tag.Key == "error" && tag.text() == "true" }) {
		tags.take("error")
		status.Code = tracepb.Status_STATUS_CODE_ERROR
	}
	return status
}

func (tags jaegerTags) attributes() []*commonpb.KeyValue {
	attributes := make([]*commonpb.KeyValue, len(tags))
	for i, tag := range tags {
		attributes[i] = &commonpb.KeyValue{Key: tag.Key, Value: tag.value()}
	}
	return attributes
}

func (tag jaegerTag) text() string {
	switch tag.Value.Kind() {
	case '"':
		text, _ := jsontext.AppendUnquote(nil, tag.Value) // the error only reports a U+FFFD
		return string(text)
	case 'n':
		return ""
	}
	return string(tag.Value)
}

// value goes by the tag's type, since Jaeger quotes large integers. What does not fit that stays text.
func (tag jaegerTag) value() *commonpb.AnyValue {
	text := tag.text()
	switch strings.ToLower(tag.Type) {
	case "bool":
		if value, err := strconv.ParseBool(text); err == nil {
			return &commonpb.AnyValue{Value: &commonpb.AnyValue_BoolValue{BoolValue: value}}
		}
	case "int64":
		if value, ok := wholeNumber(text); ok {
			return &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: value}}
		}
	case "float64":
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			return &commonpb.AnyValue{Value: &commonpb.AnyValue_DoubleValue{DoubleValue: value}}
		}
	case "binary":
		if value, err := base64.StdEncoding.DecodeString(text); err == nil {
			return &commonpb.AnyValue{Value: &commonpb.AnyValue_BytesValue{BytesValue: value}}
		}
	}
	return stringValue(text)
}

func stringValue(text string) *commonpb.AnyValue {
	return &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: text}}
}
