package e2e

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/model/lens"
)

// apiClient talks to one instance. It holds every reply to the project's OpenAPI file and, where that
// is at hand, to the Lens contract.
type apiClient struct {
	t        require.TestingT
	server   *lenstest.Server
	key      string
	lens, v1 string // the instance's two paths
	// called holds the ids of the operations that succeeded, and seen what replies showed of the Lens contract.
	called map[string]bool
	seen   features
}

func startAPI(t *testing.T, args ...string) *apiClient {
	server := lenstest.Start(t, args...)
	return newAPIClient(t, server, auth.DefaultInstance, server.Key)
}

func newAPIClient(t require.TestingT, server *lenstest.Server, instance, key string) *apiClient {
	return &apiClient{t, server, key, "/iris/data/v1beta1/lens/instances/" + instance, "/api/v1/instances/" + instance, map[string]bool{}, features{}}
}

// fresh returns a client of a new, empty instance on the same server.
func (c *apiClient) fresh(t require.TestingT) *apiClient {
	instance := rand.Text()
	return newAPIClient(t, c.server, instance, c.server.NewKey(instance, auth.Full))
}

func (c *apiClient) withKey(key string) *apiClient {
	other := *c
	other.key = key
	return &other
}

func (c *apiClient) do(method, target string, body any, headers ...string) lenstest.Reply {
	reply := c.server.Do(method, c.server.API+target, c.key, body, headers...)
	own, err := ownSchema()
	require.NoError(c.t, err)
	operation := own.operation(method, target)
	require.NotNil(c.t, operation, "openapi.yaml lacks %s %s", method, target)
	c.called[operation.OperationID] = c.called[operation.OperationID] || reply.Status < 300
	c.conform(own, features{}, method, target, reply)
	if contract, err := lensSchema(); err == nil && strings.HasPrefix(target, "/iris/") {
		c.conform(contract, c.seen, method, target, reply)
	}
	return reply
}

func (c *apiClient) conform(schema *apiSchema, seen features, method, target string, reply lenstest.Reply) {
	responses := schema.operation(method, target).Responses
	response := responses.Status(reply.Status)
	if reply.Status >= 400 {
		response = cmp.Or(response, responses.Default())
	}
	require.NotNil(c.t, response, "%s does not answer %d", target, reply.Status)
	if len(response.Value.Content) == 0 {
		require.Empty(c.t, reply.Body)
		return
	}
	mediaType, _, _ := mime.ParseMediaType(reply.Header.Get("Content-Type"))
	require.Contains(c.t, response.Value.Content, mediaType, target)
	if mediaType == "application/json" {
		var value any
		require.NoError(c.t, json.Unmarshal(reply.Body, &value), target)
		require.NoError(c.t, seen.fit(response.Value.Content[mediaType].Schema, value), target)
	}
}

// ok returns the body of a request that must succeed.
func (c *apiClient) ok(method, target string, body any, headers ...string) []byte {
	reply := c.do(method, target, body, headers...)
	require.Less(c.t, reply.Status, 300, "%s %s: %s", method, target, reply.Body)
	return reply.Body
}

func (c *apiClient) problem(status int, method, target string, body any) lens.Problem {
	reply := c.do(method, target, body)
	require.Equal(c.t, status, reply.Status, "%s %s: %s", method, target, reply.Body)
	problem := decodeAs[lens.Problem](c.t, reply.Body)
	require.Equal(c.t, status, problem.Status)
	return problem
}

func decodeAs[T any](t require.TestingT, body []byte) (value T) {
	require.NoError(t, json.Unmarshal(body, &value))
	return value
}

func getAs[T any](c *apiClient, target string) T {
	return decodeAs[T](c.t, c.ok(http.MethodGet, target, nil))
}

func (c *apiClient) turn(id string) lens.Turn { return getAs[lens.Turn](c, c.lens+"/turns/"+id) }

func (c *apiClient) session(id string) lens.Session {
	return getAs[lens.Session](c, c.lens+"/sessions/"+url.PathEscape(id))
}

func (c *apiClient) sessions(parameters string) lens.SessionList {
	return getAs[lens.SessionList](c, c.lens+"/sessions?"+parameters)
}

func (c *apiClient) content(turnID, hash string) lens.Content {
	content := getAs[lens.Content](c, c.lens+"/turns/"+turnID+"/content/"+hash)
	if content.Availability == lens.AvailabilityAVAILABLE {
		require.Equal(c.t, hash, hashOfText(string(content.Body)))
	} else {
		require.Nil(c.t, content.Body)
	}
	return content
}

func hashOfText(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func allSpanNodes(turn lens.Turn) []lens.SpanNode {
	nodes := slices.Clone(turn.Spans)
	for i := 0; i < len(nodes); i++ {
		nodes = append(nodes, nodes[i].Children...)
	}
	return nodes
}

const otlpProtobuf = "application/x-protobuf"

// ingest posts an export request, and returns the reply's body.
func (c *apiClient) ingest(signal, mediaType string, request []byte) []byte {
	reply := c.server.Do(http.MethodPost, c.server.OTLP+"/v1/"+signal, c.key, request, "Content-Type", mediaType)
	require.Equal(c.t, http.StatusOK, reply.Status, "%q", reply.Body)
	return reply.Body
}

func (c *apiClient) sendTraces(traces ptrace.Traces) {
	request, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	require.NoError(c.t, err)
	c.ingest("traces", otlpProtobuf, request)
}

// plainSpan is a span in a few words. Its ids are small numbers, and it lasts a second unless it is open.
type plainSpan struct {
	turn, id, parent int
	ago              time.Duration
	kind             ptrace.SpanKind
	status           ptrace.StatusCode
	open             bool
	attributes       map[string]any
}

func turnNumbered(n int) string { return fmt.Sprintf("%032x", n) }
func spanNumbered(n int) string { return fmt.Sprintf("%016x", n) }

func bytesOfHex(digits string) []byte {
	raw, _ := hex.DecodeString(digits)
	return raw
}

func (c *apiClient) send(spans ...plainSpan) {
	traces, now := ptrace.NewTraces(), time.Now()
	list := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for _, plain := range spans {
		span := list.AppendEmpty()
		span.SetTraceID(pcommon.TraceID(bytesOfHex(turnNumbered(plain.turn))))
		span.SetSpanID(pcommon.SpanID(bytesOfHex(spanNumbered(cmp.Or(plain.id, 1)))))
		span.SetParentSpanID(pcommon.SpanID(bytesOfHex(spanNumbered(plain.parent))))
		span.SetName("step")
		span.SetKind(plain.kind)
		span.Status().SetCode(plain.status)
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(now.Add(-plain.ago - time.Second)))
		if !plain.open {
			span.SetEndTimestamp(pcommon.NewTimestampFromTime(now.Add(-plain.ago)))
		}
		require.NoError(c.t, span.Attributes().FromRaw(plain.attributes))
	}
	c.sendTraces(traces)
}

// chatTurn is a turn of one model call, with more attributes as keys and values.
func chatTurn(turn int, session string, ago time.Duration, more ...any) plainSpan {
	attributes := map[string]any{
		"gen_ai.operation.name": "chat", "gen_ai.agent.name": "a", "session.id": session, "gen_ai.request.model": "gpt-4o",
		"gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 2,
		"gen_ai.input.messages":  fmt.Sprintf(`[{"role":"user","parts":[{"type":"text","content":"question %d"}]}]`, turn),
		"gen_ai.output.messages": fmt.Sprintf(`[{"role":"assistant","parts":[{"type":"text","content":"answer %d"}]}]`, turn),
	}
	for pair := range slices.Chunk(more, 2) {
		attributes[fmt.Sprint(pair[0])] = pair[1]
	}
	return plainSpan{turn: turn, ago: ago, attributes: attributes}
}
