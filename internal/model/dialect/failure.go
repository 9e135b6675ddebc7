package dialect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// The keys in which producers say why a step failed.
const (
	exceptionMessageKey = "exception.message"
	exceptionTypeKey    = "exception.type"
	errorMessageKey     = "error.message"
	errorTypeKey        = "error.type"
	eventErrorKey       = "error"
	langfuseStatusKey   = "langfuse.observation.status_message"
)

// IsOfFailure reports an attribute that only says that or how a step failed.
func IsOfFailure(key string) bool {
	f := rules.keys[key].field
	return f == fieldStatus || f == fieldErrorType || f == fieldOutcome || key == langfuseStatusKey || key == "langfuse.observation.level" ||
		strings.HasPrefix(key, "exception.") || strings.HasPrefix(key, eventErrorKey) || strings.HasPrefix(key, "otel.status")
}

// IsSearchable reports that a search must find an attribute's words: it is content, or tells why a step failed.
func IsSearchable(key string) bool {
	switch key {
	case exceptionMessageKey, exceptionTypeKey, errorMessageKey, errorTypeKey, eventErrorKey, langfuseStatusKey:
		return true
	}
	return IsContent(key)
}

// ErrorMessage returns the best reason that the producer gave for the step's failure, or "".
func (c *Content) ErrorMessage() string {
	if c.agent != nil {
		return eventError(c.Record)
	}
	attrs := c.Record.Attrs
	said := cmp.Or(readable(c.Record.StatusMessage), reasonIn(attrs, langfuseStatusKey), reasonIn(attrs, errorMessageKey))
	thrown := ""
	for _, exception := range slices.Backward(c.exceptions()) { // earlier ones were caught and retried
		if thrown = exceptionText(exception); thrown != "" {
			break
		}
	}
	if said != "" && !strings.Contains(thrown, said) {
		return said
	}
	kind := readable(c.view.text(fieldErrorType))
	if status := first(attrs, "http.response.status_code", "http.status_code").Text(); status >= "400" && status != kind {
		kind = joinReasons(kind, "HTTP "+status)
	}
	return cmp.Or(thrown, kind)
}

// ErrorTexts returns all that the producer said of the step's failure, caught exceptions too.
func (c *Content) ErrorTexts() []string {
	texts := []string{c.ErrorMessage(), readable(c.view.text(fieldErrorType))}
	for _, exception := range c.exceptions() {
		texts = append(texts, exceptionText(exception))
	}
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// exceptions returns the attributes that may describe one: the span's, its events', then its log records'.
func (c *Content) exceptions() []otlp.Attrs {
	all := []otlp.Attrs{c.Record.Attrs}
	for _, event := range c.Record.Events {
		all = append(all, event.Attrs)
	}
	for _, log := range c.Logs {
		all = append(all, log.Attrs)
	}
	return all
}

func exceptionText(attrs otlp.Attrs) string {
	kind, message := reasonIn(attrs, exceptionTypeKey), reasonIn(attrs, exceptionMessageKey)
	if strings.HasPrefix(message, kind) {
		return message
	}
	return joinReasons(kind, message)
}

func joinReasons(kind, detail string) string {
	if kind == "" || detail == "" {
		return kind + detail
	}
	return kind + ": " + detail
}

func reasonIn(attrs otlp.Attrs, key string) string { return readable(attrs.Get(key).Text()) }

// readable returns "" in place of a marker, and drops the stack that LangChain's tracers append.
func readable(text string) string {
	if Absence(text) != Available {
		return ""
	}
	if before, _, _ := strings.Cut(text, "Traceback (most recent call last)"); before != "" {
		return before
	}
	return text
}
