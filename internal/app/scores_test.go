package app

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/mask"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/scores"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
)

type lines = map[otlp.TraceID]string

func TestScores(t *testing.T) {
	enginetest.Run(t, map[string]enginetest.Test{
		"each has an author and stays as history":       authorsAndHistory,
		"a new rating beats a clock that runs ahead":    aNewRatingStands,
		"a Codex turn keeps its feedback":               aCodexTurnKeepsFeedback,
		"an export restores them, and only once":        anExportRestoresScores,
		"masking reaches comments, authors and ids":     maskingReachesScores,
		"erasure removes them, and drops later ones":    erasureRemovesScores,
		"content retention takes comments only":         contentRetentionTakesComments,
		"a malformed sheet costs only its turn's score": aMalformedSheet,
	})
}

func authorsAndHistory(t *testing.T, engine store.Engine) {
	p, id := start(t, engine, Config{}), turnID(1)
	judge := dialect.Author{Kind: dialect.AuthorEvaluator, Name: "judge", Version: "3"}
	p.rate(id, scores.Feedback{Name: "helpful", Value: true, Comment: "early"})
	p.send(id, "s")
	require.Equal(t, lines{id: "helpful: true (1)"}, p.listed())
	p.rate(id, scores.Feedback{Name: "helpful", Value: 0.5, SpanID: "0100000000000000", Author: judge})
	p.sendLog(id, time.Now(), evaluation("tone", 2))
	require.Equal(t, lines{id: "helpful: 0.5, tone: 2"}, p.listed())

	var got [][]any
	for _, e := range p.history(id) {
		got = append(got, []any{e.Name, e.Comment, e.SpanID, e.Author, e.KeyID})
	}
	assert.Equal(t, [][]any{
		{"helpful", "early", "", &dialect.Author{Kind: dialect.AuthorKey, Name: "key_1"}, "key_1"},
		{"helpful", "", "0100000000000000", &judge, "key_1"},
		{"tone", "", "", (*dialect.Author)(nil), ""},
	}, got)

	p.rateSession("s", scores.Feedback{Value: "solved"})
	bySDK := evaluation("csat", 4)
	bySDK["gen_ai.conversation.id"] = "s"
	p.sendLog(otlp.TraceID{}, time.Now(), bySDK)
	given := p.sessionHistory("s")
	require.Len(t, given, 2)
	assert.Equal(t, []query.Score{{Name: "feedback", Label: "solved"}, {Name: "csat", Value: new(4.0)}}, []query.Score{given[0].Score, given[1].Score})
	assert.Empty(t, p.in("other").sessionHistory("s"))
}

func aNewRatingStands(t *testing.T, engine store.Engine) {
	p, id := start(t, engine, Config{}), turnID(1)
	p.send(id, "s")
	p.rate(id, scores.Feedback{Name: "q", Value: 1.0})
	p.sendLog(id, time.Now().Add(day), evaluation("q", 2))
	require.Equal(t, lines{id: "q: 2"}, p.listed())
	p.rate(id, scores.Feedback{Name: "q", Value: 3.0})
	require.Equal(t, lines{id: "q: 3"}, p.listed())
	p.rate(id, scores.Feedback{Name: "q", Value: 0.0})
	p.send(id, "s")
	require.Equal(t, lines{id: "q: 0"}, p.listed())
	last := p.history(id)[3]
	assert.Equal(t, new(0.0), last.Value)
	assert.False(t, last.At.After(time.Now()), "it shows when it was given")

	p.copyTo(p.in("copy"))
	require.Equal(t, lines{id: "q: 0"}, p.in("copy").listed())
}

func aCodexTurnKeepsFeedback(t *testing.T, engine store.Engine) {
	p := start(t, engine, Config{})
	prompt := func(ago time.Duration) {
		p.sendLog(otlp.TraceID{}, time.Now().Add(-ago), map[string]any{"event.name": "codex.user_prompt", "conversation.id": "c", "prompt": "go on"})
	}
	prompt(time.Minute)
	var first otlp.TraceID
	for first = range p.listed() {
		p.rate(first, scores.Feedback{Value: "good"})
	}
	require.Equal(t, lines{first: "good"}, p.listed())
	prompt(0)
	p.skip(0)
	want := p.listed()
	require.Len(t, want, 2)
	require.Equal(t, "good", want[first])
	p.copyTo(p.in("copy"))
	require.Equal(t, want, p.in("copy").listed())
}

func anExportRestoresScores(t *testing.T, engine store.Engine) {
	p, id := start(t, engine, Config{}), turnID(1)
	p.send(id, "s")
	p.send(turnID(2), "s")
	p.rate(id, scores.Feedback{Value: "bad", Comment: "wrong day", SpanID: "0100000000000000", Author: dialect.Author{Kind: "Person", Name: "Ada L"}})
	p.rate(id, scores.Feedback{Value: "good"})
	p.rateSession("s", scores.Feedback{Name: "solved", Value: true})
	all := func(p *process) (given []query.Evaluation) {
		for _, e := range append(p.history(id), p.sessionHistory("s")...) {
			e.KeyID = "" // an import cannot vouch for it
			given = append(given, e)
		}
		return given
	}
	want, copied := all(p), p.in("copy")
	require.Len(t, want, 3)
	for _, to := range []*process{copied, copied, p} {
		p.copyTo(to)
		assert.Equal(t, want, all(to))
		assert.Equal(t, lines{id: "good", turnID(2): ""}, to.listed())
	}
}

func maskingReachesScores(t *testing.T, engine store.Engine) {
	const address = "ada@example.com"
	p, id := start(t, engine, Config{Masking: mask.Config{Rules: []string{"email"}}}), turnID(1)
	feedback := scores.Feedback{Value: address, Comment: "write to " + address, Author: dialect.Author{Kind: dialect.AuthorPerson, Name: address}}
	p.send(id, address)
	p.rate(id, feedback)
	p.rateSession(address, feedback)
	assert.Empty(t, p.recordsHolding(address))
	assert.Contains(t, p.history(id)[0].Comment, "write to [")
	assert.Len(t, p.sessionHistory(address), 1)
	p.erase(address)
	assert.Empty(t, p.recordsHolding("write to"))

	p = start(t, enginetest.Badger(t), Config{Masking: mask.Config{NoContent: true}})
	p.send(id, "s")
	p.rate(id, scores.Feedback{Name: "is it kind", Value: "not very", Comment: "secret"})
	assert.Equal(t, lines{id: "is it kind: not very"}, p.listed())
	assert.Equal(t, dialect.MarkerNotCaptured, p.history(id)[0].Comment)
}

func erasureRemovesScores(t *testing.T, engine store.Engine) {
	p := start(t, engine, Config{})
	for n, session := range []string{"doomed", "spared"} {
		p.rateSession(session, scores.Feedback{Comment: session})
		p.rate(turnID(n), scores.Feedback{Comment: session})
		p.send(turnID(n), session)
	}
	p.rateSession("doomed, with no turn", scores.Feedback{Comment: "doomed"})
	p.erase("doomed")
	p.erase("doomed, with no turn")
	p.rate(turnID(0), scores.Feedback{Comment: "doomed"})
	assert.Empty(t, p.recordsHolding("doomed"))
	assert.Equal(t, "spared", p.history(turnID(1))[0].Comment)
	assert.Len(t, p.sessionHistory("spared"), 1)
	p.erase("spared")
	assert.Empty(t, p.recordsHolding("score"))
}

func contentRetentionTakesComments(t *testing.T, engine store.Engine) {
	p, id := start(t, engine, Config{Retention: archive.Retention{Content: 7 * day}}), turnID(1)
	p.send(id, "s")
	p.rate(id, scores.Feedback{Value: 1.0, Comment: "older"})
	p.rateSession("s", scores.Feedback{Comment: "older"})
	p.skip(5 * day)
	p.rate(id, scores.Feedback{Value: 2.0, Comment: "newer"})
	p.skipped.Add(int64(3 * day))
	comments := func() []string {
		return []string{p.history(id)[0].Comment, p.history(id)[1].Comment, p.sessionHistory("s")[0].Comment}
	}
	want := []string{dialect.MarkerExpired, "newer", dialect.MarkerExpired}
	assert.Equal(t, want, comments(), "before any sweep")
	p.skip(0)
	assert.Equal(t, want, comments())
	assert.Empty(t, p.recordsHolding("older"))
	assert.Equal(t, lines{id: "2"}, p.listed())
}

func aMalformedSheet(t *testing.T, engine store.Engine) {
	p, broken := start(t, engine, Config{}), turnID(1)
	p.rate(broken, scores.Feedback{Comment: "doomed"})
	p.rate(turnID(2), scores.Feedback{Value: "good"})
	var batch store.Batch
	batch.Put([]byte(p.recordsHolding("score sheet\x00t" + string(broken[:]))[0]), []byte("{"))
	require.NoError(t, engine.Write(t.Context(), &batch))
	p.send(broken, "s")
	p.send(turnID(2), "t")
	_, err := p.queries().Outline(t.Context(), broken.String())
	require.ErrorIs(t, err, records.ErrMalformed)
	p.erase("s")
	assert.Equal(t, lines{turnID(2): "good"}, p.listed())
	assert.Empty(t, p.recordsHolding("doomed"))
}

func TestBadFeedbackNamesItsFault(t *testing.T) {
	p, id := start(t, enginetest.Badger(t), Config{}), turnID(1)
	for want, f := range map[string]scores.Feedback{
		"value must be a number, a label or a boolean":     {},
		"spanId must be 16 hex digits":                     {Value: true, SpanID: "x"},
		"author/kind must be person, program or evaluator": {Value: true, Author: dialect.Author{Kind: dialect.AuthorKey, Name: "owner"}},
		"author/name must not be empty":                    {Value: true, Author: dialect.Author{Kind: dialect.AuthorPerson}},
	} {
		assert.EqualError(t, p.Scores.ScoreTurn(t.Context(), p.by, id.String(), f), want)
	}

	many := make([]dialect.Authored, limits.ScoresPerSubject+2)
	for i := range many {
		many[i] = dialect.Authored{Turn: id, At: int64(i), Evaluation: dialect.Evaluation{Explanation: "doomed"}}
	}
	assert.Equal(t, 2, p.ingest(otlp.Logs, dialect.AuthoredRequest(many...)).Count)
	assert.ErrorContains(t, p.Scores.ScoreTurn(t.Context(), p.by, id.String(), scores.Feedback{Value: true}), "one too many")
	p.send(id, "s")
	p.erase("s")
	assert.Empty(t, p.recordsHolding("score"))
}
