package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/tracing"
)

// reads replies to a reader's prompt with a reading, and to any other with an answer.
func reads(reading, answer string) model {
	return func(_ context.Context, request backend.Request) (backend.Reply, error) {
		if system, _ := backend.Prompt(request.Spec); system == intent.ReaderPrompt {
			return said(reading)
		}
		return said(answer)
	}
}

// Each line of the file is a task, its reading, a right answer, and a wrong one with the check that must catch it.
func TestTasksInAnyLanguageGetTheirChecks(t *testing.T) {
	lines, err := os.ReadFile("testdata/languages.jsonl")
	require.NoError(t, err)
	r, languages := newRig(t), map[string]int{}
	for line := range strings.Lines(string(lines)) {
		var c struct {
			Language, Task, Right, Wrong, Check string
			Reading                             json.RawMessage
		}
		require.NoError(t, json.Unmarshal([]byte(line), &c))
		languages[c.Language]++
		config := Config{Backends: []*backend.Backend{newModel(t, "cheap", 1, reads("```json\n"+string(c.Reading)+"\n```", c.Wrong)), newModel(t, "dear", 10, reads("", c.Right))}}
		if c.Language == "en" {
			config.Readers = []string{"cheap"}
		}
		e := r.open(config)
		record := r.run(e, c.Task, task.Options{Preferences: task.Preferences{Providers: []string{"cheap"}}})
		if assert.Equal(t, []string{"cheap read", "cheap rejected", "dear answered"}, story(record), "%s: %+v", c.Task, record.Attempts) {
			failed, _ := record.Attempts[1].Checks.Failure()
			assert.Equal(t, []string{gjson.GetBytes(c.Reading, "capability").Str, c.Check}, []string{record.Capability, failed.Name}, c.Task)
			assert.Equal(t, "dear", record.Result().Backend)
		}
		require.NoError(t, e.Close(t.Context()))
	}
	assert.Equal(t, map[string]int{"de": 10, "en": 10, "es": 10, "fr": 10, "ja": 10, "ru": 10}, languages)
}

func TestWhenATaskIsRead(t *testing.T) {
	const spanish, reading = "Clasifica como rojo o verde: la hierba del jardín", `{"capability":"classify","labels":["rojo","verde"],"plain":true}`
	for name, c := range map[string]struct {
		readers           []string
		task, reading     string
		options           task.Options
		story, capability string
	}{
		"by the cheapest model":          {story: "cheap read, cheap answered", capability: "classify"},
		"by the one that is named":       {readers: []string{"own"}, story: "own read, cheap answered", capability: "classify"},
		"by none":                        {readers: []string{NoReader}, story: "cheap answered", capability: "general"},
		"not where the rules can":        {readers: []string{"cheap"}, task: "Classify as rojo or verde: grass", story: "cheap answered", capability: "classify"},
		"nor their wider English":        {task: "grab the emails: verde", story: "cheap answered", capability: "extract"},
		"nor the gist":                   {task: "give me the gist: verde y verde", story: "cheap answered", capability: "summarize"},
		"English only if one is named":   {task: question, story: "cheap answered", capability: "general"},
		"in private by a private one":    {options: task.Options{KeepPrivate: true}, story: "own read, own answered", capability: "classify"},
		"and never by another":           {readers: []string{"cheap"}, options: task.Options{KeepPrivate: true}, story: "own answered", capability: "general"},
		"within the constraints":         {options: task.Options{Exclude: []string{"cheap"}}, story: "own read, own answered", capability: "classify"},
		"not if the work would go short": {options: task.Options{Budget: task.Budget{PerTask: task.USD(0.002)}}, story: "cheap answered", capability: "general"},
		"under the caller's capability":  {options: task.Options{Capability: "classify"}, reading: `{"capability":"search","labels":["rojo","verde"]}`, story: "cheap read, cheap answered", capability: "classify"},
		"a reply that is no reading":     {reading: "verde", story: "cheap rejected, cheap answered", capability: "general"},
		"a search with no searcher":      {reading: `{"capability":"search"}`, story: "cheap read, cheap answered", capability: "general"},
	} {
		t.Run(name, func(t *testing.T) {
			r, reader := newRig(t), reads(cmp.Or(c.reading, reading), "verde")
			cheap, own := newModel(t, "cheap", 1, reader), newModel(t, "own", 2, reader)
			own.Private, own.Capabilities, cheap.Capabilities = true, intent.Capabilities[1:], intent.Capabilities[1:]
			e := r.open(Config{Backends: []*backend.Backend{cheap, own}, Readers: c.readers})
			record := r.run(e, cmp.Or(c.task, spanish), c.options)
			assert.Equal(t, []string{c.story, c.capability}, []string{strings.Join(story(record), ", "), record.Capability})
			assert.Equal(t, "verde", record.Result().Answer)
			assert.False(t, record.FallbackUsed())
			r.requireAgreed(e, record)
		})
	}

	t.Run("when a decision is executed", func(t *testing.T) {
		r := newRig(t)
		e := r.open(Config{Backends: []*backend.Backend{newModel(t, "cheap", 1, reads(reading, "plátano"))}})
		caller := Caller{Instance: auth.DefaultInstance, Turn: tracing.NewTurn()}
		decided, err := e.Decide(t.Context(), Question{Caller: caller, Text: spanish, Options: task.Options{Mode: task.Cheapest, Budget: e.Budget}})
		require.NoError(t, err)
		ticket, err := e.Execute(t.Context(), caller, Reference{decided.ID, decided.Token}, "")
		require.NoError(t, err)
		assert.Equal(t, []string{"cheap read", "cheap rejected"}, story(r.wait(e, ticket)))
	})
}
