package llm

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/router/provider"
)

func newClient(t require.TestingT, address string, config Config) *Client {
	base, err := url.Parse(address)
	require.NoError(t, err)
	return NewClient(provider.New(base, true), config)
}

// receive has a backend of one API answer a streamed request of another, and returns what the caller is sent.
func receive(t require.TestingT, asked, served API, events io.Reader) (*Response, string, error) {
	request, err := Parse(asked, []byte(`{"model":"m","stream":true,"stream_options":null,`+hello+`}`))
	require.NoError(t, err)
	call, err := newClient(t, "http://127.0.0.1", Config{API: served}).Prepare(request)
	require.NoError(t, err)
	response, err := call.receive(&http.Response{Body: io.NopCloser(events)}, 0)
	if err != nil {
		return response, "", err
	}
	sent, err := readAll(response.Stream)
	return response, sent, err
}

func readAll(s *Stream) (sent string, err error) {
	for {
		events, err := s.Next()
		if sent += string(events); errors.Is(err, io.EOF) {
			return sent + string(s.Closing()), nil
		} else if err != nil {
			return sent, err
		}
	}
}

func chunk(delta string) string { return `data: {"choices":[{"index":0,"delta":` + delta + "}]}\n\n" }

const finish = `data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}],"usage":{"prompt_tokens":5,"completion_tokens":2}}` + "\n\n"

func TestStreamsAsServersReallyWriteThem(t *testing.T) {
	whole := chunk(`{"content":"Hi"}`) + finish
	for name, c := range map[string]struct{ events, failure string }{
		"plain":            {events: whole + "data: [DONE]\n\n"},
		"CRLF, no spaces":  {events: strings.NewReplacer("\n", "\r\n", "data: ", "data:").Replace(whole + "data: [DONE]\n\n")},
		"comments":         {events: ": OPENROUTER PROCESSING\n\n\n" + whole + "data: [DONE]\n\n"},
		"no [DONE]":        {events: whole},
		"no last newline":  {events: whole + "data: [DONE]"},
		"Azure's prelude":  {events: `data: {"choices":[],"prompt_filter_results":[]}` + "\n\n" + whole},
		"data on 2 lines":  {events: "data: {\"choices\":\ndata: [{\"delta\":{\"content\":\"Hi\"}}]}\n\n" + finish},
		"a long line":      {events: chunk(`{"content":"Hi","x":"`+strings.Repeat("x", 20_000)+`"}`) + finish},
		"cut":              {events: chunk(`{"content":"Hi"}`), failure: errCut.Error()},
		"cut in an event":  {events: whole[:len(whole)-20], failure: errCut.Error()},
		"empty":            {failure: errCut.Error()},
		"only [DONE]":      {events: "data: [DONE]\n\n", failure: errCut.Error()},
		"an error, midway": {events: chunk(`{"content":"Hi"}`) + `data: {"error":{"code":429,"message":"slow down"}}` + "\n\n", failure: "HTTP 429: slow down"},
	} {
		for _, asked := range []API{Chat, Messages} {
			response, sent, err := receive(t, asked, Chat, iotest.OneByteReader(strings.NewReader(c.events)))
			if c.failure != "" {
				assert.EqualError(t, err, c.failure, name)
				assert.Nil(t, response.Usage, name)
				continue
			}
			require.NoError(t, err, name)
			assert.Equal(t, "Hi", response.Text(), name)
			assert.Equal(t, dialect.Tokens{Input: 5, Output: 2}, response.Usage.Tokens, name)
			assert.Contains(t, sent, `"Hi"`, name)
			assert.Regexp(t, `(\[DONE\]|"message_stop"})\r?\n\r?\n$`, sent, name)
		}
	}
}

func TestAnErrorBeforeAnyContentCanStillFallBack(t *testing.T) {
	_, sent, err := receive(t, Messages, Messages, strings.NewReader(`data: {"type":"message_start","message":{"usage":{"input_tokens":5,"output_tokens":1}}}`+"\n\n"+
		`data: {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`+"\n\n"))
	failure, _ := errors.AsType[*provider.Failure](err)
	assert.Equal(t, []any{"", 529, false}, []any{sent, failure.HTTPStatus, failure.Billed})
}

func TestMixedToolCallsBecomeBlocksInOrder(t *testing.T) {
	call := func(index int, members string) string {
		return chunk(fmt.Sprintf(`{"tool_calls":[{"index":%d,%s}]}`, index, members))
	}
	_, sent, err := receive(t, Messages, Chat, strings.NewReader(
		call(0, `"id":"a","function":{"name":"f","arguments":"{\"x\":"}`)+call(1, `"id":"b","function":{"name":"g","arguments":"{\"y\":"}`)+
			call(0, `"function":{"arguments":"1}"}`)+call(1, `"function":{"arguments":"2}"}`)+call(1, `"id":"c","function":{"name":"h","arguments":"{}"}`)+finish))
	require.NoError(t, err)
	var order []string
	for line := range strings.Lines(sent) {
		if data := gjson.Parse(strings.TrimPrefix(line, "data: ")); strings.HasPrefix(line, "data: ") && data.Get("index").Exists() {
			order = append(order, data.Get("index").Raw+data.Get("content_block.name").Str+data.Get("delta.partial_json").Str)
		}
	}
	assert.Equal(t, `0f 0{"x": 01} 0 1g 1{"y": 12} 1 2h 2{} 2`, strings.Join(order, " "))
	assert.Contains(t, sent, `"stop_reason":"tool_use"`)
}

func TestAReplyReadsBackFromEveryAPI(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringN(1, 20, -1)
		reply := Reply{ID: "id", Model: "m", Finish: rapid.SampledFrom([]string{"stop", "length", "content_filter"}).Draw(t, "finish"), Usage: &Usage{
			Tokens: dialect.Tokens{Input: 50, CacheRead: rapid.Int64Range(0, 50).Draw(t, "cached"), Output: 7},
		}}
		for _, kind := range []dialect.PartType{dialect.PartReasoning, dialect.PartText} {
			if rapid.Bool().Draw(t, "has") || kind == dialect.PartText {
				reply.Parts = append(reply.Parts, Part{Part: dialect.Part{Type: kind, Text: text.Draw(t, "text")}})
			}
		}
		for i := range rapid.IntRange(0, 3).Draw(t, "calls") {
			reply.Parts = append(reply.Parts, Part{Part: dialect.Part{Type: dialect.PartToolCall, ID: fmt.Sprint("call", i), Name: "f", Text: string(encode(object{"a": text.Draw(t, "argument")}))}})
		}
		api := rapid.SampledFrom([]API{Chat, Messages, Responses}).Draw(t, "api")
		asked := &Request{API: api, members: []member{{"stream_options", `{"include_usage":true}`}}}
		var whole, streamed draft
		require.Equal(t, content, whole.read(api, bodyOf(asked, &reply)))
		whole.finish(api)
		events, err := readAll(streamOf(asked, reply))
		require.NoError(t, err)
		_, err = readAll(newStream(&Call{asked, asked, newClient(t, "http://127.0.0.1", Config{})}, &streamed, io.NopCloser(strings.NewReader(events))))
		require.NoError(t, err)
		for _, got := range []Reply{whole.Reply, streamed.Reply} {
			require.Equal(t, []any{reply.Parts, reply.Usage, reply.Ending()}, []any{got.Parts, got.Usage, got.Ending()})
		}
	})
}

// Whatever JSON a caller sends, it is refused, passed on as it is, or translated into JSON.
func TestNoRequestBreaksTheClient(t *testing.T) {
	names := rapid.SampledFrom(strings.Fields(`role content type text tools tool_calls function name arguments input source image_url url tool_choice
		thinking thinking_blocks system stop response_format json_schema schema output_config format stream stream_options cache_control file parallel_tool_calls`))
	leaves := rapid.SampledFrom(strings.Fields(`null true false 1 "" "user" "assistant" "tool" "text" "image" "image_url" "file" "document" "function" "tool_use" "tool_result" "json_schema" "{\"a\""`))
	var value func(t *rapid.T, depth int, kind int) string
	value = func(t *rapid.T, depth, kind int) string {
		if kind == 0 || depth == 5 {
			return leaves.Draw(t, "leaf")
		}
		var inner []string
		for range rapid.IntRange(0, 4).Draw(t, "size") {
			if inner = append(inner, value(t, depth+1, rapid.IntRange(0, 2).Draw(t, "kind"))); kind == 2 {
				inner[len(inner)-1] = quote(names.Draw(t, "name")) + ":" + inner[len(inner)-1]
			}
		}
		return []string{1: "[", "{"}[kind] + strings.Join(inner, ",") + []string{1: "]", "}"}[kind]
	}
	rapid.Check(t, func(t *rapid.T) {
		body := fmt.Sprintf(`{"model":"m",%q:%s,"messages":[{"role":%s,"content":%s},%s]}`, names.Draw(t, "name"), value(t, 1, rapid.IntRange(0, 2).Draw(t, "kind")),
			leaves.Draw(t, "role"), value(t, 2, rapid.IntRange(0, 2).Draw(t, "kind")), value(t, 1, 2))
		for _, api := range []API{Chat, Messages} {
			request, err := Parse(api, []byte(body))
			if err != nil {
				continue
			}
			request.History()
			in := request.Input("m")
			require.True(t, in.Likely > 0 && in.Most > in.Likely)
			require.Equal(t, body, strings.Join(request.with(), ""))
			for _, to := range []API{Chat, Messages} {
				if call, err := newClient(t, "http://127.0.0.1", Config{API: to}).Prepare(request); err == nil {
					require.True(t, gjson.Valid(strings.Join(call.body(Options{MaxTokens: 9}), "")))
				}
			}
		}
	})
}

func TestMediaAreNotReservedForByTheByte(t *testing.T) {
	most := func(members string) int64 {
		request, err := Parse(Messages, []byte(`{"model":"m",`+members+`}`))
		require.NoError(t, err)
		return request.Input("m").Most
	}
	image := `{"type":"image","source":{"type":"base64","data":"` + strings.Repeat("A", 1<<20) + `"}}`
	assert.InDelta(t, 2*imageTokens, most(`"messages":[{"role":"user","content":[`+image+`,{"type":"tool_result","content":[`+image+`]}]}]`), 300)
	assert.Greater(t, most(`"messages":[{"role":"user","content":"`+strings.Repeat("A", 1<<20)+`"}]`), int64(1<<20))

	document := func(source string) int64 {
		return most(`"messages":[{"role":"user","content":[{"type":"document","source":` + source + `}]}]`)
	}
	assert.Less(t, document(`{"type":"text","data":"The grass is green."}`), int64(300))
	assert.Greater(t, document(`{"type":"text","data":"`+strings.Repeat("A", 1<<20)+`"}`), int64(1<<20))
	assert.InDelta(t, imageTokens, document(`{"type":"content","content":[`+image+`]}`), 300)
}

func TestABoundThatWasRefusedIsLowered(t *testing.T) {
	for complaint, want := range map[string][2]int64{
		"max_tokens is too large: 128000. This model supports at most 16384 completion tokens, whereas you provided 128000.":    {16384, 16384},
		"max_tokens: 128000 > 64000, which is the maximum allowed number of output tokens for claude-haiku-4-5-20251001":        {64000, 64000},
		"Invalid max_tokens value, the valid range of max_tokens is [1, 8192]":                                                  {8192, 8192},
		"This model's maximum context length is 32768 tokens. However, you requested 128020 tokens":                             {16384, 0},
		"Request too large for gpt-4o in organization org-1 on tokens per min (TPM): Limit 30000, Requested 128020.":            {15000, 0},
		"This request requires more credits, or fewer max_tokens. You requested up to 128000 tokens, but can only afford 4000.": {2000, 0},
		"Rate limit reached for gpt-4o on tokens per min (TPM): Limit 30000, Used 29000":                                        {128000, 0},
	} {
		call, bound := &Call{&Request{}, &Request{}, newClient(t, "http://127.0.0.1", Config{API: Chat})}, int64(128000)
		call.mendBound(complaint, &bound)
		assert.Equal(t, want, [2]int64{bound, call.client.Longest()}, complaint)
	}
}

func TestTheBoundGoesUnderTheNameThatTheProviderTakes(t *testing.T) {
	var got []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if got = append(got, gjson.GetBytes(body, "[max_tokens,max_completion_tokens]").Raw); gjson.GetBytes(body, "max_tokens").Exists() {
			http.Error(w, `{"error":{"message":"Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."}}`, http.StatusBadRequest)
			return
		}
		fmt.Fprint(w, `{"choices":[{"message":{"content":"Hi"}}]}`)
	}))
	defer server.Close()
	request, err := Parse(Chat, []byte(`{"model":"m",`+hello+`}`))
	require.NoError(t, err)
	call, err := newClient(t, server.URL, Config{API: Chat, Model: "my-deployment"}).Prepare(request)
	require.NoError(t, err)
	for range 2 {
		_, err = call.Send(t.Context(), Options{MaxTokens: 9})
		require.NoError(t, err)
	}
	assert.Len(t, got, 3, "it is refused once")

	for address, want := range map[string]bool{
		"https://eu.api.openai.com": true, "https://a.cognitiveservices.azure.com/openai/v1": true, "https://a.services.ai.azure.com": true, "http://127.0.0.1:11434": false,
	} {
		assert.Equal(t, want, newClient(t, address, Config{API: Chat}).boundsCompletion.Load(), address)
	}
}
