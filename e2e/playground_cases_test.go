package e2e

import (
	"context"
	"html"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/router/routertest"
)

var (
	openedVariant = regexp.MustCompile(`data-start="([^"]*)"`)
	variantsModel = regexp.MustCompile(`"settings":\{("model":"[^"]*")?`)
)

// These libraries record what no provider takes as it is: tool calls with no id or no result, or an infinite bound.
func TestRecordedCallsRunInThePlayground(t *testing.T) {
	t.Parallel()
	fine := func(context.Context, routertest.Received) routertest.Script { return routertest.Script{Text: "fine"} }
	owner := startAPI(t, routerWith(t, routertest.NewProvider(t, fine).Entry("openai", "openai", ""), routertest.NewProvider(t, fine).Entry("anthropic", "anthropic", ""))...)
	for _, name := range []string{
		"python-langfuse-openai", "run-node-adk-on-gemini", "run-python-anthropic-by-openinference", "run-python-openai-agents-by-logfire",
		"sdk-genkit", "sdk-google-adk", "sdk-langfuse-langchain", "sdk-mastra", "sdk-openlit",
	} {
		c, person := owner.fresh(t), newVisitor(t, owner.server)
		c.sendCase(filepath.Join(lenstest.Root(), "testdata", "cases", name))
		person.do(http.MethodPost, "/signin", "key="+url.QueryEscape(c.key))
		turn := gjson.Parse(c.at("/search?sort=calls&limit=1", "items.0.traceId")).Str
		span := gjson.Parse(c.at("/turns/"+turn, `steps.#(operation=="model")#|@reverse|0.spanId`)).Str
		page := person.expect(http.StatusOK, http.MethodGet, "/playground?turn="+turn+"&span="+span, "")
		variant := html.UnescapeString(openedVariant.FindStringSubmatch(page)[1])
		for _, model := range []string{"openai", "anthropic"} {
			streamed, result := c.play(variantsModel.ReplaceAllString(variant, `"settings":{"model":"`+model+`"`))
			assert.Equal(t, "fine", streamed, "%s on %s: %s %.900s", name, model, result.Get("error"), gjson.Get(variant, "messages").Raw)
		}
	}
}
