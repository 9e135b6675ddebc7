package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/deletion"
)

// sendBulkyTurn stores a turn that no cap of 10 kB has room for.
func (c *apiClient) sendBulkyTurn() {
	var bulk strings.Builder
	for range 2000 {
		bulk.WriteString(rand.Text())
	}
	c.send(chatTurn(1, "s", 0, "note", bulk.String()))
}

func TestAnAmbiguousRetentionIsRefusedAtEveryDoor(t *testing.T) {
	t.Parallel()
	c := cliOf(t, startAPI(t))
	for text, why := range map[string]string{"6M": "minutes or of months", "10": "needs a unit", "1,5d": "has a comma"} {
		assert.Contains(t, c.problem(http.StatusBadRequest, http.MethodPut, c.v1+"/retention", fmt.Sprintf(`{"turns":%q}`, text)).Detail, why)
		assert.Contains(t, c.problem(http.StatusBadRequest, http.MethodGet, c.v1+"/search?range="+url.QueryEscape(text), nil).Detail, why)
		_, said := c.exits(2, "retention", "--turns", text)
		assert.Contains(t, said, why)
		_, said = c.exits(1, "serve", "--print-config", "--retention", text)
		assert.Contains(t, said, why)
	}
	for text, why := range map[string]string{"10": "needs a unit", "1,5 GB": "has a comma", "10B": "at least 10 kB"} {
		_, said := c.exits(2, "retention", "--max-size", text)
		assert.Contains(t, said, why)
		_, said = c.exits(1, "serve", "--print-config", "--max-size", text)
		assert.Contains(t, said, why)
	}
	c.problem(http.StatusBadRequest, http.MethodPut, c.v1+"/retention", `{"maxBytes":10}`)
	c.problem(http.StatusBadRequest, http.MethodPut, c.v1+"/retention", `{"turns":"1s"}`)
	assert.Zero(t, getAs[deletion.Retention](c.apiClient, c.v1+"/retention"))
	assert.Equal(t, deletion.Retention{Turns: "30d"}, cliJSON[deletion.Retention](c, "retention", "--turns", "30 days"))
}

func TestCLIAsksBeforeARetentionThatDeletes(t *testing.T) {
	t.Parallel()
	c := cliOf(t, startAPI(t))
	c.sendBulkyTurn()
	_, said := c.exits(2, "retention", "--max-size", "10kB")
	assert.Contains(t, said, "This deletes 1 turn for good, of the 1 stored.")
	assert.Contains(t, c.fed([]byte("n\n")).onTerminal("retention", "--max-size", "10kB"), "nothing was changed")
	require.Zero(t, getAs[deletion.Retention](c.apiClient, c.v1+"/retention"))
	assert.Contains(t, c.run("retention", "--max-size", "10kB", "--yes"), "Max size  10 kB")
}

func TestUIAsksBeforeItDeletes(t *testing.T) {
	t.Parallel()
	newBrowser(t).run(t, "retention and erasure", func(t *testing.T, b *browser, c *apiClient) {
		c.sendBulkyTurn()
		c.send(chatTurn(2, "own", 0, "user.id", "ada"), chatTurn(3, "own", 0),
			chatTurn(4, "both", time.Minute, "user.id", "ada"), chatTurn(5, "both", 0, "user.id", "bo"))
		b.open("/settings/erase?kind=user&id=ada")
		b.sees(".danger-zone", "This erases 3 turns", "The shared session both keeps 1 turn")
		b.audit()

		b.open("/settings/storage")
		for _, typed := range [][3]string{{"6M", "", "minutes or of months"}, {"", "10", "needs a unit"}, {"", "1,5 GB", "has a comma"}} {
			evaluate[string](b, "(document.querySelector('[name=turns]').value = %s, document.querySelector('[name=size]').value = %s)", typed[0], typed[1])
			b.follow("button", "Save")
			b.expectStatus(http.StatusBadRequest)
			b.sees("[role=alert]", typed[2])
		}
		b.fill("[name=size]", "10 kB")
		b.follow("button", "Save")
		b.sees(".danger-zone", "Nothing is saved yet. This deletes", "of the 5 stored")
		b.audit()
		require.Zero(t, getAs[deletion.Retention](c, c.v1+"/retention"))
		b.click("[name=confirmed]", "")
		b.follow("button", "Delete for good")
		require.Equal(t, deletion.Retention{MaxBytes: 10_000}, getAs[deletion.Retention](c, c.v1+"/retention"))
	})
}

func TestServeSaysWhatAChangedRetentionDeletes(t *testing.T) {
	t.Parallel()
	c := cliOf(t, startAPI(t))
	c.sendBulkyTurn()
	c.server.Stop()
	const count = "The retention has changed. This deletes 1 turn for good"
	refused := c.fed([]byte("n\n")).onTerminal("serve", "--data", c.server.Data, "--max-size", "10kB",
		"--otlp-http", "0", "--otlp-grpc", "0", "--http", "0", "--router-http", "0")
	assert.Contains(t, refused, count)
	assert.Contains(t, refused, "nothing was changed")
	c.server.Args = append(c.server.Args, "--max-size", "10kB")
	c.server.Restart()
	assert.Contains(t, c.server.Output(), count)
}

func TestErasureCoversATurnWhoseRootComesLater(t *testing.T) {
	t.Parallel()
	c := startAPI(t, "--mask", "email")
	call := chatTurn(1, "", 0)
	call.id, call.parent = 2, 1
	c.send(call)
	c.ok(http.MethodDelete, c.v1+"/users/ada@example.com", nil)
	c.server.Restart()
	c.send(plainSpan{turn: 1, id: 1, attributes: map[string]any{"user.id": "ada@example.com"}}, chatTurn(2, "new", 0, "user.id", "ada@example.com"))
	c.problem(http.StatusNotFound, http.MethodGet, c.v1+"/turns/"+turnNumbered(1), nil)
	c.turn(turnNumbered(2))
}

func TestExpiredContentLeavesOnlyWhatIsKept(t *testing.T) {
	t.Parallel()
	c := startAPI(t, "--content-retention", "1s", "--keep-attribute", "app.note")
	c.send(chatTurn(1, "s", 0, "crew.thought", "she has diabetes", "app.note", "stays in full", "app.plan", "team"))
	stored := func() string { return string(c.ok(http.MethodGet, c.v1+"/turns/"+turnNumbered(1)+"/otlp", nil)) }
	c.server.Await(func() bool { return !strings.Contains(stored(), "diabetes") })
	c.ok(http.MethodPost, "/api/v1/compact", nil)

	c.server.Args = nil
	c.server.Restart()
	assert.NotContains(t, stored(), "diabetes")
	assert.Contains(t, stored(), "stays in full")
	assert.Contains(t, stored(), `"team"`)
}

func TestCompactOnAStoppedStoreAppliesTheLastRetention(t *testing.T) {
	t.Parallel()
	c := startAPI(t, "--content-retention", "2s")
	c.send(chatTurn(1, "s", 0, "crew.thought", "she has diabetes"))
	c.server.Stop()
	time.Sleep(2 * time.Second)
	runOnStore(t, "compact", "--data", c.server.Data)
	assert.Empty(t, filesDecodingTo(t, c.server.Data, "diabetes"))
}

func TestCompactFinishesALateErasureOrSaysThatItCannot(t *testing.T) {
	t.Parallel()
	const session, unfinished = "the-erased-session", "An erasure is not finished"
	for name, compact := range map[string]func(*testing.T, *apiClient) (finished bool){
		"running": func(_ *testing.T, c *apiClient) bool {
			c.ok(http.MethodPost, "/api/v1/compact", nil)
			c.server.Kill()
			return true
		},
		"stopped": func(t *testing.T, c *apiClient) bool {
			c.server.Stop()
			return assert.NotContains(t, runOnStore(t, "compact", "--data", c.server.Data), unfinished)
		},
		"killed": func(t *testing.T, c *apiClient) bool {
			c.server.Kill()
			return !strings.Contains(runOnStore(t, "compact", "--data", c.server.Data), unfinished)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := startAPI(t)
			call := chatTurn(1, "", 0)
			call.id, call.parent = 2, 1
			c.send(call, chatTurn(2, session, 0))
			c.ok(http.MethodDelete, c.v1+"/sessions/"+session, nil)
			c.send(plainSpan{turn: 1, id: 1, attributes: map[string]any{"session.id": session}})
			c.problem(http.StatusNotFound, http.MethodGet, c.v1+"/turns/"+turnNumbered(1), nil)
			finished := compact(t, c)
			assert.Equal(t, finished, len(filesDecodingTo(t, c.server.Data, session)) == 0)
		})
	}
}
