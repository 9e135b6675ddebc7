package web

import (
	"net/http"
	"strconv"

	"github.com/lenscol/lenscol/internal/base/units"
	"github.com/lenscol/lenscol/internal/deletion"
)

func (v *visit) deletions() *deletion.Instance {
	return deletion.In(v.site.App.Deletion, v.holder.Instance)
}

// retentionForm is retention as it is typed, and why it was not saved.
type retentionForm struct {
	turns, content, size string
	refused              string
	unconfirmed          deletion.Loss
}

func storageScreen(v *visit) error {
	r, err := v.deletions().Retention(v.Context())
	if err != nil {
		return err
	}
	return v.showStorage(http.StatusOK, retentionForm{turns: r.Turns, content: r.Content, size: units.FormatSize(r.MaxBytes)})
}

func (v *visit) showStorage(status int, form retentionForm) error {
	usage, err := v.queries.Usage(v.Context())
	if err != nil {
		return err
	}
	return v.render(status, "Storage", storageView(usage, form))
}

func setRetention(v *visit) (err error) {
	form := retentionForm{turns: v.PostFormValue("turns"), content: v.PostFormValue("content"), size: v.PostFormValue("size")}
	next := deletion.Retention{Turns: form.turns, Content: form.content}
	if next.MaxBytes, err = deletion.ParseMaxBytes(form.size); err != nil {
		form.refused = sentence("the size " + err.Error())
		return v.showStorage(http.StatusBadRequest, form)
	}
	if v.PostFormValue("confirmed") == "" {
		form.unconfirmed, err = v.deletions().ReviewRetention(v.Context(), next)
	}
	if err == nil && !form.unconfirmed.IsNothing() {
		return v.showStorage(http.StatusOK, form)
	}
	if err == nil {
		err = v.deletions().SetRetention(v.Context(), next)
	}
	if err != nil {
		refused := v.explain(err)
		form.refused, form.unconfirmed = refused.detail, deletion.Loss{}
		return v.showStorage(refused.status, form)
	}
	return v.redirect(link("/settings/storage", "saved", "1"))
}

// owner takes what to erase from the URL, since a form would rewrite the line breaks in an id.
func (v *visit) owner() deletion.Owner {
	if v.params.Get("kind") == string(deletion.User) {
		return deletion.Owner{Kind: deletion.User, ID: v.params.Get("id")}
	}
	return deletion.Owner{Kind: deletion.Session, ID: v.params.Get("id")}
}

func eraseScreen(v *visit) (err error) {
	var review deletion.Erasure
	if v.owner().ID != "" {
		if review, err = v.deletions().ReviewErasure(v.Context(), v.owner()); err != nil {
			return err
		}
	}
	return v.show("Erase", eraseView(v.owner(), review))
}

func erase(v *visit) error {
	if v.PostFormValue("confirmed") == "" {
		return refusal{http.StatusBadRequest, "Nothing was erased", "Tick the box to confirm an erasure."}
	}
	erased, err := v.deletions().Erase(v.Context(), v.owner())
	if err != nil {
		return err
	}
	return v.redirect(link("/settings/erase", "erased", strconv.Itoa(erased.Turns)))
}
