package query

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// UsualPage is how many items a page has unless a limit is given.
const UsualPage = 50

// Search asks for a page of turns.
type Search struct {
	Filter
	// Order is Newest, and Limit is 50, unless they are set.
	Order  Order
	Limit  int
	Cursor string
	// Skip leaves out the first matches.
	Skip int
}

// ParseSearch reads what ParseFilter reads, and sort, limit and cursor.
func ParseSearch(values url.Values) (Search, error) {
	p := readParams(values)
	s := Search{Filter: p.filter(), Order: p.order(), Limit: p.limit(), Cursor: p.text("cursor")}
	return s, p.close()
}

// TurnList is a page of turns.
type TurnList struct {
	Items      []TurnItem `json:"items"`
	NextCursor string     `json:"nextCursor,omitempty"`
	// Note names the attributes that were asked for and that no turn has.
	Note string `json:"note,omitempty"`
}

// TurnItem is a turn in a list.
type TurnItem struct {
	lens.TurnSummary
	SessionID string `json:"sessionId"`
	UserID    string `json:"userId,omitempty"`
	Cost
	Models []string `json:"models,omitempty"`
	Tools  []string `json:"tools,omitempty"`
	// FailedTools are those of Tools that had an error.
	FailedTools []string `json:"failedTools,omitempty"`
	Findings    []string `json:"findings,omitempty"`
	Scores      []Score  `json:"scores,omitempty"`
	// Hit is where the text was found. With no text to find, its snippet is the prompt's preview.
	Hit
}

// Score is the latest feedback or evaluation under one name.
type Score struct {
	Name  string   `json:"name"`
	Value *float64 `json:"value,omitzero"`
	Label string   `json:"label,omitempty"`
}

func scoreOf(s turn.Score) Score {
	score := Score{Name: s.Name, Label: s.Label}
	if s.HasValue {
		score.Value = &s.Value
	}
	return score
}

func (in *Instance) item(e *catalog.Entry) TurnItem {
	item := TurnItem{
		TurnSummary: lens.Summarize(&e.Summary), SessionID: e.Session, UserID: e.User,
		Cost: costOf(in.bill(e.Charges)), Findings: findingNames(e.Findings),
	}
	for _, m := range e.Models {
		if m.Model != "" {
			item.Models = append(item.Models, m.Model)
		}
	}
	item.Models = slices.Compact(item.Models)
	for _, tool := range e.Tools {
		if item.Tools = append(item.Tools, tool.Name); tool.Errors > 0 {
			item.FailedTools = append(item.FailedTools, tool.Name)
		}
	}
	for _, s := range e.Scores {
		item.Scores = append(item.Scores, scoreOf(s))
	}
	return item
}

// items describes turns that were found, each with a snippet.
func (in *Instance) items(ctx context.Context, turns []found) ([]TurnItem, error) {
	var plain []otlp.TraceID
	for _, t := range turns {
		if t.hit == nil && t.HasPrompt {
			plain = append(plain, t.ID)
		}
	}
	previews, err := in.previewsOf(ctx, plain)
	if err != nil {
		return nil, err
	}
	items := make([]TurnItem, len(turns))
	for i, t := range turns {
		if items[i] = in.item(t.Entry); t.hit != nil {
			items[i].Hit = *t.hit
		} else if t.HasPrompt {
			items[i].Snippet = previews[t.ID].prompt.Text
		}
	}
	return items, nil
}

// Search returns a page of the turns that match.
func (in *Instance) Search(ctx context.Context, search Search) (TurnList, error) {
	order, limit := cmp.Or(search.Order, Newest), pageSize(search.Limit, UsualPage)
	at, resumed, err := in.resume(search.Cursor, search.Filter, order)
	if err != nil {
		return TurnList{}, err
	}
	s, err := in.selectTurns(ctx, search.Filter, at.Now)
	if err != nil {
		return TurnList{}, err
	}
	var after *columns.Ranked
	if resumed {
		id, ok := otlp.ParseTraceID(at.ID)
		if after = (&columns.Ranked{Rank: at.Rank, Ref: catalog.Ref{Start: at.Time, ID: id}}); !ok || !s.where.Window.Holds(at.Time) {
			return TurnList{}, ErrInvalidCursor
		}
	}
	var page []found
	err = s.each(ctx, order, after, func(t found) bool {
		if search.Skip--; search.Skip < 0 {
			page = append(page, t)
		}
		return len(page) <= limit
	})
	if err != nil {
		return TurnList{}, err
	}
	var list TurnList
	if len(page) > limit {
		page = page[:limit]
		last := page[limit-1]
		at.Rank, at.Time, at.ID = last.rank, last.Start, last.ID.String()
		list.NextCursor = at.String()
	}
	if list.Items, err = in.items(ctx, page); err == nil {
		list.Note, err = s.unknownLabels(ctx, nil)
	}
	return list, err
}

// mostCounted bounds the count of a search for text, which opens each turn that it counts.
const mostCounted = 500

// Count returns how many turns match, or with more set, a number that they exceed.
func (in *Instance) Count(ctx context.Context, f Filter) (turns int64, more bool, err error) {
	if f.Text == "" {
		stats, err := in.Stats(ctx, StatsRequest{Filter: f, Figures: columns.NoFigures})
		return stats.Turns, false, err
	}
	s, err := in.selectTurns(ctx, f, in.now().UnixNano())
	if err != nil {
		return 0, false, err
	}
	err = s.each(ctx, Newest, nil, func(found) bool {
		turns++
		return turns <= mostCounted
	})
	return min(turns, mostCounted), turns > mostCounted, err
}

// Tail sends each turn that matches whenever it changes, until ctx ends. It holds nothing up,
// and ends if its reader falls far behind.
func (in *Instance) Tail(ctx context.Context, f Filter) (<-chan TurnItem, error) {
	s, err := in.selectTurns(ctx, f, in.now().UnixNano())
	if err != nil {
		return nil, err
	}
	changes := in.archive.Watch(ctx)
	items := make(chan TurnItem)
	go func() {
		defer close(items)
		for change := range changes {
			if change.Entry == nil {
				continue
			}
			// A turn that cannot be read now has gone again.
			if item, ok := s.live(ctx, change.Entry); ok {
				select {
				case items <- item:
				case <-ctx.Done():
					return
				}
			}
		}
	}()
	return items, nil
}

func (s *selection) live(ctx context.Context, e *catalog.Entry) (TurnItem, bool) {
	s.where.Window, s.where.Among = s.filter.window(s.in.now().UnixNano()), []catalog.Ref{e.Ref()}
	if s.text != nil {
		s.text = s.in.newTextSearch(s.catalog, s.words, nil) // what it knew is out of date
	}
	var matches []found
	err := s.each(ctx, Oldest, nil, func(t found) bool {
		matches = append(matches, t)
		return false
	})
	if err != nil || matches == nil {
		return TurnItem{}, false
	}
	items, err := s.in.items(ctx, matches)
	if err != nil {
		return TurnItem{}, false
	}
	return items[0], true
}
