package web

import (
	"context"
	"maps"
	"net/url"
)

// link returns a path with parameters, given as names and values. One with no value is left out.
func link(path string, pairs ...string) string { return linkWith(path, url.Values{}, pairs...) }

// linkWith is link, starting from some parameters.
func linkWith(path string, params url.Values, pairs ...string) string {
	return (&url.URL{Path: path, RawQuery: withParams(params, pairs...).Encode()}).String()
}

// withParams returns a copy of some parameters, with those of link's pairs set or left out.
func withParams(params url.Values, pairs ...string) url.Values {
	params = maps.Clone(params)
	for i := 0; i < len(pairs); i += 2 {
		if params.Del(pairs[i]); pairs[i+1] != "" {
			params.Set(pairs[i], pairs[i+1])
		}
	}
	return params
}

// here links to the current page with some parameters changed.
func here(ctx context.Context, pairs ...string) string {
	v := visitOf(ctx)
	return linkWith(v.URL.Path, v.params, pairs...)
}

func param(ctx context.Context, name string) string { return visitOf(ctx).params.Get(name) }

// sessionLink has the id as a parameter, since a browser would resolve an id such as ".." in a path.
func sessionLink(id string, pairs ...string) string {
	return link("/session", append(pairs, "id", id)...)
}

func turnLink(id string, pairs ...string) string { return link("/turns/"+id, pairs...) }
