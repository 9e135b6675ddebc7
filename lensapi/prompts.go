package lensapi

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/lenscol/lenscol/internal/audit"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/playground"
	"github.com/lenscol/lenscol/internal/prompts"
)

func (s *server) promptOperations() []operation {
	const get, post, put, del = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete
	const all, one = instancePath + "/prompts", instancePath + "/prompts/{name}"
	read, full := ownInstance(auth.Read), ownInstance(auth.Full)
	return []operation{
		{get, all, read, answer(s.listPrompts)},
		{post, all, full, changedVersion(s.savePrompt)},
		{get, one, read, answer(s.getPrompt)},
		{del, one, full, noContent(s.deletePrompt)},
		{get, one + "/versions", read, answer(s.promptHistory)},
		{get, one + "/diff", read, answer(s.promptDiff)},
		{post, one + "/turns", full, changedVersion(s.saveSeenPrompt)},
		{post, one + "/keep", full, changedVersion(s.keepPrompt)},
		{put, one + "/tags", full, noContent(s.setPromptTags)},
		{put, one + "/labels/{label}", full, changedVersion(s.moveLabel)},
		{del, one + "/labels/{label}", full, noContent(s.removeLabel)},
		{post, one + "/labels/{label}/rollback", full, changedVersion(s.rollLabelBack)},
		{post, instancePath + "/playground", full, s.runVariant},
	}
}

// changedVersion serves a change, and notes in the audit log where it left the version.
func changedVersion(change func(r *http.Request, instance, by, name string) (*prompts.Version, error)) httpkit.Handler {
	return answer(func(r *http.Request) (*prompts.Version, error) {
		instance, name := named(r)
		v, err := change(r, instance, httpkit.Holder(r).Name(), name)
		if err == nil {
			audit.Note(r.Context(), "%s", v.Title())
		}
		return v, err
	})
}

func (s *server) listPrompts(r *http.Request) (items[prompts.Prompt], error) {
	all, err := s.app.Prompts.List(r.Context(), pathParam(r, "instanceId"))
	return items[prompts.Prompt]{all}, err
}

func (s *server) savePrompt(r *http.Request, instance, by, _ string) (*prompts.Version, error) {
	var draft prompts.Draft
	if err := readJSONUpTo(r, limits.PromptRequestBytes, &draft); err != nil {
		return nil, err
	}
	return s.app.Prompts.Save(instance, by, draft)
}

// refOf reads the name in a request's path, and its version or label. The request may have some other parameters.
func refOf(r *http.Request, others ...string) (prompts.Ref, error) {
	values, err := only(r, append(others, "version", "label")...)
	version, errVersion := strconv.Atoi(values.Get("version"))
	var found faults
	found.check(!values.Has("version") || errVersion == nil && version > 0, "version", "must be a whole number above 0")
	found.check(!values.Has("label") || values.Get("label") != "", "label", "must not be empty")
	return prompts.Ref{Name: pathParam(r, "name"), Version: version, Label: values.Get("label")}, cmp.Or(err, found.err())
}

func (s *server) getPrompt(r *http.Request) (*prompts.Version, error) {
	ref, err := refOf(r, "resolve")
	resolve, errResolve := strconv.ParseBool(cmp.Or(r.URL.Query().Get("resolve"), "true"))
	var found faults
	found.check(errResolve == nil, "resolve", "must be true or false")
	if err = cmp.Or(err, found.err()); err != nil {
		return nil, err
	} else if resolve {
		return s.app.Prompts.Resolve(r.Context(), pathParam(r, "instanceId"), ref)
	}
	return s.app.Prompts.Get(r.Context(), pathParam(r, "instanceId"), ref)
}

func (s *server) deletePrompt(r *http.Request) error {
	ref, err := refOf(r)
	if err != nil {
		return err
	} else if ref != (prompts.Ref{Name: ref.Name}) {
		audit.Note(r.Context(), "%s", ref)
	}
	return s.app.Prompts.Delete(pathParam(r, "instanceId"), httpkit.Holder(r).Name(), ref)
}

func (s *server) promptHistory(r *http.Request) (prompts.History, error) {
	request, err := parsed(r, prompts.ParseHistory)
	if err != nil {
		return prompts.History{}, err
	}
	instance, name := named(r)
	return s.app.Prompts.History(r.Context(), instance, name, request)
}

func (s *server) promptDiff(r *http.Request) (prompts.Diff, error) {
	values, err := only(r, "from", "to")
	if err != nil {
		return prompts.Diff{}, err
	}
	instance, name := named(r)
	return s.app.Prompts.Diff(r.Context(), instance, name, values.Get("from"), values.Get("to"))
}

func (s *server) saveSeenPrompt(r *http.Request, instance, by, name string) (*prompts.Version, error) {
	seen := playground.Seen{Saving: playground.Saving{Name: name}}
	if err := readJSON(r, &seen); err != nil {
		return nil, err
	} else if seen.Name != name {
		return nil, errOtherName
	}
	return s.app.Playground.SaveSeen(r.Context(), instance, by, seen)
}

// versionIn reads a body that names a version by its number.
func versionIn(r *http.Request, name string) (prompts.Ref, error) {
	var body struct {
		Version int `json:"version"`
	}
	err := readJSON(r, &body)
	if err == nil && body.Version < 1 {
		err = faults{{Pointer: "/version", Detail: "must be a whole number above 0"}}.err()
	}
	return prompts.Ref{Name: name, Version: body.Version}, err
}

func (s *server) keepPrompt(r *http.Request, instance, _, name string) (*prompts.Version, error) {
	ref, err := versionIn(r, name)
	if err != nil {
		return nil, err
	}
	return s.app.Prompts.Keep(instance, ref)
}

func (s *server) setPromptTags(r *http.Request) error {
	var body struct {
		Tags []string `json:"tags"`
	}
	if err := readJSON(r, &body); err != nil {
		return err
	}
	instance, name := named(r)
	return s.app.Prompts.SetTags(instance, name, body.Tags)
}

func (s *server) moveLabel(r *http.Request, instance, by, name string) (*prompts.Version, error) {
	ref, err := versionIn(r, name)
	if err = cmp.Or(err, prompts.CheckMovable(pathParam(r, "label"))); err != nil {
		return nil, err
	}
	return s.app.Prompts.Label(instance, by, ref, pathParam(r, "label"))
}

func (s *server) removeLabel(r *http.Request) error {
	instance, name := named(r)
	audit.Note(r.Context(), "%s", pathParam(r, "label"))
	return s.app.Prompts.Unlabel(instance, httpkit.Holder(r).Name(), name, pathParam(r, "label"))
}

func (s *server) rollLabelBack(r *http.Request, instance, by, name string) (*prompts.Version, error) {
	return s.app.Prompts.RollBack(instance, by, name, pathParam(r, "label"))
}

func (s *server) runVariant(w http.ResponseWriter, r *http.Request) error {
	var variant playground.Variant
	if err := readJSONUpTo(r, limits.GatewayRequestBytes, &variant); err != nil {
		return err
	}
	return s.streamed(w, r, httpkit.EventStream, func(out *httpkit.Stream) error {
		return s.app.Playground.Run(r.Context(), pathParam(r, "instanceId"), &variant, func(event string, value any) error { return out.Event("", event, value) })
	})
}
