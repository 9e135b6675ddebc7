package langfusecopy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// pageSizes each divide the one before, so that a numbered list can go on in smaller pages. Langfuse's largest is 100.
var pageSizes = []int{100, 20, 5, 1}

// position is how far a list has been copied.
type position struct {
	Rows int `json:"rows,omitzero"`
	// Total is the length of a numbered list at its last page. A list with a Cursor does not tell.
	Total  int    `json:"total,omitzero"`
	Cursor string `json:"cursor,omitempty"`
	Done   bool   `json:"done,omitzero"`
}

// list is one of the API's lists, in numbered pages or with a cursor.
type list struct {
	route    string
	params   url.Values
	byCursor bool
}

var errNotServed = errors.New("this version of Langfuse does not serve it")

// pages passes on the rest of a list, and moves a position past each page that was taken. It then calls reached.
func (s *Source) pages(ctx context.Context, l list, at *position, take func([]gjson.Result) error, reached func() error) error {
	size, params := 0, url.Values{}
	maps.Copy(params, l.params)
	for !at.Done {
		limit := pageSizes[size]
		params.Set("limit", strconv.Itoa(limit))
		if !l.byCursor {
			params.Set("page", strconv.Itoa(at.Rows/limit+1))
		} else if at.Cursor != "" {
			params.Set("cursor", at.Cursor)
		}
		reply, err := s.get(ctx, l.route, params)
		rows, total := reply.Get("data").Array(), int(reply.Get("meta.totalItems").Int())
		switch {
		case isOverload(err) && limit > 1:
			size++
			continue
		case isAbsent(err) && *at == (position{}):
			return fmt.Errorf("%w: %w", err, errNotServed)
		case err != nil:
			return err
		case !reply.Get("data").IsArray() || !l.byCursor && !reply.Get("meta.totalItems").Exists():
			return fmt.Errorf("the reply of %s/api/public%s is not a page of a list", s.URL, l.route)
		case total < at.Total:
			// Rows were deleted meanwhile, which may have moved others onto the pages before this one.
			at.Rows, at.Total = max(0, at.Rows-(at.Total-total)), total
			continue
		case expandsMetadata(params, rows):
			continue
		}
		if l.byCursor {
			next := reply.Get("meta.cursor").Str
			if next != "" && next == at.Cursor {
				return fmt.Errorf("%s/api/public%s gives the same page again", s.URL, l.route)
			}
			err = take(rows)
			at.Rows, at.Cursor, at.Done = at.Rows+len(rows), next, next == ""
		} else {
			err = take(rows[min(len(rows), at.Rows%limit):])
			end := at.Rows - at.Rows%limit + limit
			at.Rows, at.Total, at.Done = min(end, total), total, end >= total && len(rows) < limit || len(rows) == 0
		}
		if err != nil {
			return err
		}
		if err := reached(); err != nil {
			return err
		}
		size = max(0, size-1)
	}
	return nil
}

// isOverload reports a failure that a smaller page may not have. Langfuse answers 422 when a query takes too much.
func isOverload(err error) bool {
	status := statusOf(err)
	return errors.Is(err, errTooLarge) || errors.Is(err, context.DeadlineExceeded) || status >= http.StatusInternalServerError ||
		status == http.StatusUnprocessableEntity || status == http.StatusRequestEntityTooLarge
}

// expandsMetadata asks for the whole of the values that a page has cut short, and reports whether there were any.
// Langfuse 4 cuts those of all keys that are not named.
func expandsMetadata(params url.Values, rows []gjson.Result) (added bool) {
	const cutAt = 200
	if !params.Has("expandMetadata") {
		return false
	}
	keys := strings.Split(params.Get("expandMetadata"), ",")
	for _, row := range rows {
		for key, value := range row.Get("metadata").ForEach {
			if len([]rune(value.Str[:min(len(value.Str), 5*cutAt)])) == cutAt && !slices.Contains(keys, key.Str) && !strings.Contains(key.Str, ",") {
				keys, added = append(keys, key.Str), true
			}
		}
	}
	params.Set("expandMetadata", strings.Join(keys, ","))
	return added
}

// all passes on each row of a list that is short enough to be read again after an interruption.
func (s *Source) all(ctx context.Context, l list, take func(gjson.Result) error) error {
	return s.pages(ctx, l, &position{}, each(take), func() error { return nil })
}

func each(take func(gjson.Result) error) func([]gjson.Result) error {
	return func(rows []gjson.Result) error {
		for _, row := range rows {
			if err := take(row); err != nil {
				return err
			}
		}
		return nil
	}
}
