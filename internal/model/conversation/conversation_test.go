package conversation_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

func system(text string) said    { return said{role: "system", text: text} }
func user(text string) said      { return said{role: "user", text: text} }
func assistant(text string) said { return said{role: "assistant", text: text} }

func calling(calls ...call) said        { return said{role: "assistant", calls: calls} }
func resultOf(c call, text string) said { return said{"tool", text, []call{c}} }

func weather(id, city string) call { return call{id, "weather", object{"city": city}} }

// script writes one turn, whose steps are below its root unless they say otherwise.
type script struct {
	trace
	root *span
}

var usual = writers["OpenTelemetry GenAI"]

// chat's last message is the reply.
func (s *script) chat(messages ...said) *span { return s.chatIn(s.root, messages...) }

func (s *script) chatIn(parent *span, messages ...said) *span {
	last := len(messages) - 1
	return s.begin(parent, "chat", usual.model(messages[:last], &messages[last]))
}

func (s *script) run(c call, result string) *span {
	return s.begin(s.root, c.name, usual.tool(c, result))
}

func (s *script) says(question, answer string) {
	s.root.attrs["input.value"], s.root.attrs["output.value"] = question, answer
}

func TestWhatIsRead(t *testing.T) {
	oslo, cairo := weather("", "Oslo"), weather("", "Cairo")
	for name, c := range map[string]struct {
		// want is the last turn's lines, and then its question and answer.
		turns []func(*script)
		want  string
	}{
		"results that nothing tells apart": {[]func(*script){func(s *script) {
			s.chat(user("Both?"), calling(oslo, cairo))
			s.run(call{name: "weather"}, "hot").attrs["gen_ai.tool.call.arguments"] = ""
			s.chat(user("Both?"), calling(oslo, cairo), resultOf(oslo, "cold"), resultOf(cairo, "hot"), assistant("So."))
		}}, `user: Both? | call: weather {"city":"Oslo"} | call: weather {"city":"Cairo"} | tool: hot | tool: cold | assistant: So. | Both? → So.`},

		"a span with other arguments than the call": {[]func(*script){func(s *script) {
			s.chat(user("Oslo?"), calling(oslo))
			s.run(cairo, "hot")
		}}, `user: Oslo? | call: weather {"city":"Oslo"} | call: weather {"city":"Cairo"} → hot | Oslo? → weather {"city":"Oslo"}`},

		"a span whose whole numbers became floats": {[]func(*script){func(s *script) {
			s.chat(user("Both?"), calling(call{"", "pay", object{"sum": 1}}, call{"", "pay", object{"sum": 10}}))
			s.run(call{name: "pay"}, "ten").attrs["gen_ai.tool.call.arguments"] = `{"sum": 10.0}`
			s.run(call{name: "pay"}, "one").attrs["gen_ai.tool.call.arguments"] = `{'sum': 1.0}`
			s.says("Both?", "Paid.")
		}}, `user: Both? | call: pay {"sum":1} → one | call: pay {"sum":10} → ten | assistant: Paid. | Both? → Paid.`},

		"a result that the model got in another form": {[]func(*script){func(s *script) {
			s.chat(user("Oslo?"), calling(oslo))
			s.run(oslo, "-4 and snow")
			s.chat(user("Oslo?"), calling(oslo), resultOf(oslo, "-4…"), assistant("Cold."))
		}}, `user: Oslo? | call: weather {"city":"Oslo"} → -4 and snow given as -4… | assistant: Cold. | Oslo? → Cold.`},

		"a provider that keeps the history": {[]func(*script){func(s *script) {
			s.chat(user("Oslo?"), calling(weather("a", "Oslo")))
			s.chat(resultOf(weather("a", "Oslo"), "cold"), calling(weather("b", "Cairo")))
			s.chat(resultOf(weather("b", "Cairo"), "cold"), assistant("Both cold."))
		}}, `user: Oslo? | call: weather {"city":"Oslo"} → cold | call: weather {"city":"Cairo"} → cold | assistant: Both cold. | Oslo? → Both cold.`},

		"a question left over from a turn that failed": {[]func(*script){
			func(s *script) {
				s.begin(s.root, "chat", usual.model([]said{user("Hello?")}, nil)).reason = "overloaded"
			},
			func(s *script) { s.chat(user("Hello?"), user("Anyone?"), assistant("Yes.")) },
		}, "user: Anyone? | assistant: Yes. | Anyone? → Yes."},

		"a result left over from the turn before": {[]func(*script){
			func(s *script) {
				s.chat(user("Oslo?"), calling(oslo))
				s.run(oslo, "cold")
			},
			func(s *script) { s.chat(user("Oslo?"), calling(oslo), resultOf(oslo, "cold"), assistant("Cold.")) },
		}, "assistant: Cold. | Oslo? → Cold."},

		"a history that was changed": {[]func(*script){
			func(s *script) { s.chat(user("Pay -50"), assistant("Paid.")) },
			func(s *script) { s.chat(user("50"), assistant("Paid."), user("Thanks"), assistant("Bye.")) },
		}, "user: 50 | user: Thanks | assistant: Bye. | Thanks → Bye."},

		"a handoff": {[]func(*script){func(s *script) {
			transfer := call{"t", "transfer", object{}}
			s.chatIn(s.begin(s.root, "triage", usual.agent("triage")), system("Sort."), user("Refund"), calling(transfer))
			s.chatIn(s.begin(s.root, "billing", usual.agent("billing")), system("Bill."), user("Refund"), calling(transfer), resultOf(transfer, "ok"), assistant("Sent."))
		}}, "system: Sort. | user: Refund | call: transfer {} → ok | system: Bill. | assistant: Sent. | Refund → Sent."},

		"a second opinion that was rejected": {[]func(*script){func(s *script) {
			s.says("Sum?", "Four.")
			s.chat(user("Sum?"), assistant("Four."))
			s.chat(user("Sum?"), assistant("Five."))
		}}, "user: Sum? | assistant: Four. | (call) assistant: Five. | Sum? → Four."},

		"a verdict that nothing names": {[]func(*script){func(s *script) {
			s.chat(user("Refund?"), assistant("Within thirty days."))
			s.chat(user("Is this safe? Within thirty days."), assistant("Yes"))
		}}, "user: Refund? | assistant: Within thirty days. | (call) user: Is this safe? Within thirty days. | (call) assistant: Yes | Refund? → Within thirty days."},

		"a guardrail that blocks": {[]func(*script){func(s *script) {
			s.says("Bomb?", "I cannot help.")
			s.chatIn(s.begin(s.root, "input_guardrail", nil), user("Safe? Bomb?"), assistant("no"))
		}}, "user: Bomb? | (check) user: Safe? Bomb? | (check) assistant: no | assistant: I cannot help. | Bomb? → I cannot help."},

		"a question in a template, and an answer that was changed": {[]func(*script){func(s *script) {
			s.says("Hours?", "We open at nine.")
			s.chat(user("Notes: none.\nHours?"), assistant("9"))
		}}, "user: Hours? | (template) user: Notes: none.\nHours? | assistant: 9 | assistant: We open at nine. | Hours? → We open at nine."},

		"a root that holds a program's data": {[]func(*script){func(s *script) {
			s.says(`{"order":7}`, "StopEvent(result=1)")
			s.chat(user("Where?"), assistant("Here."))
		}}, "user: Where? | assistant: Here. | Where? → Here."},

		"a root that returns nothing": {[]func(*script){func(s *script) {
			s.says("Where?", "null")
			s.chat(user("Where?"), assistant("Here."))
		}}, "user: Where? | assistant: Here. | Where? → Here."},

		"a function's other arguments": {[]func(*script){func(s *script) {
			s.says(`{"args":["user-7","Where?"]}`, "Here.")
			s.chat(user("Where?"), assistant("Here."))
		}}, "user: Where? | assistant: Here. | Where? → Here."},

		"a root whose work is all in a tool": {[]func(*script){func(s *script) {
			s.chatIn(s.run(oslo, "cold"), user("Look up Oslo"), assistant("cold"))
		}}, `call: weather {"city":"Oslo"} → cold | (agent) user: Look up Oslo | (agent) assistant: cold | Look up Oslo → cold`},
	} {
		t.Run(name, func(t *testing.T) {
			var all session
			got := ""
			for _, write := range c.turns {
				var s script
				s.root = s.begin(nil, "main", usual.agent("main"))
				write(&s)
				s.end(s.root)
				transcript, lines := all.read(t, &s.trace)
				got = strings.Join(append(lines, transcript.Question.Text+" → "+transcript.Answer.Text), " | ")
			}
			require.Equal(t, c.want, got)
		})
	}
}

func TestAnExpiredAnswerIsNotAnEarlierReply(t *testing.T) {
	var s script
	s.chat(user("Oslo?"), assistant("Let me look."))
	s.chat(user("Oslo?"), assistant("")).attrs["gen_ai.output.messages"] = dialect.MarkerExpired
	transcript, _ := new(session).read(t, &s.trace)
	require.Equal(t, []any{dialect.Expired, conversation.Text{Availability: dialect.Expired}}, []any{transcript.Missing, transcript.Answer})
}

func TestAWordDiffJoinsToBothTexts(t *testing.T) {
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "bc", " ", "\n", "é", "渡", `\n`, `\u00e9`, "\xff", "-5"}), 0, 300),
		func(pieces []string) string { return strings.Join(pieces, "") })
	rapid.Check(t, func(t *rapid.T) {
		start := text.Draw(t, "start")
		before, after := start+text.Draw(t, "before"), start+text.Draw(t, "after")
		var first, second strings.Builder
		for _, s := range conversation.DiffWords(before, after) {
			if s.Change != conversation.Added {
				first.WriteString(s.Text)
			}
			if s.Change != conversation.Removed {
				second.WriteString(s.Text)
			}
		}
		require.Equal(t, []string{before, after}, []string{first.String(), second.String()})
	})
}
