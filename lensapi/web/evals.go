package web

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/lenscol/lenscol/internal/evals"
	"github.com/lenscol/lenscol/internal/evals/check"
	evalrefusal "github.com/lenscol/lenscol/internal/evals/refusal"
)

// Names go in the query, as they may hold slashes.
const (
	experimentsPath, experimentPath = "/experiments", "/experiment"
	datasetsPath, datasetPath       = "/datasets", "/dataset"
	evaluatorsPath, evaluatorPath   = "/evaluators", "/evaluator"
	reviewPath                      = "/review"
	importItemsPath                 = datasetsPath + "/import"
)

func (s *site) routeEvals(mux *http.ServeMux) {
	for pattern, handle := range map[string]handler{
		experimentsPath: experimentsScreen, experimentPath: experimentScreen, datasetsPath: datasetsScreen, datasetPath: datasetScreen,
		evaluatorsPath: evaluatorsScreen, evaluatorPath: evaluatorScreen, reviewPath: reviewScreen,
	} {
		mux.Handle("GET "+pattern, s.signedIn(mayRead, handle))
	}
	for pattern, handle := range map[string]handler{
		importItemsPath: importItems, datasetsPath + "/keep": keepTurns,
		datasetPath + "/item": saveItem, datasetPath + "/remove": removeItem, datasetPath + "/delete": deleteDataset,
		experimentsPath: beginExperiment, experimentPath + "/stop": stopExperiment, experimentPath + "/resume": resumeExperiment, experimentPath + "/delete": deleteExperiment,
		evaluatorsPath: saveEvaluator, evaluatorPath + "/backfill": backfill, evaluatorPath + "/delete": deleteEvaluator,
	} {
		mux.Handle("POST "+pattern, s.signedIn(mayWrite, handle))
	}
	mux.Handle("POST "+reviewPath, s.signedIn(mayScore, giveLabel))
}

func (v *visit) evals() *evals.Evals { return v.site.App.Evals }

// name is that of the data set, experiment or evaluator that the address is about.
func (v *visit) name() string { return v.params.Get("name") }

// typed returns a field as it was meant: browsers send every line break as CRLF.
func (v *visit) typed(field string) string {
	return strings.TrimSpace(strings.ReplaceAll(v.PostFormValue(field), "\r\n", "\n"))
}

// number reads a field that may be empty, and then gives nil. It keeps the first failure in err.
func (v *visit) number(field, title string, err *error) *float64 {
	text := strings.TrimSpace(strings.Trim(v.typed(field), "$%"))
	if text == "" {
		return nil
	}
	number, failed := strconv.ParseFloat(text, 64)
	if failed != nil {
		*err = cmp.Or(*err, evalrefusal.Invalid("%s must be a number, with a point for any decimals", title))
	}
	return &number
}

// typedCheck reads the fields of checkFields.
func (v *visit) typedCheck() check.Spec {
	spec := check.Spec{Kind: v.typed("kind"), Value: v.typed("value")}
	if kind := check.KindNamed(spec.Kind); kind != nil && kind.Judges {
		spec.Model = v.typed("judge")
	}
	return spec
}

func (v *visit) redirectUnless(err error, to string) error {
	if err != nil {
		return err
	}
	return v.redirect(to)
}

func numberText(number *float64, times float64) string {
	if number == nil {
		return ""
	}
	return strconv.FormatFloat(*number*times, 'g', 10, 64)
}
