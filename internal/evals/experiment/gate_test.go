package experiment

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/evals/check"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/prompts"
)

// runOf makes a run of one check from a letter for each item: p passes, f fails, e errs, and u has no verdict.
func runOf(outcomes string) *run {
	e := &Experiment{Spec: Spec{Checks: []check.Spec{{Name: "right"}}}, State: Finished, Tries: len(outcomes)}
	all := make([]*result, len(outcomes))
	for i, outcome := range outcomes {
		all[i] = &result{Item: strconv.Itoa(i), Failed: outcome == 'e', Scores: map[rune]map[string]float64{'p': {"right": 1}, 'f': {"right": 0}}[outcome]}
		e.count(all[i], 1)
	}
	return newRun(e, all)
}

func TestGate(t *testing.T) {
	for _, c := range []struct {
		baseline, run string
		passes        bool
		says          string
	}{
		{"pppppp", "pfffff", false, "right regressed"},
		{"pppppp", "peeeuu", false, "right regressed"},
		{"pppppp", "ppffff", true, "too small to tell"},
		{"ffffff", "pppppp", true, "did not drop"},
		{"pp", "ee", false, "No try got an answer"},
		{"pp", "uu", false, "no verdict on any try"},
		{"ee", "ff", false, "No try of the baseline got an answer"},
		{"uu", "ff", false, "no verdict on any try of the baseline"},
		{"pp", "ppp", true, "1 of 3 items are new"},
	} {
		report := compare(runOf(c.run), runOf(c.baseline), nil)
		assert.Equal(t, c.passes, report.Gate.Passed, "%+v", c)
		assert.Contains(t, string(report.Markdown()), c.says)
	}
	other := runOf("pp")
	other.items["0"].digest, other.items["1"].digest = "changed", "changed"
	assert.False(t, compare(runOf("pp"), other, nil).Gate.Passed, "a gate that compared nothing")
	unchecked := runOf("uu")
	unchecked.Checks = nil
	assert.False(t, compare(unchecked, runOf("pp"), nil).Gate.Passed, "a run that left out the baseline's checks")
	easier := runOf("pppppp")
	easier.Checks[0].Value = "anything"
	changed := compare(easier, runOf("ffffff"), nil)
	assert.False(t, changed.Gate.Passed)
	assert.Zero(t, changed.Improved)
	assert.Contains(t, string(changed.Markdown()), "has changed since the baseline")

	report := compare(runOf("ppfpf"), runOf("fpppf"), nil)
	assert.Equal(t, []string{"2", "0", "4"}, []string{report.Items[0].ID, report.Items[1].ID, report.Items[2].ID})
}

// Equally good runs are the two models with each item's answers dealt to them by a coin, so they differ on as many items.
func TestGateOnRecordedAnswers(t *testing.T) {
	const samples, items = 400, 500
	questions, random := lenstest.Questions(t), rand.New(rand.NewPCG(6, 7))
	caught, falseAlarms := 0., 0.
	for range samples {
		var pro, flash, one, other []byte
		for _, i := range random.Perm(len(questions))[:items] {
			outcome := func(model string) byte {
				return map[bool]byte{true: 'p', false: 'f'}[questions[i].Models[model].Answer == questions[i].Answer]
			}
			both, coin := []byte{outcome("gemini-1.5-pro"), outcome("gemini-1.5-flash")}, random.IntN(2)
			pro, flash, one, other = append(pro, both[0]), append(flash, both[1]), append(one, both[coin]), append(other, both[1-coin])
		}
		if !compare(runOf(string(flash)), runOf(string(pro)), nil).Gate.Passed {
			caught++
		}
		if !compare(runOf(string(one)), runOf(string(other)), nil).Gate.Passed {
			falseAlarms++
		}
	}
	t.Logf("caught %.1f%%, with %.1f%% false alarms", 100*caught/samples, 100*falseAlarms/samples)
	assert.GreaterOrEqual(t, caught/samples, 0.8)
	assert.LessOrEqual(t, falseAlarms/samples, 0.05)
}

func TestPrompts(t *testing.T) {
	const chat = `[{"role":"system","content":"old"},{"role":"user","content":"a"},{"role":"assistant","content":"b"},{"role":"user","content":"c"}]`
	for _, c := range []struct{ prompt, input, want string }{
		{"", `"hi"`, "user: hi;"},
		{`Reply as {"a": {"b": 1}}`, `{"n":1}`, `system: Reply as {"a": {"b": 1}};user: {"n":1};`},
		{"new", chat, "system: new;user: a;assistant: b;user: c;"},
		{"Q: {{input}}", `{"messages":` + chat + `}`, "system: old;user: a;assistant: b;user: Q: c;"},
		{"{{ city }} {{input.trip.days}} {{topic}}", `{"city":"{{topic}}","trip":{"days":2}}`, "user: {{topic}} 2 tax;"},
	} {
		messages, err := messagesFor(c.prompt, &dataset.Item{Input: []byte(c.input), Metadata: []byte(`{"topic":"tax"}`)})
		require.NoError(t, err)
		got := ""
		for _, m := range messages {
			got += m.Role + ": " + m.Text() + ";"
		}
		assert.Equal(t, c.want, got)
	}
	_, err := messagesFor("{{expected}}", &dataset.Item{Input: dataset.JSON("q"), Expected: dataset.JSON("a")})
	assert.ErrorContains(t, err, "{{expected}}")
}

func TestChatPrompts(t *testing.T) {
	const talk = `[{"role":"system","content":"old"},{"role":"user","content":"a"},{"role":"assistant","content":"b"},{"role":"user","content":"c"}]`
	const system, slot, asks = `{"role":"system","content":"new"}`, `{"placeholder":"history"}`, `{"role":"user","content":"Q: {{input}}"}`
	for _, c := range []struct{ template, input, want string }{
		{system, `"hi"`, "new hi"},
		{system + "," + slot, talk, "new a b c"},
		{system + "," + asks, talk, "new a b Q: c"},
		{slot + "," + system + "," + asks, talk, "a b new Q: c"},
		{slot + "," + asks, `{"input":"x","history":[]}`, "Q: x"},
		{system + "," + slot, `{"history":[{"role":"user","content":"h"}]}`, "new h"},
		{`{"role":"user","content":"example"},{"role":"assistant","content":"reply"}`, `"hi"`, "example reply hi"},
		{slot + `,{"role":"user","content":"In French"}`, `"hi"`, "hi In French"},
	} {
		template, err := prompts.ParseTemplate("["+c.template+"]", "")
		require.NoError(t, err)
		messages, err := chatFor(template.Messages, &dataset.Item{Input: []byte(c.input)})
		require.NoError(t, err)
		var texts []string
		for _, m := range messages {
			texts = append(texts, m.Text())
		}
		assert.Equal(t, c.want, strings.Join(texts, " "), c.template)
	}
}
