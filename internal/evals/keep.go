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
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/router/llm"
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

// KeepTurns adds turns to a set, which it creates if need be. A turn gives its question with its files, and a span all that it was given.
func (e *Evals) KeepTurns(ctx context.Context, instance, name string, k Keep) (dataset.Edited, error) {
	ids, err := e.turnsFor(ctx, instance, k)
	if err != nil {
		return dataset.Edited{}, err
	}
	var items []dataset.Item
	why, size := refusal.Invalid("no turn matches"), 0
	for _, id := range ids {
		item, err := e.itemOf(ctx, instance, id, k)
		switch size += len(item.Input); {
		case size > limits.DatasetFileBytes:
			return dataset.Edited{}, refusal.Invalid("the turns' inputs have more than %d MiB together: keep fewer at a time", limits.DatasetFileBytes>>20)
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
	queries, x := e.parts.Queries.Instance(instance), exchangeOfTurn(turn)
	if k.SpanID != "" {
		span, err := queries.Span(ctx, id.String(), k.SpanID)
		if err != nil {
			return item, err
		}
		item.ID, item.Source.SpanID = item.ID+"-"+span.SpanID, span.SpanID
		x = exchangeOfSpan(&span)
	}
	if item.Input, err = inputOf(ctx, queries, x); err != nil {
		return item, err
	} else if item.Input == nil || len(item.Input)+len(x.answer) > limits.ItemBytes {
		return item, refusal.Invalid("there is no input to keep: it was not captured, has expired, or is larger than %d bytes", limits.ItemBytes)
	}
	if item.Expected = k.Expected; k.KeepAnswers && item.Expected == nil && x.answer != "" {
		item.Expected = dataset.JSON(x.answer)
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

// exchange is what a turn or a span was given, either as messages or as input, and what it answered.
type exchange struct {
	messages []dialect.Message
	input    jsontext.Value
	answer   string
}

func exchangeOfTurn(turn *query.Subject) exchange {
	x, question := exchange{answer: turn.Answer.Text}, dialect.Message{Role: dialect.RoleUser}
	if turn.Question.Availability.HasText() && turn.Question.Text != "" {
		x.input, question = dataset.JSON(turn.Question.Text), llm.Text(dialect.RoleUser, turn.Question.Text)
	}
	if files := filesAskedWith(turn.Messages); files != nil {
		question.Parts = append(question.Parts, files...)
		x.messages = []dialect.Message{question}
	}
	return x
}

// filesAskedWith returns the files in the user's latest run of messages. Those before it are history.
func filesAskedWith(messages []conversation.Message) (files []dialect.Part) {
	asked := false
	for _, m := range slices.Backward(messages) {
		switch {
		case m.Aside != nil && m.Aside.Kind != conversation.Template:
		case m.Role == dialect.RoleUser:
			// An application's own wording of a question has its files again.
			asked, files = true, append(slices.DeleteFunc(m.Media(), func(p dialect.Part) bool { return slices.Contains(files, p) }), files...)
		case asked:
			return files
		}
	}
	return files
}

func exchangeOfSpan(span *query.SpanDetail) (x exchange) {
	if span.Result != nil {
		x.answer = span.Result.Text
	} else if span.Completion != nil && len(span.Completion.Items) > 0 {
		x.answer = messageOf(span.Completion.Items[0]).Text()
	}
	if span.Prompt != nil && len(span.Prompt.Items) > 0 {
		for _, m := range span.Prompt.Items {
			x.messages = append(x.messages, messageOf(m))
		}
	} else if span.Input != nil && span.Input.Text != "" {
		if x.input = jsontext.Value(span.Input.Text); !x.input.IsValid() {
			x.input = dataset.JSON(span.Input.Text)
		}
	}
	return x
}

// inputOf copies into the messages the files that were uploaded apart, as an item outlives them.
func inputOf(ctx context.Context, queries *query.Instance, x exchange) (_ jsontext.Value, err error) {
	if x.messages == nil {
		return x.input, nil
	}
	for _, m := range x.messages {
		for i := range m.Parts {
			if m.Parts[i], err = queries.WithFile(ctx, m.Parts[i]); err != nil {
				return nil, err
			}
		}
	}
	return dataset.Conversation(x.messages), nil
}

func messageOf(m query.Message) dialect.Message {
	message := dialect.Message{Role: m.Role, Name: m.Name}
	for _, part := range m.Parts {
		message.Parts = append(message.Parts, dialect.Part(part))
	}
	return message
}
