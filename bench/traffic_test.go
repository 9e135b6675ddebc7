package bench

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// traffic makes up model calls, so that these benchmarks do not rest on the recordings alone.
type traffic struct {
	random *rand.Rand
	zipf   *rand.Zipf
	// batch is the number of spans in each request.
	batch    int
	requests []ptrace.Traces
	spans    int
	start    time.Time
}

func newTraffic(batch int) *traffic {
	random := rand.New(rand.NewPCG(9, 9))
	return &traffic{random: random, zipf: rand.NewZipf(random, 1.1, 2, 50_000), batch: batch, start: time.Now().Add(-time.Hour)}
}

// prose returns made-up words, a few common and many rare.
func (t *traffic) prose(words int) string {
	var text strings.Builder
	for range words {
		for rank := t.zipf.Uint64() + 1; rank > 0; rank /= 80 {
			text.WriteByte("bcdfghjklmnprstv"[rank%16])
			text.WriteByte("aeiou"[rank/16%5])
		}
		text.WriteByte(' ')
	}
	return text.String()
}

func (t *traffic) image(size int) string {
	pixels := make([]byte, size)
	for i := range pixels {
		pixels[i] = byte(t.random.Uint32())
	}
	return "data:image/png;base64," + base64.StdEncoding.EncodeToString(pixels)
}

func message(role, text string) string {
	encoded, _ := json.Marshal(text) // a string always encodes
	return `{"role":"` + role + `","parts":[{"type":"text","content":` + string(encoded) + `}]}`
}

func turnID(number int) (id pcommon.TraceID) {
	mixed := rand.NewPCG(uint64(number), 1)
	binary.BigEndian.PutUint64(id[:], mixed.Uint64())
	binary.BigEndian.PutUint64(id[8:], mixed.Uint64())
	return id
}

func (t *traffic) call(turn int, agent, session string, history []string, reply string) {
	if t.spans%t.batch == 0 {
		t.requests = append(t.requests, ptrace.NewTraces())
		t.requests[len(t.requests)-1].ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty()
	}
	t.spans++
	span := t.requests[len(t.requests)-1].ResourceSpans().At(0).ScopeSpans().At(0).Spans().AppendEmpty()
	span.SetName("chat")
	span.SetTraceID(turnID(turn))
	span.SetSpanID(pcommon.SpanID(binary.BigEndian.AppendUint64(nil, t.random.Uint64())))
	span.SetParentSpanID(pcommon.SpanID{1})
	started := t.start.Add(time.Duration(t.spans) * time.Millisecond)
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(started))
	span.SetEndTimestamp(pcommon.NewTimestampFromTime(started.Add(time.Duration(t.random.Int64N(2e9)))))
	attrs := span.Attributes()
	attrs.PutStr("gen_ai.operation.name", "chat")
	attrs.PutStr("gen_ai.request.model", "gpt-4o")
	attrs.PutStr("gen_ai.agent.name", agent)
	attrs.PutStr("session.id", session)
	attrs.PutStr("user.id", "user-of-"+session)
	attrs.PutStr("gen_ai.input.messages", "["+strings.Join(history, ",")+"]")
	attrs.PutStr("gen_ai.output.messages", "["+reply+"]")
	attrs.PutInt("gen_ai.usage.input_tokens", t.random.Int64N(9000))
	attrs.PutInt("gen_ai.usage.output_tokens", t.random.Int64N(500))
}

// habit says what an agent puts in a prompt, given the conversation so far.
type habit func(t *traffic, history []string) []string

func wholeHistory(_ *traffic, history []string) []string { return history }

// chats interleaves conversations of 20 turns, 50 at a time.
func (t *traffic) chats(calls int, prompt habit) *traffic {
	system := message("system", t.prose(800))
	var histories [50][]string
	for call := range calls {
		const turns = 20
		slot, round := call%len(histories), call/len(histories)
		if round%turns == 0 {
			histories[slot] = []string{system}
		}
		history := prompt(t, append(histories[slot], message("user", t.prose(30))))
		reply := message("assistant", t.prose(90))
		t.call(call, "helper", fmt.Sprint("chat-", round/turns, "-", slot), history, reply)
		histories[slot] = slices.Concat(history, []string{reply})
	}
	return t
}

var habits = []struct {
	name  string
	habit habit
}{
	{"whole history", wholeHistory},
	{"history with its start trimmed", func(_ *traffic, history []string) []string {
		return append(history[:1:1], history[max(1, len(history)-13):]...)
	}},
	{"the time in the system prompt", func(t *traffic, history []string) []string {
		_, rest, _ := strings.Cut(history[0], " ")
		return append([]string{fmt.Sprint(`{"role":"system","parts":[{"type":"text","content":"`, t.spans, " ", rest)}, history[1:]...)
	}},
	{"a base64 image in each conversation", func(t *traffic, history []string) []string {
		if len(history) == 2 {
			return append(history, message("user", t.image(30_000)))
		}
		return history
	}},
	{"text that never repeats", func(t *traffic, _ []string) []string { return []string{message("user", t.prose(1500))} }},
}
