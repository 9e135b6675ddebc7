package content_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/base/words"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// shapes are the ways in which a history can sit on a span.
var shapes = map[string]func(call int, history []string, span ptrace.Span){
	"one string": func(_ int, history []string, span ptrace.Span) {
		text, _ := json.Marshal(history)
		span.Attributes().PutStr("prompt", string(text))
	},
	"messages": func(_ int, history []string, span ptrace.Span) {
		var messages []map[string]string
		for _, message := range history {
			messages = append(messages, map[string]string{"role": "user", "content": message})
		}
		text, _ := json.Marshal(map[string]any{"messages": messages, "model": "small", "tools": []map[string]string{{"name": strings.Repeat("look ", 60)}}})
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

// shelf writes each record as a pack of its own, and reads it back from its stored form.
type shelf struct {
	secret    content.Secret
	addresses *content.Addresses
	encoder   *content.Encoder
	packs     map[content.Location]*content.Pack
	// saved stands for the store's table of addresses.
	saved    map[content.Address]content.Source
	lookUps  int
	lostText bool
}

func newShelf() *shelf {
	// The secret is fixed, since it decides which addresses a small memory forgets.
	s := &shelf{secret: content.Secret{1}, packs: map[content.Location]*content.Pack{}, saved: map[content.Address]content.Source{}}
	s.restart(1024)
	return s
}

// restart begins a volume with only the saved addresses.
func (s *shelf) restart(capacity int) {
	if s.addresses != nil {
		s.save(true)
	}
	s.addresses = content.NewAddresses(capacity)
	s.encoder = content.NewEncoder(content.NewVolumeID(int64(len(s.packs))), 0, content.Fine, s.secret, s.addresses)
}

func (s *shelf) save(all bool) {
	for _, known := range s.addresses.TakeUnsaved(all, func(content.BodyID) bool { return true }) {
		s.saved[known.Address] = known.Source
	}
}

func (s *shelf) lookUp(wanted []content.Address) (found []content.Known, _ error) {
	s.lookUps++
	// They are wanted in a map's order, and the order of learning decides which a small memory forgets.
	slices.SortFunc(wanted, func(a, b content.Address) int { return bytes.Compare(a[:], b[:]) })
	for _, address := range wanted {
		if source, ok := s.saved[address]; ok {
			found = append(found, content.Known{Address: address, Source: source})
		}
	}
	return found, nil
}

func (s *shelf) Space() store.Space { return store.Space(s.secret[:]) }

func (s *shelf) Extents(id content.BodyID) ([]content.Extent, error) {
	recipes, err := s.packs[id.Location()].Recipes(id.Location())
	if err != nil {
		return nil, err
	}
	return recipes.Extents(id.Body), nil
}

func (s *shelf) Own(id content.BodyID, e *content.Extent) ([]byte, error) {
	page, err := s.packs[id.Location()].Page(id.Location(), int(e.Page))
	if err != nil || s.lostText {
		return nil, content.ErrDamaged
	}
	return page.Own(e)
}

func (s *shelf) write(t testing.TB, r *otlp.Record) (content.Location, []byte) {
	t.Helper()
	outliner := content.Outliner{Secret: s.secret, IsSearchable: func(key string) bool { return strings.HasPrefix(key, "prompt") }}
	outline, at := outliner.Outline(r), s.encoder.Next()
	require.NoError(t, s.addresses.Recall([]content.Outline{outline}, &s.secret, false, s.lookUp))
	s.encoder.Add(content.Header{Turn: r.TraceID, ID: r.SpanID}, r, outline)
	s.save(false)
	return at, s.encoder.Finish().Compress(content.Making{Borrows: true})
}

// block is one that holds a single record.
type block struct {
	at      content.Location
	recipes *content.Recipes
	records *content.Records
}

func (s *shelf) open(at content.Location, stored []byte) (b block, err error) {
	if s.packs[at], err = content.OpenPack(at.Volume, at.Pack, stored); err == nil {
		b.recipes, err = s.packs[at].Recipes(at)
	}
	if b.at = at; err == nil {
		b.records, err = s.packs[at].Records(at, b.recipes)
	}
	return b, err
}

func (s *shelf) load(b block) (*otlp.Record, bool, error) {
	skeleton := b.records.Skeleton(0)
	return skeleton.Load(nil, s)
}

func (s *shelf) add(t testing.TB, r *otlp.Record) block {
	t.Helper()
	b, err := s.open(s.write(t, r))
	require.NoError(t, err)
	loaded, whole, err := s.load(b)
	require.NoError(t, err)
	require.True(t, whole)
	require.Equal(t, r.Raw, loaded.Raw)
	return b
}

// wordsOf returns the words of the stored text that a record is made of.
func (s *shelf) wordsOf(t testing.TB, b block) map[uint64]bool {
	covered := map[uint64]bool{}
	var follow func(id content.BodyID, from, to int)
	follow = func(id content.BodyID, from, to int) {
		extents, err := s.Extents(id)
		require.NoError(t, err)
		for _, e := range extents {
			first, end, offset := max(from, 0), min(to, int(e.Length)), int(e.Offset)
			switch from, to = from-int(e.Length), to-int(e.Length); {
			case first >= end:
			case e.Kind == content.OwnText:
				page, err := s.packs[id.Location()].Page(id.Location(), int(e.Page))
				require.NoError(t, err)
				var visited []uint64
				page.Words(offset+first, offset+end, func(word words.Word) { covered[word.Hash], visited = true, append(visited, word.Hash) })
				require.Equal(t, slices.Sorted(slices.Values(visited)), slices.Sorted(slices.Values(page.AppendHashes(nil, offset+first, offset+end))))
			case e.Kind == content.Copied:
				follow(e.Source, offset+first, offset+end)
			case !e.Kind.IsOwn():
				follow(e.Source, offset, offset+int(e.SourceLength))
			}
		}
	}
	for _, body := range b.records.Bodies(0) {
		follow(b.at.Body(body), 0, 1<<30)
	}
	return covered
}

func TestAHistoryIsKeptOnceAndEveryWordOfItIsIndexed(t *testing.T) {
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			random, s := rand.New(rand.NewPCG(7, 7)), newShelf()
			var histories [3][]string
			distinct, kept := 0, 0
			for call := range 120 {
				if call == 60 {
					s.restart(256) // and too little memory for all three histories
				}
				history := &histories[random.IntN(len(histories))]
				*history = append(*history, message(random))
				quoted, _ := json.Marshal((*history)[len(*history)-1])
				b := s.add(t, parse(t, func(span ptrace.Span) { shape(call, *history, span) }))
				distinct, kept = distinct+len(quoted), kept+b.recipes.TextBytes()

				if call%10 != 9 {
					continue
				}
				covered := s.wordsOf(t, b)
				for _, message := range (*history)[max(0, len(*history)-20):] {
					words.Each(message, func(word words.Word) {
						if !covered[word.Hash] {
							require.Fail(t, "a word is not indexed", "call %d: %q", call, message[word.Start:word.End])
						}
					})
				}
			}
			require.Less(t, kept, distinct*14/10)
		})
	}
}

func withText(text string) func(ptrace.Span) {
	return func(span ptrace.Span) { span.Attributes().PutStr("prompt", text) }
}

func TestAResultIsKeptOnceInEverySpellingOfJSON(t *testing.T) {
	result := strings.Repeat("line \"one\"\tof \x01 the résumé \x7f 𝐀 \\ <b>\n", 20)
	for name, escaped := range map[string]string{
		"plain":  `line \"one\"\tof \u0001 the résumé ` + "\x7f" + ` 𝐀 \\ <b>\n`,
		"Python": `line \"one\"\tof \u0001 the r\u00e9sum\u00e9 \u007f \ud835\udc00 \\ <b>\n`,
	} {
		prompt := `[{"role":"tool","content":"` + strings.Repeat(escaped, 20) + `"}]`
		for _, order := range [][2]string{{result, prompt}, {prompt, result}} {
			s := newShelf()
			s.add(t, parse(t, withText(order[0])))
			require.Less(t, s.add(t, parse(t, withText(order[1]))).recipes.TextBytes(), 50, name)
		}
	}
}

func TestAnImageIsKeptOnceDecodedAndWithoutWords(t *testing.T) {
	image := make([]byte, 30_001)
	_, _ = rand.NewChaCha8([32]byte{}).Read(image)
	encoded, s := base64.StdEncoding.EncodeToString(image), newShelf()
	first := s.add(t, parse(t, withText(`[{"text":"What is this?","url":"data:image/png;base64,`+encoded+`"}]`)))
	require.Equal(t, len(image), first.recipes.MediaBytes)
	require.Less(t, len(s.wordsOf(t, first)), 12)
	for _, again := range []func(ptrace.Span){
		withText(encoded), withText("Another question ![](data:image/png;base64," + encoded + ")"),
		func(span ptrace.Span) {
			shapes["flattened"](0, []string{"And this?", "data:image/png;base64," + encoded}, span)
		},
	} {
		s.restart(1024)
		require.Less(t, s.add(t, parse(t, again)).recipes.TextBytes(), 200)
	}
	asBytes := func(span ptrace.Span) { span.Attributes().PutEmptyBytes("prompt").FromRaw(image) }
	require.Empty(t, s.wordsOf(t, s.add(t, parse(t, asBytes))))
	require.Zero(t, s.add(t, parse(t, asBytes)).recipes.TextBytes())
}

func TestAHistoryThatLeftMemoryCostsTwoLookUps(t *testing.T) {
	random, s := rand.New(rand.NewPCG(9, 9)), newShelf()
	var history []string
	for call := range 50 {
		history = append(history, message(random))
		s.restart(1024)
		s.lookUps = 0
		b := s.add(t, parse(t, func(span ptrace.Span) { shapes["messages"](call, history, span) }))
		require.LessOrEqual(t, s.lookUps, 2)
		require.LessOrEqual(t, b.recipes.Len(), 4)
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
			s := newShelf()
			for trimmed := range 20 {
				text := strings.Join(list[trimmed:len(list)-trimmed], separator)
				covered := s.wordsOf(t, s.add(t, parse(t, withText(text))))
				words.Each(text, func(word words.Word) {
					require.True(t, covered[word.Hash], "%q is not indexed, between %q", text[word.Start:word.End], separator)
				})
			}
		}
	}
}

func TestLostTextCostsOnlyItsValues(t *testing.T) {
	for name, shape := range shapes {
		s := newShelf()
		b := s.add(t, parse(t, func(span ptrace.Span) {
			span.SetName("chat")
			shape(0, []string{"a", "the second message"}, span)
			span.Attributes().PutStr("model", "small")
		}))
		s.lostText = true
		loaded, whole, err := s.load(b)
		require.NoError(t, err, name)
		require.False(t, whole, name)
		require.Equal(t, "chat", loaded.Name, name)
		require.Equal(t, "small", loaded.Attrs.Get("model").Str(), name)
	}
}

func TestEveryFlippedByteIsNoticed(t *testing.T) {
	s := newShelf()
	record := parse(t, func(span ptrace.Span) { shapes["flattened"](0, []string{"first", "second", "third"}, span) })
	at, stored := s.write(t, record)
	for i := range stored {
		stored[i] ^= 0x55
		if b, err := s.open(at, stored); err == nil {
			if loaded, whole, _ := s.load(b); whole {
				require.Equal(t, record.Raw, loaded.Raw, "byte %d changed the record unnoticed", i)
			}
		}
		stored[i] ^= 0x55
	}
}

// Text is drawn from what the encoder treats specially, and each record repeats some of the ones before.
func TestAnyTextComesBackByteForByte(t *testing.T) {
	tokens := []string{
		`"`, `\"`, `\\`, `\`, `\n`, "\n", `\u00e9`, `\u00E9`, `\ud835`, `\udc00`, `\u0000`, `\u000a`, `\/`, "é", "\xff", "\x7f", "\x00", `}`, `},{"`, `]`, ". ",
		"=", "==", "QQ==", "QR==", "\r\n", strings.Repeat("word ", 12), strings.Repeat("aB+9", 1030), strings.Repeat("x", 300),
	}
	for seed := range uint64(40) {
		random, s := rand.New(rand.NewPCG(seed, 1)), newShelf()
		var texts []string
		for range 12 {
			text := []string{"[", "{", ""}[random.IntN(3)]
			for range random.IntN(30) {
				if text += tokens[random.IntN(len(tokens))]; len(texts) > 0 && random.IntN(12) == 0 {
					earlier := texts[random.IntN(len(texts))]
					text += earlier[:min(len(earlier), random.IntN(20_000))]
				}
			}
			texts = append(texts, text)
			for _, shape := range []string{"messages", "flattened", "structured"} {
				s.add(t, parse(t, func(span ptrace.Span) { shapes[shape](0, texts[max(0, len(texts)-3):], span) }))
			}
			s.add(t, parse(t, withText(text)))
		}
	}
}

func FuzzRoundTrip(f *testing.F) {
	f.Add(strings.Repeat("some words, ", 40), strings.Repeat("x", 700), 3)
	f.Fuzz(func(t *testing.T, first, second string, cut int) {
		s := newShelf()
		tail := first[uint(cut)%uint(len(first)+1):]
		s.add(t, parse(t, withText(first+second)))
		for _, history := range [][]string{{first}, {first, second}, {tail, second + first}, {second, tail}} {
			for _, name := range []string{"one string", "flattened", "structured"} {
				s.add(t, parse(t, func(span ptrace.Span) { shapes[name](0, history, span) }))
			}
		}
	})
}

func TestBodiesThatStartAlikeAreCutAsEachAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for name, shape := range shapes {
		var records []*otlp.Record
		history := []string{strings.Repeat("Be brief. {\"a\":1},\n", 80)}
		for call := range 60 {
			// The history grows, goes back, or changes in its midst.
			history = append(history[:max(1, len(history)-random.IntN(5)/3*random.IntN(4))], message(random))
			if at := random.IntN(len(history)); random.IntN(4) == 0 {
				history[at] = history[at][:len(history[at])/2] + "}" + history[at][len(history[at])/2:]
			}
			records = append(records, parse(t, func(span ptrace.Span) { shape(call, history, span) }))
		}
		together := content.Outliner{IsSearchable: func(string) bool { return true }}
		for _, r := range records {
			alone := content.Outliner{IsSearchable: together.IsSearchable}
			require.Equal(t, alone.Outline(r), together.Outline(r), name)
		}
	}
}

func TestHasteAtMostDoublesAPack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var prose, log strings.Builder
	for line := 0; prose.Len() < 200_000; line++ {
		fmt.Fprintf(&prose, "%x ", random.ExpFloat64())
		fmt.Fprintf(&log, "request %d was answered by the nearest of the replicas; ", line)
	}
	for text, hurried := range map[*strings.Builder]bool{&prose: true, &log: false} {
		s, record := newShelf(), parse(t, withText(text.String()))
		at, outliner := s.encoder.Next(), content.Outliner{Secret: s.secret, IsSearchable: func(string) bool { return true }}
		s.encoder.Add(content.Header{Turn: record.TraceID, ID: record.SpanID}, record, outliner.Outline(record))
		plain := s.encoder.Finish()
		usual, inHaste := plain.Compress(content.Making{}), plain.CompressInHaste(content.Making{})
		require.Equal(t, hurried, !bytes.Equal(usual, inHaste))
		require.Less(t, len(inHaste), 2*len(usual))

		b, err := s.open(at, inHaste)
		require.NoError(t, err)
		loaded, _, err := s.load(b)
		require.NoError(t, err)
		require.Equal(t, record.Raw, loaded.Raw)
	}
}
