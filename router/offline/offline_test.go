package offline

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/verify"
)

const abstains = "(abstains)"

// answer runs a task on the backend that takes it. What comes back must pass the router's own checks.
func answer(t *testing.T, backends []*backend.Backend, text string) string {
	spec := intent.Parse(text, "")
	at := slices.IndexFunc(backends, func(b *backend.Backend) bool { return b.Declines(spec) == "" })
	if at < 0 {
		return abstains
	}
	reply, failure := backends[at].Call(t.Context(), backend.Request{Spec: spec}, time.Minute)
	if failure != nil {
		require.Equal(t, task.Abstained, failure.Status, failure.Detail)
		return abstains
	}
	check, failed := verify.Answer(spec, reply.Text, reply.Hits, "").Failure()
	assert.False(t, failed, "%s: %s", text, check.Detail)
	return reply.Text
}

func TestTasksThatNeedNoModel(t *testing.T) {
	const news = "The council met to discuss the new\nbridge. Dr. Lee said that lunch was good. The bridge will cost 4.5 million, the council said. It rained."
	const page = `<html><body><nav><a href="/home">Home</a></nav><script>var a = "x@y.zz"</script><article><p>` + news +
		` Write to <a href="mailto:ann@example.com">Ann</a>.</p></article></body></html>`
	for text, want := range map[string]string{
		"Summarize in one sentence: " + news: "The council met to discuss the new bridge.",
		"Summarize in 2 bullets: " + news:    "- The council met to discuss the new bridge.\n- The bridge will cost 4.5 million, the council said.",
		"Summarize in French: " + news:       abstains,
		"Summarize: Only this.":              abstains,
		"Summarize the release notes.":       abstains,

		"Extract the emails: a.b+c@example.co.uk, (d@example.org). a.b+c@example.co.uk":    `["a.b+c@example.co.uk","d@example.org"]`,
		"Extract the URLs: see https://a.example/x_(y), or (http://b.example/?q=1).":       `["https://a.example/x_(y)","http://b.example/?q=1"]`,
		"Extract dates: 2026-03-04, 2026-13-40, March 5th, 2027; 31/12/2026 and 2 may do.": `["2026-03-04","March 5th, 2027","31/12/2026"]`,
		"Extract dates: next Tuesday":                                                                    abstains,
		"Extract phone numbers: +47 22 33 44 55 or (555) 123-4567 on 2026-03-04":                         `["+47 22 33 44 55","(555) 123-4567"]`,
		"Extract the addresses: at 12 Long Street, Boston, MA 02110 or a@b.co":                           `["12 Long Street, Boston, MA 02110","a@b.co"]`,
		"Extract links and emails: " + page:                                                              `{"emails":["ann@example.com"],"links":["/home"]}`,
		"Extract the emails: there are none":                                                             `[]`,
		`Extract the fields id, user.name and tags[1]: {"id":7,"user":{"name":"Å"},"tags":["a","b\nc"]}`: `{"id":7,"user.name":"Å","tags[1]":"b\nc"}`,
		`Extract the field first name: {"people":[{"firstName":"Ann"},{"firstName":"Bob"}]}`:             `{"first name":["Ann","Bob"]}`,
		"Extract the field total:\nInvoice: 12\nTotal: $40":                                              `{"total":"$40"}`,
		`Extract the field age: {"name":"Ann"}`:                                                          abstains,
		"Extract the people: Ann met Bob":                                                                abstains,

		"Classify as Positive or Negative: I loved it, great value": "Positive",
		"Classify the sentiment: it wasn't good":                    "negative",
		"Classify the sentiment: great screen, terrible battery":    abstains,
		"Classify as billing, bug or feature: it crashes on start":  "bug",
		"Classify as cats or dogs: my dog barks":                    "dogs",
		"Classify as spam or not spam: see you at lunch":            abstains,
		"Translate to French: hello":                                abstains,
		"Search for anything":                                       abstains,
	} {
		assert.Equal(t, want, answer(t, Backends(""), text), text)
	}
	readable := answer(t, Backends(""), "Extract the readable text: "+page)
	assert.Contains(t, readable, "lunch was good")
	assert.NotContains(t, readable, "x@y.zz")
	assert.NotContains(t, readable, "Home")
}

func TestEveryWordOfAnInstructionIsAccountedFor(t *testing.T) {
	const text = "The council met on March 3rd, 2027. It was great. Write to ann@example.com. The council loved the bridge."
	for _, instruction := range []string{
		"Summarize and translate to German:", "Summarize this, then translate it to German:", "Summarize this. Then translate it to German:",
		"Summarize only the objections:", "Summarize what the mayor said:", "Summarize without any numbers:", "Summarize for a five year old:",
		"Summarize as a tweet:", "Summarize the last paragraph:", "Summarize with no bullets:", "Summarize in at least 3 sentences:",
		"Summarize this. Focus on the cost.", "Summarize in two paragraphs:", "Summarize each paragraph:",
		"Classify each of these as positive or negative:\n1. I love it\n2.", "Classify as positive or negative:\n- I love it\n-",
		"Classify these reviews as positive or negative:", "Classify as negative, positive or neutral and explain why:",
		"Classify as positive or negative. Explain why:", "Classify as positive or negative for the mayor:",
		"Classify as positive or negative with a confidence score:", "Classify the last sentence as positive or negative:",
		"Extract the dates in ISO format:", "Extract the emails from the signature:", "Extract the emails in upper case:",
		"Extract the emails and summarize:", "Extract the text as JSON:", "Summarize what we need:", "Classify as positive or negative, with examples:",
	} {
		assert.Equal(t, abstains, answer(t, Backends(""), instruction+" "+text), instruction)
	}
	for _, instruction := range []string{
		"Please summarize the following text:", "Give me a short summary of this article in 2 sentences:", "TL;DR:", "Sum up this meeting transcript:",
		"Can you give me a quick summary of this?", "Summarize as 3 bullet points:", "Please summarise this in under 15 words:\n",
		"Summarize the key points in 2-3 sentences:", "Summarize this. Use at most two sentences.", "Read this and briefly summarize it:",
		"Write a one-sentence summary of the news story below:", "Summarize in no more than 20 words:", "Summarize an article (a concise summary):",
		"Classify the sentiment of this review as positive or negative:", "Is this review positive or negative?", "What's the sentiment of:",
		"Classify this customer message into one of these categories: positive, negative. Text:", "Classify as positive or negative (just the label):",
		"Classify this review as positive or negative:\n- I love it\n-",
		"Extract all email addresses from the text below:", "Pull out all the e-mail addresses from this:", "Extract the emails as JSON:",
		"tl;dr", "Summarize these notes:", "I'd like a summary of this:", "Extract the emails as a JSON array:", "Classify as positive or negative, please:",
		"Find all dates mentioned in this email:", "Please list every date in the following document:",
	} {
		assert.NotEqual(t, abstains, answer(t, Backends(""), instruction+" "+text), instruction)
	}
}

func TestSearchFollowsItsFolderAndStaysInIt(t *testing.T) {
	folder, outside := t.TempDir(), filepath.Join(t.TempDir(), "outside.txt")
	write := func(name, text string) { require.NoError(t, os.WriteFile(name, []byte(text), 0o600)) }
	write(filepath.Join(folder, "refund policy.md"), "\ufeffWe sell tea.\r\n\r\nRefunds are paid in 14 days.\r\n")
	write(filepath.Join(folder, "tea.txt"), "Tea is shipped in boxes. A refund is rare, and our tea is good in many other ways too.")
	write(filepath.Join(folder, ".env"), "zebra")
	write(filepath.Join(folder, "image.png"), "zebra\x00")
	write(outside, "zebra")
	require.NoError(t, os.Symlink(outside, filepath.Join(folder, "link.txt")))
	backends := Backends(folder)

	assert.Regexp(t, `^\[1\] refund policy.md\nfile:refund%20policy.md\nRefunds are paid in 14 days.\n\n\[2\] tea.txt`, answer(t, backends, "Search for refunds paid"))
	assert.Equal(t, abstains, answer(t, backends, "Search for refunds and summarize the results"))
	assert.Equal(t, abstains, answer(t, backends, "Search for zebra"))
	write(filepath.Join(folder, "zoo.txt"), "A zebra.")
	lenstest.Await(t, "the new file", func() bool { return answer(t, backends, "Search for zebra") != abstains })
}
