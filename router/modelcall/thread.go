package modelcall

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/tracing"
)

// A call that names no session joins that of the call whose reply it continues. Each reply leaves a link under
// a fingerprint of its conversation: the opening, the last question and the answer. A history that the model
// never wrote, such as a prompt's examples, finds no link.

// link is what a reply leaves for the next call.
type link struct {
	// rest is the part of the fingerprint that is not the link's id.
	rest    [13]byte
	session [16]byte
	endedAt int64
	// tokens is the size of the conversation with the reply, or 0 if that is not known.
	tokens uint32
}

// links is a table of fixed size, in which a later link replaces an earlier one, so it needs no expiry. Of a
// million, a link is lost before its use as often as the calls in between are a share of that.
var links = records.Declare(records.Type[link]{Name: "reply link", Codec: &records.Codec[link]{
	Encode: func(l *link) []byte {
		return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(slices.Concat(l.rest[:], l.session[:]), uint64(l.endedAt)), l.tokens)
	},
	Decode: func(value []byte) (*link, error) {
		if len(value) != 13+16+8+4 {
			return nil, errors.New("it has the wrong length")
		}
		return &link{[13]byte(value), [16]byte(value[13:]), int64(binary.BigEndian.Uint64(value[29:])), binary.BigEndian.Uint32(value[37:])}, nil
	},
}})

type fingerprint [sha256.Size]byte

func (f fingerprint) at(instance string) records.Ref[link] {
	return links.At(instance, string([]byte{f[0], f[1], f[2] & 0xf0}))
}

func (f fingerprint) rest() [13]byte { return [13]byte(f[3:]) }

// fingerprintOf goes by what SDKs keep of a message when they send it back: its text and its tools' ids.
func (c *Call) fingerprintOf(groups ...[]dialect.Message) (f fingerprint) {
	hash := sha256.New()
	write := func(text string) {
		// The two ends of a long text tell it from others as well as the whole would.
		const end = 512
		if text = strings.TrimSpace(text); len(text) > 2*end {
			text = text[:end] + text[len(text)-end:]
		}
		_, _ = io.WriteString(hash, text)
	}
	write(c.Key + "\x00" + c.User)
	for _, messages := range groups {
		var text, ids string
		for _, m := range messages {
			for _, part := range m.Parts {
				if ids += part.ID; part.Type == dialect.PartText {
					text += part.Text
				}
			}
		}
		write("\x00")
		write(text)
		write(ids)
	}
	hash.Sum(f[:0])
	return f
}

func (c *Call) fingerprintOfResponse(id string) fingerprint {
	return c.fingerprintOf([]dialect.Message{llm.Text("", id)})
}

// thread is where a call stands in its conversation.
type thread struct {
	history llm.History
	// session is the router's own id for it. linked is unset where no later call could continue this one.
	session [16]byte
	linked  bool
	// earlierTokens is the size of what the reply that it continues stands for, or 0.
	earlierTokens int64
}

// joinThread finds the call's session, and the results of tools that it brings. In the caller's own turn, both
// are the caller's to record.
func (c *Call) joinThread() {
	if c.Turn.Parent != "" || !c.request.API.Writes() {
		return
	}
	t := &c.thread
	t.history, t.linked = c.request.History(), true
	_, _ = hex.Decode(t.session[:], []byte(c.Turn.TraceID))
	var askedAt time.Time
	if h := &t.history; h.Answer != nil || h.PreviousResponse != "" {
		f := c.fingerprintOf(h.Opening, h.Question, h.Answer)
		if h.PreviousResponse != "" {
			f = c.fingerprintOfResponse(h.PreviousResponse)
		}
		if l, err := f.at(c.Instance).Read(c.ctx, c.service.Records); err == nil && l.rest == f.rest() {
			t.session, askedAt = l.session, time.Unix(0, min(l.endedAt, c.trace.Start.UnixNano()))
			t.earlierTokens = int64(l.tokens)
		}
	}
	if c.Session == "" {
		c.Session = hex.EncodeToString(t.session[:])
	}
	c.trace.Tools = toolResults(&t.history, askedAt)
}

func toolResults(h *llm.History, askedAt time.Time) (results []tracing.ToolResult) {
	calls := map[string]dialect.Part{}
	for _, m := range h.Answer {
		for _, part := range m.Parts {
			if part.Type == dialect.PartToolCall {
				calls[part.ID] = part
			}
		}
	}
	for _, m := range h.Since {
		for _, part := range m.Parts {
			if last := len(results) - 1; part.Type == dialect.PartToolResult && last >= 0 && results[last].ID == part.ID {
				results[last].Result += "\n" + part.Text
			} else if call, known := calls[part.ID]; part.Type == dialect.PartToolResult && known {
				results = append(results, tracing.ToolResult{ID: part.ID, Name: call.Name, Arguments: call.Text, Result: part.Text, Start: askedAt})
			}
		}
	}
	return results
}

// keepThread returns what stores the links to the call's reply, or nil.
func (c *Call) keepThread() func(*records.Tx) {
	t, reply := &c.thread, c.Reply()
	if !t.linked {
		return nil
	}
	prints := []fingerprint{c.fingerprintOf(t.history.Opening, t.history.Latest, []dialect.Message{reply.Message()})}
	if c.request.API == llm.Responses {
		prints = append(prints, c.fingerprintOfResponse(reply.ID))
	}
	var tokens uint32
	if u := reply.Usage; u != nil {
		tokens = uint32(min(u.Input+u.Output, math.MaxUint32))
	}
	encoded := make([]records.Encoded, len(prints))
	for i, f := range prints {
		encoded[i] = f.at(c.Instance).Encode(&link{f.rest(), t.session, c.trace.End.UnixNano(), tokens})
	}
	return func(tx *records.Tx) {
		for _, l := range encoded {
			tx.Write(l)
		}
	}
}
