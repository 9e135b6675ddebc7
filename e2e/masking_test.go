package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest"
)

// sendSensitive sends a model call, and returns every reply that is about it.
func sendSensitive(t *testing.T, s *lenstest.Server) (replies string) {
	const said = `I am\nrosalind@mail.test, card 4111 1111 1111 1111, case CASE-77431, in Tromsø`
	span := loneSpan(
		textAttribute("gen_ai.operation.name", "chat"), textAttribute("gen_ai.usage.input_tokens", "4321"),
		textAttribute("session.id", "s"), textAttribute("user.id", "rosalind@mail.test"), textAttribute("customer.street", "Storgata"),
		textAttribute("http.request.header.authorization", "Bearer hunter2"),
		textAttribute("gen_ai.input.messages", `[{"role":"user","parts":[{"type":"text","content":"`+said+`"}]}]`),
	)
	span.Name = "reply to rosalind@mail.test"
	span.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR, Message: "CASE-77431 is closed"}
	span.Events = []*tracepb.Span_Event{{Name: "retry", Attributes: []*commonpb.KeyValue{textAttribute("api_key", "hunter2")}}}
	require.Equal(t, http.StatusOK, postProtobuf(t, s.OTLP+"/v1/traces", "", encodeSpans(span)).Status)

	read := func(path string) string {
		reply := s.Do(http.MethodGet, s.API+path, s.Key, nil)
		require.Equal(t, http.StatusOK, reply.Status, "%s: %s", path, reply.Body)
		replies += string(reply.Body) + "\n"
		return string(reply.Body)
	}
	const lens, own = "/iris/data/v1beta1/lens/instances/default", "/api/v1/instances/default"
	turn := fmt.Sprintf("/turns/%x", span.TraceId)
	for _, hash := range regexp.MustCompile(`\b[0-9a-f]{64}\b`).FindAllString(read(lens+turn), -1) {
		read(lens + turn + "/content/" + hash)
	}
	for _, path := range []string{lens + "/sessions/s", own + "/sessions/s", own + turn, own + turn + "/otlp", own + "/diagnostics"} {
		read(path)
	}
	require.Contains(t, replies, "4321")
	return replies
}

func requireNowhere(t *testing.T, s *lenstest.Server, replies string, originals ...string) {
	t.Helper()
	for _, original := range originals {
		require.NotContains(t, replies, original)
		require.NotContains(t, s.Output(), original)
		found := s.Do(http.MethodGet, s.API+"/api/v1/instances/default/search?from=2020-01-01T00:00:00Z&q="+url.QueryEscape(original), s.Key, nil)
		require.Contains(t, string(found.Body), `"items":[]`, original)
	}
}

func TestMaskingByDefault(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t, "--log-level", "debug")
	replies := sendSensitive(t, s)
	requireNowhere(t, s, replies, "hunter2")
	require.Contains(t, replies, "rosalind@mail.test")
	found := s.Do(http.MethodGet, s.API+"/api/v1/instances/default/search?from=2020-01-01T00:00:00Z&q=rosalind", s.Key, nil)
	require.Contains(t, string(found.Body), "traceId", "the search that finds nothing masked does find the rest")
}

func TestMaskingRules(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t, "--log-level", "debug", "--mask", "email,card", "--mask-pattern", `CASE-\d{1,9}|never$`, "--mask-attribute", "customer.*")
	replies := sendSensitive(t, s)
	requireNowhere(t, s, replies, "hunter2", "rosalind", "4111 1111", "CASE-77431", "Storgata")
	require.Contains(t, replies, `"MASKED"`)
	require.Contains(t, replies, "card [MASKED], case [MASKED], in Tromsø")

	user := regexp.MustCompile(`\[MASKED\]-[0-9a-f]+`)
	s.Restart()
	require.Equal(t, user.FindString(replies), user.FindString(sendSensitive(t, s)), "a masked user stays the same user")
	erased := s.Do(http.MethodDelete, s.API+"/api/v1/instances/default/users/Rosalind@mail.test", s.Key, nil)
	require.JSONEq(t, `{"erasedTurns": 2}`, string(erased.Body))
}

func TestMaskingAllContent(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t, "--log-level", "debug", "--no-content")
	replies := sendSensitive(t, s)
	requireNowhere(t, s, replies, "hunter2", "Tromsø")
	require.Contains(t, replies, `"NOT_CAPTURED"`)
}

func TestCredentialsInTextAreMaskedByDefault(t *testing.T) {
	t.Parallel()
	c := startAPI(t)
	c.send(chatTurn(1, "s", 0,
		"url.full", "https://ada:hunter2@api.test/v1?key=hunter2", "input.value", `{"api_key": "hunter2", "city": "Oslo"}`,
		"azure_ad_token", "hunter2", "hf_token", "hunter2", "process.command_args", []any{"agent", "--api-key=hunter2"},
		"exception.message", "Incorrect API key: sk-proj-hunter2hunter2hunter2"))
	stored := string(c.ok(http.MethodGet, c.v1+"/turns/"+turnNumbered(1)+"/otlp", nil))
	require.NotContains(t, stored, "hunter2")
	require.Contains(t, stored, "https://ada:[MASKED]@api.test/v1?key=[MASKED]")
	require.Contains(t, stored, "Oslo")
}

func TestAMaskedIDIsFoundByItsOriginalInAnyStore(t *testing.T) {
	t.Parallel()
	masking, plain := startAPI(t, "--mask", "email"), startAPI(t)
	masking.send(chatTurn(1, "chat with ada@example.com", 0, "user.id", "ada@example.com"), chatTurn(2, "s", 0, "user.id", "bo@example.com"))
	exported := masking.ok(http.MethodGet, masking.v1+"/export", nil)
	require.NotContains(t, string(exported), "example.com")
	cliOf(t, plain).fed(exported).run("import", "-")
	masking.server.Args = nil
	masking.server.Restart()

	for _, c := range []*apiClient{masking, plain} {
		for _, filter := range []string{"userId=Ada@example.com", "sessionId=chat+with+ada@example.com"} {
			found := string(c.ok(http.MethodGet, c.v1+"/search?"+filter, nil))
			require.Contains(t, found, turnNumbered(1), filter)
			require.NotContains(t, found, turnNumbered(2), filter)
		}
		require.JSONEq(t, `{"erasedTurns": 1}`, string(c.ok(http.MethodGet, c.v1+"/users/ada@example.com/erasure", nil)))
		require.JSONEq(t, `{"erasedTurns": 1}`, string(c.ok(http.MethodDelete, c.v1+"/users/ada@example.com", nil)))
	}
}

func TestNoFrameworksContentOutlastsNoContent(t *testing.T) {
	t.Parallel()
	c := startAPI(t, "--no-content")
	files, err := filepath.Glob(filepath.Join(lenstest.NeedShared(t, "faults", "cases"), "source-*", "0*.json"))
	require.NoError(t, err)
	marked := 0
	for _, file := range files {
		request, err := os.ReadFile(file)
		require.NoError(t, err)
		marked += bytes.Count(request, []byte("SECRET_"))
		c.ingest(strings.Split(filepath.Base(file), ".")[1], "application/json", request)
	}
	require.NotZero(t, marked)
	exported := string(c.ok(http.MethodGet, c.v1+"/export", nil))
	require.Contains(t, exported, "NOT_CAPTURED")
	require.Empty(t, regexp.MustCompile(`.{0,80}SECRET_\w*`).FindAllString(exported, -1))
}

func TestOnlyItsSenderSeesAMaskedTasksOriginal(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t, "--mask", "email,card")
	sender := s.NewKey(auth.DefaultInstance, auth.Full)
	created := s.Do(http.MethodPost, s.Router+"/v1/tasks?wait=30", sender,
		`{"task": "Extract the emails: ann@example.com paid with 4111 1111 1111 1111", "budget": {"per_task_usd": 0.01, "per_day_usd": 1}}`)
	task := s.Router + "/v1/tasks/" + decodeAs[struct{ ID string }](t, created.Body).ID
	require.Contains(t, string(s.Do(http.MethodGet, task, sender, nil).Body), "ann@example.com")
	for _, other := range []string{s.NewKey(auth.DefaultInstance, auth.Read), s.NewKey(auth.DefaultInstance, auth.Full), s.Key} {
		require.Contains(t, string(s.Do(http.MethodGet, task, other, nil).Body), "[MASKED]")
		for _, target := range []string{task, task + "?wait=1", task + "/execution", task + "/events", s.Router + "/v1/tasks"} {
			require.NotRegexp(t, "ann@|4111 ", string(s.Do(http.MethodGet, target, other, nil).Body), target)
		}
	}
}
