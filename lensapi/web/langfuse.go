package web

import (
	"net/http"

	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/model/langfuse"
)

// routeLangfuse serves the links that Langfuse's SDKs build, and the files that they upload.
func (s *site) routeLangfuse(mux *http.ServeMux) {
	for pattern, handle := range map[string]handler{
		"GET /trace/{trace...}":                            openTrace,
		"GET /project/{project}/traces/{trace...}":         openTrace,
		"GET /project/{project}/datasets/{set}/runs/{run}": openRun,
		"GET /attachments/{id}":                            attachment,
	} {
		mux.Handle(pattern, s.signedIn(mayRead, handle))
	}
}

// otherProject is the instance that a link names, unless the visitor is in it.
func (v *visit) otherProject() string {
	if project := v.PathValue("project"); project != v.holder.Instance {
		return project
	}
	return ""
}

func openTrace(v *visit) error {
	return v.redirect(turnLink(langfuse.TurnID(v.PathValue("trace")).String(), instanceParam, v.otherProject()))
}

func openRun(v *visit) error {
	if other := v.otherProject(); other != "" {
		return v.redirect(link(v.URL.Path, instanceParam, other))
	}
	all, err := v.evals().Experiments.List(v.Context(), v.holder.Instance, "")
	if err != nil {
		return err
	}
	for _, e := range all {
		if e.ID == v.PathValue("run") {
			return v.redirect(experimentLink(e.Name))
		}
	}
	return errNoPage
}

func attachment(v *visit) error {
	file, err := v.queries.Attachment(v.Context(), v.PathValue("id"))
	if err == nil {
		httpkit.WriteFile(v.w, file.ID, file.MediaType, file.Data)
	}
	return err
}
