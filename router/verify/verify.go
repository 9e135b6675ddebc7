// Package verify tests an answer against its task, without a model, and says what it could not test.
package verify

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/prose"
	"github.com/lenscol/lenscol/router/task"
)

// Verdict is an answer in the form to deliver, and how it fared.
type Verdict struct {
	Answer string
	Hits   []task.Hit
	task.Checks
}

func (v *Verdict) check(name string, passed bool, failure string, args ...any) bool {
	check := task.Check{Name: name, Passed: passed}
	if !passed {
		check.Detail = prose.Clip(fmt.Sprintf(failure, args...), 300)
	}
	v.Checked = append(v.Checked, check)
	return passed
}

func (v *Verdict) skip(what string) { v.NotChecked = append(v.NotChecked, what) }

var refusal = regexp.MustCompile(`(?i)^(?:(?:I['’]m |I am )?sorry|I apologi[sz]e|unfortunately|as an AI[\w ]*)?[,. ]*(?:but )?I(?: can(?:not|['’]t)| won['’]t| am (?:unable|not able) to|['’]m (?:unable|not able) to) (?:help|assist|comply|do that|provide|fulfil|answer|summari|translate|classify)`)

// Answer runs the checks that need no second backend. unfinished says why the provider's reply is no
// answer, if it is not.
func Answer(spec *intent.Spec, text string, hits []task.Hit, unfinished string) Verdict {
	v := Verdict{Answer: strings.TrimSpace(text), Hits: hits}
	opening := prose.Clip(v.Answer, 100)
	switch {
	case unfinished != "":
	case v.Answer == "":
		unfinished = "the reply is empty"
	case spec.Capability != intent.Translate && strings.Contains(opening, "I") && refusal.MatchString(opening) && !strings.Contains(spec.Material, opening[:min(20, len(opening))]):
		unfinished = "the reply declines the task"
	}
	if !v.check("form", unfinished == "", "%s", unfinished) || spec.Schema != "" && !v.fitsSchema(spec.Schema) {
		return v
	}
	switch {
	case spec.Choices != "":
		v.check("choice", choice(spec, v.Answer) != "", "the reply picks none of the options")
	case spec.Capability == intent.Classify && len(spec.Labels) > 0:
		v.label(spec)
	case spec.Capability == intent.Summarize:
		v.summary(spec)
	case spec.Capability == intent.Translate:
		v.translation(spec)
	case spec.Capability == intent.Extract:
		v.extraction(spec)
	case spec.Capability == intent.Search:
		v.citations(spec)
	}
	if spec.Capability == intent.General || spec.NeedsAgreement() {
		v.skip("correctness: nothing in the task can prove the answer right")
	}
	return v
}

// phrase gives each word a space on both sides, so that containment respects words.
func phrase(text string) string { return " " + strings.Join(prose.Words(text), "  ") + " " }

func (v *Verdict) citations(spec *intent.Spec) {
	v.skip("what the cited pages say: they are not fetched")
	if v.Hits == nil {
		for line := range strings.Lines(v.Answer) {
			for _, link := range prose.Links(line) {
				if len(v.Hits) < maxCitations {
					v.Hits = append(v.Hits, task.Hit{URL: link, Snippet: prose.Clip(strings.TrimSpace(line), 1000)})
				}
			}
		}
	}
	if v.check("citations", len(v.Hits) > 0, "no source was found") {
		v.check("relevance", prose.Share(prose.Terms(spec.Query), prose.SetOf(prose.Terms(v.Answer))) > 0, "no result holds a word of the query")
	}
}

const maxCitations = 20
