package modelcall

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/prose"
	"github.com/lenscol/lenscol/router/tracing"
)

// replay answers with the reply that the same prompt got in the recorded session. It reserves nothing.
func (c *Call) replay() error {
	if !c.request.API.Writes() {
		return Refuse(http.StatusBadRequest, CodeInvalid, "only messages are recorded, so /v1%s cannot be replayed", c.request.API)
	}
	// What was recorded has been masked.
	asked := transcript(c.request.Messages(), c.service.Mask)
	var found *query.Recording
	var nearest string
	likeness := -1.0
	err := c.service.Queries.Instance(c.Instance).Recordings(c.ctx, c.Replay, func(r query.Recording) bool {
		if c.ReplayOwn && r.Key != c.Key {
			return true
		}
		if recorded := transcript(r.Prompt, c.service.Mask); recorded == asked {
			found = &r
		} else if alike := likenessOf(asked, recorded); alike > likeness {
			nearest, likeness = recorded, alike
		}
		return found == nil
	})
	switch {
	case err != nil:
		return errors.Join(c.stopped(), err)
	case found == nil && likeness < 0:
		return Refuse(http.StatusNotFound, CodeReplayMiss, "the session %.100q has no recorded model call that this key may replay", c.Replay)
	case found == nil:
		return replayMiss(c.Replay, udiff.Unified("recorded", "sent", nearest, asked))
	}
	reply := llm.Reply{Model: found.Model}
	for _, m := range found.Reply {
		for _, part := range m.Parts {
			reply.Parts = append(reply.Parts, llm.Part{Part: part})
		}
		reply.Finish = m.Finish
	}
	c.Response = llm.ResponseOf(c.request, reply)
	now := time.Now()
	c.trace.Attempts = append(c.trace.Attempts, tracing.ModelAttempt{ReplayOf: c.Replay, Start: c.trace.Start, End: now, Reply: &reply})
	return nil
}

// replayMiss gives the diff only to the caller. It quotes the recorded session, whose erasure would not reach this turn.
func replayMiss(session, diff string) *Error {
	const longestDiff = 8 << 10
	missed := fmt.Sprintf("no call in the session %.100q has this prompt", session)
	e := Refuse(http.StatusNotFound, CodeReplayMiss, "%s. It differs from the nearest:\n%s", missed, prose.Clip(diff, longestDiff))
	e.traced = missed
	return e
}

// transcript writes what a prompt says, and not how: two APIs' forms of one conversation give the same text.
// Ids and reasoning are left out, since libraries make up the one and drop the other.
func transcript(messages []dialect.Message, mask func(string) string) string {
	var out strings.Builder
	heading := ""
	for _, m := range messages {
		for _, part := range m.Parts {
			speaker, text := strings.Replace(m.Role, "developer", dialect.RoleSystem, 1), part.Text
			if mask != nil && text != "" {
				text = mask(text)
			}
			switch part.Type {
			case dialect.PartReasoning:
				continue
			case dialect.PartToolCall:
				speaker, text, heading = "tool call "+part.Name, canonical(text), ""
			case dialect.PartToolResult:
				speaker, text, heading = "tool result", canonical(text), ""
			case dialect.PartMedia:
				text = fmt.Sprintf("%s %.8x", part.Modality, sha256.Sum256([]byte(part.URL)))
			}
			if text = strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")); text == "" && heading != "" {
				continue
			}
			if speaker != heading {
				heading = speaker
				out.WriteString("[" + speaker + "]\n")
			}
			out.WriteString(text + "\n")
		}
	}
	return out.String()
}

// canonical makes JSON alike whatever its spaces and the order of its members.
func canonical(text string) string {
	if value := jsontext.Value(text); value.Canonicalize(jsontext.CanonicalizeRawInts(false)) == nil {
		return string(value)
	}
	return text
}

// likenessOf is the share of two texts' lines that both have. Of equals, the one that starts alike for longer wins.
func likenessOf(a, b string) float64 {
	lines, shared, all := map[string]int{}, 0, 0
	for line := range strings.Lines(a) {
		lines[line]++
		all++
	}
	for line := range strings.Lines(b) {
		if all++; lines[line] > 0 {
			lines[line]--
			shared += 2
		}
	}
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	return float64(shared)/float64(all+1) + float64(same)/float64(len(a)+1)/float64(all+1)
}
