package prompts_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/prompts"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
)

const instance, ada = "default", "ada@example.com"

type fixture struct {
	*testing.T
	*prompts.Keeper
	engine store.Engine
}

func text(name, text string, labels ...string) prompts.Draft {
	return prompts.Draft{Name: name, Template: prompts.Template{Text: text}, Labels: labels}
}

func (f fixture) save(d prompts.Draft) *prompts.Version {
	f.Helper()
	v, err := f.Save(instance, ada, d)
	require.NoError(f, err)
	return v
}

func (f fixture) refuses(d prompts.Draft, kind error, words string) {
	f.Helper()
	_, err := f.Save(instance, ada, d)
	require.ErrorIs(f, err, kind)
	require.ErrorContains(f, err, words)
}

func (f fixture) resolve(ref string) *prompts.Version {
	f.Helper()
	v, err := f.Resolve(f.Context(), instance, prompts.ParseRef(ref))
	require.NoError(f, err)
	return v
}

func TestPrompts(t *testing.T) {
	tests := map[string]enginetest.Test{}
	for name, test := range map[string]func(fixture){
		"versions and labels": versionsAndLabels, "rolling back": rollingBack, "copies": copies, "includes": includes,
		"bad drafts": badDrafts, "deletion": deletion, "erasure": erasure, "processes": processes,
	} {
		tests[name] = func(t *testing.T, engine store.Engine) {
			test(fixture{t, &prompts.Keeper{Records: records.New(engine)}, engine})
		}
	}
	enginetest.Run(t, tests)
}

func versionsAndLabels(f fixture) {
	chat := prompts.Template{Config: jsontext.Value(`{"temperature":0.10,"seed":12345678901234567890}`), Messages: []prompts.Message{
		{Role: "system", Content: "Help {{ user }} with {{topic}}, {{user}}."}, {Placeholder: "history"}, {Role: "user"},
	}}
	first := f.save(prompts.Draft{Name: "shop/help", Template: chat, Tags: []string{"b", "a", "b"}, CommitMessage: "first"})
	assert.Equal(f, first, f.resolve("shop/help"), "with no production label, the latest")
	chat.Type = prompts.Chat
	assert.Equal(f, chat, first.Template)
	assert.Equal(f, []string{"user", "topic"}, first.Variables)
	assert.Equal(f, ada, first.Author)

	f.save(prompts.Draft{Name: "shop/help", Template: chat, Labels: []string{"production", "latest"}})
	third := f.save(prompts.Draft{Name: "shop/help", Template: chat})
	assert.Equal(f, []string{"b", "a"}, third.Tags)
	assert.Equal(f, []string{"latest"}, third.Labels)
	assert.Equal(f, 2, f.resolve("shop/help").Version)
	assert.Empty(f, f.resolve("shop/help@1").Labels)

	require.NoError(f, f.SetTags(instance, "shop/help", nil))
	assert.Empty(f, f.resolve("shop/help@latest").Tags)
	page, err := f.Versions(f.Context(), instance, "shop/help", 3, 1)
	require.NoError(f, err)
	require.Len(f, page, 1)
	assert.Equal(f, []string{"production"}, page[0].Labels)

	for _, ref := range []string{"shop", "shop/help@4", "shop/help@staging"} {
		_, err := f.Get(f.Context(), instance, prompts.ParseRef(ref))
		assert.ErrorIs(f, err, refusal.ErrNotFound, ref)
	}
	others, err := f.List(f.Context(), "other")
	require.NoError(f, err)
	assert.Empty(f, others)

	for _, name := range []string{"me@home", strings.Repeat("𝒳", limits.PromptNameChars)} {
		f.save(text(name, "x"))
		assert.Equal(f, name, f.resolve(prompts.Ref{Name: name}.String()).Name)
	}
}

func rollingBack(f fixture) {
	for range 4 {
		f.save(text("p", "x", "production"))
	}
	back := func() int {
		v, err := f.RollBack(instance, ada, "p", "production")
		if err != nil {
			require.ErrorIs(f, err, refusal.ErrConflict)
			return 0
		}
		return v.Version
	}
	require.NoError(f, f.Delete(instance, ada, prompts.At("p", "2")))
	assert.Equal(f, 3, back())
	_, err := f.Label(instance, ada, prompts.At("p", "latest"), "production")
	require.NoError(f, err)
	require.NoError(f, f.Unlabel(instance, ada, "p", "production"))
	assert.Equal(f, []int{4, 3, 1, 0}, []int{back(), back(), back(), back()})
	assert.ErrorIs(f, f.Unlabel(instance, ada, "p", "latest"), refusal.ErrInvalid)
}

func copies(f fixture) {
	day := time.Date(2025, 3, 4, 0, 0, 0, 0, time.UTC)
	seventh := text("p", "@@@langfusePrompt:name=later|version=2@@@", "production")
	seventh.Version, seventh.Created, seventh.Author = 7, day, "API"
	third := text("p", "three", "latest")
	third.Version, third.Created = 3, day.Add(-time.Hour)
	for range 2 {
		f.save(seventh)
		f.save(third)
	}
	p, err := f.Prompt(f.Context(), instance, "p")
	require.NoError(f, err)
	assert.Equal(f, []int{3, 7}, p.Versions)
	assert.Equal(f, map[string]int{"latest": 7, "production": 7}, p.Labels)
	assert.Equal(f, day, p.Updated)

	f.save(text("later", "one"))
	f.save(text("later", "two"))
	v := f.resolve("p")
	assert.Equal(f, []any{"two", "API", day}, []any{v.Text, v.Author, v.Created})
	third.Text = "another"
	f.refuses(third, refusal.ErrConflict, "never changes")
	assert.Equal(f, 8, f.save(text("p", "x")).Version)

	third.Text, third.Labels = "three", []string{"production"}
	f.save(third)
	assert.Equal(f, 3, f.resolve("p").Version, "a label follows its source")
	f.save(text("p", "shipped here", "production"))
	f.save(third)
	assert.Equal(f, 9, f.resolve("p").Version, "until it is moved here")
}

func includes(f fixture) {
	of := func(name string) string { return "@@@langfusePrompt:name=" + name + "|label=production@@@" }
	f.refuses(text("outer", of("a/tone")), refusal.ErrInvalid, `there is no prompt named "a/tone"`)
	f.save(text("a/tone", "Be $1 {{mood}}.", "production"))
	f.save(text("middle", of("a/tone")+" "+of("a/tone"), "production"))
	f.save(prompts.Draft{Name: "outer", Template: prompts.Template{Messages: []prompts.Message{{Role: "system", Content: "<" + of("middle") + ">"}}}})
	v := f.resolve("outer")
	assert.Equal(f, "<Be $1 {{mood}}. Be $1 {{mood}}.>", v.Messages[0].Content)
	assert.Equal(f, []string{"mood"}, v.Variables)
	assert.Equal(f, "[{outer@1 middle@1} {middle@1 a/tone@1}]", fmt.Sprint(v.Includes))

	f.refuses(text("a/tone", of("middle")), refusal.ErrInvalid, "include itself")
	f.refuses(text("x", "@@@langfusePrompt:name=outer|version=1@@@"), refusal.ErrInvalid, "only a text prompt")
	assert.ErrorIs(f, f.Unlabel(instance, ada, "a/tone", "production"), refusal.ErrConflict)
	assert.ErrorContains(f, f.Delete(instance, ada, prompts.Ref{Name: "middle"}), "outer@1 includes middle@production")
	for _, name := range []string{"outer", "middle", "a/tone"} {
		require.NoError(f, f.Delete(instance, ada, prompts.Ref{Name: name}))
	}

	f.save(text("largest", strings.Repeat("\"", limits.PromptBytes)))
	f.save(text("large", strings.Repeat("x", 100_000), "production"))
	f.refuses(text("larger", strings.Repeat(of("large"), 50)), refusal.ErrInvalid, "at most")
}

func badDrafts(f fixture) {
	f.save(text("p", "x"))
	for words, d := range map[string]prompts.Draft{
		"needs a name":    text(" ", "x"),
		"one line":        text("a\nb", "x"),
		"a label has":     text("p", "x", "Production"),
		"is a text":       {Name: "p", Template: prompts.Template{Type: prompts.Chat}},
		"message 1 needs": {Name: "q", Template: prompts.Template{Messages: []prompts.Message{{Content: "x"}}}},
		"are JSON":        {Name: "q", Template: prompts.Template{Config: jsontext.Value("{")}},
		"only a copy":     {Name: "q", Author: "someone else"},
	} {
		f.refuses(d, refusal.ErrInvalid, words)
	}
	assert.Equal(f, 2, f.save(text("p", "x")).Version, "a refusal stores nothing")
}

func deletion(f fixture) {
	require.NoError(f, records.Each(make([]int, 120), func(int) error {
		_, err := f.Save(instance, ada, text("p", "x"))
		return err
	}))
	require.NoError(f, f.Delete(instance, ada, prompts.At("p", "latest")))
	assert.Equal(f, 119, f.resolve("p").Version)
	require.NoError(f, f.Delete(instance, ada, prompts.Ref{Name: "p"}))
	all, err := f.List(f.Context(), instance)
	require.NoError(f, err)
	assert.Empty(f, all)
	assert.Equal(f, 121, f.save(prompts.Draft{Name: "p", Template: prompts.Template{Type: prompts.Chat}}).Version, "old turns name the old numbers")
}

func erasure(f fixture) {
	d := text("p", "Hello, Kim", "production")
	d.Source = dataset.Source{TurnID: "t", SessionID: "s", UserID: "Kim"}
	f.refuses(d, refusal.ErrConflict, "holds text from a turn")
	d.Labels = nil
	f.save(d)
	f.save(d)
	_, err := f.Keep(instance, prompts.At("p", "1"))
	require.NoError(f, err)
	_, err = f.Label(instance, ada, prompts.At("p", "1"), "production")
	require.NoError(f, err)

	require.NoError(f, f.Erase(f.Context(), instance, []dataset.Owner{dataset.OfUser("someone else")}))
	assert.Equal(f, 2, f.resolve("p@latest").Version)
	require.NoError(f, f.Erase(f.Context(), instance, []dataset.Owner{dataset.OfUser("kim")}))
	assert.Equal(f, []string{"latest", "production"}, f.resolve("p").Labels)
	assert.Zero(f, f.resolve("p").Source)
}

func processes(f fixture) {
	var group sync.WaitGroup
	for range 3 {
		keeper := &prompts.Keeper{Records: records.New(enginetest.Shared{Engine: f.engine})}
		group.Go(func() {
			for range 5 {
				_, err := keeper.Save(instance, ada, text("p", "x", "production"))
				assert.NoError(f, err)
			}
		})
	}
	group.Wait()
	all, err := f.Versions(f.Context(), instance, "p", 0, 0)
	require.NoError(f, err)
	assert.Len(f, all, 15)
	assert.Equal(f, 15, f.resolve("p").Version)
}

func TestSettingsReplaceOnlyTheirOwnMembers(t *testing.T) {
	config := jsontext.Value(`{"model":"a","temperature":1,"maxTokens":5,"top_p":0.90,"response_format":{"type":"json_object"}}`)
	settings := prompts.SettingsIn(config)
	settings.Model, settings.Temperature, settings.MaxTokens = "b", nil, settings.MaxTokens+1
	changed, err := settings.Over(config)
	require.NoError(t, err)
	assert.Equal(t, `{"maxTokens":6,"model":"b","response_format":{"type":"json_object"},"top_p":0.90}`, string(changed))
}
