package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

type sourceRow = map[string]any

// langfuseSource is a Langfuse server of version 3 or 4 with one project, as fern/apis/server/definition in
// langfuse/langfuse describes its API.
type langfuseSource struct {
	*httptest.Server
	version int
	// store is the object store, on another port, that has the project's one image.
	store *httptest.Server

	mutex                        sync.Mutex
	traces, observations, scores []sourceRow
	requests                     []string
	// fault answers a request in the server's place if it returns true.
	fault func(w http.ResponseWriter, r *http.Request) bool
}

const (
	sourceTraces = 130
	sourceImage  = "\x89PNG\r\n\x1a\nreceipt"
)

var sourceNote = strings.Repeat("long ", 60)

func sourceImageID() string {
	sum := sha256.Sum256([]byte(sourceImage))
	return base64.RawURLEncoding.EncodeToString(sum[:])[:22]
}

func sourceTime(trace, millis int) string {
	return time.Date(2026, 3, 1, 12, trace, 0, millis*1e6, time.UTC).Format("2006-01-02T15:04:05.000Z")
}

func startLangfuseSource(t *testing.T, version int) *langfuseSource {
	s := &langfuseSource{version: version}
	s.store = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the object store was sent a key")
		}
		fmt.Fprint(w, sourceImage)
	}))
	for n := sourceTraces; n > 0; n-- { // the newest first
		s.addTrace(n)
	}
	s.scores = append(s.scores,
		s.score("s-tone", "tone", "CATEGORICAL", "calm", sourceRow{"traceId": turnNumbered(1), "observationId": "call-1"}),
		s.score("s-solved", "solved", "BOOLEAN", true, sourceRow{"sessionId": "chat-1"}),
		s.score("s-mean", "mean", "NUMERIC", 0.75, sourceRow{"datasetRunId": "run-1"}))
	s.Server = httptest.NewServer(s.routes())
	t.Cleanup(s.store.Close)
	t.Cleanup(s.Close)
	return s
}

func (s *langfuseSource) addTrace(n int) {
	id, question := turnNumbered(n), fmt.Sprintf("Where is order %d?", n)
	var content any = question
	if n == 1 {
		image := "@@@langfuseMedia:type=image/png|id=" + sourceImageID() + "|source=base64_data_uri@@@"
		content = []sourceRow{{"type": "text", "text": question}, {"type": "image_url", "image_url": sourceRow{"url": image}}}
	}
	shared := sourceRow{"userId": "ada", "sessionId": fmt.Sprint("chat-", n%10), "release": "r7", "tags": []string{"beta"}, "environment": "production"}
	trace := sourceRow{"id": id, "timestamp": sourceTime(n, 0), "name": "support", "input": question, "output": "On its way.", "version": nil, "public": false}
	maps.Copy(trace, shared)
	s.traces = append(s.traces, trace)

	step := sourceRow{"id": fmt.Sprint("step-", n), "traceId": id, "type": "SPAN", "name": "answer", "startTime": sourceTime(n, 0), "endTime": sourceTime(n, 900),
		"parentObservationId": nil, "level": "DEFAULT", "input": question, "output": "On its way.", "metadata": sourceRow{"note": sourceNote}}
	call := sourceRow{"id": fmt.Sprint("call-", n), "traceId": id, "type": "GENERATION", "name": "chat", "startTime": sourceTime(n, 100), "endTime": sourceTime(n, 800),
		"parentObservationId": step["id"], "level": "DEFAULT", "model": "gpt-4o", "promptName": "shop/support", "promptVersion": 3,
		"input": []sourceRow{{"role": "user", "content": content}}, "output": sourceRow{"role": "assistant", "content": "On its way."},
		"usageDetails": sourceRow{"input": 100, "output": 10, "total": 110}, "costDetails": sourceRow{"input": 0.001, "output": 0.001, "total": 0.002}}
	if s.version == 4 {
		for _, o := range []sourceRow{step, call} {
			maps.Copy(o, shared)
			o["traceName"], o["providedModelName"] = "support", o["model"]
			delete(o, "model")
		}
		call["input"], call["output"] = string(mustEncode(call["input"])), string(mustEncode(call["output"]))
	}
	s.observations = append(s.observations, call, step)
	s.scores = append(s.scores, s.score(fmt.Sprint("s-", n), "quality", "NUMERIC", float64(n%2), sourceRow{"traceId": id}))
}

func mustEncode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

func (s *langfuseSource) score(id, name, dataType string, value any, of sourceRow) sourceRow {
	score := sourceRow{"id": id, "name": name, "dataType": dataType, "value": value, "source": "API", "timestamp": sourceTime(200, 0), "comment": nil}
	if s.version == 4 {
		for _, subject := range [][2]string{{"traceId", "trace"}, {"observationId", "observation"}, {"sessionId", "session"}, {"datasetRunId", "experiment"}} {
			if of[subject[0]] != nil {
				score["subject"] = sourceRow{"kind": subject[1], "id": of[subject[0]], "traceId": of["traceId"]}
			}
		}
		return score
	}
	maps.Copy(score, of)
	switch dataType {
	case "CATEGORICAL":
		score["value"], score["stringValue"] = 0, value
	case "BOOLEAN":
		score["value"], score["stringValue"] = 1, "True"
	}
	return score
}

var sourcePrompts = map[string]sourceRow{
	"shop/support 1": {"type": "text", "prompt": "Help {{name}}.", "labels": []string{"production"}},
	"shop/support 3": {"type": "text", "prompt": "Help {{name}} kindly.", "labels": []string{"staging", "latest"}, "commitMessage": "Be kind"},
	"triage 1": {"type": "chat", "labels": []string{"latest"}, "config": sourceRow{"temperature": 0.2},
		"prompt": []sourceRow{{"type": "chatmessage", "role": "system", "content": "Sort it."}, {"type": "placeholder", "name": "history"}}},
}

func (s *langfuseSource) routes() http.Handler {
	mux := http.NewServeMux()
	route := func(version int, path string, answer func(*http.Request) any) {
		if version != 0 && version != s.version {
			return
		}
		mux.HandleFunc("GET /api/public"+path, func(w http.ResponseWriter, r *http.Request) {
			reply := answer(r)
			if refusal, refused := reply.(int); refused {
				w.WriteHeader(refusal)
				reply = sourceRow{"message": "Invalid request"}
			}
			_, _ = w.Write(mustEncode(reply)) // the client may have been killed
		})
	}
	route(0, "/projects", func(*http.Request) any { return sourceRow{"data": []sourceRow{{"id": "p1", "name": "shop"}}} })
	route(3, "/traces", func(r *http.Request) any { return numberedPage(r, within(r, s.traces, "timestamp", "Timestamp")) })
	route(3, "/observations", func(r *http.Request) any { return numberedPage(r, within(r, s.observations, "startTime", "StartTime")) })
	route(3, "/v2/scores", func(r *http.Request) any { return numberedPage(r, within(r, s.scores, "timestamp", "Timestamp")) })
	route(4, "/v2/observations", func(r *http.Request) any {
		return cursorPage(r, withFieldsOf(r, within(r, s.observations, "startTime", "StartTime")))
	})
	route(4, "/v3/scores", func(r *http.Request) any {
		return cursorPage(r, withFieldsOf(r, within(r, s.scores, "timestamp", "Timestamp")))
	})
	route(0, "/media/{id}", func(r *http.Request) any {
		if r.PathValue("id") != sourceImageID() {
			return http.StatusNotFound
		}
		return sourceRow{"mediaId": sourceImageID(), "contentType": "image/png", "contentLength": len(sourceImage), "url": s.store.URL + "/image?signature=1"}
	})
	route(0, "/v2/prompts", func(r *http.Request) any {
		return numberedPage(r, []sourceRow{{"name": "shop/support", "versions": []int{3, 1}}, {"name": "triage", "versions": []int{1}}})
	})
	route(0, "/v2/prompts/{name}", func(r *http.Request) any {
		prompt := sourceRow{"name": r.PathValue("name"), "tags": []string{"shop"}, "config": sourceRow{}}
		maps.Copy(prompt, sourcePrompts[r.PathValue("name")+" "+r.FormValue("version")])
		return prompt
	})
	s.datasetRoutes(route)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.requests = append(s.requests, r.URL.RequestURI())
		if public, secret, _ := r.BasicAuth(); public != "pk-lf-1" || secret != "sk-lf-2" {
			http.Error(w, `{"message":"Invalid credentials"}`, http.StatusUnauthorized)
		} else if s.fault == nil || !s.fault(w, r) {
			mux.ServeHTTP(w, r)
		}
	})
}

func (s *langfuseSource) datasetRoutes(route func(int, string, func(*http.Request) any)) {
	var items, links, experimentItems []sourceRow
	for n := 1; n <= 3; n++ {
		id, step := fmt.Sprint("item-", n), fmt.Sprint("step-", n)
		items = append(items, sourceRow{"id": id, "status": "ACTIVE", "datasetId": "set-1", "datasetName": "orders", "input": fmt.Sprintf("Where is order %d?", n),
			"expectedOutput": "On its way.", "metadata": nil, "sourceTraceId": nil, "sourceObservationId": nil})
		links = append(links, sourceRow{"id": fmt.Sprint("link-", n), "datasetRunId": "run-1", "datasetRunName": "first try", "datasetItemId": id,
			"traceId": turnNumbered(n), "observationId": nil, "createdAt": sourceTime(n, 0)})
		experimentItems = append(experimentItems, sourceRow{"id": step, "traceId": turnNumbered(n), "startTime": sourceTime(n, 0), "experimentId": "run-1",
			"experimentName": "first try", "experimentItemId": id})
	}
	runs := []sourceRow{{"id": "run-1", "name": "first try", "description": nil, "metadata": sourceRow{"model": "gpt-4o"}, "datasetId": "set-1"}}
	given := func(r *http.Request, reply any, params ...string) any {
		for i := 0; i < len(params); i += 2 {
			if value := r.FormValue(params[i]); value == "" || params[i+1] != "" && value != params[i+1] {
				return http.StatusBadRequest
			}
		}
		return reply
	}
	route(0, "/v2/datasets", func(r *http.Request) any {
		return numberedPage(r, []sourceRow{{"id": "set-1", "name": "orders", "description": "Late orders", "metadata": nil}})
	})
	route(0, "/dataset-items", func(r *http.Request) any { return given(r, numberedPage(r, items), "datasetName", "orders") })
	route(3, "/datasets/orders/runs", func(r *http.Request) any { return numberedPage(r, runs) })
	route(3, "/dataset-run-items", func(r *http.Request) any {
		return given(r, numberedPage(r, links), "datasetId", "set-1", "runName", "first try")
	})
	route(4, "/experiments", func(r *http.Request) any {
		return given(r, cursorPage(r, runs), "fromStartTime", "", "datasetId", "set-1")
	})
	route(4, "/experiment-items", func(r *http.Request) any {
		return given(r, cursorPage(r, experimentItems), "fromStartTime", "", "experimentId", "run-1")
	})
}

// within applies the parameters from… and to… to one of the rows' times, which sort as text.
func within(r *http.Request, rows []sourceRow, member, param string) []sourceRow {
	return slices.DeleteFunc(slices.Clone(rows), func(row sourceRow) bool {
		at, to := row[member].(string), r.FormValue("to"+param)
		return at < r.FormValue("from"+param) || to != "" && at >= to
	})
}

// withFieldsOf leaves out the groups of fields that were not asked for, and cuts metadata short, as version 4 does.
func withFieldsOf(r *http.Request, rows []sourceRow) (selected []sourceRow) {
	groups := map[string][]string{
		"basic": {"name", "level", "userId", "sessionId"}, "io": {"input", "output"}, "metadata": {"metadata"}, "model": {"providedModelName"},
		"usage": {"usageDetails", "costDetails"}, "prompt": {"promptName", "promptVersion"}, "trace_context": {"tags", "release", "traceName"},
	}
	if strings.HasSuffix(r.URL.Path, "scores") {
		groups = map[string][]string{"subject": {"subject"}, "details": {"comment"}}
	}
	for _, row := range rows {
		row = maps.Clone(row)
		if row["metadata"] != nil && !slices.Contains(strings.Split(r.FormValue("expandMetadata"), ","), "note") {
			row["metadata"] = sourceRow{"note": sourceNote[:200]}
		}
		for group, fields := range groups {
			if !slices.Contains(strings.Split(r.FormValue("fields"), ","), group) {
				maps.DeleteFunc(row, func(field string, _ any) bool { return slices.Contains(fields, field) })
			}
		}
		selected = append(selected, row)
	}
	return selected
}

func rowsFrom(r *http.Request, rows []sourceRow, from func(limit int) int) (page []sourceRow, end int, ok bool) {
	limit, _ := strconv.Atoi(r.FormValue("limit"))
	start := min(from(limit), len(rows))
	end = min(start+limit, len(rows))
	return append([]sourceRow{}, rows[start:end]...), end, limit > 0 && limit <= 100
}

func numberedPage(r *http.Request, rows []sourceRow) any {
	number, _ := strconv.Atoi(r.FormValue("page"))
	page, _, ok := rowsFrom(r, rows, func(limit int) int { return max(0, number-1) * limit })
	if !ok {
		return http.StatusBadRequest
	}
	return sourceRow{"data": page, "meta": sourceRow{"page": number, "totalItems": len(rows)}}
}

func cursorPage(r *http.Request, rows []sourceRow) any {
	from, _ := strconv.Atoi(strings.TrimPrefix(r.FormValue("cursor"), "after+"))
	page, end, ok := rowsFrom(r, rows, func(int) int { return from })
	switch {
	case !ok:
		return http.StatusBadRequest
	case end == len(rows):
		return sourceRow{"data": page, "meta": sourceRow{}}
	}
	return sourceRow{"data": page, "meta": sourceRow{"cursor": fmt.Sprint("after+", end)}}
}

// failWith sets the fault, and forgets the requests so far.
func (s *langfuseSource) failWith(fault func(http.ResponseWriter, *http.Request) bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.fault, s.requests = fault, nil
}

func (s *langfuseSource) requested() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return strings.Join(s.requests, "\n")
}
