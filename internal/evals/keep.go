package evals

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/evaluator"
	"github.com/lenscol/lenscol/internal/evals/experiment"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Keep asks for turns to be made items: one turn, one of its spans, or else the newest that match a filter.
type Keep struct {
	TurnID string `json:"turnId,omitempty"`
	SpanID string `json:"spanId,omitempty"`
	// Filter is the query string of a search.
	Filter string `json:"filter,omitempty"`
	Limit  int    `json:"limit,omitzero"`
	// Expected is what one turn should have answered. KeepAnswers expects what each turn did answer.
	Expected    jsontext.Value `json:"expected,omitzero"`
	KeepAnswers bool           `json:"keepAnswers,omitzero"`
}

// UsualKept is how many matches are kept unless a limit is given.
const UsualKept = 1000

// KeepTurns adds turns to a set, which it creates if need be. A turn gives its question, and a span all that it was given.
func (e *Evals) KeepTurns(ctx context.Context, instance, name string, k Keep) (dataset.Edited, error) {
	ids, err := e.turnsFor(ctx, instance, k)
	if err != nil {
		return dataset.Edited{}, err
	}
	var items []dataset.Item
	why := refusal.Invalid("no turn matches")
	for _, id := range ids {
		item, err := e.itemOf(ctx, instance, id, k)
		switch {
		case err == nil:
			items = append(items, item)
		case errors.Is(err, refusal.ErrInvalid), errors.Is(err, query.ErrNotFound), errors.Is(err, query.ErrDamaged):
			why = err
		default:
			return dataset.Edited{}, err
		}
	}
	if items == nil {
		return dataset.Edited{}, why
	}
	if err := e.keepExpected(ctx, instance, name, items); err != nil {
		return dataset.Edited{}, err
	}
	done, err := e.Datasets.Apply(ctx, instance, name, dataset.Edit{Items: items})
	done.Skipped = len(ids) - len(items)
	return done, cmp.Or(err, e.dropErased(ctx, instance, ids))
}

// keepExpected leaves what someone wrote of an item, when its turn is kept again.
func (e *Evals) keepExpected(ctx context.Context, instance, name string, items []dataset.Item) error {
	set, err := e.Datasets.Get(ctx, instance, name)
	if errors.Is(err, refusal.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	ids := make([]string, len(items))
	for i := range items {
		ids[i] = items[i].ID
	}
	found, err := e.Datasets.Find(ctx, instance, set.ID, set.Version, ids...)
	for i, old := range found {
		if old != nil && items[i].Expected == nil {
			items[i].Expected = old.Expected
		}
	}
	return err
}

// dropErased catches up with an erasure that passed while the turns were being read.
func (e *Evals) dropErased(ctx context.Context, instance string, ids []otlp.TraceID) error {
	erased, err := e.parts.Archive.Instance(instance).IsErased(ctx, ids...)
	var owners []dataset.Owner
	for i, gone := range erased {
		if gone {
			owners = append(owners, dataset.OfTurn(ids[i].String()))
		}
	}
	return cmp.Or(err, e.erase(ctx, instance, owners))
}

func (e *Evals) turnsFor(ctx context.Context, instance string, k Keep) (ids []otlp.TraceID, err error) {
	if id, ok := otlp.ParseTraceID(k.TurnID); ok && k.Filter == "" {
		return []otlp.TraceID{id}, nil
	} else if k.TurnID != "" || k.SpanID != "" || k.Expected != nil {
		return nil, refusal.Invalid("name one turn by its 32 hex digits, or else give only a filter")
	} else if k.Limit < 0 || k.Limit > limits.DatasetItems {
		return nil, refusal.Invalid("the limit must be from 1 to %d", limits.DatasetItems)
	}
	f, err := evaluator.ParseFilter(k.Filter)
	if err != nil {
		return nil, err
	}
	err = e.parts.Queries.Instance(instance).EachMatch(ctx, f, func(turn *catalog.Entry) bool {
		if !turn.Plain {
			ids = append(ids, turn.ID)
		}
		return len(ids) < cmp.Or(k.Limit, UsualKept)
	})
	slices.Reverse(ids)
	return ids, err
}

// SourceOf reads a turn, and says whose it is.
func (e *Evals) SourceOf(ctx context.Context, instance string, id otlp.TraceID) (source dataset.Source, turn *query.Subject, err error) {
	// Only the deepest reading tells whether it is private.
	if turn, err = e.parts.Queries.Instance(instance).ReadSubject(ctx, id, query.ToDocuments, 0); err != nil {
		return source, nil, err
	}
	source = dataset.Source{TurnID: id.String(), SessionID: turn.SessionID, UserID: turn.UserID, Private: turn.Private}
	if source.UserID == "" {
		source.UserID, err = e.onlyUserOf(ctx, instance, turn.SessionID)
	}
	return source, turn, err
}

func (e *Evals) itemOf(ctx context.Context, instance string, id otlp.TraceID, k Keep) (item dataset.Item, err error) {
	source, turn, err := e.SourceOf(ctx, instance, id)
	if err != nil {
		return item, err
	} else if turn.AgentID == experiment.AgentName {
		return item, refusal.Invalid("an experiment's turn is made from an item already")
	}
	item = dataset.Item{ID: id.String(), Source: source}
	answer := ""
	if k.SpanID != "" {
		span, err := e.parts.Queries.Instance(instance).Span(ctx, id.String(), k.SpanID)
		if err != nil {
			return item, err
		}
		item.ID, item.Source.SpanID = item.ID+"-"+span.SpanID, span.SpanID
		item.Input, answer = exchangeIn(&span)
	} else if turn.Question.Availability.HasText() && turn.Question.Text != "" {
		item.Input, answer = dataset.JSON(turn.Question.Text), turn.Answer.Text
	}
	if item.Input == nil || len(item.Input)+len(answer) > limits.ItemBytes {
		return item, refusal.Invalid("there is no input to keep: it was not captured, has expired, or is larger than %d bytes", limits.ItemBytes)
	}
	if item.Expected = k.Expected; k.KeepAnswers && item.Expected == nil && answer != "" {
		item.Expected = dataset.JSON(answer)
	}
	return item, nil
}

// onlyUserOf returns the user whose erasure takes a session's turns that name nobody.
func (e *Evals) onlyUserOf(ctx context.Context, instance, id string) (string, error) {
	cat, err := e.parts.Archive.Instance(instance).Catalog(ctx)
	if err != nil {
		return "", err
	}
	session, err := cat.Session(ctx, id)
	if session == nil || len(session.Users) != 1 {
		return "", err
	}
	return session.Users[0].ID, nil
}

// exchangeIn returns what a span was given, or nil, and what it answered.
func exchangeIn(span *query.SpanDetail) (input jsontext.Value, answer string) {
	if span.Result != nil {
		answer = span.Result.Text
	} else if span.Completion != nil && len(span.Completion.Items) > 0 {
		answer = messageOf(span.Completion.Items[0]).Text()
	}
	if span.Prompt != nil && len(span.Prompt.Items) > 0 {
		var messages []dialect.Message
		for _, m := range span.Prompt.Items {
			messages = append(messages, messageOf(m))
		}
		input = dataset.Conversation(messages)
	} else if span.Input != nil && span.Input.Text != "" {
		if input = jsontext.Value(span.Input.Text); !input.IsValid() {
			input = dataset.JSON(span.Input.Text)
		}
	}
	return input, answer
}

func messageOf(m query.Message) dialect.Message {
	message := dialect.Message{Role: m.Role, Name: m.Name}
	for _, part := range m.Parts {
		message.Parts = append(message.Parts, dialect.Part(part))
	}
	return message
}
