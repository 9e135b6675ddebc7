package content_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/base/words"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/content"
)

// shapes are the ways in which a history can sit on a span.
var shapes = map[string]func(call int, history []string, span ptrace.Span){
	"one string": func(_ int, history []string, span ptrace.Span) {
		text, _ := json.Marshal(history)
		span.Attributes().PutStr("prompt", string(text))
	},
	"flattened": func(_ int, history []string, span ptrace.Span) {
		for i, message := range history {
			span.Attributes().PutStr(fmt.Sprintf("prompt.%d.content", i), message)
			span.Attributes().PutInt(fmt.Sprintf("prompt.%d.place", i), int64(i))
		}
	},
	"structured": func(_ int, history []string, span ptrace.Span) {
		list := span.Attributes().PutEmptySlice("prompt")
		for _, message := range history {
			list.AppendEmpty().SetEmptyMap().PutStr("content", message)
		}
	},
	"events": func(call int, history []string, span ptrace.Span) {
		for _, message := range history {
			event := span.Events().AppendEmpty()
			event.SetTimestamp(pcommon.Timestamp(call))
			event.Attributes().PutStr("prompt", message)
		}
	},
	"trimmed start": func(_ int, history []string, span ptrace.Span) {
		span.Attributes().PutStr("prompt", strings.Join(history[max(0, len(history)-20):], "\n"))
	},
	"time in the first line": func(call int, history []string, span ptrace.Span) {
		span.Attributes().PutStr("prompt", fmt.Sprint("It is ", call, " o'clock. ", strings.Join(history, "\n")))
	},
}

func message(random *rand.Rand) string {
	alphabet := [][]rune{[]rune("abcdefgh  "), []rune("abcde\n\"é ,"), []rune("東京大阪名古屋。")}[random.IntN(3)]
	text := make([]rune, 1+random.IntN(1500))
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

func parse(t testing.TB, fill func(ptrace.Span)) *otlp.Record {
	t.Helper()
	traces := ptrace.NewTraces()
	span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID([16]byte{1})
	span.SetSpanID([8]byte{2})
	fill(span)
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	require.NoError(t, err)
	records, err := new(otlp.Parser).Request(otlp.Traces, body)
	require.NoError(t, err)
	return &records[0]
}

// volume writes records, and reads them back from their stored form.
type volume struct {
	encoder *content.Encoder
	records []*content.Records
	texts   []*content.Text
}

func (v *volume) add(t testing.TB, r *otlp.Record) (*content.Records, int) {
	t.Helper()
	outliner := content.Outliner{IsContent: func(key string) bool { return strings.HasPrefix(key, "prompt") }}
	v.encoder.Add(content.Head{Turn: r.TraceID, ID: r.SpanID}, r, outliner.Outline(r))
	plain := v.encoder.Finish()
	stored := plain.Compress(content.Quick)
	records, err := content.ReadRecords(plain.Number, stored)
	require.NoError(t, err)
	text, err := content.ReadText(stored)
	require.NoError(t, err)
	v.records, v.texts = append(v.records, records), append(v.texts, text)

	loaded, whole, err := records.Load(0, nil, func(pack uint32) (*content.Text, error) { return v.texts[pack], nil })
	require.NoError(t, err)
	require.True(t, whole)
	require.Equal(t, r.Raw, loaded.Raw)
	return records, len(text.Bytes)
}

func (v *volume) wordsOf(records *content.Records) map[uint64]bool {
	covered := map[uint64]bool{}
	records.Extents(0, func(pack uint32, from, to int) bool {
		v.texts[pack].Words(from, to, func(word words.Word) { covered[word.Hash] = true })
		return true
	})
	return covered
}

func TestAHistoryIsKeptOnceAndEveryWordOfItIsIndexed(t *testing.T) {
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(7, 7))
			v := volume{encoder: content.NewEncoder()}
			var histories [3][]string
			distinct, kept := 0, 0
			for call := range 120 {
				if call == 60 {
					v.encoder = content.NewEncoder(v.texts...) // a restart
				}
				history := &histories[random.IntN(len(histories))]
				*history = append(*history, message(random))
				quoted, _ := json.Marshal((*history)[len(*history)-1])
				records, textBytes := v.add(t, parse(t, func(span ptrace.Span) { shape(call, *history, span) }))
				distinct, kept = distinct+len(quoted), kept+textBytes

				covered := v.wordsOf(records)
				for _, message := range (*history)[max(0, len(*history)-20):] {
					words.Each(message, func(word words.Word) {
						if !covered[word.Hash] {
							require.Fail(t, "a word is not indexed", "call %d: %q", call, message[word.Start:word.End])
						}
					})
				}
			}
			require.Less(t, kept, distinct*13/10)
		})
	}
}

func TestNoWordIsCutInTextWithoutSpaces(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 8))
	for _, letters := range []string{"абвгдежзик", "αβγδεζηθικ", "𝐀𝐁𝐂𝐃𝐄𝐅", "abcdeé"} {
		for _, separator := range []string{`\n`, "\u00a0", "，", `\uff0c`, "の"} {
			list, alphabet := make([]string, 200), []rune(letters)
			for i := range list {
				for range 5 + random.IntN(6) {
					if letter := alphabet[random.IntN(len(alphabet))]; separator == `\uff0c` {
						for _, unit := range utf16.AppendRune(nil, letter) {
							list[i] += fmt.Sprintf(`\u%04x`, unit)
						}
					} else {
						list[i] += string(letter)
					}
				}
			}
			v := volume{encoder: content.NewEncoder()}
			for trimmed := range 20 {
				text := strings.Join(list[trimmed:len(list)-trimmed], separator)
				records, _ := v.add(t, parse(t, func(span ptrace.Span) { span.Attributes().PutStr("text", text) }))
				covered := v.wordsOf(records)
				words.Each(text, func(word words.Word) {
					require.True(t, covered[word.Hash], "%q is not indexed, between %q", text[word.Start:word.End], separator)
				})
			}
		}
	}
}

func TestLostTextCostsOnlyItsValues(t *testing.T) {
	for name, shape := range shapes {
		v := volume{encoder: content.NewEncoder()}
		records, _ := v.add(t, parse(t, func(span ptrace.Span) {
			span.SetName("chat")
			shape(0, []string{"a", "the second message"}, span)
			span.Attributes().PutStr("model", "small")
		}))
		loaded, whole, err := records.Load(0, nil, func(uint32) (*content.Text, error) { return nil, content.ErrDamaged })
		require.NoError(t, err, name)
		require.False(t, whole, name)
		require.Equal(t, "chat", loaded.Name, name)
		require.Equal(t, "small", loaded.Attrs.Get("model").Str(), name)
	}
}

func TestEveryFlippedByteIsNoticed(t *testing.T) {
	encoder := content.NewEncoder()
	record := parse(t, func(span ptrace.Span) { shapes["flattened"](0, []string{"first", "second", "third"}, span) })
	encoder.Add(content.Head{}, record, (&content.Outliner{IsContent: func(string) bool { return true }}).Outline(record))
	stored := encoder.Finish().Compress(content.Quick)
	for i := range stored {
		stored[i] ^= 0x55
		records, recordsErr := content.ReadRecords(0, stored)
		text, textErr := content.ReadText(stored)
		if stored[i] ^= 0x55; recordsErr == nil && textErr == nil {
			loaded, _, err := records.Load(0, nil, func(uint32) (*content.Text, error) { return text, nil })
			require.NoError(t, err)
			require.Equal(t, record.Raw, loaded.Raw, "byte %d changed the record unnoticed", i)
		}
	}
}

func FuzzRoundTrip(f *testing.F) {
	f.Add(strings.Repeat("some words, ", 40), strings.Repeat("x", 700), 3)
	f.Fuzz(func(t *testing.T, first, second string, cut int) {
		v := volume{encoder: content.NewEncoder()}
		tail := first[uint(cut)%uint(len(first)+1):]
		for _, history := range [][]string{{first}, {first, second}, {tail, second + first}, {second, tail}} {
			for _, name := range []string{"one string", "flattened", "structured"} {
				v.add(t, parse(t, func(span ptrace.Span) { shapes[name](0, history, span) }))
			}
		}
	})
}
