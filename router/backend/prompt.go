package backend

import (
	"strings"

	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/prose"
	"github.com/lenscol/lenscol/router/task"
)

// Prompt is what a model is sent: the task as it was given, under a request for the form that the
// checks expect.
func Prompt(spec *intent.Spec) (system, user string) {
	switch {
	case spec.IsReading:
		system = intent.ReaderPrompt
	case spec.Choices != "":
		system = `End your reply with "Answer: " and the letter of your choice.`
	case spec.Schema != "":
		system = "Reply with only JSON that fits the schema."
	case spec.NeedsAgreement():
		system = `End your reply with "Answer: " and your answer in as few words as possible.`
	case spec.PerItem:
		system = "Reply with a line for each item, in order, that starts with exactly one of these labels: " + strings.Join(spec.Labels, ", ")
	case spec.Capability == intent.Classify && spec.Compound:
		system = "Give the rest of your reply after a first line that is exactly one of these labels: " + strings.Join(spec.Labels, ", ")
	case spec.Compound && len(spec.Fields) == 0:
		system = "Do every part of the task. Reply with only the result."
	case spec.Capability == intent.Classify:
		system = "Reply with exactly one of these labels and nothing else: " + strings.Join(spec.Labels, ", ")
	case spec.Capability == intent.Summarize && spec.WasRead && spec.Target == nil:
		system = "Reply with only a summary, in the language of the text. State nothing that the text does not."
	case spec.Capability == intent.Summarize:
		system = "Reply with only a summary. State nothing that the text does not."
	case spec.Capability == intent.Translate:
		system = "Reply with only the translation."
	case spec.Capability == intent.Extract && len(spec.Fields) > 0:
		system = "Reply with only a JSON object with the keys " + string(task.Encode(spec.Fields)) + ". Copy each value from the text, or use null."
	case spec.Capability == intent.Extract && spec.Qualified:
		system = "Reply with only what is asked for. State nothing that the text does not."
	case spec.Capability == intent.Extract:
		system = "Reply with only what is asked for, copied from the text exactly."
	case spec.Capability == intent.Search:
		system = "Search for this, and give the URL of each source."
	default:
		system = "Do the task. Reply with only the result."
	}
	return system, spec.Text
}

// WithPage returns the task with the page that it names as its material.
func WithPage(spec *intent.Spec, page string) *intent.Spec {
	out := *spec
	out.Material = page
	text := prose.Readable(page)
	if spec.Capability == intent.Extract {
		visible, targets := prose.Visible(page, spec.URL)
		text = visible + "\n" + strings.Join(targets, "\n")
	} else {
		out.Material = text
	}
	out.Text += "\n\n" + text
	return &out
}

// InputTokens returns the likely size of a task's prompt, and a size that it cannot pass: no
// tokenizer makes more than a token of a byte, and a chat template adds some dozens.
func InputTokens(spec *intent.Spec) (likely, most int64) {
	const bytesPerToken, template = 4, 64
	system, user := Prompt(spec)
	size := int64(len(system) + len(user))
	return size/bytesPerToken + 1, size + template
}
