package web

import (
	"cmp"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/lenscol/lenscol/internal/audit"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/playground"
	"github.com/lenscol/lenscol/internal/prompts"
	"github.com/lenscol/lenscol/internal/query"
)

const playgroundPath = "/playground"

type playgroundPage struct {
	variant playground.Variant
	// recorded is the call that it began as, or nil.
	recorded *query.SpanDetail
	models   []string
	// lacked is the model that it began with, if the router has no such model.
	lacked string
}

func playgroundScreen(v *visit) (err error) {
	page, service, router := &playgroundPage{variant: playground.Blank()}, v.site.App.Playground, v.evals().Router
	if turn := v.params.Get("turn"); turn != "" {
		page.recorded = &query.SpanDetail{}
		page.variant, *page.recorded, err = service.OpenCall(v.Context(), v.holder.Instance, turn, v.params.Get("span"))
	} else if ref := v.params.Get("prompt"); ref != "" {
		page.variant, err = service.OpenPrompt(v.Context(), v.holder.Instance, prompts.ParseRef(ref))
	}
	if err != nil {
		return err
	}
	// The model stays chosen even if it cannot be called, so that nothing goes to another unless someone chooses it.
	model := page.variant.Settings.Model
	if page.models = router.Names(); model != "" && router.Has(model) != nil {
		page.lacked = model
	}
	return v.show("Playground", playgroundView(page))
}

func (p *playgroundPage) variantJSON() string {
	text, _ := json.Marshal(p.variant, httpkit.ReplyOptions) // the API encodes the same
	return string(text)
}

// isScripted reports a post of JSON, which only the page's script sends. It is never sent again by a reload.
func isScripted(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Content-Type"), "application/json")
}

func (v *visit) readJSON(into any) error {
	body, err := io.ReadAll(v.Body)
	if err != nil {
		return refusal{http.StatusRequestEntityTooLarge, "The request cannot be read", "It is larger than " + size(bodyLimit(v.Request)) + "."}
	} else if bad := httpkit.DecodeJSON(body, into); bad != nil {
		return refusal{http.StatusBadRequest, "The request cannot be read", sentence(cmp.Or(bad.Pointer.LastToken(), "it") + " " + bad.Detail)}
	}
	return nil
}

func runVariant(v *visit) error {
	var variant playground.Variant
	if err := v.readJSON(&variant); err != nil {
		return err
	}
	return v.site.Stream(v.w, v.Request, httpkit.EventStream, func(out io.Writer) error {
		return v.site.App.Playground.Run(v.Context(), v.holder.Instance, &variant, func(event string, value any) error {
			return httpkit.WriteEvent(out, "", event, value)
		})
	})
}

// savedReply is what the script says of something that it saved.
type savedReply struct {
	Text string `json:"text"`
	Link string `json:"link"`
}

func saveVariantAsPrompt(v *visit) error {
	var request struct {
		Variant playground.Variant `json:"variant"`
		playground.Saving
	}
	if err := v.readJSON(&request); err != nil {
		return err
	}
	saved, err := v.site.App.Playground.SavePrompt(v.Context(), v.holder.Instance, v.holder.Name(), &request.Variant, request.Saving)
	if err != nil {
		return err
	}
	audit.Note(v.Context(), "%s", saved.Title())
	return httpkit.WriteJSON(v.w, http.StatusOK, savedReply{"Saved " + saved.Ref().String() + ".", refLink(promptPath, saved.Ref())})
}

func saveVariantAsItem(v *visit) error {
	var request struct {
		Variant  playground.Variant `json:"variant"`
		Dataset  string             `json:"dataset"`
		Expected string             `json:"expected"`
	}
	if err := v.readJSON(&request); err != nil {
		return err
	}
	audit.Note(v.Context(), "%s", request.Dataset)
	done, err := v.site.App.Playground.SaveItem(v.Context(), v.holder.Instance, &request.Variant, request.Dataset, request.Expected)
	if err != nil {
		return err
	}
	return httpkit.WriteJSON(v.w, http.StatusOK, savedReply{done.String(), datasetLink(done.Dataset.Name)})
}
