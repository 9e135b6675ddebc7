package turn

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// cacheLookBack is how many calls to other models may lie between two calls of one conversation.
const cacheLookBack = 8

// prompts follows the model calls whose prompts were captured, to find those that lost the provider's cache.
type prompts struct {
	calls []*node // by start
	// compared is how many of calls are up to date, and lost how many lost the cache.
	compared, lost int
	cached         bool
}

// note takes a call that has just got a prompt, or more of one, and returns its place.
func (p *prompts) note(call *node) int {
	at := len(p.calls)
	if at > 0 && compareStart(p.calls[at-1], call) >= 0 {
		at, _ = slices.BinarySearchFunc(p.calls, call, compareStart)
	}
	if call.prompted {
		for _, later := range p.calls[at:min(at+cacheLookBack+1, len(p.calls))] {
			later.comparedWith = nil
		}
	} else {
		call.prompted, p.calls = true, slices.Insert(p.calls, at, call)
	}
	p.cached = p.cached || cachedTokens(call) > 0
	p.compared = min(p.compared, at)
	return at
}

func cachedTokens(call *node) int64 {
	return call.facts.Tokens.CacheRead + call.facts.Tokens.CacheWrite
}

// compare looks at each call that read under half of what the call before it had in the cache.
func (p *prompts) compare() error {
	for ; p.cached && p.compared < len(p.calls); p.compared++ {
		call, before := p.calls[p.compared], p.before(p.compared)
		if before != nil && before == call.comparedWith {
			continue
		}
		reason := ""
		if before != nil && call.facts.Tokens.Input > 0 && call.facts.Tokens.CacheRead*2 < cachedTokens(before) {
			var err error
			if reason, err = changedPrefix(before, call); err != nil {
				return err
			}
		}
		p.lost += change(call.lostCache != "", reason != "")
		call.comparedWith, call.lostCache = before, reason
	}
	return nil
}

// before returns the previous call to the same model, or nil.
func (p *prompts) before(at int) *node {
	for _, call := range slices.Backward(p.calls[max(at-cacheLookBack, 0):at]) {
		if call.facts.Model == p.calls[at].facts.Model && call.facts.Tokens.Input > 0 {
			return call
		}
	}
	return nil
}

// changedPrefix says what a call changed of the prompt before it, or "" if it only added to it or is
// another conversation.
func changedPrefix(before, call *node) (string, error) {
	first, err := before.open()
	if err != nil {
		return "", err
	}
	second, err := call.open()
	if err != nil {
		return "", err
	}
	was, is := first.Prompt(), second.Prompt()
	if len(was) == 0 || len(is) == 0 || before.facts.Parent != call.facts.Parent && !shareMessage(was, is) {
		return "", nil
	}
	same := 0
	for same < min(len(was), len(is)) && sameMessage(was[same], is[same]) {
		same++
	}
	var what string
	switch {
	case !slices.Equal(first.Tools(), second.Tools()):
		what = "The tool definitions"
	case same < min(len(was), len(is)):
		what = fmt.Sprintf("Message %d of the prompt", same+1)
	default:
		return "", nil
	}
	return fmt.Sprintf("%s changed, and %d tokens were read from the cache where %d had been in it.",
		what, call.facts.Tokens.CacheRead, cachedTokens(before)), nil
}

func sameMessage(a, b dialect.Message) bool {
	return a.Role == b.Role && slices.Equal(a.Parts, b.Parts)
}

func shareMessage(a, b []dialect.Message) bool {
	texts := make(map[string]bool, len(a))
	for _, m := range a {
		texts[m.FullText()] = true
	}
	return slices.ContainsFunc(b, func(m dialect.Message) bool { return texts[m.FullText()] })
}

// open loads a span with its log records.
func (n *node) open() (*dialect.Content, error) { return open(n.stored, n.storedLogs()) }

func (n *node) storedLogs() (logs []Stored) {
	for _, log := range n.logs {
		logs = append(logs, log.stored)
	}
	return logs
}

// open keeps log records of one time in the order that they came. A history is often sent within one
// tick of the sender's clock, and has no other order.
func open(span Stored, logs []Stored) (*dialect.Content, error) {
	record, err := span.Load()
	if err != nil {
		return nil, err
	}
	joined := make([]*otlp.Record, len(logs))
	for i, log := range logs {
		if joined[i], err = log.Load(); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(joined, func(a, b *otlp.Record) int { return cmp.Compare(a.Start, b.Start) })
	return dialect.Open(record, joined...), nil
}
