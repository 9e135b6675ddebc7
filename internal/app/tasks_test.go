package app

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/scores"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger"
	"github.com/lenscol/lenscol/internal/storage/store/badger/badgertest"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
	"github.com/lenscol/lenscol/router/ledger"
	"github.com/lenscol/lenscol/router/task"
)

// No process in these tests runs a router.
func TestTasks(t *testing.T) {
	enginetest.Run(t, map[string]enginetest.Test{
		"erasure reaches them by session and by turn": erasureReachesTasks,
		"retention takes their content, and then all": retentionReachesTasks,
		"a decision goes when its own time is up":     decisionsExpire,
	})
}

func (p *process) ledger() *ledger.Ledger { return ledger.New(p.Records, p.runner) }

// saveTask stores a task as a router does. It has joined its turn if there is a parent.
func (p *process) saveTask(text string, state task.State, turn otlp.TraceID, parent string) *task.Record {
	r := &task.Record{
		ID: task.NewID(p.now()), Instance: p.by.Instance, Text: text, State: state, CreatedAt: p.now(),
		Turn: task.Turn{TraceID: turn.String(), Parent: parent}, Idempotency: []byte(text),
	}
	require.NoError(p.t, p.ledger().Save(ledger.Update{Record: r, New: true}))
	return r
}

// textOf returns a task's text, or "" if it has gone.
func (p *process) textOf(r *task.Record) string {
	stored, err := p.ledger().Task(p.t.Context(), r.Instance, r.ID)
	if errors.Is(err, ledger.ErrNotFound) {
		return ""
	}
	return must(stored, err).Text
}

func erasureReachesTasks(t *testing.T, engine store.Engine) {
	p := start(t, engine, Config{})
	running := p.saveTask("doomed, running", task.Running, turnID(1), "")
	p.saveTask("doomed, joined", task.Succeeded, turnID(2), "0100000000000000")
	spared := p.saveTask("spared", task.Succeeded, turnID(3), "0100000000000000")
	p.send(turnID(2), "caller")
	p.send(turnID(3), "another")
	p.rate(turnID(1), scores.Feedback{Comment: "doomed"})

	p.in("other").erase(running.ID.String())
	require.Equal(t, "doomed, running", p.textOf(running))
	p.erase(running.ID.String())
	p.erase("caller")
	assert.Empty(t, p.recordsHolding("doomed"))
	assert.Equal(t, "spared", p.textOf(spared))
	assert.ErrorIs(t, p.ledger().Save(ledger.Update{Record: running}), ledger.ErrLost)
	p.send(turnID(1), "renamed on its way")
	assert.Equal(t, lines{turnID(3): ""}, p.listed(), "the running task's turn is dropped when it comes")
}

func retentionReachesTasks(t *testing.T, engine store.Engine) {
	p := start(t, engine, Config{Retention: archive.Retention{Turns: 30 * day, Content: 7 * day}})
	ended, open := p.saveTask("ended", task.Succeeded, turnID(1), ""), p.saveTask("open", task.Running, turnID(2), "")
	texts := func() []string { return []string{p.textOf(ended), p.textOf(open)} }
	p.skip(6 * day)
	require.Equal(t, []string{"ended", "open"}, texts())
	p.skip(2 * day)
	require.Equal(t, []string{dialect.MarkerExpired, "open"}, texts())
	open.State = task.Failed
	require.NoError(t, p.ledger().Save(ledger.Update{Record: open}))
	p.skip(0)
	require.Equal(t, []string{dialect.MarkerExpired, dialect.MarkerExpired}, texts())
	p.skip(23 * day)
	require.Equal(t, []string{"", ""}, texts())
	assert.Empty(t, p.recordsHolding("ended"))
}

func decisionsExpire(t *testing.T, engine store.Engine) {
	p := start(t, engine, Config{})
	for text, life := range map[string]time.Duration{"brief": time.Hour, "lasting": day} {
		made := p.now().Add(time.Duration(life.Hours()) * time.Millisecond)
		require.NoError(t, p.ledger().SaveDecision(&task.Decision{ID: task.NewID(made), Instance: p.by.Instance, Text: text, ExpiresAt: made.Add(life)}))
	}
	p.skip(2 * time.Hour)
	assert.Empty(t, p.recordsHolding("brief"))
	assert.Len(t, p.recordsHolding("lasting"), 1)
	p.skip(day)
	assert.Empty(t, p.recordsHolding("lasting"))
}

// reclaiming tells of each Reclaim that has ended.
type reclaiming struct {
	store.Engine
	done chan error
}

func (r reclaiming) Reclaim(ctx context.Context) error {
	err := r.Engine.Reclaim(ctx)
	select {
	case r.done <- err:
	default:
	}
	return err
}

func TestExpiredTextLeavesTheFilesUnasked(t *testing.T) {
	folder, text := t.TempDir(), "nobody may read this later"
	engine := reclaiming{must(badger.Open(folder, badger.Options{})), make(chan error, 1)}
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	p := start(t, engine, Config{Retention: archive.Retention{Content: time.Second}})
	r := &task.Record{ID: task.NewID(p.now()), Instance: p.by.Instance, Text: text, State: task.Succeeded}
	require.NoError(t, p.ledger().Save(ledger.Update{Record: r, New: true}))
	p.rate(turnID(1), scores.Feedback{Comment: text})
	require.NotEmpty(t, badgertest.FilesHolding(t, folder, []byte(text)))
	// The task may expire a sweep before the comment does.
	lenstest.Await(t, "the files to be rewritten", func() bool {
		select {
		case err := <-engine.done:
			require.NoError(t, err)
			return badgertest.FilesHolding(t, folder, []byte(text)) == nil
		default:
			return false
		}
	})
}
