package web

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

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

// newKeyCookie carries a new key's secret to the page that shows it, so that reloading that makes no other.
func (v *visit) newKeyCookie() string { return v.cookieName() + "-new-key" }

func (s *site) keysScreen(v *visit) error {
	page := keysPage{secret: v.cookie(v.newKeyCookie())}
	if page.secret != "" {
		v.setCookie(v.newKeyCookie(), keysPath, "", -time.Second)
	}
	return s.showKeys(v, http.StatusOK, page)
}

func (s *site) showKeys(v *visit, status int, page keysPage) error {
	instances, err := s.App.Keyring.Instances(v.Context())
	if err != nil {
		return err
	}
	for _, instance := range instances {
		keys, err := s.App.Keyring.Keys(v.Context(), instance.ID)
		if err != nil {
			return err
		}
		page.instances, page.keys = append(page.instances, option{instance.ID, instance.ID}), append(page.keys, keys...)
	}
	return v.render(status, "Keys", keysView(page))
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
	var secret string
	if err == nil {
		_, secret, err = s.App.Keyring.CreateKey(v.Context(), v.PostFormValue("instance"), strings.TrimSpace(v.PostFormValue("name")), scope, allowance)
	}
	if err != nil {
		refused := v.explain(err)
		return s.showKeys(v, refused.status, keysPage{refused: refused.detail})
	}
	v.setCookie(v.newKeyCookie(), keysPath, secret, time.Minute)
	return v.redirect(keysPath)
}

func (s *site) revokeKey(v *visit) error {
	if err := s.App.Keyring.Revoke(v.Context(), v.PostFormValue("instance"), v.PostFormValue("id")); err != nil {
		return err
	}
	return v.redirect(keysPath)
}
