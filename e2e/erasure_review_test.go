package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lenscol/lenscol/router/routertest"
)

func TestAReviewCountsAllThatAnErasureTakes(t *testing.T) {
	c := cliOf(t, startAPI(t, routerWith(t, routertest.NewProvider(t, parrot).Entry("parrot", "openai", ""))...))
	c.send(instructedTurn(1, "a"), instructedTurn(2, "b"))
	for _, n := range []int{1, 1, 2} {
		c.run("prompts", "save", "p", "--turn", turnNumbered(n))
		c.run("datasets", "add", "set", "--turn", turnNumbered(n))
		c.play(fmt.Sprintf(`{"turnId":%q,"settings":{"model":"parrot"},"messages":[{"role":"user","parts":[{"type":"text","text":"x"}]}]}`, turnNumbered(n)))
	}
	c.run("prompts", "keep", "p@3")
	c.run("views", "set", "theirs", "--user", "u1")

	const goes = "1 turn, 1 data set item, 2 prompt versions, 2 playground runs and 1 saved view"
	_, stderr := c.exits(2, "erase", "user", "U1")
	assert.Contains(t, stderr, goes)
	person := newVisitor(t, c.server)
	person.do(http.MethodPost, "/signin", "key="+url.QueryEscape(c.key))
	assert.Contains(t, person.expect(http.StatusOK, http.MethodGet, "/settings/erase?kind=user&id=u1", ""), goes)
	assert.Equal(t, "Erased "+goes+".\n", c.run("erase", "user", "U1", "--yes"))
	assert.Equal(t, "[[3]]", c.at("/prompts", "items.#.versions"))
	assert.EqualValues(t, 1, c.turnsWith("experiment=playground"))
	assert.JSONEq(t, `{"erasedTurns":0}`, c.at("/users/u1/erasure", "@this"))
	assert.JSONEq(t, `{"erasedTurns":1,"erasedItems":1,"erasedPlaygroundRuns":1}`, c.at("/sessions/s2/erasure", "@this"))

	// An item may name a turn that is not here, and the page must still offer to erase it.
	c.ok(http.MethodPost, c.v1+"/datasets/set", `{"items":[{"input":"old","source":{"userId":"gone"}}]}`)
	assert.Contains(t, person.expect(http.StatusOK, http.MethodGet, "/settings/erase?kind=user&id=gone", ""), "This erases 0 turns and 1 data set item")
}
