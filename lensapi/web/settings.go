package web

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
	"github.com/lenscol/lenscol/internal/query"
)

// senders are those of the visitor's instance and, for the owner, those whose key named none.
func (v *visit) senders() []diagnostics.Report {
	board := v.site.Store.Diagnostics()
	reports := board.Reports(v.holder.Instance)
	if v.holder.Owner {
		reports = append(reports, board.Reports(diagnostics.NoInstance)...)
	}
	return reports
}

func (s *site) ingestScreen(v *visit) error {
	return v.show("Ingest", ingestView(s.OTLPEndpoint, v.senders()))
}

// retentionForm is retention as it is typed.
type retentionForm struct{ turns, content, size, refused string }

func storageScreen(v *visit) error {
	r, err := v.queries.Retention(v.Context())
	if err != nil {
		return err
	}
	form := retentionForm{turns: string(r.Turns), content: string(r.Content)}
	if r.MaxBytes > 0 {
		// Saving the form unchanged must not round the limit.
		if form.size = size(r.MaxBytes); !spells(form.size, r.MaxBytes) {
			form.size = strconv.FormatInt(r.MaxBytes, 10)
		}
	}
	return v.showStorage(http.StatusOK, form)
}

func spells(text string, bytes int64) bool {
	var parsed lensstore.Size
	return parsed.UnmarshalText([]byte(text)) == nil && int64(parsed) == bytes
}

func (v *visit) showStorage(status int, form retentionForm) error {
	usage, err := v.queries.Usage(v.Context())
	if err != nil {
		return err
	}
	return v.render(status, "Storage", storageView(usage, form))
}

func setRetention(v *visit) error {
	form := retentionForm{turns: v.PostFormValue("turns"), content: v.PostFormValue("content"), size: strings.TrimSpace(v.PostFormValue("size"))}
	var most lensstore.Size
	if err := most.UnmarshalText([]byte(form.size)); form.size != "" && err != nil {
		form.refused = sentence(err.Error())
		return v.showStorage(http.StatusBadRequest, form)
	}
	period := func(text string) query.Range { return query.Range(strings.ToLower(strings.ReplaceAll(text, " ", ""))) }
	if err := v.queries.SetRetention(v.Context(), query.Retention{Turns: period(form.turns), Content: period(form.content), MaxBytes: int64(most)}); err != nil {
		refused := v.explain(err)
		form.refused = refused.detail
		return v.showStorage(refused.status, form)
	}
	return v.redirect(link("/settings/storage", "saved", "1"))
}

// erasure is a session or a user whose turns are to go.
type erasure struct {
	kind, id string
	turns    int64
}

const ofUser = "user"

func (e erasure) filter() (query.Filter, string) {
	if e.kind == ofUser {
		return query.Where("userId", e.id), link("/turns", "userId", e.id)
	}
	return query.Where("sessionId", e.id), link("/turns", "sessionId", e.id)
}

func eraseScreen(v *visit) error {
	e := erasure{kind: "session", id: v.params.Get("id")}
	if v.params.Get("kind") == ofUser {
		e.kind = ofUser
	}
	if e.id != "" {
		filter, _ := e.filter()
		stats, err := v.queries.Stats(v.Context(), query.StatsRequest{Filter: filter})
		if err != nil {
			return err
		}
		e.turns = stats.Turns
	}
	return v.show("Erase", eraseView(e))
}

// erase takes what to erase from the URL, since a form would rewrite the line breaks in an id.
func erase(v *visit) error {
	if v.PostFormValue("confirmed") == "" {
		return refusal{http.StatusBadRequest, "Nothing was erased", "Tick the box to confirm an erasure."}
	}
	eraseAll := v.queries.EraseSession
	if v.params.Get("kind") == ofUser {
		eraseAll = v.queries.EraseUser
	}
	erased, err := eraseAll(v.Context(), v.params.Get("id"))
	if err != nil {
		return err
	}
	return v.redirect(link("/settings/erase", "erased", strconv.Itoa(erased.Turns)))
}

type keysPage struct {
	instances []option
	keys      []auth.Key
	// secret is that of the key just made.
	secret, refused string
}

func (s *site) keysScreen(v *visit) error { return s.showKeys(v, http.StatusOK, keysPage{}) }

func (s *site) showKeys(v *visit, status int, page keysPage) error {
	instances, err := s.Store.Keyring().Instances(v.Context())
	if err != nil {
		return err
	}
	for _, instance := range instances {
		keys, err := s.Store.Keyring().Keys(v.Context(), instance.ID)
		if err != nil {
			return err
		}
		page.instances, page.keys = append(page.instances, option{instance.ID, instance.ID}), append(page.keys, keys...)
	}
	return v.render(status, "Keys", keysView(page))
}

func (s *site) createKey(v *visit) error {
	scope, err := auth.ParseScope(v.PostFormValue("scope"))
	var secret string
	if err == nil {
		_, secret, err = s.Store.Keyring().CreateKey(v.Context(), v.PostFormValue("instance"), strings.TrimSpace(v.PostFormValue("name")), scope)
	}
	if err != nil {
		refused := v.explain(err)
		return s.showKeys(v, refused.status, keysPage{refused: refused.detail})
	}
	return s.showKeys(v, http.StatusCreated, keysPage{secret: secret})
}

func (s *site) revokeKey(v *visit) error {
	if err := s.Store.Keyring().Revoke(v.Context(), v.PostFormValue("instance"), v.PostFormValue("id")); err != nil {
		return err
	}
	return v.redirect("/settings/keys")
}
