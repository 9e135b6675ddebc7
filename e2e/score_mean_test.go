package e2e

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestEveryDoorRoundsAScoreAlike(t *testing.T) {
	c := cliOf(t, startAPI(t))
	c.send(chatTurn(1, "s", time.Minute))
	c.ok(http.MethodPost, c.v1+"/turns/"+turnNumbered(1)+"/feedback", `{"name":"good","value":0.87375}`)
	person := newVisitor(t, c.server)
	person.do(http.MethodPost, "/signin", "key="+url.QueryEscape(c.key))
	for _, shown := range []string{
		c.run("stats"), c.run("stats", "--by", "agent"), c.run("show", turnNumbered(1)), person.expect(http.StatusOK, http.MethodGet, "/turns", ""),
	} {
		assert.Contains(t, shown, "0.874")
		assert.NotContains(t, shown, "0.873")
	}
}
