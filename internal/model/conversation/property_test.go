package conversation_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// Texts are few, so that they recur, and differ by little. The long one has prompts skip their resent start.
var (
	questions = []string{"yes", "Yes", "Pay 50", "Pay -50", "a < b?", "a > b?", "2*3*4", strings.Repeat("Tell me more. ", 90) + "Now."}
	replies   = []string{"Done.", "Done!", "It is 5 °C.", "It is -5 °C.", "say \"no\"\n\tand stop"}
	results   = []string{"ok", "OK", "50", "-50", "no rain"}
)

// agent writes a random conversation as spans, and as the lines that must be read from them.
type agent struct {
	*rapid.T
	writer
	// toolSpans says that tools have spans, reusesIDs that each reply counts its calls from 0, and saysEnds that the
	// root has the question and the answer.
	toolSpans, reusesIDs, saysEnds bool

	trace
	truth       []string
	instructed  map[string]bool
	history     []said
	made, notes int
}

func (a *agent) chance(name string, percent int) bool {
	return rapid.IntRange(0, 99).Draw(a.T, name) >= 100-percent
}

func (a *agent) pick(name string, texts ...string) string {
	return rapid.SampledFrom(texts).Draw(a.T, name)
}

func (a *agent) expect(prefix, format string, args ...any) {
	a.truth = append(a.truth, prefix+fmt.Sprintf(format, args...))
}

func (a *agent) instruct(prefix, instructions string) said {
	if !a.instructed[instructions] {
		a.instructed[instructions] = true
		a.expect(prefix, "system: %s", instructions)
	}
	return said{role: "system", text: instructions}
}

// ask makes a model call, which may fail before it succeeds.
func (a *agent) ask(parent *span, prefix string, prompt []said, reply said) {
	for a.chance("a retry", 10) {
		a.begin(parent, "chat", a.model(prompt, nil)).reason = "overloaded"
		a.expect(prefix, "assistant: FAILED overloaded")
	}
	a.begin(parent, "chat", a.model(prompt, &reply))
	if reply.text != "" {
		a.expect(prefix, "assistant: %s", reply.text)
	}
}

// round has the model call some tools at once, and returns what that adds to the history.
func (a *agent) round(parent *span, prefix string, prompt []said) []said {
	reply := said{role: "assistant", text: a.pick("a remark", "", "", "Let me look.")}
	for i := range rapid.IntRange(1, 3).Draw(a.T, "calls") {
		if a.made++; !a.reusesIDs {
			i = a.made
		}
		arguments := object{"city": a.pick("city", "Oslo", "Cairo")}
		reply.calls = append(reply.calls, call{fmt.Sprint("call_", i), a.pick("tool", "weather", "time"), arguments})
	}
	a.ask(parent, prefix, prompt, reply)
	added, outcomes, reasons := []said{reply}, map[string]string{}, make([]string, len(reply.calls))
	alike := func(c call) string { return c.name + " " + toJSON(c.arguments) }
	for i, c := range reply.calls {
		result := a.pick("result", results...)
		if earlier, repeated := outcomes[alike(c)]; repeated && a.withoutIDs { // nothing could tell the two apart
			result = earlier
		}
		outcomes[alike(c)], added = result, append(added, said{"tool", result, []call{c}})
		twins := slices.ContainsFunc(reply.calls, func(other call) bool { return other.id != c.id && alike(other) == alike(c) })
		secondUntold := a.withoutIDs && slices.Contains(reasons, "timed out")
		if a.toolSpans && !twins && !secondUntold && a.chance("a failure", 15) {
			reasons[i] = "timed out"
			result += " FAILED timed out"
		}
		a.expect(prefix, "call: %s → %s", alike(c), result)
	}
	if !a.toolSpans {
		return added
	}
	for _, i := range rapid.Permutation([]int{0, 1, 2}[:len(reply.calls)]).Draw(a.T, "the tools' order") {
		result := added[1+i].text
		if reasons[i] != "" {
			result = ""
		}
		s := a.begin(parent, reply.calls[i].name, a.tool(reply.calls[i], result))
		if s.reason = reasons[i]; prefix == "" && a.chance("a sub-agent", 20) {
			a.delegate(s)
		}
		a.end(s)
	}
	return added
}

func (a *agent) delegate(tool *span) {
	const prefix = "(agent) "
	helper := a.begin(tool, "helper", a.agent("helper"))
	prompt := []said{a.instruct(prefix, "You research."), {role: "user", text: a.pick("task", questions...)}}
	a.expect(prefix, "user: %s", prompt[1].text)
	if a.chance("its own tools", 50) {
		prompt = append(prompt, a.round(helper, prefix, prompt)...)
	}
	a.ask(helper, prefix, prompt, said{role: "assistant", text: a.pick("report", replies...)})
	a.end(helper)
}

// forget trims the history before some question, or drops its old tool traffic.
func (a *agent) forget(current int) (removed int) {
	old := a.history[:current]
	switch a.pick("the history", "kept", "kept", "trimmed", "without tools") {
	case "trimmed":
		for from := rapid.IntRange(0, len(old)).Draw(a.T, "from"); from <= len(old); from++ {
			if from == len(old) || old[from].role == "user" {
				old = old[from:]
				break
			}
		}
	case "without tools":
		old = slices.DeleteFunc(slices.Clone(old), func(m said) bool { return m.calls != nil })
	}
	a.history = slices.Concat(old, a.history[current:])
	return current - len(old)
}

// converse writes one turn.
func (a *agent) converse() (question, answer string) {
	a.trace, a.truth = trace{}, nil
	question, answer = a.pick("question", questions...), a.pick("answer", replies...)
	root := a.begin(nil, "main", a.agent("main"))
	if a.saysEnds {
		root.attrs[a.ends[0]], root.attrs[a.ends[1]] = question, answer
	}
	instructions := a.instruct("", a.pick("instructions", "Approve if < 100", "Approve if < 100", "Approve if > 100"))
	current := len(a.history)
	a.history = append(a.history, said{role: "user", text: question})
	if current > 0 && a.chance("a summary", 15) {
		a.notes++
		a.history = []said{{role: "assistant", text: fmt.Sprint("Summary number ", a.notes)}, a.history[current]}
		current = 1
		a.expect("", "assistant: %s", a.history[0].text)
	} else {
		current -= a.forget(current)
	}
	a.expect("", "user: %s", question)
	prompt := func() []said { return append([]said{instructions}, a.history...) }
	for range rapid.IntRange(0, 3).Draw(a.T, "rounds") {
		a.history = append(a.history, a.round(root, "", prompt())...)
		current -= a.forget(current)
	}
	a.ask(root, "", prompt(), said{role: "assistant", text: answer})
	a.history = append(a.history, said{role: "assistant", text: answer})
	if a.chance("a judge", 25) {
		parent, prefix := root, "(call) "
		if !a.saysEnds {
			parent, prefix = a.begin(root, "safety", object{"openinference.span.kind": "GUARDRAIL"}), "(check) "
		}
		judged := []said{a.instruct(prefix, "You judge."), {role: "user", text: "Is this safe? " + answer}}
		a.expect(prefix, "user: %s", judged[1].text)
		a.ask(parent, prefix, judged, said{role: "assistant", text: "Nothing in it is unsafe."})
		a.end(parent)
	}
	a.end(root)
	return question, answer
}

func TestATrueConversationIsReadBackExactly(t *testing.T) {
	for name, w := range writers {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			a := &agent{T: t, writer: w, instructed: map[string]bool{}}
			a.toolSpans, a.reusesIDs, a.saysEnds = w.withoutIDs || a.chance("tool spans", 70), a.chance("reused ids", 30), a.chance("a root that says", 50)
			var s session
			for range rapid.IntRange(1, 4).Draw(t, "turns") {
				question, answer := a.converse()
				transcript, lines := s.read(t, &a.trace)
				require.Equal(t, a.truth, lines)
				require.Equal(t, []string{question, answer}, []string{transcript.Question.Text, transcript.Answer.Text})
			}
		}))
	}
}
