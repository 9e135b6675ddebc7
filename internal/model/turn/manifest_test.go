package turn_test

import (
	"crypto/sha256"
	"fmt"
	"html"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

const (
	ferry = "The \"Måløy\" ferry leaves the north pier at 9:15 on weekdays & at noon on Sundays.\nCars must be in line " +
		"twenty minutes before that, and it's wise to book in July, when the island holds its herring festival."
	lighthouse = "The lighthouse keeper's cottage is open to visitors from May until the end of September."
)

func hashOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func uses(r *turn.Retrieval) (all []dialect.Use) {
	for _, c := range r.Candidates {
		all = append(all, c.Use)
	}
	return all
}

func TestUseIsInferred(t *testing.T) {
	const chinese = "渡轮每个工作日早上九点一刻从北码头出发"
	for name, c := range map[string]struct {
		document, prompt string
		want             dialect.Use
	}{
		"as it is":                {ferry, "Notes: " + ferry, dialect.Used},
		"escaped twice":           {ferry, toJSON(toJSON(object{"text": ferry})), dialect.Used},
		"escaped to ASCII":        {"Måløy ferry timetable", strconv.QuoteToASCII("Måløy ferry timetable"), dialect.Used},
		"escaped by Python":       {"Café Zoë 😀 ouvre à 7h", `['Caf\xe9 Zo\xeb \U0001f600 ouvre \xe0 7h']`, dialect.Used},
		"escaped for HTML":        {"Keeper's <cottage> & garden", toJSON(html.EscapeString("Keeper's <cottage> & garden")), dialect.Used},
		"wrapped again":           {ferry, strings.ReplaceAll(ferry, " ", "\n> "), dialect.Used},
		"trimmed":                 {ferry, ferry[:90] + "…", dialect.Used},
		"without spaces":          {chinese, "资料：" + chinese + "请回答", dialect.Used},
		"a short memory":          {"User is vegetarian", "Known: user is vegetarian.", dialect.Used},
		"a phrase from it":        {ferry, "Is there one at noon on Sundays?", dialect.Unused},
		"a common phrase":         {"Thank you very much", "Thank you very much!", dialect.UseUnknown},
		"one word":                {"ferry", "Which ferry?", dialect.UseUnknown},
		"one word that is absent": {"ferry", "Which bus?", dialect.Unused},
		"two words":               {"Likes tea", "Known:\n- Likes tea\n- Has a dog", dialect.Used},
		"no words":                {"…", "Which bus?", dialect.UseUnknown},
		"part of another word":    {"Order number 1042 shipped", "Order number 10425 shipped", dialect.Unused},
		"another text":            {ferry, lighthouse, dialect.Unused},
	} {
		t.Run(name, func(t *testing.T) {
			got := assemble(t, span{id: 1, attrs: retrieval(c.document)}, span{id: 2, attrs: prompt("user", c.prompt)})
			assert.Equal(t, []dialect.Use{c.want}, uses(got.Retrievals[0]))
		})
	}
}

func TestSharedWordingProvesNothing(t *testing.T) {
	first, second := "Pier four. "+ferry, "Pier five. "+ferry
	got := assemble(t, span{id: 1, attrs: retrieval(first, second, first)}, span{id: 2, attrs: prompt("user", first)})
	assert.Equal(t, []dialect.Use{dialect.Used, dialect.Unused, dialect.Used}, uses(got.Retrievals[0]))
}

func TestWordingSharedWithALaterSearchProvesNothing(t *testing.T) {
	leave, pay := "Staff get twenty days of leave. "+lighthouse, "The chief earns a great deal. "+lighthouse
	got := assemble(t, span{id: 1, attrs: retrieval(pay)}, span{id: 2, attrs: prompt("user", leave)},
		span{id: 3, attrs: retrieval(leave)}, span{id: 4, attrs: prompt("user", leave)})
	assert.Equal(t, []dialect.Use{dialect.Unused, dialect.Used}, append(uses(got.Retrievals[0]), uses(got.Retrievals[1])...))

	got = assemble(t, span{id: 1, attrs: retrieval(pay, leave)}, span{id: 2, attrs: prompt("user", lighthouse)})
	assert.Equal(t, []dialect.Use{dialect.UseUnknown, dialect.UseUnknown}, uses(got.Retrievals[0]), "either may have been trimmed")
}

func TestATextInTheResentHistoryCounts(t *testing.T) {
	history := []string{"user", ferry, "assistant", strings.Repeat("filler ", 2000), "user", "more"}
	got := assemble(t,
		span{id: 1, attrs: retrieval(lighthouse)}, span{id: 2, attrs: prompt(history...)},
		span{id: 3, attrs: retrieval(ferry)}, span{id: 4, attrs: prompt(history...)},
		span{id: 5, attrs: prompt(append(history, "tool", lighthouse)...)})
	assert.Equal(t, []turn.SourceUse{{Name: "notes", Fetched: 2, Judged: 2, Used: 2}}, got.Sources)
}

func TestStates(t *testing.T) {
	later := span{id: 3, attrs: prompt("user", ferry)}
	declare := func(hashes ...any) span {
		return span{id: 4, attrs: attrs{"iris.prompt_assembly.used_hashes", append([]any{}, hashes...)}}
	}
	for name, c := range map[string]struct {
		retrieval     attrs
		others        []span
		state         turn.State
		fetched, used int
	}{
		"found":                  {retrieval(ferry, lighthouse), []span{later}, turn.EnteredPrompt, 2, 1},
		"not found":              {retrieval(lighthouse), []span{later}, turn.FetchedNotUsed, 1, 0},
		"empty":                  {retrieval(), nil, turn.InvokedEmpty, 0, 0},
		"no results recorded":    {operation("retrieval"), []span{later}, turn.NotInstrumented, -1, -1},
		"only an earlier prompt": {retrieval(ferry), []span{{id: 1, attrs: later.attrs}}, turn.NotInstrumented, 1, -1},
		"an expired prompt":      {retrieval(ferry), []span{{id: 3, attrs: chat(1, 1).with("gen_ai.input.messages", dialect.MarkerExpired)}}, turn.NotInstrumented, 1, -1},
		"a prompt cut short":     {retrieval(ferry), []span{{id: 3, attrs: chat(1, 1).with("gen_ai.input.messages", `[{"role":"user","content":"Not`)}}, turn.NotInstrumented, 1, -1},
		"a failed search":        {retrieval().with("error.type", "Timeout"), nil, turn.NotInstrumented, -1, -1},
		"some without text":      {retrieval(lighthouse, object{"id": "a"}), []span{later}, turn.NotInstrumented, 2, -1},
		"no text":                {retrieval(object{"id": "a"}), []span{later}, turn.NotInstrumented, 1, -1},
		"the producer's word":    {retrieval(object{"text": ferry, "used": false}), []span{later}, turn.FetchedNotUsed, 1, 0},
		"declared by hash":       {retrieval(object{"hash": hashOf(ferry)}, lighthouse), []span{declare(hashOf(ferry))}, turn.EnteredPrompt, 2, 1},
		"declared as none":       {retrieval(ferry), []span{later, declare()}, turn.FetchedNotUsed, 1, 0},
		"flattened": {attrs{"openinference.span.kind", "RETRIEVER", "retrieval.documents.0.document.content", ferry},
			[]span{later}, turn.EnteredPrompt, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := assemble(t, append(c.others, span{id: 2, attrs: c.retrieval})...).Retrievals[0]
			assert.Equal(t, []any{c.state, c.fetched, c.used}, []any{r.State, r.Fetched, r.Used})
		})
	}
}

func TestCandidates(t *testing.T) {
	documents := []any{object{"id": "a", "score": 0.75}, object{"score": 0.5}, object{"score": 0.49}, object{"score": nil}}
	for len(documents) < 130 {
		documents = append(documents, "more")
	}
	r := assemble(t, span{id: 1, attrs: retrieval(documents...)}).Retrievals[0]
	assert.Equal(t, 130, r.Fetched)
	require.Len(t, r.Candidates, limits.Candidates)
	for i, band := range []turn.Band{turn.BandHigh, turn.BandMedium, turn.BandLow, turn.BandUnscored} {
		assert.Equal(t, band, r.Candidates[i].Band)
	}
	assert.Equal(t, []string{"a", "2"}, []string{r.Candidates[0].ID, r.Candidates[1].ID})
	assert.Equal(t, turn.Ref{Kind: dialect.KindDocument, Availability: dialect.NotCaptured}, r.Candidates[0].Content)
}

func TestComponentMembers(t *testing.T) {
	got := assemble(t, span{id: 1, attrs: retrieval(object{"text": ferry, "created_at": "then", "agent_memory": object{"session_id": "s", "snapshot": "all"}}).with(
		"iris.component.name", "agent_memory", "iris.component.resource.id", "store", "iris.memory.request.filter_fields", []any{"owner", ""},
		"iris.memory.filter_op", "and", "iris.memory.summary.content", lighthouse, "iris.memory.summary.used", true)},
		span{id: 2, name: "iris.lens.tool", attrs: attrs{"iris.component.name", "context_gateway", "iris.gateway.cache_age_ms", 40}})
	memory, gateway, r := got.Spans[0].Members, got.Spans[1].Members, got.Retrievals[0]
	assert.Equal(t, "store", memory.Text(dialect.GroupMemory, "storeId"))
	assert.Equal(t, "and", memory.Text(dialect.GroupMemory, "filterOp"))
	assert.Equal(t, []string{"owner", ""}, memory.Strings(dialect.GroupMemory, "filterFields"))
	assert.Equal(t, "40", gateway.Text(dialect.GroupGateway, "cacheAgeMs"))
	assert.Equal(t, dialect.CallTool, gateway.Call(got.Spans[1].Facts.Op))

	c := r.Candidates[0]
	assert.Equal(t, turn.BandNotAvailable, c.Band)
	assert.Equal(t, []string{"then", "s"}, []string{c.Members.Text(dialect.GroupCandidate, "createdAt"), c.Members.Text(dialect.GroupMemory, "sessionId")})
	assert.Equal(t, turn.Ref{Kind: dialect.KindMemorySnapshot, Hash: hashOf("all"), Bytes: 3}, c.Snapshot)
	assert.Equal(t, []any{dialect.Used, hashOf(lighthouse), turn.EnteredPrompt}, []any{r.Summary.Use, r.Summary.Content.Hash, r.State})
}

// Prompts share prefixes of any length, and each retrieval is judged as if every prompt were read whole.
func TestSkippingSharedTextChangesNoJudgement(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		documents := []string{ferry, lighthouse, "User is vegetarian"}
		var spans []span
		var history, prompts, fetched []string
		for i := range rapid.IntRange(2, 6).Draw(r, "calls") {
			history = history[:max(len(history)-rapid.IntRange(0, 2).Draw(r, "dropped"), 0)]
			history = append(history, strings.Repeat("filler ", rapid.IntRange(0, 700).Draw(r, "filler")),
				rapid.SampledFrom(append(documents, "", "")).Draw(r, "text"))
			fetched, prompts = append(fetched, rapid.SampledFrom(documents).Draw(r, "fetched")), append(prompts, strings.Join(history, " "))
			spans = append(spans, span{id: 2*i + 1, attrs: retrieval(fetched[i], "Nothing in any prompt says this at all")},
				span{id: 2*i + 2, attrs: prompt("user", prompts[i])})
		}
		for i, got := range assemble(t, spans...).Retrievals {
			require.Equal(r, strings.Contains(strings.Join(prompts[i:], " "), fetched[i]), got.Candidates[0].Use == dialect.Used)
		}
	})
}
