package web

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/a-h/templ"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/query"
)

func datasetLink(name string, pairs ...string) string {
	return link(datasetPath, append([]string{"name", name}, pairs...)...)
}

func datasetsScreen(v *visit) error {
	sets, err := v.evals().Datasets.List(v.Context(), v.holder.Instance)
	if err != nil {
		return err
	}
	return v.show("Data sets", datasetsView(sets))
}

// datasetNames offers the sets to the inputs whose list has that id.
func datasetNames(id string) templ.Component {
	return loaded(func(v *visit) (templ.Component, error) {
		sets, err := v.evals().Datasets.List(v.Context(), v.holder.Instance)
		return datasetOptions(id, sets), err
	})
}

func datasetScreen(v *visit) error {
	version, _ := strconv.Atoi(v.params.Get("version")) // none is the latest
	page, err := v.evals().Datasets.Items(v.Context(), v.holder.Instance, v.name(), dataset.Read{Version: version, Limit: query.UsualPage, Cursor: v.params.Get("cursor")})
	if err != nil {
		return err
	}
	edited := &dataset.Item{}
	if id := v.params.Get("item"); id != "" {
		if edited, err = v.findItem(id); err != nil {
			return err
		}
	}
	return v.show(v.name(), datasetView(&page, edited))
}

func (v *visit) findItem(id string) (*dataset.Item, error) {
	set, err := v.evals().Datasets.Get(v.Context(), v.holder.Instance, v.name())
	if err != nil {
		return nil, err
	}
	found, err := v.evals().Datasets.Find(v.Context(), v.holder.Instance, set.ID, set.Version, id)
	if err != nil {
		return nil, err
	} else if found[0] == nil {
		return nil, refusal{http.StatusNotFound, "Not found", "The data set has no such item."}
	}
	return found[0], nil
}

func (v *visit) showEdited(done dataset.Edited, err error) error {
	counts := []string{strconv.Itoa(done.Added), strconv.Itoa(done.Changed), strconv.Itoa(done.Removed), strconv.Itoa(done.Skipped)}
	return v.redirectUnless(err, datasetLink(done.Dataset.Name, "edited", strings.Join(counts, ".")))
}

// editedText says what the edit that led to a page did, or is empty.
func editedText(ctx context.Context, set dataset.Dataset) string {
	done := dataset.Edited{Dataset: set}
	if _, err := fmt.Sscanf(param(ctx, "edited"), "%d.%d.%d.%d", &done.Added, &done.Changed, &done.Removed, &done.Skipped); err != nil {
		return ""
	}
	return done.String()
}

func (v *visit) editDataset(name string, edit dataset.Edit) error {
	return v.showEdited(v.evals().Datasets.Apply(v.Context(), v.holder.Instance, name, edit))
}

// bodyLimit is larger for a file of items and for a model call, which are read only once their sender is known.
func bodyLimit(r *http.Request) int64 {
	if r.URL.Path == importItemsPath && strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
		return limits.DatasetFileBytes
	} else if isScripted(r) {
		return limits.GatewayRequestBytes
	}
	return limits.FormBytes
}

func importItems(v *visit) error {
	unread := refusal{http.StatusBadRequest, "The file cannot be read", "Choose a file of at most " + size(limits.DatasetFileBytes) + "."}
	if v.ParseMultipartForm(limits.DatasetFileBytes) != nil {
		return unread
	}
	file, _, err := v.FormFile("file")
	if err != nil {
		return unread
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	items, err := dataset.Parse(content, dataset.Columns{Input: v.typed("input"), Expected: v.typed("expected")})
	if err != nil {
		return err
	}
	return v.editDataset(v.typed("dataset"), dataset.Edit{Items: items})
}

func keepTurns(v *visit) error {
	keep := evals.Keep{TurnID: v.typed("turn"), SpanID: v.typed("span"), Filter: v.typed("filter"), KeepAnswers: v.typed("answers") != ""}
	keep.Expected = v.typedValue("expected", nil)
	return v.showEdited(v.evals().KeepTurns(v.Context(), v.holder.Instance, v.typed("dataset"), keep))
}

// typedValue leaves a value as it was, with its type, unless its text has been changed.
func (v *visit) typedValue(field string, was jsontext.Value) jsontext.Value {
	switch text := v.typed(field); text {
	case "":
		return nil
	case strings.TrimSpace(dataset.Text(was)):
		return was
	default:
		return dataset.ValueOf(text)
	}
}

func saveItem(v *visit) (err error) {
	item := &dataset.Item{}
	if id := v.params.Get("item"); id != "" {
		if item, err = v.findItem(id); err != nil {
			return err
		}
	}
	item.Input, item.Expected = v.typedValue("input", item.Input), v.typedValue("expected", item.Expected)
	return v.editDataset(v.name(), dataset.Edit{Items: []dataset.Item{*item}})
}

func removeItem(v *visit) error {
	return v.editDataset(v.name(), dataset.Edit{Remove: []string{v.params.Get("item")}})
}

func deleteDataset(v *visit) error {
	return v.redirectUnless(v.evals().DeleteDataset(v.Context(), v.holder.Instance, v.name()), datasetsPath)
}

// searchOf returns the filters of a list of turns, as a query string.
func searchOf(ctx context.Context) string {
	values := url.Values{}
	for name, given := range visitOf(ctx).params {
		if query.FieldOf(name) != nil {
			values[name] = given
		}
	}
	return values.Encode()
}
