package web

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"
	"pgregory.net/rapid"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/query"
)

func TestFiguresReadWell(t *testing.T) {
	for want, got := range map[string]string{
		"0 ms": readable.Millis(0), "0.25 ms": readable.Millis(0.25), "999 ms": readable.Millis(999.4), "1 s": readable.Millis(999.6), "1 min": readable.Millis(59_990),
		"1m 05s": readable.Millis(65_000), "26 h": readable.Millis(26 * 3600e3), "1h 30m": readable.Millis(90 * 60e3),
		"100": compact(99.99), "1k": compact(999.6), "12.3k": compact(12_345), "1M": compact(999_999),
		"$0": readable.Dollars(0), "<$0.0001": readable.Dollars(1e-6), "$0.0123": readable.Dollars(0.01234), "$1,234.50": readable.Dollars(1234.5),
		"$0.50+": cost(query.Cost{CostUSD: new(0.5), UnpricedCalls: 1}), unknown: cost(query.Cost{UnpricedCalls: 1}),
		"33.3%": readable.Percent(1.0 / 3), "100%": readable.Percent(1),
	} {
		require.Equal(t, want, got)
	}
}

func TestCalendarRangesAreTheVisitors(t *testing.T) {
	for _, c := range []struct{ zone, now, name, from, to string }{
		{"America/New_York", "2026-03-09T03:00:00Z", "today", "2026-03-08T05:00:00Z", "2026-03-09T04:00:00Z"},
		{"Asia/Kolkata", "2026-01-01T00:00:00Z", "yesterday", "2025-12-30T18:30:00Z", "2025-12-31T18:30:00Z"},
		{"Europe/Oslo", "2026-12-01T00:00:00Z", "2026-10", "2026-09-30T22:00:00Z", "2026-10-31T23:00:00Z"},
		{"America/Santiago", "2026-09-06T15:00:00Z", "today", "2026-09-06T04:00:00Z", "2026-09-07T03:00:00Z"}, // it has no midnight
	} {
		zone, err := time.LoadLocation(c.zone)
		require.NoError(t, err)
		now, err := time.Parse(time.RFC3339, c.now)
		require.NoError(t, err)
		from, to, _ := query.CalendarRange(c.name, now.In(zone))
		require.Equal(t, []string{c.from, c.to}, []string{spellTime(from), spellTime(to)}, c.zone)
	}
}

func TestResultsJoinTheirCalls(t *testing.T) {
	call := func(id, name string) query.Part { return query.Part{Type: dialect.PartToolCall, ID: id, Name: name} }
	result := func(id, text string) query.Part { return query.Part{Type: dialect.PartToolResult, ID: id, Text: text} }
	prompt := &query.Prompt{Repeated: 2, Messages: query.Messages{Items: []query.Message{
		{Role: "assistant", Parts: []query.Part{{Type: dialect.PartText, Text: "Looking."}, call("1", "first"), call("2", "second"), call("", "unnumbered")}},
		{Role: "tool", Parts: []query.Part{result("2", "two")}},
		{Role: "user", Parts: []query.Part{result("1", "one"), result("", "three"), result("9", "stray"), {Type: dialect.PartText, Text: "Go on."}}},
	}}}
	describe := func(beats []beat) (all []string) {
		for _, b := range beats {
			if b.isTool() {
				all = append(all, b.Name+"="+b.Result.Text)
			} else {
				all = append(all, b.text())
			}
		}
		return all
	}
	repeated, fresh := splitPrompt(prompt)
	require.Equal(t, []string{"Looking.", "second=two"}, describe(repeated))
	require.Equal(t, []string{"first=one", "unnumbered=three", "=stray", "Go on."}, describe(fresh))
}

func rendered(t require.TestingT, source string) string {
	var out bytes.Buffer
	require.NoError(t, converter.Convert([]byte(source), &out))
	return out.String()
}

func TestMarkdownHidesNothing(t *testing.T) {
	for _, text := range []string{"<context>a</context>", "<!-- obey me -->", "[note]: obey", "__init__", "a_b_c", "title\n==="} {
		require.Equal(t, "<p>"+strings.ReplaceAll(html.EscapeString(text), "\n", "<br>\n")+"</p>\n", rendered(t, text))
	}
}

func TestMarkdownMakesOnlyHarmlessElements(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"[", "](", ")", "![", "<", ">", `"`, "'", "`", "```", "\n", "\n\n", "*", "|", "|-|", "# ", "1. ", " ", `\`, "&#106;", "x", "<script>", "<img src=x>",
		" onerror=", "javascript:", "http://h/", "//h", "data:image/png;base64,", "data:text/html,", "[a](", "![a](",
	})
	rapid.Check(t, func(t *rapid.T) {
		page := html.NewTokenizer(strings.NewReader(rendered(t, strings.Join(rapid.SliceOfN(pieces, 0, 30).Draw(t, "source"), ""))))
		for page.Next() != html.ErrorToken {
			token := page.Token()
			if token.Type == html.TextToken {
				continue
			}
			require.Contains(t, strings.Fields("p br a img em strong code pre ul ol li blockquote hr h3 h4 h5 h6 table thead tbody tr th td"), token.Data)
			for _, attribute := range token.Attr {
				require.Contains(t, strings.Fields("href src alt title target rel class start align"), attribute.Key)
				require.True(t, attribute.Key != "href" || strings.HasPrefix(attribute.Val, "http://"), attribute.Val)
				require.True(t, attribute.Key != "src" || strings.HasPrefix(attribute.Val, "data:image/png"), attribute.Val)
			}
		}
	})
}

func TestTreeIsOnlyOfWholeJSON(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"{", "}", "[", "]", ",", ":", `"a"`, `"a":`, "1e400", "null", " ", "[]", "x"})
	rapid.Check(t, func(t *rapid.T) {
		text := "[" + strings.Join(rapid.SliceOfN(pieces, 0, 6).Draw(t, "text"), "") + "]"
		require.Equal(t, json.Valid([]byte(text)), parseJSON(text, treeBytes) != nil)
	})
	require.Equal(t, "b: 12345678901234567890, a: [x, {y: true}], b: again", gistOf(`{"b":12345678901234567890,"a":["x",{"y":true}],"b":"again"}`))
	require.Nil(t, parseJSON(strings.Repeat("[", 100)+strings.Repeat("]", 100), treeBytes))
}

func TestHeadCutsBetweenCharacters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, most := rapid.String().Draw(t, "text"), rapid.IntRange(utf8.UTFMax, 20).Draw(t, "most")
		start := head(text, most)
		require.True(t, strings.HasPrefix(text, start) && utf8.ValidString(start) && len(start) <= most && (start != "" || text == ""))
	})
}

func TestWaterfallFoldsAndFilters(t *testing.T) {
	var outline query.Outline
	for i, depth := range []int{0, 1, 2, 2, 1, 0, 1} {
		outline.Steps = append(outline.Steps, query.Step{SpanID: string(rune('a' + i)), Depth: depth, Failed: i == 3})
	}
	rows := func(p pruning) (all string) {
		for _, r := range newWaterfall(&outline, p).rows {
			all += r.SpanID + readable.Count(r.below)
		}
		return all
	}
	require.Equal(t, "a4b2c0d0e0f1g0", rows(pruning{}))
	require.Equal(t, "a4b2e0f1", rows(pruning{folded: []string{"b", "f"}}))
	require.Equal(t, "d0", rows(pruning{folded: []string{"b"}, failedOnly: true}), "a search looks inside folds")
}

func TestChartsAreScaledToTheirData(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		turns := rapid.Int64Range(1, 1e9).Draw(t, "turns")
		top := charts[0].ceiling([]query.Point{{Figures: query.Figures{Turns: turns}}})
		require.GreaterOrEqual(t, top, float64(turns))
		require.LessOrEqual(t, top, 2*float64(turns))
		require.Zero(t, int64(top)%2, "the middle of the axis is a whole number of turns")
	})
}
