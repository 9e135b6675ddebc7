package turn_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/ingest/otlpjson"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/archive/directory"
)

const casesDir = "../../../testdata/cases"

type expectedTurn struct {
	TraceID                    string
	SessionID, AgentID, UserID *string
	Outcome                    json.RawMessage
	SpanCount                  *int
	Tokens                     *struct{ Input, Output int64 }
	Contains                   map[dialect.Kind][]string
}

// details is what the Lens turn does not show.
type details struct {
	CacheRead, CacheWrite, Reasoning int64
	Calls                            map[string]int
}

func detailsOf(got *turn.Turn) details {
	calls := map[string]int{}
	for _, use := range got.Models {
		calls[use.Model] += use.Calls
	}
	for _, use := range got.Tools {
		calls[use.Name] += use.Calls
	}
	return details{got.Tokens.CacheRead, got.Tokens.CacheWrite, got.Tokens.Reasoning, calls}
}

// counts are over all of a case's turns.
type counts struct{ ModelCalls, FailedCalls, FirstTokens, ToolCalls, FailedTools, Retrievals int }

func countsOf(turns map[string]*turn.Turn) (c counts) {
	for _, got := range turns {
		c.ModelCalls, c.ToolCalls, c.Retrievals = c.ModelCalls+callsOf(got.Summary), c.ToolCalls+len(got.ToolCalls), c.Retrievals+len(got.Retrievals)
		for _, call := range got.Timings {
			if call.Failed {
				c.FailedCalls++
			}
			if call.FirstToken > 0 {
				c.FirstTokens++
			}
		}
		for _, use := range got.Tools {
			c.FailedTools += use.Errors
		}
	}
	return c
}

type expectedSession struct {
	SessionID, FirstPrompt, LastResponse string
	TurnCount                            *int
}

func TestCases(t *testing.T) {
	files, err := filepath.Glob(casesDir + "/*/expected.json")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			var want struct {
				Turns    []expectedTurn
				Sessions []expectedSession
				Details  map[string]details
				Counts   *counts
			}
			require.NoError(t, json.Unmarshal(text, &want))
			turns := readCase(t, filepath.Dir(file))
			for _, expected := range want.Turns {
				require.Contains(t, turns, expected.TraceID)
				checkTurn(t, expected, turns[expected.TraceID])
			}
			for id, expected := range want.Details {
				require.Contains(t, turns, id)
				assert.Equal(t, expected, detailsOf(turns[id]))
			}
			equalIfGiven(t, want.Counts, countsOf(turns), "counts")
			for _, expected := range want.Sessions {
				checkSession(t, expected, slices.Collect(maps.Values(turns)))
			}
		})
	}
}

func readRequest(t testing.TB, file string) (otlp.Signal, []byte) {
	request, err := os.ReadFile(file)
	require.NoError(t, err)
	signal := otlp.Traces
	if strings.Contains(filepath.Base(file), ".logs.") {
		signal = otlp.Logs
	}
	if strings.HasSuffix(file, ".json") {
		request, _, err = otlpjson.ToProto(nil, signal, request)
		require.NoError(t, err)
	}
	return signal, request
}

// readCase returns a case's turns by id.
func readCase(t *testing.T, dir string) map[string]*turn.Turn {
	files, err := filepath.Glob(dir + "/[0-9]*")
	require.NoError(t, err)
	groups := map[otlp.TraceID][]*stored{}
	for _, file := range files {
		for _, r := range parse(readRequest(t, file)) {
			if id, belongs := dialect.TurnOf(r.Record); belongs && r.Fault == "" {
				if r.Signal == otlp.Logs {
					r.id = spanID(len(groups[id]) + 1)
				}
				groups[id] = append(groups[id], r)
			}
		}
	}
	turns, records := map[string]*turn.Turn{}, map[otlp.TraceID][]*stored{}
	var sightings []turn.Sighting
	for id, group := range groups {
		for id, own := range split(id, group) {
			turns[id.String()], records[id] = assembleRecords(t, id, own), own
			var tally turn.Tally
			for _, r := range own {
				r.addTo(&tally)
			}
			sightings = append(sightings, tally.Sightings(id)...)
		}
	}
	for _, s := range slices.CompactFunc(slices.Clone(sightings), func(a, b turn.Sighting) bool { return a.Turn == b.Turn }) {
		turns[s.Turn.String()], err = turn.Assemble(s.Turn, asStored(records[s.Turn]), sightings...)
		require.NoError(t, err)
	}
	return turns
}

func split(id otlp.TraceID, group []*stored) map[otlp.TraceID][]*stored {
	if !dialect.IsStream(id) {
		return map[otlp.TraceID][]*stored{id: group}
	}
	var windows directory.Windows
	for _, r := range group {
		window := windows.Cover(id, r.Start)
		if facts := dialect.Extract(r.Record); facts.OpensTurn() && window.Prompt == directory.NoPrompt {
			window.Prompt = r.Start
		} else if facts.OpensTurn() && window.Prompt != r.Start {
			windows.Split(window, r.Start)
		}
	}
	turns := map[otlp.TraceID][]*stored{}
	for _, r := range group {
		id := windows.Find(r.Start).Turn()
		turns[id] = append(turns[id], r)
	}
	return turns
}

func equalIfGiven[T any](t *testing.T, want *T, got T, name string) {
	t.Helper()
	if want != nil {
		assert.Equal(t, *want, got, name)
	}
}

func checkTurn(t *testing.T, want expectedTurn, got *turn.Turn) {
	equalIfGiven(t, want.SessionID, got.Session, "session")
	equalIfGiven(t, want.AgentID, got.Agent, "agent")
	equalIfGiven(t, want.UserID, got.User, "user")
	equalIfGiven(t, want.SpanCount, got.Summary.Spans, "spans in the summary")
	equalIfGiven(t, want.SpanCount, len(walk(got)), "spans in the tree")
	equalIfGiven(t, want.Tokens, struct{ Input, Output int64 }{got.Tokens.Input, got.Tokens.Output}, "tokens")
	if want.Outcome != nil {
		names := []string{`null`, `"COMPLETED"`, `"FAILED"`, `"ABANDONED"`, `"REFUSED"`, `"TIMEOUT"`}
		assert.Equal(t, string(want.Outcome), names[got.Outcome])
	}
	bodies := readBodies(t, got)
	for kind, texts := range want.Contains {
		for _, text := range texts {
			assert.True(t, slices.ContainsFunc(bodies[kind], func(body string) bool { return strings.Contains(body, text) }), "no %s holds %q", kind, text)
		}
	}
}

// walk returns the spans that can be reached from the top level.
func walk(t *turn.Turn) []*turn.Span {
	spans := slices.Clone(t.Top)
	for i := 0; i < len(spans); i++ {
		spans = append(spans, spans[i].Children...)
	}
	return spans
}

// readBodies fetches each body by its hash, which Turn.Body verifies.
func readBodies(t testing.TB, got *turn.Turn) map[dialect.Kind][]string {
	var refs []turn.Ref
	for _, s := range got.Spans {
		refs = append(refs, s.Refs...)
	}
	for _, r := range got.Retrievals {
		for _, c := range r.Candidates {
			refs = append(refs, c.Content, c.Snapshot, c.EntryKey)
		}
	}
	bodies := map[dialect.Kind][]string{}
	for _, ref := range refs {
		if ref.Hash != "" {
			body, err := got.Body(ref.Hash)
			require.NoError(t, err)
			require.Equal(t, ref.Availability, body.Availability())
			bodies[ref.Kind] = append(bodies[ref.Kind], body.Text)
		}
	}
	return bodies
}

func checkSession(t *testing.T, want expectedSession, turns []*turn.Turn) {
	turns = slices.DeleteFunc(turns, func(other *turn.Turn) bool { return other.Session != want.SessionID })
	slices.SortFunc(turns, func(a, b *turn.Turn) int { return cmp.Compare(a.Start, b.Start) })
	equalIfGiven(t, want.TurnCount, len(turns), "turns")
	var first, last conversation.Text
	for _, got := range turns {
		if got.HasPrompt && first.Text == "" {
			first = previews(t, got)[0]
		}
		if got.HasResponse {
			last = previews(t, got)[1]
		}
	}
	for text, preview := range map[string]conversation.Text{want.FirstPrompt: first, want.LastResponse: last} {
		assert.Contains(t, preview.Text, text)
		assert.NotContains(t, preview.Text, `{"`, "a preview is plain text")
	}
}

// FuzzRecords reads whatever parses as a request in every way that the product does.
func FuzzRecords(f *testing.F) {
	files, err := filepath.Glob(casesDir + "/*/001.*")
	require.NoError(f, err)
	for _, file := range files {
		if signal, request := readRequest(f, file); len(request) < 16<<10 {
			f.Add(signal == otlp.Logs, request)
		}
	}
	f.Fuzz(func(t *testing.T, isLogs bool, request []byte) {
		signal := otlp.Traces
		if isLogs {
			signal = otlp.Logs
		}
		if _, err := new(otlp.Parser).Request(signal, request); err != nil {
			return
		}
		all := slices.DeleteFunc(parse(signal, request), func(r *stored) bool { return r.Fault != "" })
		got, err := turn.Assemble(traceID, asStored(all))
		require.NoError(t, err)
		require.Len(t, walk(got), got.Summary.Spans)
		require.LessOrEqual(t, got.Tokens.CacheRead+got.Tokens.CacheWrite, got.Tokens.Input)
		require.LessOrEqual(t, got.Tokens.Reasoning, got.Tokens.Output)
		readBodies(t, got)
		for _, s := range got.Spans {
			content, err := s.Open()
			require.NoError(t, err)
			content.Tools()
			require.True(t, json.Valid(dialect.AppendMessages(nil, append(content.Prompt(), content.Completion()...))))
		}
		previews(t, got)
		transcript, err := conversation.Read(got)
		require.NoError(t, err)
		_, err = transcript.Messages(func(yield func(*conversation.Transcript, error) bool) { yield(transcript, nil) })
		require.NoError(t, err)
	})
}
