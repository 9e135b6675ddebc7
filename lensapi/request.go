package lensapi

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"unicode/utf8"

	"github.com/go-chi/chi/v5"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

// pathParam returns a path parameter, decoded. chi routes on the escaped path only when Go kept one.
func pathParam(r *http.Request, name string) string {
	value := chi.URLParam(r, name)
	if r.URL.RawPath != "" {
		value, _ = url.PathUnescape(value) // net/http has refused a bad escape
	}
	return value
}

// routeOf names a request in the log without the ids in its path, which may be people's names.
func routeOf(r *http.Request) string {
	return r.Method + " " + chi.RouteContext(r.Context()).RoutePattern()
}

// faults gathers everything that is wrong with a request's parameters.
type faults query.Invalid

func (f *faults) check(ok bool, parameter, rule string) {
	if !ok {
		*f = append(*f, lens.FieldError{Parameter: parameter, Detail: rule})
	}
}

func (f *faults) length(parameter, value string, least, most int) {
	if n := utf8.RuneCountInString(value); n < least || n > most {
		f.check(false, parameter, fmt.Sprintf("must have %d to %d characters", least, most))
	}
}

func (f faults) err() error {
	if len(f) == 0 {
		return nil
	}
	return query.Invalid(f)
}

var (
	lowerHex  = regexp.MustCompile(`^[0-9a-f]*$`)
	hexDigits = map[string]int{"turnId": 32, "spanId": 16, "hash": 64}
)

// checkPath checks all of a route's path parameters by name, so that handlers can take them as valid.
func checkPath(r *http.Request, _ auth.Principal) error {
	var found faults
	for _, name := range chi.RouteContext(r.Context()).URLParams.Keys {
		value := pathParam(r, name)
		if digits, ok := hexDigits[name]; !ok {
			found.length(name, value, 1, limits.IDLength)
		} else if len(value) != digits || !lowerHex.MatchString(value) {
			found.check(false, name, fmt.Sprintf("must be %d lower-case hex digits", digits))
		}
	}
	return found.err()
}

// parsed reads the query string. URL.Query would drop a malformed filter, and so widen the answer.
func parsed[T any](r *http.Request, parse func(url.Values) (T, error)) (request T, err error) {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return request, newProblem(lens.ProblemTypeInvalidData, "the query string is malformed: percent-encode each % and ; in a value")
	}
	return parse(values)
}

// ask reads a question from the query string, and answers it.
func ask[Question, Answer any](r *http.Request, parse func(url.Values) (Question, error), get func(context.Context, Question) (Answer, error)) (answer Answer, err error) {
	question, err := parsed(r, parse)
	if err != nil {
		return answer, err
	}
	return get(r.Context(), question)
}

// readJSON decodes a request's body, whatever media type it claims: curl's default is a form's.
func readJSON(r *http.Request, into any) error { return readJSONUpTo(r, limits.APIBodyBytes, into) }

func readJSONUpTo(r *http.Request, bytes int64, into any) error {
	body, err := httpkit.ReadBody(r, bytes)
	if err != nil {
		return err
	}
	bad := httpkit.DecodeJSON(body, into, jsontext.AllowInvalidUTF8(true))
	switch {
	case bad == nil:
		return nil
	case bad.Malformed, bad.Pointer == "":
		return newProblem(lens.ProblemTypeInvalidData, "the body "+bad.Detail)
	}
	faults := query.Invalid{{Pointer: string(bad.Pointer), Detail: bad.Detail}}
	if bad.Unknown {
		return newProblem(lens.ProblemTypeUnknownMember, faults.Error(), faults...)
	}
	return faults
}
