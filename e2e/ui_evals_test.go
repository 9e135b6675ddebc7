package e2e

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/router/routertest"
)

func TestEvalsInABrowser(t *testing.T) {
	t.Parallel()
	router := routerWith(t, routertest.NewProvider(t, pupil).Entry("pupil", "openai", ""))
	newBrowser(t).run(t, "from an empty store", func(t *testing.T, b *browser, c *apiClient) {
		c.sendRated(24, 20)
		uiFromBadTurnsToAFailedGate(t, b)
		uiItems(t, b)
		uiJudgeAndReview(t, b, c)
	}, router...)
}

func uiFromBadTurnsToAFailedGate(t *testing.T, b *browser) {
	b.open("/turns?feedback=helpful<0.5")
	b.click("summary", "Evaluate")
	b.fill("#keep [name=dataset]", "bad/turns & ?")
	b.click("#keep [name=answers]", "")
	b.follow("#keep button", "Keep")
	b.sees(".notice", "Version 1 of bad/turns & ? has 20 items")
	b.audit()

	b.follow("a.button", "Experiments")
	b.fill("#run [name=name]", "thorough")
	b.fill("#run [name=prompt]", "Be thorough.")
	b.audit()
	b.follow("#run button", "Run")
	b.sees("#gate", "Passes the gate")
	b.sees("#measures", "100.00%")

	b.follow("a", "Vary")
	b.fill("#run [name=prompt]", "Be terse.")
	b.follow("#run button", "Run")
	b.sees("#gate", "Fails the gate")
	b.sees("#measures", "-50.0 points")
	require.Contains(t, b.texts("#results tbody tr")[0], "no <idea>")
	b.audit()
	b.follow("#results a", "Regressed")
	b.sees("main", "terse")

	// The list opens a run beside its own baseline, though the run before it is as bad.
	b.open("/experiments?like=thorough")
	b.fill("#run [name=name]", "terse too")
	b.fill("#run [name=prompt]", "Be terse.")
	b.follow("#run button", "Run")
	b.sees("#gate", "Fails the gate")
	b.open("/experiments")
	b.follow(".row-link", "terse too")
	b.sees("#gate", "Fails the gate")
}

func uiItems(t *testing.T, b *browser) {
	b.open("/turns/" + turnNumbered(24))
	b.click(".workbench-head summary", "Keep as a test")
	b.fill("#keep [name=dataset]", "few")
	b.fill("#keep [name=expected]", "something else")
	b.follow("#keep button", "Keep")
	b.open("/turns/" + turnNumbered(23) + "?span=" + spanNumbered(1))
	b.click("#panel summary", "Keep as a test")
	b.fill("#panel [name=dataset]", "few")
	b.follow("#panel form button", "Keep")
	b.sees("#items", "question 24", "something else", "question 23")

	b.follow("#items a", "Edit")
	b.fill("[name=expected]", "mended")
	b.follow("button", "Save the item")
	b.sees(".notice", "changed 1")
	b.follow("#items a", "Edit")
	b.follow("button", "Remove it")
	b.sees(".notice", "has 1 item.")
	b.follow("[aria-label='Earlier version']", "")
	b.sees("#items", "mended")

	b.open("/datasets")
	b.audit()
	b.fill("[name=dataset]", "few")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{writeTemp(t, "items.csv", string(numberedItems(3)))}))
	b.follow("button", "Import")
	b.sees(".notice", "Added 3")
}

func uiJudgeAndReview(t *testing.T, b *browser, c *apiClient) {
	b.open("/evaluators")
	b.fill("[name=name]", "odd")
	b.choose("[name=kind]", "rubric")
	b.fill("[name=value]", "It is odd.")
	b.follow("button", "Save the evaluator")
	b.expectStatus(http.StatusBadRequest)
	b.follow("a", "Back to the form")
	b.choose("[name=judge]", "pupil")
	b.follow("button", "Save the evaluator")
	b.follow("button", "Show the cost")
	b.follow("button", "Score 24, for about $0.0")
	c.awaitVerdicts("odd", 24)

	b.follow("a", "Review its turns")
	b.fill("[name=reviewer]", "Ada")
	b.follow("button", "Start")
	b.sees(".exchange", "question 24")
	b.audit()
	b.press("c")
	b.press("so short" + kb.Enter + kb.Escape)
	for _, key := range []string{"f", "p", "s", "f"} {
		b.navigates(func() { b.press(key) })
	}
	b.sees("#waiting", "20 left")
	require.Contains(t, string(c.ok(http.MethodGet, c.v1+"/turns/"+turnNumbered(24), nil)), "so short")
	b.open("/evaluator?name=odd")
	b.sees("#figures", "66.7%", "3 labels by people")
	b.audit()
}
