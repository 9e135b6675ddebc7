package web

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/lenscol/lenscol/internal/base/readable"
)

// A page is a tree of parts, each with a key. Its URL with part=key/key/… gives that part alone, found
// by rendering the page again along that path. So whatever a page leaves out for being long needs no
// route of its own.
const partParam = "part"

// partTrail is where rendering stands in the tree of parts.
type partTrail struct {
	path []string
	// wanted is the rest of the path to the part that is sought, which is written to found.
	wanted []string
	found  io.Writer
}

type partTrailKey struct{}

func partTrailOf(ctx context.Context) partTrail {
	p, _ := ctx.Value(partTrailKey{}).(partTrail)
	return p
}

// seeking reports that what is rendered now will be thrown away.
func seeking(ctx context.Context) bool { return len(partTrailOf(ctx).wanted) > 0 }

var (
	errPartFound = errors.New("the part was found")
	errStale     = refusal{http.StatusNotFound, "This has changed", "Reload the page to see it as it is now."}
)

// partOf renders only the part of a page at a path.
func partOf(page templ.Component, path string) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		err := page.Render(context.WithValue(ctx, partTrailKey{}, partTrail{wanted: strings.Split(path, "/"), found: w}), io.Discard)
		switch {
		case err == nil:
			return errStale
		case errors.Is(err, errPartFound):
			return nil
		}
		return err
	})
}

// enter renders content as the part with a key, unless another part is sought.
func enter(ctx context.Context, w io.Writer, key string, content templ.Component) error {
	outer := partTrailOf(ctx)
	inner := partTrail{path: append(slices.Clip(outer.path), key), found: outer.found}
	switch {
	case len(outer.wanted) == 0:
	case outer.wanted[0] != key:
		return nil
	case len(outer.wanted) > 1:
		inner.wanted = outer.wanted[1:]
	default:
		if err := content.Render(context.WithValue(ctx, partTrailKey{}, inner), outer.found); err != nil {
			return err
		}
		return errPartFound
	}
	return content.Render(context.WithValue(ctx, partTrailKey{}, inner), w)
}

// part renders its children, which the script can ask for again.
func part(key string) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		children := templ.GetChildren(ctx)
		return enter(templ.ClearChildren(ctx), w, key, children)
	})
}

// later leaves its children out until they are asked for, and renders what stands in for them.
func later(key string, standIn templ.Component) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		children := templ.GetChildren(ctx)
		if ctx = templ.ClearChildren(ctx); seeking(ctx) {
			return enter(ctx, w, key, children)
		}
		return enter(ctx, w, key, standIn)
	})
}

// partPath and partURL name the part that is being rendered.
func partPath(ctx context.Context) string { return strings.Join(partTrailOf(ctx).path, "/") }

func partURL(ctx context.Context) string { return here(ctx, partParam, partPath(ctx)) }

// loaded runs a query only if its place in the page is rendered.
func loaded(load func(*visit) (templ.Component, error)) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		content, err := load(visitOf(ctx))
		if err != nil {
			return err
		}
		return content.Render(ctx, w)
	})
}

// pager renders one page of a long list, between links that load the pages around it.
type pager struct {
	key, noun   string
	count, size int
	// focus is an item that the first page holds.
	focus int
	item  func(i int) templ.Component
}

// The keys of an item, of the page that starts at it, and of the page that ends before it.
const (
	itemKey    = ".at"
	laterKey   = ".from"
	earlierKey = ".to"
)

func paged[T any](key, noun string, size int, items []T, item func(T) templ.Component) pager {
	return pager{key: key, noun: noun, count: len(items), size: size, item: func(i int) templ.Component { return item(items[i]) }}
}

func (p pager) around(focus int) pager {
	p.focus = focus
	return p
}

func (p pager) Render(ctx context.Context, w io.Writer) error {
	if !seeking(ctx) {
		from := 0
		if p.focus >= p.size {
			from = p.focus - p.size/2
		}
		return p.page(ctx, w, from, from+p.size, true, true)
	}
	outer := partTrailOf(ctx)
	for _, kind := range []string{itemKey, laterKey, earlierKey} {
		number, ok := strings.CutPrefix(outer.wanted[0], p.key+kind)
		i, err := strconv.Atoi(number)
		if !ok || err != nil || i < 0 || i >= p.count {
			continue
		}
		// A page's items have the same paths whichever page they came in.
		found := context.WithValue(ctx, partTrailKey{}, partTrail{path: outer.path})
		switch kind {
		case itemKey:
			return enter(ctx, w, outer.wanted[0], p.item(i))
		case laterKey:
			err = p.page(found, outer.found, i, i+p.size, false, true)
		default:
			err = p.page(found, outer.found, max(0, i-p.size), i, true, false)
		}
		if err == nil {
			err = errPartFound
		}
		return err
	}
	return nil
}

func (p pager) page(ctx context.Context, w io.Writer, from, to int, linkEarlier, linkLater bool) error {
	render := func(kind string, i int, content templ.Component) error {
		return enter(ctx, w, p.key+kind+strconv.Itoa(i), content)
	}
	if linkEarlier && from > 0 {
		if err := render(earlierKey, from, moreLink(readable.Plural(from, "earlier "+p.noun))); err != nil {
			return err
		}
	}
	for i := from; i < min(to, p.count); i++ {
		if err := render(itemKey, i, p.item(i)); err != nil {
			return err
		}
	}
	if linkLater && to < p.count {
		return render(laterKey, to, moreLink(readable.Plural(p.count-to, "more "+p.noun)))
	}
	return nil
}
