package web

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/lenscol/lenscol/internal/audit"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
)

// senders are those of the visitor's instance and, for the owner, those whose key named none.
func (v *visit) senders() []diagnostics.Report {
	board := v.site.App.Diagnostics
	reports := board.Reports(v.holder.Instance)
	if v.holder.Owner {
		reports = append(reports, board.Reports(diagnostics.NoInstance)...)
	}
	return reports
}

func (s *site) ingestScreen(v *visit) error {
	return v.show("Ingest", ingestView(s.OTLPEndpoint, v.senders()))
}

type keysPage struct {
	instances []option
	keys      []auth.Key
	// secret is that of the key just made.
	secret, refused string
}

const keysPath = "/settings/keys"

func (s *site) keysScreen(v *visit) error {
	return s.showKeys(v, http.StatusOK, keysPage{secret: v.takeSecret()})
}

func (s *site) showKeys(v *visit, status int, page keysPage) (err error) {
	if page.instances, err = v.manageable(); err != nil {
		return err
	}
	for _, instance := range page.instances {
		keys, err := v.keysOf(instance.value)
		if err != nil {
			return err
		}
		page.keys = append(page.keys, keys...)
	}
	return v.render(status, "Keys", keysView(page))
}

// keysOf returns those of an instance's keys that the visitor may manage.
func (v *visit) keysOf(instance string) ([]auth.Key, error) {
	keys, err := v.site.App.Keyring.Keys(v.Context(), instance)
	return slices.DeleteFunc(keys, func(key auth.Key) bool { return !v.holder.MayManage(key) }), err
}

func (s *site) createKey(v *visit) error {
	scope, err := auth.ParseScope(v.PostFormValue("scope"))
	var allowance auth.Allowance
	if typed := v.PostFormValue("perDayUsd"); typed != "" {
		dollars, unread := strconv.ParseFloat(typed, 64)
		if allowance.Budget = (&auth.Budget{Limits: auth.Limits{PerDayUSD: &dollars}}); unread != nil || math.IsInf(dollars, 0) {
			err = refusal{http.StatusBadRequest, "Invalid request", "The budget must be a number of dollars."}
		}
	}
	expires, badLife := auth.ExpiryIn(v.PostFormValue("expiresIn"))
	key := auth.Key{
		Instance: v.PostFormValue("instance"), Name: v.typed("name"), Scope: scope, CreatedBy: v.holder.Person, ExpiresAt: expires, Allowance: allowance,
	}
	if err = cmp.Or(err, badLife); err == nil && !v.holder.MayManage(key) {
		err = errForbidden
	}
	var secret string
	if err == nil {
		key, secret, err = s.App.Keyring.AddKey(v.Context(), key)
		audit.Note(v.Context(), "%s", key.ID)
	}
	if err != nil {
		refused := v.explain(err)
		return s.showKeys(v, refused.status, keysPage{refused: refused.detail})
	}
	v.showOnce(keysPath, secret)
	return v.redirect(keysPath)
}

func (s *site) revokeKey(v *visit) error {
	keys, err := v.keysOf(v.managed())
	if err != nil {
		return err
	}
	i := slices.IndexFunc(keys, func(key auth.Key) bool { return key.ID == v.PostFormValue("id") })
	if i < 0 {
		return refusal{http.StatusNotFound, "Not found", "There is no such key among those that you manage."}
	}
	audit.Note(v.Context(), "%s %s", keys[i].Name, keys[i].ID)
	return v.redirectUnless(s.App.Keyring.Revoke(v.Context(), keys[i].Instance, keys[i].ID), keysPath)
}
