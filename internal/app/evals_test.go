package app

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/deletion"
	"github.com/lenscol/lenscol/internal/evals"
	"github.com/lenscol/lenscol/internal/evals/check"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/experiment"
	"github.com/lenscol/lenscol/internal/ingest/mask"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
	"github.com/lenscol/lenscol/router/llm"
)

func TestItemsOutliveRetentionButNotErasure(t *testing.T) {
	enginetest.Run(t, map[string]enginetest.Test{"masked": func(t *testing.T, engine store.Engine) {
		p := start(t, engine, Config{Retention: archive.Retention{Turns: day}, Masking: mask.Config{Rules: []string{"email"}}})
		ctx, instance := t.Context(), p.by.Instance
		for n, name := range []string{"ada", "bo", "cy"} {
			p.ingest(otlp.Traces, dialect.RootsRequest([]dialect.Root{{
				Turn: turnID(n), Span: otlp.SpanID{1}, Agent: "shop", Start: time.Now(), End: time.Now(), Labels: map[string]string{"session.id": name, "user.id": name + "@shop.test"},
				Input: []dialect.Message{llm.Text(dialect.RoleUser, "I am "+name)},
			}}))
		}
		must(p.Evals.KeepTurns(ctx, instance, "set", evals.Keep{}))
		spec := experiment.Spec{Name: "run", Dataset: "set", Agent: "mine", Checks: []check.Spec{{Kind: "equals", Value: "help@shop.test"}}}
		for _, try := range must(p.Evals.Experiments.Pending(ctx, instance, must(p.Evals.Experiments.Begin(ctx, instance, experiment.Request{Spec: spec})))) {
			must(p.Evals.Experiments.Record(ctx, instance, "run", []experiment.Answer{{ItemID: try.Item.ID, Output: "help@shop.test", Started: time.Now(), Ended: time.Now()}}))
		}
		report := func() *experiment.Report {
			return must(p.Evals.Experiments.Report(ctx, instance, experiment.ReportRequest{Name: "run", Limit: 10}))
		}
		require.Equal(t, 1.0, report().Measures[0].Run.Mean, "checks see an answer before it is masked")
		require.Equal(t, dialect.MarkerMasked, report().Items[0].Run.Output)

		p.skip(2 * day)
		require.Empty(t, must(p.queries().Search(ctx, query.Search{Filter: query.Filter{WithExperiments: true}})).Items)
		require.Equal(t, 3, report().ItemCount)

		must(deletion.In(p.Deletion, instance).Erase(ctx, deletion.Owner{Kind: deletion.User, ID: "Ada@shop.test"}))
		must(deletion.In(p.Deletion, instance).Erase(ctx, deletion.Owner{Kind: deletion.Session, ID: "bo"}))
		left := must(p.Evals.Datasets.Items(ctx, instance, "set", dataset.Read{Version: 1})).Items
		require.Len(t, left, 1)
		require.Equal(t, "I am cy", dataset.Text(left[0].Input))
		require.Equal(t, 1, report().ItemCount)
		require.Empty(t, p.recordsHolding("I am ada"))
	}})
}
