package query

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
)

// author makes up agents' runs.
type author struct {
	*rand.Rand
	turns int
}

func pick[T any](a *author, from ...T) T { return from[a.IntN(len(from))] }

func (a *author) word() string {
	return pick(a, pick(a, "the", "order", "Refund", "yes", "Größe", "ΣΟΦΙΑ"), fmt.Sprint("w", a.IntN(30)), fmt.Sprint("rare", a.IntN(600)))
}

func (a *author) text() string {
	text := a.word()
	for range pick(a, 0, 2, 5, 40) {
		text += pick(a, " ", ".\n\n", ", ", "\n", `" `) + a.word()
	}
	return text
}

// session returns the spans of a conversation whose calls resend its history, or the end of it.
func (a *author) session(id string) (spans []span) {
	base := span{session: id, agent: pick(a, "shop", "desk"), user: pick(a, "", "ann", "Ann", "bo"), flattened: a.IntN(3) == 0}
	now := noon.Add(-time.Duration(1+a.IntN(70))*time.Hour - time.Duration(a.IntN(3600))*time.Second)
	instructions, kept := system(pick(a, "Mind the order", a.text())), pick(a, 1000, 1000, 4)
	var history []said
	for range 1 + a.IntN(5) {
		a.turns++
		base.turn, base.id = a.turns, rootID
		root := base
		root.start, root.failed, root.attrs = now, a.IntN(5) == 0, map[string]any{"tier": a.IntN(3)}
		var steps []span
		step := func(s span) {
			s.id, s.start, s.took = rootID+1+len(steps), now.Add(time.Millisecond), time.Duration(1+a.IntN(9000))*time.Millisecond
			steps, now = append(steps, s), s.start.Add(s.took)
		}
		history = append(history, user(pick(a, "yes", a.text(), a.text())))
		if search := base; a.IntN(4) == 0 {
			search.documents = []string{a.text(), a.text()}
			step(search)
		}
		for calls := a.IntN(3); calls >= 0; calls-- {
			call, tool := base, base
			call.model, call.input, call.output, call.cached = pick(a, "priced", "priced", "obscure"), 500+a.Int64N(500), 1+a.Int64N(99), a.Int64N(300)
			call.prompt, call.reply = append([]said{instructions}, history[max(0, len(history)-kept):]...), assistant(a.text())
			if calls > 0 {
				tool.tool, tool.callID, tool.params = pick(a, "find", "book"), fmt.Sprint("call", len(history)), `{"q":"`+a.word()+`"}`
				tool.result, tool.failed = a.text(), a.IntN(4) == 0
				call.reply.tool, call.reply.callID, call.reply.params = tool.tool, tool.callID, tool.params
			}
			step(call)
			if history = append(history, call.reply); calls > 0 {
				step(tool)
				history = append(history, said{role: "tool", callID: tool.callID, text: tool.result})
			}
		}
		root.took, now = now.Sub(root.start), now.Add(time.Duration(1+a.IntN(400))*time.Second)
		if a.IntN(8) > 0 { // otherwise it is seen only as history
			spans = append(append(spans, steps...), root)
		}
	}
	return spans
}

// plainTurn is what a plain scan makes of the spans that were sent.
type plainTurn struct {
	span
	spans         []span
	end           time.Time
	outcome       string
	nanoUSD       int64
	priced        bool
	unpriced      int64
	fresh, resent []string
}

func plainWords(text string) string {
	return " " + strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}), " ") + " "
}

func scan(sent map[[2]int]span) (turns []*plainTurn) {
	byID := map[int]*plainTurn{}
	for _, key := range slices.SortedFunc(maps.Keys(sent), func(a, b [2]int) int { return slices.Compare(a[:], b[:]) }) {
		s := sent[key]
		t := byID[s.turn]
		if t == nil {
			t = &plainTurn{span: span{turn: s.turn, session: s.session, agent: s.agent, user: s.user, start: s.start}, outcome: "UNSET"}
			byID[s.turn], turns = t, append(turns, t)
		}
		t.add(s)
	}
	slices.SortFunc(turns, func(a, b *plainTurn) int { return cmp.Or(a.start.Compare(b.start), a.turn-b.turn) })
	held := map[[2]string]bool{}
	for _, t := range turns {
		for _, text := range t.resent {
			if !held[[2]string{t.session, text}] {
				t.fresh = append(t.fresh, text)
			}
		}
		for _, text := range t.fresh {
			held[[2]string{t.session, text}] = true
		}
	}
	return turns
}

func (t *plainTurn) add(s span) {
	t.spans = append(t.spans, s)
	if s.start.Before(t.start) {
		t.start = s.start
	}
	if end := s.start.Add(s.took); end.After(t.end) {
		t.end = end
	}
	t.took = t.end.Sub(t.start)
	if s.id == rootID {
		t.outcome = map[bool]string{false: "COMPLETED", true: "FAILED"}[s.failed]
	}
	t.input, t.output = t.input+s.input, t.output+s.output
	if s.model == "priced" {
		t.nanoUSD, t.priced = t.nanoUSD+2000*(s.input-s.cached)+1000*s.cached+10_000*s.output, true
	} else if s.model != "" {
		t.unpriced++
	}
	for _, text := range append([]string{s.reply.text, s.reply.params, s.params, s.result}, s.documents...) {
		t.fresh = append(t.fresh, plainWords(text))
	}
	for i, m := range s.prompt {
		if t.resent = append(t.resent, plainWords(m.text), plainWords(m.params)); m.role == "user" && i == len(s.prompt)-1 {
			t.fresh = append(t.fresh, plainWords(m.text))
		}
	}
}

func (t *plainTurn) has(test func(span) bool) bool { return slices.ContainsFunc(t.spans, test) }

// filter returns random parameters, with the same test written plainly.
func (a *author) filter(turns []*plainTurn) (url.Values, func(*plainTurn) bool) {
	values, some := url.Values{}, pick(a, turns...)
	var tests []func(*plainTurn) bool
	maybe := func(oneIn int, name string, value any, test func(*plainTurn) bool) {
		if a.IntN(oneIn) == 0 {
			values.Set(name, fmt.Sprint(value))
			tests = append(tests, test)
		}
	}
	terms := []string{a.word()}
	if found := strings.Fields(pick(a, append(some.resent, some.fresh...)...)); len(found) > 2 {
		terms = pick(a, found[:1], found[1:3], []string{found[1] + " " + found[2]}, []string{found[2], a.word()})
	}
	maybe(2, "q", `"`+strings.ToUpper(strings.Join(terms, `" "`))+`"`, func(t *plainTurn) bool {
		return !slices.ContainsFunc(terms, func(term string) bool {
			return !slices.ContainsFunc(t.fresh, func(text string) bool { return strings.Contains(text, plainWords(term)) })
		})
	})
	hours, tokens := 1+a.IntN(70), a.Int64N(2000)
	maybe(3, "range", fmt.Sprint(hours, "h"), func(t *plainTurn) bool { return noon.Sub(t.start) <= time.Duration(hours)*time.Hour })
	maybe(8, "from", some.start.Format(time.RFC3339Nano), func(t *plainTurn) bool { return !t.start.Before(some.start) })
	end := some.start.Add(time.Duration(1+a.IntN(30*3600)) * time.Second)
	maybe(5, "to", end.Format(time.RFC3339Nano), func(t *plainTurn) bool { return t.start.Before(end) })
	maybe(3, "agentId", some.agent, func(t *plainTurn) bool { return t.agent == some.agent })
	maybe(12, "sessionId", some.session, func(t *plainTurn) bool { return t.session == some.session })
	maybe(12, "userId", "ANN", func(t *plainTurn) bool { return strings.EqualFold(t.user, "ann") })
	maybe(12, "outcome", "failed,UNSET", func(t *plainTurn) bool { return t.outcome != "COMPLETED" })
	maybe(12, "model", "obscure", func(t *plainTurn) bool { return t.unpriced > 0 })
	maybe(12, "tool", "Book", func(t *plainTurn) bool { return t.has(func(s span) bool { return s.tool == "book" }) })
	maybe(12, "attr", "tier=1", func(t *plainTurn) bool { return t.has(func(s span) bool { return s.attrs["tier"] == 1 }) })
	maybe(12, "attr!", "tier>=2", func(t *plainTurn) bool { return !t.has(func(s span) bool { return s.attrs["tier"] == 2 }) })
	maybe(12, "userId!", "BO", func(t *plainTurn) bool { return t.user != "bo" })
	maybe(12, "minTokens", tokens, func(t *plainTurn) bool { return t.input+t.output >= tokens })
	maybe(12, "maxDurationMs", some.took.Milliseconds(), func(t *plainTurn) bool { return t.took <= some.took })
	maybe(12, "maxCostUsd", 0.003, func(t *plainTurn) bool { return t.priced && t.nanoUSD <= 3e6 })
	return values, func(t *plainTurn) bool {
		return !slices.ContainsFunc(tests, func(test func(*plainTurn) bool) bool { return !test(t) })
	}
}

func TestSearchAndStatsEqualAPlainScan(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f, a := newFixture(t), &author{Rand: rand.New(rand.NewPCG(seed, 1))}
			var waiting []span
			for i := range 40 {
				waiting = append(waiting, a.session(fmt.Sprint("s", i))...)
			}
			all := slices.Clone(waiting)
			for range len(waiting) / 4 { // late spans
				i, j := a.IntN(len(waiting)), a.IntN(len(waiting))
				waiting[i], waiting[j] = waiting[j], waiting[i]
			}
			sent, erased := map[[2]int]span{}, map[int]bool{}
			for batch := range slices.Chunk(waiting, 40) {
				changed := pick(a, all...)
				changed.output, changed.result = changed.output*2, strings.Repeat(a.text(), min(1, len(changed.result)))
				batch = append(slices.Clone(batch), pick(a, all...), changed)
				f.send(batch...)
				for _, s := range batch {
					sent[[2]int{s.turn, s.id}] = s
				}
				if session := pick(a, batch...).session; a.IntN(3) == 0 {
					f.eraseSession(session)
					for _, s := range sent {
						erased[s.turn] = erased[s.turn] || s.session == session
					}
				}
				maps.DeleteFunc(sent, func(_ [2]int, s span) bool { return erased[s.turn] })
				turns := scan(sent)
				for range 25 {
					values, test := a.filter(turns)
					matching := slices.DeleteFunc(slices.Clone(turns), func(t *plainTurn) bool { return !test(t) })
					f.checkStats(values.Encode(), matching)
					f.checkSearch(a, values.Encode(), matching)
				}
			}
		})
	}
}

func (f *fixture) checkSearch(a *author, filter string, turns []*plainTurn) {
	order := pick(a, Newest, Newest, Oldest, ByDuration, ByTokens, ByCost)
	rank := func(t *plainTurn) int64 {
		return map[Order]int64{ByDuration: t.took.Milliseconds(), ByTokens: t.input + t.output, ByCost: t.nanoUSD}[order]
	}
	if order != Oldest {
		slices.Reverse(turns)
	}
	slices.SortStableFunc(turns, func(a, b *plainTurn) int { return cmp.Compare(rank(b), rank(a)) })
	var want []int
	for _, t := range turns {
		want = append(want, t.turn)
	}
	f.finds(fmt.Sprintf("%s&sort=%s&limit=%d", filter, order, 3+a.IntN(40)), want...)
}

func (f *fixture) checkStats(filter string, turns []*plainTurn) {
	// Each line is turns, failed turns, input, output, nanodollars and unpriced calls, or a tool's calls and errors.
	want, got := map[string][6]int64{}, map[string][6]int64{}
	add := func(name string, figures [6]int64) {
		for i, sum := range want[name] {
			figures[i] += sum
		}
		want[name] = figures
	}
	count := map[bool]int64{true: 1}
	for _, t := range turns {
		for _, name := range []string{"all", "agent " + t.agent, "user " + strings.ToLower(t.user), t.start.Truncate(2 * time.Hour).String()} {
			add(name, [6]int64{1, count[t.outcome == "FAILED"], t.input, t.output, t.nanoUSD, t.unpriced})
		}
		for _, s := range t.spans {
			if s.tool != "" {
				add("tool "+s.tool, [6]int64{1, count[s.failed]})
			}
		}
	}
	note := func(name string, g Figures) {
		if g.Tool != nil {
			got[name] = [6]int64{g.Tool.Calls, g.Tool.Errors}
		} else if g.Turns > 0 {
			nanoUSD := int64(math.Round(*cmp.Or(g.CostUSD, new(0.0)) * 1e9))
			got[name] = [6]int64{g.Turns, g.Outcomes["FAILED"], g.Tokens.Input, g.Tokens.Output, nanoUSD, g.UnpricedCalls}
		}
	}
	stats := f.stats(filter + "&groupBy=agent,tool,model,source,user&step=2h")
	note("all", stats.Figures)
	for _, grouping := range []Grouping{GroupAgent, GroupTool, GroupUser} {
		for _, g := range stats.Groups[grouping] {
			note(string(grouping)+" "+strings.ToLower(g.Name), g.Figures)
		}
	}
	for _, point := range stats.Series {
		note(point.Start.String(), point.Figures)
	}
	f.same("stats of "+filter, got, want)
}

func TestAConversationHasEachMessageOnce(t *testing.T) {
	f, a := newFixture(t), &author{Rand: rand.New(rand.NewPCG(7, 7))}
	for i := range 60 {
		id := fmt.Sprint("s", i)
		spans := a.session(id)
		if spans == nil || spans[len(spans)-1].turn-spans[0].turn != len(slices.CompactFunc(slices.Clone(spans), func(a, b span) bool { return a.turn == b.turn }))-1 {
			continue // a turn in the middle is missing, and a trimmed history cannot make up for it
		}
		f.send(spans...)
		var want, got []string
		asked := 0
		for _, s := range spans {
			prompt := s.prompt
			if want != nil {
				prompt = prompt[max(0, len(prompt)-1):]
			}
			if s.model != "" && s.turn != asked {
				for _, m := range prompt {
					want = append(want, m.role+": "+m.text+m.params)
				}
				asked = s.turn
			}
			if s.model != "" {
				want = append(want, "assistant: "+s.reply.text+s.reply.params)
			} else if s.tool != "" {
				want = append(want, "tool: "+s.result)
			}
		}
		for r := (ConversationRequest{SessionID: id, Limit: 2}); ; {
			page := must(f.Conversation(f.ctx, r))
			for _, turn := range page.Turns {
				got = append(got, spoken(turn.Messages)...)
			}
			if r.Cursor = page.NextCursor; r.Cursor == "" {
				break
			}
		}
		f.same("session "+id, got, want)
	}
}

func spoken(messages []Said) (lines []string) {
	for _, m := range messages {
		if len(m.Parts) == 0 { // a failure
			continue
		}
		line := m.Role + ": "
		for _, part := range m.Parts {
			line += part.Text
		}
		lines = append(lines, line)
	}
	return lines
}
