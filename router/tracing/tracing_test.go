package tracing

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/task"
)

func TestAPrivateTasksContentNeedsAPrivatePipeline(t *testing.T) {
	const secret = "the secret"
	for _, c := range []struct {
		mode                   task.Mode
		privatePipeline, shown bool
	}{{task.Private, false, false}, {task.Private, true, true}, {task.Balanced, false, true}} {
		var exported []byte
		next, err := consumer.NewTraces(func(ctx context.Context, traces ptrace.Traces) (err error) {
			instance, _ := auth.InstanceFrom(ctx)
			assert.Equal(t, "team", instance)
			assert.Equal(t, 7, traces.SpanCount())
			exported, err = (&ptrace.JSONMarshaler{}).MarshalTraces(traces)
			return err
		})
		require.NoError(t, err)
		tracer := New(next, c.privatePipeline, zap.NewNop())
		turn := tracer.Start(Call{Instance: "team", ID: task.NewID(time.Now()), Turn: TurnFor(nil), Options: &task.Options{Mode: c.mode}})
		turn.Note("call", secret)
		turn.Fetch(secret)(fault{"fetch", secret})
		reply := &backend.Reply{Text: secret, Hits: []task.Hit{{Title: secret, URL: secret, Snippet: secret}}}
		for text, info := range map[string]*backend.Info{"Tell ": {Model: "m"}, "Search ": {}, "Summarize ": {}} {
			turn.Attempt(info, backend.Request{Spec: intent.Parse(text+secret, "")})(&task.Attempt{Status: task.Refused, Detail: secret}, reply)
		}
		turn.Checks(task.Checks{Checked: []task.Check{{Name: "grounding", Detail: secret}}})
		turn.End(secret, secret, task.Failed, &task.Error{Code: task.CodeExhausted, Detail: secret})
		tracer.Close()
		require.NotEmpty(t, exported)
		assert.Equal(t, c.shown, strings.Contains(string(exported), "secret"), c)
	}
}
