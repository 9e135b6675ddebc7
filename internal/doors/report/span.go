package report

import (
	"fmt"
	"slices"

	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/query"
)

// Span prints one span with its content.
func (t Transcript) Span(span query.SpanDetail) {
	fact(t.Screen, "Span", span.SpanID)
	fact(t.Screen, "Name", span.Name)
	fact(t.Screen, "Model", span.Model)
	fact(t.Screen, "Started", moment(span.StartedAt))
	fact(t.Screen, "Time", duration(span.DurationMs))
	fact(t.Screen, "Tokens", usage(span.Tokens))
	fact(t.Screen, "Cost", money(span.Cost))
	fact(t.Screen, "Problem", problem(span.Step))

	if span.Prompt != nil {
		t.messages("Prompt", span.Prompt.Messages)
	}
	if span.Completion != nil {
		t.messages("Completion", *span.Completion)
	}
	t.body("Input", span.Input)
	t.body("Result", span.Result)
	for _, document := range span.Documents {
		t.body(describeDocument(document), &document.Text)
	}
	t.attributes("Attributes", span.Attributes)
	for _, event := range slices.Concat(span.Events, span.Logs) {
		t.attributes(joined(" ", "Event", event.Name, "at", moment(event.At)), event.Attributes)
		if event.Body != "" {
			t.excerpt(dim("  body = "), terminal.Plain, event.Body)
		}
	}
	t.attributes("Resource", span.Resource)
}

func (t Transcript) section(title string) {
	t.Print()
	t.Print(bold(title))
}

func (t Transcript) messages(title string, messages query.Messages) {
	t.section(title)
	for _, m := range messages.Items {
		t.message(m, false)
	}
	t.missing(messages.Availability)
}

// body prints whole what the span is about.
func (t Transcript) body(title string, body *query.Text) {
	if body == nil {
		return
	}
	t.section(title)
	if body.Text != "" {
		t.PrintBlock(plain("  "), terminal.Plain, body.Text)
	}
	t.missing(body.Availability)
}

func describeDocument(d query.Document) string {
	title := joined(" ", "Document", d.ID)
	if d.Score != nil {
		title += fmt.Sprintf(", score %.3g", *d.Score)
	}
	if d.Used != nil {
		title += map[bool]string{true: ", used", false: ", not used"}[*d.Used]
	}
	return title
}

// attributes leaves out content, which the sections above have shown, unless all is to be printed.
func (t Transcript) attributes(title string, attributes []query.Attribute) {
	t.section(title)
	for _, a := range attributes {
		if t.Full || !a.Content {
			t.excerpt(dim("  "+a.Key+" = "), terminal.Plain, a.Value)
		}
	}
}
