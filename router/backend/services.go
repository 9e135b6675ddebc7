package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/prose"
	"github.com/lenscol/lenscol/router/provider"
	"github.com/lenscol/lenscol/router/task"
)

// MaxHits is how many results a search returns.
const MaxHits = 8

const snippetBytes = 1000

// Found makes a reply of search results.
func Found(hits []task.Hit) Reply {
	hits = hits[:min(len(hits), MaxHits)]
	var text strings.Builder
	for i := range hits {
		hit := &hits[i]
		hit.Title, hit.Snippet = prose.Clip(hit.Title, snippetBytes), prose.Clip(hit.Snippet, snippetBytes)
		fmt.Fprintf(&text, "[%d] %s\n%s\n%s\n\n", i+1, hit.Title, hit.URL, hit.Snippet)
	}
	return Reply{Text: cmp.Or(strings.TrimSpace(text.String()), "Nothing was found."), Hits: hits}
}

// DeclinesSearch says why a search cannot be made, or "".
func DeclinesSearch(spec *intent.Spec, maxCharacters, maxWords int) string {
	switch {
	case spec.Query == "":
		return "the task does not say what to search for"
	case utf8.RuneCountInString(spec.Query) > maxCharacters || len(strings.Fields(spec.Query)) > maxWords:
		return "the query is too long for it"
	}
	return spec.Beyond()
}

// webResult is a result as SearXNG, Tavily and Brave send it.
type webResult struct {
	Title       string   `json:"title"`
	URL         string   `json:"url"`
	Content     string   `json:"content"`
	Description string   `json:"description"`
	Score       *float64 `json:"score"`
}

func foundOnWeb(results []webResult) Reply {
	var hits []task.Hit
	for _, r := range results {
		if r.URL != "" {
			hits = append(hits, task.Hit{Title: html.UnescapeString(r.Title), URL: r.URL, Snippet: cmp.Or(r.Content, html.UnescapeString(r.Description)), Score: r.Score})
		}
	}
	return Found(hits)
}

func withQuery(endpoint string, query url.Values) string {
	if strings.Contains(endpoint, "?") {
		return endpoint + "&" + query.Encode()
	}
	return endpoint + "?" + query.Encode()
}

type searXNG struct{ *provider.Service }

func (searXNG) Declines(spec *intent.Spec) string { return DeclinesSearch(spec, 2000, 300) }

func (s searXNG) Call(ctx context.Context, request Request) (Reply, error) {
	var answer struct {
		Results      []webResult `json:"results"`
		Unresponsive []any       `json:"unresponsive_engines"`
	}
	err := s.Exchange(ctx, withQuery(s.Endpoint("/search"), url.Values{"q": {request.Spec.Query}, "format": {"json"}}), nil, &answer)
	if failure, ok := errors.AsType[*Failure](err); ok && failure.HTTPStatus == http.StatusForbidden {
		failure.Detail += ": add json to search.formats in SearXNG's settings"
	}
	if err == nil && len(answer.Results) == 0 && len(answer.Unresponsive) > 0 {
		err = fmt.Errorf("its engines did not answer: %v", answer.Unresponsive)
	}
	if err != nil {
		return Reply{}, err
	}
	return foundOnWeb(answer.Results), nil
}

type brave struct{ *provider.Service }

func (brave) Declines(spec *intent.Spec) string { return DeclinesSearch(spec, 400, 50) }

func (b brave) Call(ctx context.Context, request Request) (Reply, error) {
	var answer struct {
		Web struct {
			Results []webResult `json:"results"`
		} `json:"web"`
	}
	query := url.Values{"q": {request.Spec.Query}, "count": {strconv.Itoa(MaxHits)}, "text_decorations": {"false"}}
	if err := b.Exchange(ctx, withQuery(b.Endpoint("/res/v1/web/search"), query), nil, &answer); err != nil {
		return Reply{}, err
	}
	return foundOnWeb(answer.Web.Results), nil
}

type tavily struct{ *provider.Service }

func (tavily) Declines(spec *intent.Spec) string { return DeclinesSearch(spec, 400, 200) }

func (t tavily) Call(ctx context.Context, request Request) (Reply, error) {
	var answer struct {
		Results []webResult `json:"results"`
	}
	// The depth is fixed because it sets the price.
	body := map[string]any{"query": request.Spec.Query, "max_results": MaxHits, "search_depth": "basic"}
	if err := t.Exchange(ctx, t.Endpoint("/search"), body, &answer); err != nil {
		return Reply{}, err
	}
	return foundOnWeb(answer.Results), nil
}

type libreTranslate struct {
	*provider.Service
	key string
}

func (libreTranslate) Declines(spec *intent.Spec) string {
	if spec.Target == nil || spec.Target.Code == "" {
		return "the task names no language that it knows"
	}
	return spec.Beyond()
}

func (l libreTranslate) Call(ctx context.Context, request Request) (Reply, error) {
	body := struct {
		Q      string `json:"q"`
		Source string `json:"source"`
		Target string `json:"target"`
		Key    string `json:"api_key,omitzero"`
	}{request.Spec.Material, "auto", request.Spec.Target.Code, l.key}
	if source := request.Spec.Source; source != nil && source.Code != "" {
		body.Source = source.Code
	}
	var answer struct {
		Text string `json:"translatedText"`
	}
	err := l.Exchange(ctx, l.Endpoint("/translate"), &body, &answer)
	return Reply{Text: answer.Text}, err
}
