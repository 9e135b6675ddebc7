package dialect

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

const (
	attachmentEvent = "lenscol.attachment"
	// AttachmentIDKey is a label of the turns that have the attachment.
	AttachmentIDKey   = "lenscol.attachment.id"
	attachmentTypeKey = "lenscol.attachment.type"
)

// Attachment is a file that was sent apart from the span that refers to it. It is kept as a log record of that
// span, so it is stored once, masked, expired, erased and exported as the span's own content is.
type Attachment struct {
	ID, MediaType string
	Turn          otlp.TraceID
	Span          otlp.SpanID
	// At is Unix nanoseconds.
	At   int64
	Data []byte
}

func (a *Attachment) dataPrefix() string { return "data:" + a.MediaType + ";base64," }

// Request returns an OTLP logs request. Text stays text, so that masking can read it.
func (a *Attachment) Request(service string) []byte {
	return logRequest(service, attachmentEvent, a.Turn, a.At, func(record plog.LogRecord) {
		record.SetSpanID(pcommon.SpanID(a.Span))
		record.Attributes().PutStr(AttachmentIDKey, a.ID)
		record.Attributes().PutStr(attachmentTypeKey, a.MediaType)
		if text := string(a.Data); utf8.ValidString(text) && a.MediaType != "application/pdf" && !strings.HasPrefix(text, a.dataPrefix()) {
			record.Body().SetStr(text)
		} else {
			record.Body().SetStr(a.DataURL())
		}
	})
}

// DataURL returns the file as a message holds one inline.
func (a *Attachment) DataURL() string {
	return a.dataPrefix() + base64.StdEncoding.EncodeToString(a.Data)
}

// IsAddition reports a log record that lenscol itself has added to another sender's turn.
func IsAddition(r *otlp.Record) bool { return r.Name == attachmentEvent || r.Name == linkEvent }

// logRequest returns an OTLP logs request with one event of a turn.
func logRequest(service, event string, turn otlp.TraceID, at int64, fill func(plog.LogRecord)) []byte {
	logs := plog.NewLogs()
	resource := logs.ResourceLogs().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", service)
	record := resource.ScopeLogs().AppendEmpty().LogRecords().AppendEmpty()
	record.SetTraceID(pcommon.TraceID(turn))
	record.SetTimestamp(pcommon.Timestamp(at))
	record.SetEventName(event)
	fill(record)
	request, _ := new(plog.ProtoMarshaler).MarshalLogs(logs) // cannot fail
	return request
}

// AttachmentIn returns the attachment with an id, if a record is that and still has its content.
func AttachmentIn(r *otlp.Record, id string) *Attachment {
	body := r.Body.Str()
	if r.Name != attachmentEvent || r.Attrs.Get(AttachmentIDKey).Str() != id || body == "" || Absence(body) != Available && Absence(body) != Masked {
		return nil
	}
	a := &Attachment{ID: id, MediaType: r.Attrs.Get(attachmentTypeKey).Str(), Turn: r.TraceID, Span: r.SpanID, At: r.Start, Data: []byte(body)}
	if encoded, isBinary := strings.CutPrefix(body, a.dataPrefix()); isBinary {
		var err error
		if a.Data, err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return nil
		}
	}
	return a
}

const referenceStart = "@@@langfuseMedia:"

var attachmentReference = regexp.MustCompile(referenceStart + `type=([\w.+/-]+)\|id=([\w-]+)\|source=\w+@@@`)

// AttachmentsNamedIn returns the ids and types of those that a text refers to, as Langfuse's SDKs write it.
func AttachmentsNamedIn(text string) (all []Attachment) {
	const most = 100
	if !strings.Contains(text, referenceStart) {
		return nil
	}
	for _, match := range attachmentReference.FindAllStringSubmatch(text, most) {
		if !slices.ContainsFunc(all, func(a Attachment) bool { return a.ID == match[2] }) {
			all = append(all, Attachment{ID: match[2], MediaType: match[1]})
		}
	}
	return all
}
