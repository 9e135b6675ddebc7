package query

import (
	"context"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// SpanDetail is everything about one span. Its Error is whole.
type SpanDetail struct {
	Step
	Dialect string `json:"dialect,omitempty"`
	Scope   string `json:"scope,omitempty"`

	Prompt     *Prompt   `json:"prompt,omitzero"`
	Completion *Messages `json:"completion,omitzero"`
	// Input is a tool's arguments or a search's query, and Result is what the tool returned.
	Input     *Text      `json:"input,omitzero"`
	Result    *Text      `json:"result,omitzero"`
	Documents []Document `json:"documents,omitempty"`

	Attributes []Attribute `json:"attributes"`
	// DroppedAttributes were left out by the SDK.
	DroppedAttributes int         `json:"droppedAttributes,omitzero"`
	Resource          []Attribute `json:"resource,omitempty"`
	Events            []Event     `json:"events,omitempty"`
	Logs              []Event     `json:"logs,omitempty"`
	Links             []Link      `json:"links,omitempty"`
}

// Messages are a prompt or a completion. There are none unless it is available or masked.
type Messages struct {
	Availability lens.Availability `json:"availability"`
	Items        []Message         `json:"messages"`
}

// Prompt is what a step was given.
type Prompt struct {
	Messages
	// PreviousTurnID and PreviousSpanID name the model call before this one, which may be the last of
	// the turn before. The first Repeated messages are that call's prompt and reply, byte for byte.
	PreviousTurnID string           `json:"previousTurnId,omitempty"`
	PreviousSpanID string           `json:"previousSpanId,omitempty"`
	Repeated       int              `json:"repeated"`
	Tools          []ToolDefinition `json:"tools,omitempty"`
	Parameters     []Setting        `json:"parameters,omitempty"`
	Composition    Composition      `json:"composition"`
}

// Setting is a parameter of a model call, such as its temperature.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// ToolDefinition is a tool that a model was offered.
type ToolDefinition struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Parameters is the JSON Schema of its arguments.
	Parameters string `json:"parameters,omitempty"`
	// Called says that the reply called it.
	Called bool `json:"called,omitzero"`
}

// Document is one result of a search.
type Document struct {
	ID    string   `json:"id"`
	Score *float64 `json:"score,omitzero"`
	// Used says whether it reached a prompt, if that is known.
	Used *bool `json:"used,omitzero"`
	Text
}

// Attribute is a key and its value as text. A value that is not a string is JSON.
type Attribute struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// Content marks a prompt, a completion, tool data or documents.
	Content bool `json:"content,omitzero"`
}

// Event is an event of a span, or a log record.
type Event struct {
	Name       string      `json:"name"`
	At         time.Time   `json:"at"`
	Body       string      `json:"body,omitempty"`
	Attributes []Attribute `json:"attributes,omitempty"`
}

// Link points to another span.
type Link struct {
	TraceID    string      `json:"traceId"`
	SpanID     string      `json:"spanId"`
	Attributes []Attribute `json:"attributes,omitempty"`
}

// Span returns one span with its content.
func (in *Instance) Span(ctx context.Context, turnID, spanID string) (SpanDetail, error) {
	a, err := in.assemble(ctx, turnID)
	if err != nil {
		return SpanDetail{}, err
	}
	i, err := spanNamed(a.Turn, "spanId", spanID)
	if err != nil {
		return SpanDetail{}, err
	}
	c, err := openCall(a, i)
	if err != nil {
		return SpanDetail{}, err
	}
	s, r := c.span(), c.content.Record
	d := SpanDetail{
		Step: in.step(s), Dialect: c.content.Dialect(), Scope: s.Scope, Documents: documentsIn(s, c.content),
		Attributes: attributesOf(r.Attrs), DroppedAttributes: int(r.DroppedAttrs), Resource: attributesOf(r.Origin.Resource),
	}
	for above := s.Parent; above != nil; above = above.Parent {
		d.Depth++
	}
	if d.Failed {
		d.Error = validText(c.content.ErrorMessage())
	}
	for _, event := range r.Events {
		d.Events = append(d.Events, Event{Name: validText(event.Name), At: timeOf(event.Time), Attributes: attributesOf(event.Attrs)})
	}
	for _, log := range c.content.Logs {
		d.Logs = append(d.Logs, Event{validText(log.Name), timeOf(log.Start), validText(log.Body.Text()), attributesOf(log.Attrs)})
	}
	for _, link := range r.Links {
		d.Links = append(d.Links, Link{link.TraceID.String(), link.SpanID.String(), attributesOf(link.Attrs)})
	}
	if availability, ok := availabilityOf(s, dialect.KindCompletion); ok {
		d.Completion = &Messages{availability, messagesOf(c.content.Completion())}
	}
	if s.Facts.Op >= dialect.OpTool {
		for _, body := range c.content.Bodies() {
			if body.Kind == dialect.KindToolResult {
				d.Result = textOf(body)
			} else {
				d.Input = textOf(body)
			}
		}
	}
	d.Prompt, err = in.prompt(ctx, c)
	return d, err
}

// availabilityOf returns that of a span's first body of a kind, or MASKED if any is.
func availabilityOf(s *turn.Span, kind dialect.Kind) (availability lens.Availability, ok bool) {
	for _, ref := range s.Refs {
		if ref.Kind == kind && (!ok || ref.Availability == dialect.Masked) {
			availability, ok = lens.Availability(ref.Availability.String()), true
		}
	}
	return availability, ok
}

func (in *Instance) prompt(ctx context.Context, c *call) (*Prompt, error) {
	availability, ok := availabilityOf(c.span(), dialect.KindPrompt)
	if !ok {
		return nil, nil
	}
	messages := c.content.Prompt()
	p := &Prompt{Messages: Messages{availability, messagesOf(messages)}}
	var called []string
	for _, m := range c.content.Completion() {
		for _, part := range m.Parts {
			called = append(called, part.Name)
		}
	}
	for _, tool := range c.content.Tools() {
		p.Tools = append(p.Tools, ToolDefinition{
			validText(tool.Name), validText(tool.Description), validText(tool.Parameters), slices.Contains(called, tool.Name),
		})
	}
	for _, parameter := range c.content.Parameters() {
		p.Parameters = append(p.Parameters, Setting{validText(parameter.Name), validText(parameter.Value)})
	}
	previous, err := in.callBefore(ctx, c)
	if err != nil {
		return nil, err
	}
	if previous != nil {
		p.PreviousTurnID, p.PreviousSpanID = previous.turn.ID.String(), previous.span().ID.String()
		p.Repeated = conversation.Repeated(previous.content.Prompt(), previous.content.Completion(), messages)
	}
	p.Composition, err = compose(c, messages, p.Tools)
	return p, err
}

func documentsIn(s *turn.Span, content *dialect.Content) (documents []Document) {
	if s.Retrieval == nil {
		return nil
	}
	candidates := candidatesOf(s.Retrieval)
	for i, d := range documentsOf(content) {
		if i == len(candidates) {
			break
		}
		document := Document{ID: candidates[i].ID, Text: *textOf(d.Text)}
		if d.HasScore {
			document.Score = &d.Score
		}
		if use := candidates[i].Use; use != dialect.UseUnknown {
			document.Used = new(use == dialect.Used)
		}
		documents = append(documents, document)
	}
	return documents
}

// candidatesOf matches documentsOf.
func candidatesOf(r *turn.Retrieval) []turn.Candidate {
	if r.Summary == nil {
		return r.Candidates
	}
	return append(slices.Clip(r.Candidates), *r.Summary)
}

func attributesOf(attrs otlp.Attrs) []Attribute {
	all := make([]Attribute, len(attrs))
	for i, attr := range attrs {
		all[i] = Attribute{validText(attr.Key), validText(attr.Value.Text()), dialect.IsContent(attr.Key)}
	}
	return all
}
