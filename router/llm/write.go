package llm

import (
	"cmp"
	"crypto/rand"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// ResponseOf returns a reply that no provider sent as the response to a request.
func ResponseOf(asked *Request, reply Reply) *Response {
	r := &Response{MaxTokens: asked.MaxTokens, draft: draft{Reply: reply}}
	// No tokens were used, and clients expect to be told so.
	if reply.Usage = (&Usage{}); asked.Stream {
		r.Stream = streamOf(asked, reply)
	} else {
		r.Body = bodyOf(asked, &reply)
	}
	return r
}

// bodyOf returns a reply as the JSON that a request asked for.
func bodyOf(asked *Request, reply *Reply) string {
	switch asked.API {
	case Messages:
		return string(encode(messageOf(reply)))
	case Responses:
		return string(encode(responseOf(reply, idOf(reply, "resp_"))))
	}
	return string(encode(completionOf(reply)))
}

// eventWriter writes a growing reply as the events of one API.
type eventWriter interface {
	// catchUp appends what the reply has gained. whole says that it will gain no more.
	catchUp(events []byte, reply *Reply, whole bool) []byte
	end(events []byte, reply *Reply) []byte
}

func writerFor(asked *Request) eventWriter {
	switch asked.API {
	case Messages:
		return &messagesWriter{}
	case Responses:
		return &responsesWriter{}
	}
	return &chatWriter{withUsage: asked.wantsUsage()}
}

func appendData(events []byte, data object) []byte {
	return append(append(append(events, "data: "...), encode(data)...), "\n\n"...)
}

// appendEvent writes an event that is named for its type.
func appendEvent(events []byte, kind string, data object) []byte {
	data["type"] = kind
	return appendData(append(events, "event: "+kind+"\n"...), data)
}

func idOf(reply *Reply, prefix string) string { return cmp.Or(reply.ID, prefix+rand.Text()) }

func usageOf(reply *Reply) Usage { return *cmp.Or(reply.Usage, &Usage{}) }

// argumentsOf returns a tool call's arguments as an object. Those that were cut off are kept as text.
func argumentsOf(call *Part) any {
	if value := jsontext.Value(call.Text); value.Kind() == '{' && isValid(call.Text) {
		return value
	} else if call.Text == "" {
		return object{}
	}
	return object{"INVALID_JSON": call.Text}
}

// Problem is a failure as a caller is told of it.
type Problem struct {
	Status int
	// Code is a word for programs. Member is the part of the request that is at fault, if one is.
	Code, Member, Message string
	// Original is the provider's own JSON for it, if the provider spoke the caller's API.
	Original string
}

// JSON returns the problem in an API's format.
func (e Problem) JSON(api API) string {
	// Gemini and vLLM serve OpenAI's API, but not its errors.
	if gjson.Get(e.Original, "error.message").Type == gjson.String && isValid(e.Original) {
		return e.Original
	}
	return string(encode(e.object(api)))
}

func (e Problem) object(api API) object {
	const overloaded = 529
	kind := map[int]string{
		http.StatusUnauthorized: "authentication_error", http.StatusPaymentRequired: "billing_error", http.StatusForbidden: "permission_error",
		http.StatusNotFound: "not_found_error", http.StatusRequestEntityTooLarge: "request_too_large",
		http.StatusTooManyRequests: "rate_limit_error", http.StatusGatewayTimeout: "timeout_error", overloaded: "overloaded_error",
	}[e.Status]
	if kind == "" && e.Status < http.StatusInternalServerError {
		kind = "invalid_request_error"
	}
	if api.IsAnthropic() {
		return object{"type": "error", "error": object{"type": cmp.Or(kind, "api_error"), "message": e.Message, "code": e.Code}}
	}
	return object{"error": object{"type": cmp.Or(kind, "server_error"), "message": e.Message, "code": e.Code, "param": orNull(e.Member)}}
}

// Event returns the problem as the last event of an API's stream.
func (e Problem) Event(api API) []byte {
	data := e.object(api)
	switch api {
	case Chat:
		return appendData(nil, data)
	case Responses:
		// The documented event has these at its top, and the SDKs raise only for the member error.
		data["code"], data["message"], data["param"] = e.Code, e.Message, nil
	}
	return appendEvent(nil, "error", data)
}
