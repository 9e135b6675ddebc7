package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/lenstest"
)

// followEverything opens the list behind each figure, bar and row, and reads all of its pages. The
// bars of the four charts stand for the same turns, which the first one counts.
const followEverything = `(async () => {
	const number = text => Number(text.replace(/\D/g, "")), all = (selector, root = document) => [...root.querySelectorAll(selector)];
	const figures = all(".figures > a"), total = number(figures[0].querySelector("strong").textContent);
	const bars = all("[data-reading]"), counted = bar => number(bars.find(first => first.dataset.from === bar.dataset.from).dataset.reading.split("\n")[1]);
	const claims = [
		...figures.map((link, i) => [link, i === 1 ? number(link.querySelector("strong").textContent) : total]),
		...bars.map(bar => [bar, counted(bar)]),
		...all(".ranking .row-link").map(link => [link, number(link.closest("td").nextElementSibling.textContent)]),
	];
	const wrong = [];
	for (const [link, claimed] of claims) {
		let listed = 0, said = 0;
		for (let next = link.getAttribute("href") + "&limit=200"; next; ) {
			const page = new DOMParser().parseFromString(await (await fetch(next)).text(), "text/html");
			listed += all("[data-row]", page).length;
			said = number(page.querySelector("#count")?.textContent ?? "0");
			next = page.querySelector("[data-key=']']")?.getAttribute("href");
		}
		if (listed !== claimed || said !== claimed) wrong.push([link.getAttribute("href"), "claims", claimed, "lists", listed, "says", said].join(" "));
	}
	const inBars = all("[data-reading]", document.querySelector(".chart")).reduce((sum, bar) => sum + counted(bar), 0);
	return {Followed: claims.length, Wrong: wrong, Total: total, InBars: inBars};
})()`

func (b *browser) figuresEqualLists(turns int) {
	b.t.Helper()
	found := evaluate[struct {
		Followed, Total, InBars int
		Wrong                   []string
	}](b, followEverything)
	require.Empty(b.t, found.Wrong, b.address())
	require.Greater(b.t, found.Followed, 15, b.address())
	require.Equal(b.t, []int{turns, turns}, []int{found.Total, found.InBars}, b.address())
}

func uiFiguresEqualLists(t *testing.T, b *browser, c *apiClient) {
	// A turn every 97 minutes for 60 days, whose names differ in letter case, and a plain trace beside every tenth.
	var spans []plainSpan
	var starts []time.Time
	for turn := 1; turn <= 300; turn++ {
		ago := time.Duration(turn) * 97 * time.Minute
		if turn > 150 {
			ago *= 3
		}
		of := func(names ...string) string { return names[turn%len(names)] }
		call := chatTurn(turn, fmt.Sprint("s", turn/3), ago, "user.id", of("Ada@x.com", "ada@x.com", "bo", ""), "gen_ai.agent.name", of("shop", "Shop"),
			"gen_ai.request.model", of("gpt-4o", "GPT-4o", "home-made"), "gen_ai.response.finish_reasons", []any{of("stop", "stop", "stop", "stop", "length")})
		if turn%7 == 0 {
			call.status = ptrace.StatusCodeError
		}
		step := func(id int, attributes object) plainSpan {
			return plainSpan{turn: turn, id: id, parent: 1, ago: ago, attributes: attributes}
		}
		spans = append(spans, call,
			step(2, object{"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": of("find", "Find", "book", "pay", "book")}),
			step(3, object{"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": of("pay", "mail")}),
			step(4, object{"gen_ai.operation.name": "retrieval", "gen_ai.data_source.id": of("docs", "wiki", "wiki")}))
		if starts = append(starts, time.Now().Add(-ago-time.Second)); turn%10 == 0 {
			spans = append(spans, plainSpan{turn: 1000 + turn, ago: ago})
		}
	}
	c.send(spans...)
	between := func(from, to time.Time) (turns int) {
		for _, start := range starts {
			if !start.Before(from) && start.Before(to) {
				turns++
			}
		}
		return turns
	}

	for _, name := range []string{"America/New_York", "Asia/Kolkata"} {
		zone := b.livesIn(name)
		lenstest.AvoidMidnightIn(zone)
		year, month, day := time.Now().In(zone).Date()
		midnight := func(daysAgo int) time.Time { return time.Date(year, month, day-daysAgo, 0, 0, 0, 0, zone) }

		b.open("/?range=24h")
		b.chooseDates(midnight(7), midnight(2))
		b.follow("button", "Apply")
		b.figuresEqualLists(between(midnight(7), midnight(2)))

		b.navigates(func() { b.choose("[name=range]", "yesterday") })
		require.Equal(t, "/?range=yesterday", b.address())
		b.figuresEqualLists(between(midnight(1), midnight(0)))

		b.open("/?from=" + midnight(45).Format(time.DateOnly) + "&to=" + midnight(5).Format(time.DateOnly))
		from := evaluate[[]time.Time](b, `[...document.querySelectorAll("[data-reading]")].map(bar => bar.dataset.from)`)
		require.NotEmpty(t, from)
		for _, start := range from {
			require.Equal(t, "00:00", start.In(zone).Format("15:04"), "a day's bar starts at the visitor's midnight")
		}
		b.follow("[data-reading]", "")
		b.sees("#count", fmt.Sprint(between(midnight(45), midnight(44)), " turns"))
	}
	b.open("/?range=24h&tool=pay&tool=book&outcome=completed")
	b.figuresEqualLists(int(getAs[struct{ Turns int64 }](c, c.v1+"/stats?range=24h&tool=pay&tool=book&outcome=completed").Turns))
}
