package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/router/routertest"
)

// looker answers with how long the address of each image is that it was sent, and as a judge passes what is short.
func looker(_ context.Context, r routertest.Received) routertest.Script {
	if strings.HasPrefix(r.Body.Get("messages.0.content").Str, "You judge") {
		return routertest.Script{Text: fmt.Sprintf(`{"reason": "", "pass": %t}`, len(r.Body.Raw) < 5000)}
	}
	text := "saw"
	for _, address := range r.Body.Get("messages.#.content.#.image_url.url|@flatten").Array() {
		text += fmt.Sprint(" ", len(address.Str))
	}
	return routertest.Script{Text: text}
}

func TestAKeptTurnKeepsItsImages(t *testing.T) {
	c := cliOf(t, startAPI(t, routerWith(t, routertest.NewProvider(t, looker).Entry("looker", "openai", ""))...))
	inline := func(image string) string {
		return "data:image/png;base64," + base64.StdEncoding.EncodeToString([]byte(image))
	}
	keep := func(turn, image string, more ...string) {
		c.run(append([]string{"datasets", "add", "seen", "--turn", turn, "--expected", fmt.Sprint("saw ", len(inline(image)))}, more...)...)
	}
	const asked = `{"type":"text","text":"What is this?"},`
	picture := func(address string) string {
		return fmt.Sprintf(`{"type":"image_url","image_url":{"url":%q}}`, address)
	}
	photo := sourceImage + strings.Repeat("\x00\xff", 600_000)
	c.send(
		chatTurn(1, "s1", time.Minute, "gen_ai.input.messages", `[{"role":"user","content":[`+asked+picture(inline(photo))+`]}]`),
		chatTurn(2, "s2", time.Minute, "gen_ai.input.messages", `[{"role":"user","content":[`+picture(inline(sourceImage))+`]}]`),
		chatTurn(3, "s3", time.Minute, "gen_ai.input.messages",
			`[{"role":"user","content":[`+picture(inline("earlier"))+`]},{"role":"assistant","content":"A cat."},{"role":"user","content":"Thanks"}]`))
	keep(turnNumbered(1), photo)
	keep(turnNumbered(2), sourceImage)
	c.run("datasets", "add", "seen", "--turn", turnNumbered(3), "--expected", "saw")

	// An image that was uploaded apart is copied into the item, which outlives it.
	sdk := langfuseClient{t, c.server}
	id, _ := sdk.upload(turnNumbered(4), "image/png", sourceImage)
	reference := "@@@langfuseMedia:type=image/png|id=" + id + "|source=base64_data_uri@@@"
	sdk.traceOfACall(turnNumbered(4), object{}, []object{{"role": "user", "content": []object{{"type": "image_url", "image_url": object{"url": reference}}}}})
	keep(turnNumbered(4), sourceImage)
	keep(turnNumbered(4), sourceImage, "--span", sdk.own("/turns/"+turnNumbered(4)).Get(`steps.#(operation=="model").spanId`).Str)

	c.ok(http.MethodPost, c.v1+"/prompts", `{"name":"chat","messages":[{"role":"user","content":"Q: {{input}}"}]}`)
	for _, prompt := range []string{"Be brief.", "Q: {{input}}", "chat@1"} {
		c.run("eval", "--dataset", "seen", "--model", "looker", "--prompt", prompt, "--check", "equals", "--min", "equals=1",
			"--check", "completion", "--judge", "looker", "--min", "completion=1")
	}
	person := newVisitor(t, c.server)
	person.do(http.MethodPost, "/signin", "key="+url.QueryEscape(c.key))
	assert.Contains(t, person.expect(http.StatusOK, http.MethodGet, "/dataset?name=seen", ""), "What is this? [image]")
}

// An item's record holds its earlier revisions, so a small edit can be a large write.
func TestManyLongItemsAreReplacedAtOnce(t *testing.T) {
	c := cliOf(t, startAPI(t))
	file := "input\n"
	for i := range 300 {
		file += fmt.Sprintln(i, strings.Repeat("long ", 4000))
	}
	c.fed([]byte(file)).run("datasets", "import", "set", "-")
	done := c.fed(numberedItems(1)).run("datasets", "import", "set", "-", "--replace", "--json")
	assert.Equal(t, "[1,300,1]", gjson.Get(done, "[added,removed,dataset.items]").Raw)
}
