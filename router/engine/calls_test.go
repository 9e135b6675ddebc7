package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/modelcall"
	"github.com/lenscol/lenscol/router/routertest"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/tracing"
)

func TestGoCallersShareTheBackendsAndTheBudget(t *testing.T) {
	t.Setenv("PROVIDER_KEY", routertest.ProviderKey)
	r, provider := newRig(t), routertest.NewProvider(t, routertest.Weather)
	var backends []*backend.Backend
	for _, kind := range []string{"openai", "anthropic"} {
		b, err := backend.Open(backend.Config{
			ID: kind, Type: kind, Model: "m", URL: provider.URL, APIKeyEnv: "PROVIDER_KEY",
			Price: &backend.PriceConfig{Input: new(2.0), CacheRead: new(1.0), Output: new(10.0)},
		}, nil)
		require.NoError(t, err)
		backends = append(backends, b)
	}
	e := r.open(Config{Backends: backends})
	account := budget.NewAccount("experiment", "the experiment")
	caller := modelcall.Caller{Origin: tracing.Origin{Instance: auth.DefaultInstance, Agent: "test"}, Accounts: []budget.Account{account}}
	var cost task.Money
	for _, b := range backends {
		prompt := llm.Prompt{Model: b.ID, Messages: []dialect.Message{llm.Text(dialect.RoleUser, "Weather?")}, Tools: []llm.Tool{{Name: "get_weather"}}}
		asked, err := e.Calls.Ask(t.Context(), caller, prompt, nil)
		require.NoError(t, err)
		require.Equal(t, llm.CallsTools, asked.Ending())
		results := dialect.Message{Role: dialect.RoleTool}
		for _, call := range asked.Parts[1:] {
			results.Parts = append(results.Parts, dialect.Part{Type: dialect.PartToolResult, ID: call.ID, Text: "sun"})
		}
		prompt.Messages = append(prompt.Messages, asked.Message(), results)
		var streamed string
		told, err := e.Calls.Ask(t.Context(), caller, prompt, func(reply *llm.Reply) { streamed = reply.Text() })
		require.NoError(t, err)
		assert.Equal(t, []string{"The weather: sun; sun", "The weather: sun; sun", b.ID}, []string{told.Text(), streamed, told.Backend})
		cost += asked.Cost + told.Cost
	}
	totals, err := budget.Read(t.Context(), r.db, auth.DefaultInstance, account.ID, time.Now(), budget.Month)
	require.NoError(t, err)
	assert.Equal(t, []task.Money{cost, cost}, []task.Money{task.USD(provider.Bill().USD()), totals[0].Spent})

	// Where the day's total cannot be read, nothing is called.
	var damage store.Batch
	damage.Put(store.SpaceOf(auth.DefaultInstance).Key(store.TableRouter, []byte("d"+time.Now().UTC().Format(time.DateOnly))), []byte("damaged"))
	require.NoError(t, r.store.Write(t.Context(), &damage))
	_, err = e.Calls.Ask(t.Context(), caller, llm.Prompt{Model: "auto", Messages: []dialect.Message{llm.Text(dialect.RoleUser, "Hello")}}, nil)
	assert.ErrorIs(t, err, records.ErrMalformed)
	_, err = e.Submit(Request{Caller: Caller{Instance: auth.DefaultInstance, Turn: tracing.NewTurn()}, Text: classify, Options: task.Options{Mode: task.Cheapest, Budget: e.Budget}})
	assert.ErrorIs(t, err, records.ErrMalformed)
	assert.Len(t, provider.Received(), 4)
}
