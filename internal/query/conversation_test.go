package query

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/ingest/otlpjson"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

const conversationsDir = "../../testdata/conversations"

var rewrite = flag.Bool("rewrite-transcripts", false, "write what is read into testdata/conversations, to be reviewed as a diff")

// load stores the requests in some files: one in protobuf, one in JSON, or one in each line.
func (f *fixture) load(pattern string) {
	files := must(filepath.Glob(pattern))
	require.NotEmpty(f.t, files)
	for _, file := range files {
		requests := [][]byte{must(os.ReadFile(file))}
		if strings.HasSuffix(file, ".jsonl") {
			requests = bytes.Split(bytes.TrimSpace(requests[0]), []byte("\n"))
		}
		for _, request := range requests {
			signal := otlp.Traces
			if strings.Contains(file, ".logs.") || bytes.Contains(request, []byte(`"resourceLogs"`)) {
				signal = otlp.Logs
			}
			if !strings.HasSuffix(file, ".pb") {
				converted, _, err := otlpjson.ToProto(nil, signal, request)
				request = must(converted, err)
			}
			must(f.service.store.Ingest(f.ctx, f.id, signal, request))
		}
	}
}

// script prints what every turn asked, said and answered.
func (f *fixture) script() string {
	var out strings.Builder
	short := func(text string) string { return fmt.Sprintf("%q", dialect.Clip(text, 120)) }
	for _, item := range f.search("sort=oldest") {
		o := must(f.Outline(f.ctx, item.TraceID))
		e := must(f.Conversation(f.ctx, ConversationRequest{SessionID: item.SessionID, TurnID: item.TraceID, Limit: 1})).Turns[0]
		fmt.Fprintln(&out, strings.Join(strings.Fields(fmt.Sprint("turn ", e.Outcome, " ", e.Missing)), " ")+":", short(o.Prompt.Text), "→", short(o.Response.Text))
		for _, m := range e.Messages {
			line := "  " + m.Role
			if m.Aside != nil {
				line = fmt.Sprintf("    (%s) %s", strings.TrimSpace(string(m.Aside.Kind)+" "+m.Aside.Name), m.Role)
			}
			for _, p := range m.Parts {
				if p.Type != dialect.PartText {
					line += " " + strings.Join(strings.Fields(strings.Join([]string{string(p.Type), p.ID, p.Name, dialect.Clip(p.URL, 40)}, " ")), " ")
				}
				line += " " + short(p.Text)
			}
			if m.Call != nil {
				line += " for the earlier " + short(m.Call.Text)
			}
			if m.Given != "" {
				line += " given as " + short(m.Given)
			}
			if m.Failed {
				line += " FAILED " + short(m.Error)
			}
			fmt.Fprintln(&out, line)
		}
	}
	return out.String()
}

// Each text file holds the conversation of the requests beside it, or of the case of its name.
func TestRecordedConversations(t *testing.T) {
	base := newFixture(t)
	for _, file := range must(filepath.Glob(conversationsDir + "/*.txt")) {
		name := strings.TrimSuffix(filepath.Base(file), ".txt")
		t.Run(name, func(t *testing.T) {
			f := &fixture{base.service.Instance(name), t, t.Context()}
			if _, err := os.Stat(conversationsDir + "/" + name + ".jsonl"); err == nil {
				f.load(conversationsDir + "/" + name + ".jsonl")
			} else {
				f.load("../../testdata/cases/" + name + "/[0-9]*")
			}
			if *rewrite {
				require.NoError(t, os.WriteFile(file, []byte(f.script()), 0o600))
			}
			require.Equal(t, string(must(os.ReadFile(file))), f.script())
		})
	}
}
