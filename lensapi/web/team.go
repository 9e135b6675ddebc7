package web

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/audit"
	"github.com/lenscol/lenscol/internal/auth"
)

const (
	peoplePath = "/settings/people"
	auditPath  = "/settings/audit"
	// ofParam names the instance that the owner is managing.
	ofParam = "of"
)

func mayScore(p auth.Principal) bool    { return p.MayScore() }
func mayErase(p auth.Principal) bool    { return p.MayErase() }
func isAdmin(p auth.Principal) bool     { return p.Administers(p.Instance) }
func mayMakeKeys(p auth.Principal) bool { return isAdmin(p) || p.Role == auth.Developer }

func canScore(ctx context.Context) bool { return mayScore(visitOf(ctx).holder) }
func canErase(ctx context.Context) bool { return mayErase(visitOf(ctx).holder) }

func (s *site) teamRoutes(mux *http.ServeMux) {
	mux.Handle("GET "+invitationPath, s.open(invitationScreen))
	mux.Handle("POST "+invitationPath, s.open(acceptInvitation))
	mux.Handle("GET "+providerPath, s.open(goToProvider))
	mux.Handle("GET "+callbackPath, s.open(backFromProvider))
	for pattern, handle := range map[string]handler{
		"GET " + peoplePath: peopleScreen, "POST " + peoplePath: invite, "POST " + peoplePath + "/role": setRole,
		"POST " + peoplePath + "/remove": removePerson, "GET " + auditPath: auditScreen, "GET " + auditPath + "/export": exportAudit,
	} {
		mux.Handle(pattern, s.signedIn(isAdmin, handle))
	}
}

// managed is the instance whose people, keys or audit log a request is about. Only the owner can name another.
func (v *visit) managed() string {
	named := cmp.Or(v.params.Get(ofParam), v.PostFormValue("instance"))
	if v.holder.Owner && v.site.App.Keyring.CheckInstance(v.Context(), named) == nil {
		return named
	}
	return v.holder.Instance
}

// manageable lists the instances that managed can return.
func (v *visit) manageable() (all []option, err error) {
	if !v.holder.Owner {
		return []option{{v.holder.Instance, v.holder.Instance}}, nil
	}
	instances, err := v.site.App.Keyring.Instances(v.Context())
	for _, instance := range instances {
		all = append(all, option{instance.ID, instance.ID})
	}
	return all, err
}

// audited records what a handler does, if its route is one that is recorded.
func audited(handle handler) handler {
	return func(v *visit) error {
		action := audit.ActionOf(v.Pattern)
		if action == "" || v.Pattern == "/" {
			return handle(v)
		}
		instance := v.holder.Instance
		if slices.ContainsFunc([]string{keysPath, peoplePath, auditPath}, func(path string) bool { return strings.HasPrefix(v.URL.Path, path) }) {
			instance = v.managed()
		}
		return v.site.App.Audit.Around(v.Context(), instance, v.holder.Name(), action, func(ctx context.Context) error {
			for _, name := range audit.Details {
				if v.Method == http.MethodPost {
					audit.Note(ctx, "%s", v.FormValue(name))
				}
			}
			v.Request = v.WithContext(ctx)
			if err := handle(v); err != nil || !v.refused {
				return err
			}
			return audit.ErrRefused
		})
	}
}

type peoplePage struct {
	instances     []option
	people        []auth.Member
	link, refused string
}

func peopleScreen(v *visit) error {
	return v.showPeople(http.StatusOK, peoplePage{link: v.takeSecret()})
}

func (v *visit) showPeople(status int, page peoplePage) (err error) {
	if page.instances, err = v.manageable(); err != nil {
		return err
	}
	if page.people, err = v.site.App.Keyring.Members(v.Context(), v.managed()); err != nil {
		return err
	}
	return v.render(status, "People", peopleView(page))
}

// ofLink leads to a path that is about the same instance.
func (v *visit) ofLink(path string, pairs ...string) string {
	return link(path, append(pairs, ofParam, v.params.Get(ofParam))...)
}

func invite(v *visit) error {
	_, token, err := v.site.App.Keyring.Invite(v.Context(), v.managed(), v.FormValue("email"), auth.Role(v.FormValue("role")))
	if err != nil {
		refused := v.explain(err)
		return v.showPeople(refused.status, peoplePage{refused: refused.detail})
	}
	v.showOnce(peoplePath, InvitationLink(cmp.Or(v.Header.Get("Origin"), v.site.App.PublicURL), token))
	return v.redirect(v.ofLink(peoplePath))
}

func setRole(v *visit) error {
	_, err := v.site.App.Keyring.SetRole(v.Context(), v.managed(), v.FormValue("email"), auth.Role(v.FormValue("role")))
	return v.redirectUnless(err, v.ofLink(peoplePath))
}

func removePerson(v *visit) error {
	return v.redirectUnless(v.site.App.Keyring.RemoveMember(v.Context(), v.managed(), v.FormValue("email")), v.ofLink(peoplePath))
}

func auditScreen(v *visit) error {
	instances, unlisted := v.manageable()
	page, err := v.site.App.Audit.List(v.Context(), v.managed(), v.params.Get("before"))
	if err := cmp.Or(unlisted, err); err != nil {
		return err
	}
	return v.show("Audit log", auditView(instances, page))
}

func exportAudit(v *visit) error {
	v.w.Header().Set("Content-Disposition", `attachment; filename="audit.jsonl"`)
	return v.site.Stream(v.w, v.Request, audit.ExportType, func(w io.Writer) error { return v.site.App.Audit.Export(v.Context(), v.managed(), w) })
}
