package e2e

import (
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/lenscol/lenscol/internal/base/words"
	"github.com/lenscol/lenscol/internal/deletion"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/query"
)

var wholeCorpora = flag.Bool("whole-corpora", false, "compare search and stats with a scan of all the recordings, not a slice")

// scannedTurn is a turn as the load tool's ledger and a plain reading of its recording describe it.
type scannedTurn struct {
	TraceID, SessionID, AgentID string
	Input, Output               int64

	user  string
	tools []string
	// fresh are the texts that are new in it, and said counts its new messages that are not empty.
	fresh []string
	said  int
}

type recordedMessage struct {
	Role, Content string
	ToolCallID    string                                 `json:"tool_call_id"`
	ToolCalls     []struct{ ID, Name, Arguments string } `json:"tool_calls"`
}

// scanRecording fills in a session's turns. A user's message starts one, and each reply's prompt is all before it.
func scanRecording(messages []recordedMessage, turns []*scannedTurn) {
	var unsent []recordedMessage
	var t *scannedTurn
	held, toolNames := map[string]bool{}, map[string]string{}
	add := func(m recordedMessage, certain bool) {
		if certain || !held[m.Content] {
			t.fresh, held[m.Content] = append(t.fresh, m.Content), true
		}
		for _, call := range m.ToolCalls {
			t.fresh, toolNames[call.ID] = append(t.fresh, call.Arguments), call.Name
		}
		if m.Content != "" || len(m.ToolCalls) > 0 {
			t.said++
		}
	}
	for _, m := range messages {
		if m.Role != "assistant" && m.Role != "tool" {
			if unsent = append(unsent, m); m.Role == "user" {
				t = nil
			}
			continue
		}
		if t == nil {
			t, turns = turns[0], turns[1:]
		}
		if m.Role == "tool" {
			t.tools = append(t.tools, toolNames[m.ToolCallID])
		} else {
			for i, earlier := range unsent {
				add(earlier, earlier.Role == "user" && i == len(unsent)-1)
			}
			unsent = nil
		}
		add(m, true)
	}
}

type corpusScan struct {
	*testing.T
	server *lenstest.Server
	turns  []*scannedTurn
}

func (c *corpusScan) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// send replays the start of a recording, or all of it for 0 conversations, and returns its turns.
func (c *corpusScan) send(agent, dialect string, conversations int) (turns []*scannedTurn) {
	path := lenstest.Corpus(c, agent)
	ledger, _ := c.server.Replay("-dialect", dialect, "-conversations", fmt.Sprint(conversations), "-batch", "20", path)
	text, err := os.ReadFile(ledger)
	c.check(err)
	c.check(json.Unmarshal(text, &turns))
	bySession := map[string][]*scannedTurn{}
	for _, t := range turns {
		bySession[t.SessionID] = append(bySession[t.SessionID], t)
	}

	file, err := os.Open(path)
	c.check(err)
	defer file.Close()
	plain, err := gzip.NewReader(file)
	c.check(err)
	for lines, read := json.NewDecoder(plain), 0; lines.More() && (conversations == 0 || read < conversations); read++ {
		var recording struct {
			ID       string
			Messages []recordedMessage
		}
		c.check(lines.Decode(&recording))
		digest := sha256.Sum256([]byte(agent + recording.ID))
		session := bySession[fmt.Sprintf("s-%x", digest[:8])]
		for _, t := range session {
			t.user = fmt.Sprint("user-", digest[8])
		}
		scanRecording(recording.Messages, session)
	}
	return turns
}

func (c *corpusScan) call(method, route string, into any) {
	c.Helper()
	reply := c.server.Do(method, c.server.API+"/api/v1/instances/default"+route, c.server.Key, nil)
	if reply.Status != http.StatusOK {
		c.Fatalf("%s: %d %s", route, reply.Status, reply.Body)
	}
	c.check(json.Unmarshal(reply.Body, into))
}

// agrees compares search and stats under one filter with the turns that pass a test.
func (c *corpusScan) agrees(filter url.Values, test func(*scannedTurn) bool) {
	var got, want []string
	gotSums, wantSums := map[string][3]int64{}, map[string][3]int64{}
	for _, t := range c.turns {
		if test(t) {
			sum := wantSums[t.AgentID]
			want, wantSums[t.AgentID] = append(want, t.TraceID), [3]int64{sum[0] + 1, sum[1] + t.Input, sum[2] + t.Output}
		}
	}
	for cursor, more := "", true; more; more = cursor != "" {
		var page query.TurnList
		c.call(http.MethodGet, "/search?limit=200&cursor="+cursor+"&"+filter.Encode(), &page)
		for _, item := range page.Items {
			got = append(got, item.TraceID)
		}
		cursor = page.NextCursor
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		c.Errorf("search %q finds %d turns, and a scan %d", filter, len(got), len(want))
	}
	var stats query.Stats
	c.call(http.MethodGet, "/stats?range=24h&groupBy=agent&"+filter.Encode(), &stats)
	for _, g := range stats.Groups[query.GroupAgent] {
		gotSums[g.Name] = [3]int64{g.Turns, g.Tokens.Input, g.Tokens.Output}
	}
	if !maps.Equal(gotSums, wantSums) {
		c.Errorf("stats %q are %v, and a scan gives %v", filter, gotSums, wantSums)
	}
}

func (c *corpusScan) compare(rng *rand.Rand, questions int) {
	c.agrees(nil, func(*scannedTurn) bool { return true })
	for range questions {
		some := c.turns[rng.IntN(len(c.turns))]
		c.agrees(url.Values{"userId": {strings.ToUpper(some.user)}, "agentId": {some.AgentID}},
			func(t *scannedTurn) bool { return t.user == some.user && t.AgentID == some.AgentID })
		if len(some.tools) > 0 {
			c.agrees(url.Values{"tool": some.tools[:1], "minTokens": {fmt.Sprint(some.Input)}},
				func(t *scannedTurn) bool {
					return slices.Contains(t.tools, some.tools[0]) && t.Input+t.Output >= some.Input
				})
		}
		c.compareText(rng, some.fresh[rng.IntN(len(some.fresh))])
		c.compareConversation(some.SessionID)
	}
}

// compareText searches for one or two words of a text, as a phrase or apart.
func (c *corpusScan) compareText(rng *rand.Rand, text string) {
	var spelled []string
	words.Each(text, func(w words.Word) { spelled = append(spelled, text[w.Start:w.End]) })
	if len(spelled) < 2 {
		return
	}
	at := rng.IntN(len(spelled) - 1)
	q := fmt.Sprintf([]string{"%[1]s", "%s %s", `"%s %s"`}[rng.IntN(3)], spelled[at], spelled[at+1])
	terms, err := words.Parse(q)
	c.check(err)
	c.agrees(url.Values{"q": {q}}, func(t *scannedTurn) bool {
		missing := slices.Clone(terms)
		for _, text := range t.fresh {
			missing = slices.DeleteFunc(missing, func(term words.Term) bool { return words.Query{term}.Find(text)[0].End != 0 })
		}
		return len(missing) == 0
	})
}

func (c *corpusScan) compareConversation(session string) {
	var got, want []int
	var conversation query.Conversation
	c.call(http.MethodGet, "/sessions/"+session+"?limit=200", &conversation)
	for _, t := range conversation.Turns {
		got = append(got, len(slices.DeleteFunc(t.Messages, func(m query.Said) bool { return len(m.Parts) == 0 || m.Role == "tool" && m.Parts[0].Text == "" })))
	}
	for _, t := range c.turns {
		if t.SessionID == session {
			want = append(want, t.said)
		}
	}
	if !slices.Equal(got, want) {
		c.Errorf("the turns of %s have %v messages, and its recording %v", session, got, want)
	}
}

func TestSearchAndStatsEqualAScanOfTheCorpora(t *testing.T) {
	t.Parallel()
	sizes, questions := map[string]int{"support": 15, "assistant": 15, "coding": 4}, 12
	if *wholeCorpora {
		sizes, questions = map[string]int{"support": 0, "assistant": 0, "coding": 0}, 15
	}
	for _, dialect := range []string{"genai", "openinference"} {
		t.Run(dialect, func(t *testing.T) {
			c, rng := &corpusScan{T: t, server: lenstest.Start(t)}, rand.New(rand.NewPCG(1, uint64(len(dialect))))
			for _, agent := range slices.Sorted(maps.Keys(sizes)) {
				c.turns = append(c.turns, c.send(agent, dialect, sizes[agent])...)
			}
			c.compare(rng, questions)

			// The same spans come again at later times, which moves every turn.
			c.send("support", dialect, sizes["support"])
			user, session := c.turns[0].user, c.turns[len(c.turns)-1].SessionID
			c.call(http.MethodDelete, "/users/"+user, new(deletion.Erasure))
			c.call(http.MethodDelete, "/sessions/"+session, new(deletion.Erasure))
			c.send("assistant", dialect, sizes["assistant"])
			c.turns = slices.DeleteFunc(c.turns, func(t *scannedTurn) bool { return t.user == user || t.SessionID == session })
			c.compare(rng, questions)
		})
	}
}
