package modelcall

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/task"
)

// Auto is the model that leaves the choice to the planner's balanced mode. Each mode's name is a model too.
const Auto = "auto"

// learnedAs is the kind of task under which model calls teach the planner.
const learnedAs = "gateway"

// candidate is a backend that may take the call.
type candidate struct {
	*backend.Backend
	prepared *llm.Call
	reading  reading
	tries    int
	// retryAt is when it may be asked again after a passing failure, and out is set once it may not be.
	retryAt time.Time
	out     bool
}

// Reachable returns the model backends that a caller may use.
func (s *Service) Reachable(caller *Caller) []*backend.Backend {
	return slices.DeleteFunc(slices.Clone(s.Backends), func(b *backend.Backend) bool { return b.Client == nil || caller.barred(b) != "" })
}

// barred says why the caller may not reach a backend, or "". Every attempt passes it, fallbacks too.
func (c *Caller) barred(b *backend.Backend) string {
	switch {
	case c.Private && !b.Private:
		return "it is external, and the call is private"
	case len(c.Models) > 0 && !slices.Contains(c.Models, b.ID) && !slices.Contains(c.Models, b.Model):
		return "it is not among the key's models"
	}
	return ""
}

// modeOf returns the mode that a model's name stands for, or "". A backend's own name comes first.
func (s *Service) modeOf(model string) task.Mode {
	mode := task.Mode(strings.TrimPrefix(strings.ToLower(model), Auto+"/"))
	if mode == Auto {
		mode = task.Balanced
	}
	if !slices.Contains(task.Modes, mode) || len(s.named(model)) > 0 {
		return ""
	}
	return mode
}

// named returns the backend with that id, or else all of that model, followed by their fallbacks.
func (s *Service) named(name string) (found []*backend.Backend) {
	add := func(matches func(*backend.Backend) bool) {
		for _, b := range s.Backends {
			if b.Client != nil && matches(b) && !slices.Contains(found, b) {
				found = append(found, b)
			}
		}
	}
	if add(func(b *backend.Backend) bool { return b.ID == name }); len(found) == 0 || found[0].Model == name {
		add(func(b *backend.Backend) bool { return b.Model == name })
	}
	for _, first := range found {
		for _, id := range first.Fallback {
			add(func(b *backend.Backend) bool { return b.ID == id })
		}
	}
	return found
}

// choose lists the candidates, best first.
func (c *Call) choose() error {
	backends, err := c.wanted()
	if err != nil {
		return err
	}
	var refusal error
	for _, b := range backends {
		if why := c.barred(b); why != "" {
			refusal = cmp.Or[error](refusal, Refuse(http.StatusForbidden, CodeNotAllowed, "the backend %s may not be used: %s", b.ID, why))
		} else if prepared, err := b.Client.Prepare(c.request); err != nil {
			refusal = cmp.Or(refusal, err)
		} else {
			c.candidates = append(c.candidates, candidate{Backend: b, prepared: prepared})
		}
	}
	// A fallback stands in for a backend that fails, not for one that the caller may not name.
	isNamed := func(each candidate) bool { return each.ID == c.request.Model || each.Model == c.request.Model }
	if len(c.candidates) == 0 || c.mode == "" && !slices.ContainsFunc(c.candidates, isNamed) {
		return refusal
	}
	return nil
}

func (c *Call) wanted() ([]*backend.Backend, error) {
	s, r := c.service, c.request
	reachable := func() (names []string) {
		for _, b := range s.Reachable(&c.Caller) {
			names = append(names, b.ID)
		}
		if names == nil {
			return []string{"none; add a backend of type openai or anthropic in the file given to --router"}
		}
		return names
	}
	if c.mode == "" {
		if found := s.named(r.Model); found != nil {
			return found, nil
		}
		e := Refuse(http.StatusNotFound, CodeNoModel, "no backend has the id or model %.100q. This key can use: %s", r.Model, strings.Join(reachable(), ", "))
		e.Member = "model"
		return nil, e
	}
	capability := intent.General
	if r.API == llm.Embeddings {
		capability = backend.Embed
	}
	able := slices.DeleteFunc(s.Reachable(&c.Caller), func(b *backend.Backend) bool { return !slices.Contains(b.Capabilities, capability) })
	switch {
	case len(able) == 0 && c.Private:
		return nil, Refuse(http.StatusForbidden, CodeNotAllowed, "the call is private, and no backend with trust: private can take it")
	case len(able) == 0:
		return nil, Refuse(http.StatusNotFound, CodeNoModel, "no backend with the capability %s is open to this key. It can use: %s", capability, strings.Join(reachable(), ", "))
	case capability == backend.Embed && slices.ContainsFunc(able, func(b *backend.Backend) bool { return b.Model != able[0].Model }):
		return nil, &llm.Invalid{Member: "model", Problem: "must be named, since the embeddings of two models cannot be compared"}
	case len(able) == 1:
		return able, nil
	}
	known, err := s.Learner.Known(c.ctx, c.Instance, learnedAs)
	return s.Planner.Rank(able, c.mode, known, r.Input("").Likely, time.Now()), err
}

// next returns the candidates that are left: first those that are well, then those that are resting, and then
// those that have failed this call, by when they may be asked again.
func (c *Call) next() (left []*candidate) {
	for i := range c.candidates {
		if !c.candidates[i].out {
			left = append(left, &c.candidates[i])
		}
	}
	if len(left) > 1 {
		slices.SortStableFunc(left, func(a, b *candidate) int {
			return cmp.Or(a.retryAt.Compare(b.retryAt), rank(a.Tripped())-rank(b.Tripped()))
		})
	}
	return left
}

func rank(later bool) int {
	if later {
		return 1
	}
	return 0
}
