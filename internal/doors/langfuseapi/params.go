package langfuseapi

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/model/langfuse"
)

// params reads a URL's query. One that was never read is refused, as a filter that was ignored would give a wrong list.
type params struct {
	unread url.Values
	err    error
}

func (c *call) params() *params {
	p := &params{unread: c.URL.Query()}
	p.all("fields") // replies have them all
	return p
}

func (p *params) all(name string) []string {
	defer p.unread.Del(name)
	return slices.DeleteFunc(p.unread[name], func(value string) bool { return value == "" })
}

// list also splits at commas.
func (p *params) list(name string) []string {
	return strings.FieldsFunc(strings.Join(p.all(name), ","), func(r rune) bool { return r == ',' })
}

func (p *params) text(name string) string { return cmp.Or(p.all(name)...) }

func (p *params) number(name string, usual, most int) int {
	n, err := strconv.Atoi(cmp.Or(p.text(name), strconv.Itoa(usual)))
	if err != nil || n != usual && (n < 1 || n > most) {
		p.err = refusal.Invalid("%s must be a whole number from 1 to %d", name, most)
		return usual
	}
	return n
}

func (p *params) time(name string) time.Time {
	t, err := langfuse.ParseTime(p.text(name))
	if err != nil {
		p.err = refusal.Invalid("%s: %s", name, err)
	}
	return t.Time
}

func (p *params) close() error {
	for name := range p.unread {
		if p.text(name) != "" {
			return unserved(http.StatusBadRequest, fmt.Sprintf("the parameter %.40q here", name))
		}
	}
	return p.err
}

// allows reports that a filter is not given, or has the value.
func allows[T ~string](filter []string, value T) bool {
	return len(filter) == 0 || slices.Contains(filter, string(value))
}

func within(t, from, to time.Time) bool { return !t.Before(from) && (to.IsZero() || t.Before(to)) }

// page is the part of a list that is asked for. Its number is also the cursor of the lists that have one.
type page struct {
	number, limit int
	// byCursor says that its reply tells only whether more follow, so counting may stop once it is past the page.
	byCursor bool
}

func (p *params) page(numberName string) page {
	const usualLimit, lastPage = 50, 1 << 30
	return page{p.number(numberName, 1, lastPage), p.number("limit", usualLimit, limits.LangfusePage), numberName == "cursor"}
}

// countsPast reports whether its reply needs more than that many counted.
func (p page) countsPast(counted int) bool { return !p.byCursor || counted <= p.end() }

func (p page) start() int { return (p.number - 1) * p.limit }
func (p page) end() int   { return p.number * p.limit }

func cut[T any](p page, all []T) []T { return all[min(p.start(), len(all)):min(p.end(), len(all))] }

func (p page) reply(data any, total int) object {
	return object{"data": data, "meta": object{"page": p.number, "limit": p.limit, "totalItems": total, "totalPages": (total + p.limit - 1) / p.limit}}
}

// withCursor adds the next page to a list's meta, if there is one.
func (p page) withCursor(meta object, total int) object {
	if total > p.end() {
		meta["cursor"] = strconv.Itoa(p.number + 1)
	}
	return meta
}

// paged replies with a page of a whole list.
func paged[T, View any](p page, all []T, view func(T) View) object {
	return p.reply(viewsOf(cut(p, all), view), len(all))
}

func viewsOf[T, View any](all []T, view func(T) View) []View {
	views := make([]View, len(all))
	for i, one := range all {
		views[i] = view(one)
	}
	return views
}
