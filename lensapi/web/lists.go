package web

import (
	"io"
	"net/http"
	"strings"

	"github.com/a-h/templ"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

// results shows a wrong filter where the results would be, so that the form stays in view.
func results(load func(*visit) (templ.Component, error)) templ.Component {
	return loaded(func(v *visit) (templ.Component, error) {
		content, err := load(v)
		if err == nil {
			return content, nil
		}
		refused := v.explain(err)
		if refused.status == http.StatusBadRequest {
			return fault(refused.detail), nil
		}
		return nil, refused
	})
}

func turns(v *visit) error {
	if id, ok := otlp.ParseTraceID(v.params.Get("q")); ok {
		if _, err := v.queries.Turn(v.Context(), id.String()); err == nil {
			return v.redirect(turnLink(id.String()))
		}
	}
	return v.show("Turns", turnsView(results(func(v *visit) (templ.Component, error) {
		search, err := query.ParseSearch(v.filterParams())
		if err != nil {
			return nil, err
		}
		list, err := v.queries.Search(v.Context(), search)
		return turnTable(list), err
	})))
}

// sessionRow is a session with what its turns add up to.
type sessionRow struct {
	lens.SessionListItem
	sum query.Figures
}

func sessions(v *visit) error {
	return v.show("Sessions", sessionsView(results(func(v *visit) (templ.Component, error) {
		params, err := query.ParseSessions(v.filterParams())
		if err != nil {
			return nil, err
		}
		list, err := v.queries.FindSessions(v.Context(), params)
		if err != nil {
			return nil, err
		}
		rows := make([]sessionRow, len(list.Items))
		for i, item := range list.Items {
			stats, err := v.queries.Stats(v.Context(), query.StatsRequest{Filter: query.Where("sessionId", item.SessionID)})
			if err != nil {
				return nil, err
			}
			rows[i] = sessionRow{item, stats.Figures}
		}
		return sessionTable(rows, list.NextCursor), nil
	})))
}

// worstOutcome is the one that a session's row is marked with.
func worstOutcome(outcomes []lens.OutcomeFacet) lens.OutcomeFacet {
	worst := lens.OutcomeFacetUNSET
	for _, outcome := range outcomes {
		if outcome == lens.OutcomeFacetFAILED {
			return outcome
		} else if outcome != lens.OutcomeFacetUNSET {
			worst = outcome
		}
	}
	return worst
}

// stretch is a piece of a snippet, which a search may have hit.
type stretch struct {
	text string
	hit  bool
}

func stretchesOf(hit query.Hit) (all []stretch) {
	done := 0
	for _, match := range hit.Highlights {
		all = append(all, stretch{hit.Snippet[done:match.Start], false}, stretch{hit.Snippet[match.Start:match.End], true})
		done = match.End
	}
	return append(all, stretch{hit.Snippet[done:], false})
}

func titleOf(preview lens.Preview, otherwise string) string {
	if line := oneLine(preview.Text); line != "" {
		return line
	}
	return otherwise
}

var withoutMarkdown = strings.NewReplacer("**", "", "`", "")

func replyLine(preview lens.Preview) string {
	if preview.Availability == lens.AvailabilityNOTCAPTURED {
		return "No reply was captured"
	}
	return withoutMarkdown.Replace(titleOf(preview, label(preview.Availability)))
}

func names(all []string) string {
	if len(all) > 2 {
		return strings.Join(all[:2], ", ") + " +" + readable.Count(len(all)-2)
	}
	return strings.Join(all, ", ")
}

func export(v *visit) error {
	e, err := query.ParseExport(v.filterParams("sort", "cursor", "limit"))
	if err != nil {
		return err
	}
	name := "turns." + string(e.Format)
	if e.Format != query.FormatCSV {
		name += ".jsonl"
	}
	return v.download(name, e.Format.MediaType(), func(w io.Writer) error { return v.queries.Export(v.Context(), e, w) })
}

func (v *visit) download(name, mediaType string, write func(io.Writer) error) error {
	v.w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
	defer v.w.Header().Del("Content-Disposition") // An error is shown as a page.
	return v.site.Stream(v.w, v.Request, mediaType, write)
}
