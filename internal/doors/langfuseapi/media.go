package langfuseapi

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/langfuse"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// ticket lets whoever has it upload or download one file. The SDKs send no key with either.
type ticket struct {
	Method, Instance, ID string
	Issued               time.Time
	// The rest is an upload's.
	MediaType string       `json:",omitempty"`
	Turn      otlp.TraceID `json:",omitzero"`
	Span      otlp.SpanID  `json:",omitzero"`
}

const ticketTerm = time.Hour

var ticketSecret = records.Declare(records.Type[string]{Name: "ticket secret"}).At(records.WholeStore, "")

func (c *call) sign(payload string) (string, error) {
	secret, err := ticketSecret.Read(c.ctx, c.App.Records)
	if errors.Is(err, records.ErrNotFound) {
		err = c.App.Records.Update(func(tx *records.Tx) (err error) {
			if secret, err = ticketSecret.GetOrZero(tx); err == nil && *secret == "" {
				*secret = rand.Text()
				ticketSecret.Put(tx, secret)
			}
			return err
		})
	}
	if err != nil {
		return "", err
	}
	mac := hmac.New(sha256.New, []byte(*secret))
	mac.Write([]byte(payload))
	return payload + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil)), nil
}

// urlOf returns a ticket's address, at the host that the caller reached.
func (c *call) urlOf(t ticket) (string, error) {
	t.Instance, t.Issued = c.instance, time.Now()
	payload, _ := json.Marshal(t) // it holds only ids
	signed, err := c.sign(base64.RawURLEncoding.EncodeToString(payload))
	scheme, host := "http://", c.Host
	if c.TLS != nil || strings.HasPrefix(c.Header.Get("X-Forwarded-Proto"), "https") {
		scheme = "https://"
	}
	if outer, _, _ := strings.Cut(c.Header.Get("X-Forwarded-Host"), ","); outer != "" {
		host = outer
	}
	return scheme + host + Prefix + "files/" + signed, err
}

func (c *call) ticket(method string) (t ticket, err error) {
	payload, _, _ := strings.Cut(c.PathValue("ticket"), ".")
	signed, err := c.sign(payload)
	if err != nil {
		return t, err
	}
	text, _ := base64.RawURLEncoding.DecodeString(payload) // the signature vouches for it
	if !hmac.Equal([]byte(signed), []byte(c.PathValue("ticket"))) || json.Unmarshal(text, &t) != nil || t.Method != method || time.Since(t.Issued) > ticketTerm {
		return t, httpkit.Refuse(http.StatusForbidden, "this address of a file is not valid, or is more than an hour old")
	}
	c.enter(t.Instance)
	return t, nil
}

// mediaID is how the SDKs name a file.
func mediaID(sum []byte) string { return base64.URLEncoding.EncodeToString(sum)[:22] }

func (c *call) beginUpload() (any, error) {
	var sent struct {
		TraceID       langfuse.Text `json:"traceId"`
		ObservationID langfuse.Text `json:"observationId"`
		MediaType     string        `json:"contentType"`
		Length        int64         `json:"contentLength"`
		Sum           []byte        `json:"sha256Hash"`
		Field         string        `json:"field"`
	}
	if err := c.read(&sent); err != nil {
		return nil, err
	}
	mediaType, _, errType := mime.ParseMediaType(sent.MediaType)
	switch {
	case len(sent.Sum) != sha256.Size || errType != nil || len(mediaType) > limits.IDLength:
		return nil, refusal.Invalid("an upload needs a contentType, and its sha256Hash in base64")
	case sent.TraceID == "":
		return nil, unserved(http.StatusBadRequest, "media without a traceId, such as a data set item's")
	case sent.Length > limits.MediaBytes:
		return nil, httpkit.Refuse(http.StatusRequestEntityTooLarge, "a file has at most %d bytes", limits.MediaBytes)
	}
	t := ticket{Method: http.MethodPut, ID: mediaID(sent.Sum), MediaType: mediaType, Turn: langfuse.TurnID(string(sent.TraceID)), Span: langfuse.SpanID(string(sent.ObservationID))}
	if !c.App.Masker.Keeps(langfuse.ContentKey(sent.Field, !t.Span.IsZero())) {
		return object{"mediaId": t.ID, "uploadUrl": nil}, nil
	}
	if t.Span.IsZero() {
		t.Span = langfuse.RootID(t.Turn)
	}
	// A turn that cannot be read is given the file again.
	logs, _ := c.queries.Records(c.ctx, t.Turn, func(signal otlp.Signal, _ otlp.SpanID) bool { return signal == otlp.Logs })
	if slices.ContainsFunc(logs, func(r *otlp.Record) bool { return r.SpanID == t.Span && dialect.AttachmentIn(r, t.ID) != nil }) {
		return object{"mediaId": t.ID, "uploadUrl": nil}, nil
	}
	address, err := c.urlOf(t)
	return object{"mediaId": t.ID, "uploadUrl": address}, err
}

func (c *call) upload() (any, error) {
	t, err := c.ticket(http.MethodPut)
	if err != nil {
		return nil, err
	}
	return object{}, c.withBody(limits.MediaBytes, func(data []byte) error {
		if sum := sha256.Sum256(data); mediaID(sum[:]) != t.ID {
			return refusal.Invalid("the file does not have the sha256Hash that was announced")
		}
		file := dialect.Attachment{ID: t.ID, MediaType: t.MediaType, Turn: t.Turn, Span: t.Span, At: t.Issued.UnixNano(), Data: data}
		return c.store(c.ctx, otlp.Logs, file.Request(langfuse.ServiceName))
	})
}

// endUpload takes the client's word on how an upload went. One that went well is stored already.
func (c *call) endUpload() (any, error) {
	var sent struct {
		Status int `json:"uploadHttpStatus"`
	}
	err := c.read(&sent)
	if c.status = http.StatusNoContent; sent.Status >= http.StatusMultipleChoices {
		c.note(diagnostics.RefusedCall, "the upload of a file ended with "+http.StatusText(sent.Status))
	}
	return nil, err
}

func (c *call) describeMedia() (any, error) {
	file, err := c.queries.Attachment(c.ctx, c.PathValue("id"))
	if err != nil {
		return nil, err
	}
	address, err := c.urlOf(ticket{Method: http.MethodGet, ID: file.ID})
	return object{
		"mediaId": file.ID, "contentType": file.MediaType, "contentLength": len(file.Data), "uploadedAt": langfuse.At(file.At),
		"url": address, "urlExpiry": langfuse.Time{Time: time.Now().Add(ticketTerm)},
	}, err
}

func (c *call) download() (any, error) {
	t, err := c.ticket(http.MethodGet)
	if err != nil {
		return nil, err
	}
	file, err := c.queries.Attachment(c.ctx, t.ID)
	if err == nil {
		httpkit.WriteFile(c.w, file.ID, file.MediaType, file.Data)
		c.status = 0
	}
	return nil, err
}
