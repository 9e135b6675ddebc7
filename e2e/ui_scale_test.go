package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest"
)

// author sends turns of a given size, in words that never repeat a sentence, and returns their pages.
type author struct {
	*apiClient
	random *rand.Rand
	turns  int
}

func newAuthor(c *apiClient) *author {
	return &author{apiClient: c, random: rand.New(rand.NewPCG(1, 2))}
}

func (a *author) words(bytes int) string {
	var text strings.Builder
	for text.Len() < bytes {
		fmt.Fprintf(&text, "w%x ", a.random.IntN(1+a.random.IntN(20_000)))
		if a.random.IntN(40) == 0 {
			text.WriteString("\n\n")
		}
	}
	return text.String()
}

// call is a model call that resends the latest of a history, to which it adds a question and a reply.
func (a *author) call(session string, ago time.Duration, history *[]object, resent int) plainSpan {
	question, reply := textMessage("user", a.words(150)), textMessage("assistant", a.words(400))
	*history = append((*history)[max(0, len(*history)-resent):], question, reply)
	prompt := (*history)[:len(*history)-1]
	return chatTurn(a.turns, session, ago, "gen_ai.input.messages", jsonText(prompt), "gen_ai.output.messages", jsonText([]object{reply}))
}

// turnOf is an agent that calls a model and a tool by turns.
func (a *author) turnOf(spans int) string {
	a.turns++
	session := fmt.Sprint("session-", a.turns)
	all := []plainSpan{{turn: a.turns, ago: time.Duration(spans) * time.Second, attributes: object{"session.id": session}}}
	var history []object
	for id := 2; id <= spans; id++ {
		ago := time.Duration(spans-id) * time.Second
		span := plainSpan{turn: a.turns, ago: ago, attributes: object{
			"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "lookup",
			"gen_ai.tool.call.arguments": jsonText(object{"item": fmt.Sprint("item-", id)}), "gen_ai.tool.call.result": a.words(300),
		}}
		if id%2 == 0 {
			span = a.call(session, ago, &history, 4)
		}
		span.id, span.parent = id, 1
		all = append(all, span)
	}
	for batch := range slices.Chunk(all, 512) {
		a.send(batch...)
	}
	return "/turns/" + turnNumbered(a.turns)
}

func (a *author) sessionOf(turns int) string {
	session := fmt.Sprint("session-", a.turns+1)
	var history []object
	var all []plainSpan
	for i := range turns {
		a.turns++
		all = append(all, a.call(session, time.Duration(turns-i)*time.Minute, &history, 40))
	}
	for batch := range slices.Chunk(all, 128) {
		a.send(batch...)
	}
	return "/session?id=" + session
}

func (a *author) promptOf(texts ...string) string {
	a.turns++
	var prompt []object
	for i, text := range texts {
		prompt = append(prompt, textMessage([]string{"user", "assistant"}[(len(texts)-1-i)%2], text))
	}
	a.send(chatTurn(a.turns, fmt.Sprint("session-", a.turns), 0, "gen_ai.input.messages", jsonText(prompt)))
	return "/turns/" + turnNumbered(a.turns) + "?span=" + spanNumbered(1)
}

func (a *author) texts(count, bytes int) (all []string) {
	for range count {
		all = append(all, a.words(bytes))
	}
	return all
}

// uiLongThings checks that what a page holds back can all be reached.
func uiLongThings(t *testing.T, b *browser, c *apiClient) {
	a := newAuthor(c)
	const spans = 701
	turn := a.turnOf(spans)
	b.open(turn + "?span=" + spanNumbered(351))
	b.sees("#tree [aria-current]", "item-351")
	require.Less(t, len(b.texts(".fall-name")), spans/4)
	b.unfold()
	ids := evaluate[[]string](b, `[...document.querySelectorAll("#tree [data-span]")].map(row => row.dataset.span)`)
	require.Len(t, slices.Compact(ids), spans)
	require.True(t, slices.IsSorted(ids))
	b.open(turn)
	b.fill("[name=find]", spanNumbered(spans))
	b.sees("#tree", fmt.Sprint("item-", spans))

	b.open(a.sessionOf(30))
	var questions []string
	for page := range 3 {
		if page > 0 {
			b.follow("[aria-label='Later turns']", "")
		}
		questions = append(questions, b.texts(".by-user .sent")...)
	}
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(questions))), 30)
	require.Len(t, questions, 30)
	b.follow("a", "First")
	b.follow("a", "Latest")
	b.sees(":target", "Turn 30")

	texts := append(a.texts(120, 100), "é"+strings.Repeat("€", 70_000)+" the end")
	b.open(a.promptOf(texts...))
	require.Less(t, evaluate[int](b, "document.body.innerHTML.length"), 50_000)
	b.unfold()
	require.Len(t, b.texts("#panel .said"), len(texts)+1)
	require.Equal(t, texts[120], strings.Join(b.texts("#panel .plain"), ""))
}

// BenchmarkUI compares how soon large and ordinary pages are usable: from the start of the navigation
// until the page's script has run and a frame has been drawn. Each page is opened once after a
// restart of the server, when nothing of it is cached, and then again.
func BenchmarkUI(t *testing.B) {
	const samples = 7
	server := lenstest.Start(t)
	a := newAuthor(newAPIClient(t, server, auth.DefaultInstance, server.Key))
	shapes := []struct {
		name            string
		ordinary, large func() string
	}{
		{"turn of 10,000 spans, against 11", func() string { return a.turnOf(11) }, func() string { return a.turnOf(10_000) }},
		{"session of 1,000 turns, against 6", func() string { return a.sessionOf(6) }, func() string { return a.sessionOf(1000) }},
		{"prompt of 5 MB in one message, against 5 kB", func() string { return a.promptOf(a.words(5e3)) }, func() string { return a.promptOf(a.words(5e6)) }},
		{
			"prompt of 5 MB in 2,000 messages, against 5 kB in 5",
			func() string { return a.promptOf(a.texts(5, 1000)...) }, func() string { return a.promptOf(a.texts(2000, 2500)...) },
		},
	}
	pages := make([][][2]string, len(shapes))
	for i, shape := range shapes {
		for range samples {
			pages[i] = append(pages[i], [2]string{shape.ordinary(), shape.large()})
		}
	}
	warmUp := a.turnOf(11)
	a.ok("GET", a.v1+"/search?q=w1&limit=1", nil) // The index is built before anything is timed.
	server.Stop()
	server.Restart()

	b := newBrowser(t)
	b.base = server.API
	b.onEveryPage(`window.usable = new Promise(done => addEventListener("DOMContentLoaded",
		() => requestAnimationFrame(() => setTimeout(() => done(performance.now())))))`)
	b.open(server.SignIn)
	b.open(warmUp)
	fmt.Print("\n| | visit | ordinary, ms | large, ms | ratio |\n|---|---|--:|--:|--:|\n")
	for i, shape := range shapes {
		var times [2][2][]float64 // by visit, then by size
		for _, pair := range pages[i] {
			for size, page := range pair {
				for visit := range times {
					time.Sleep(200 * time.Millisecond)
					b.open(page)
					times[visit][size] = append(times[visit][size], evaluate[float64](b, "usable"))
					b.sees("[data-row]")
				}
			}
		}
		for visit, name := range []string{"first", "again"} {
			median := func(size int) float64 { return slices.Sorted(slices.Values(times[visit][size]))[samples/2] }
			fmt.Printf("| %s | %s | %.0f | %.0f | %.1f |\n", shape.name, name, median(0), median(1), median(1)/median(0))
		}
	}
	require.Empty(t, b.takeLog())
}
