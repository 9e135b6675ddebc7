package web

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/audit"
	evalrefusal "github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/playground"
	"github.com/lenscol/lenscol/internal/prompts"
)

const promptsPath, promptPath, editPromptPath = "/prompts", "/prompt", "/prompt/edit"

func (s *site) routePrompts(mux *http.ServeMux) {
	for pattern, handle := range map[string]handler{
		promptsPath: promptsScreen, promptPath: promptScreen, editPromptPath: editPromptScreen, playgroundPath: playgroundScreen,
	} {
		mux.Handle("GET "+pattern, s.signedIn(mayRead, handle))
	}
	for pattern, handle := range map[string]handler{
		promptsPath: savePrompt, promptsPath + "/seen": saveSeenPrompt, promptPath + "/delete": deletePrompt, promptPath + "/keep": keepPrompt,
		promptPath + "/label": moveLabel, promptPath + "/unlabel": removeLabel, promptPath + "/rollback": rollLabelBack, promptPath + "/tags": setPromptTags,
		playgroundPath: runVariant, playgroundPath + "/prompt": saveVariantAsPrompt, playgroundPath + "/item": saveVariantAsItem,
	} {
		mux.Handle("POST "+pattern, s.signedIn(mayWrite, handle))
	}
}

func (v *visit) prompts() *prompts.Keeper { return v.site.App.Prompts }

// refLink is a path with a prompt's name, and its version if it has one.
func refLink(path string, ref prompts.Ref, pairs ...string) string {
	if ref.Version != 0 {
		pairs = append(pairs, "version", strconv.Itoa(ref.Version))
	}
	return link(path, append(pairs, "name", ref.Name)...)
}

// promptRef is what the address is about: a whole prompt, unless it has a version.
func (v *visit) promptRef() prompts.Ref { return prompts.At(v.name(), v.params.Get("version")) }

func (v *visit) shownVersion() (*prompts.Version, error) {
	return v.prompts().Get(v.Context(), v.holder.Instance, prompts.At(v.name(), cmp.Or(v.params.Get("version"), prompts.Latest)))
}

func promptsScreen(v *visit) error {
	all, err := v.prompts().List(v.Context(), v.holder.Instance)
	if err != nil {
		return err
	}
	words, count := strings.Fields(strings.ToLower(v.params.Get("q"))), len(all)
	all = slices.DeleteFunc(all, func(p prompts.Prompt) bool {
		about := strings.ToLower(p.Name + " " + strings.Join(p.Tags, " "))
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(about, word) })
	})
	return v.show("Prompts", promptsView(all, count))
}

// promptNames lists them for a form's suggestions, which can do without.
func (v *visit) promptNames() (names []string) {
	all, _ := v.prompts().List(v.Context(), v.holder.Instance)
	for _, p := range all {
		names = append(names, p.Name)
	}
	return names
}

type promptPage struct {
	prompts.History
	shown *prompts.Version
	diff  prompts.Diff
}

func promptScreen(v *visit) (err error) {
	page := &promptPage{}
	if page.shown, err = v.shownVersion(); err != nil {
		return err
	}
	below, _ := strconv.Atoi(v.params.Get("cursor")) // none is the first page
	if page.History, err = v.prompts().History(v.Context(), v.holder.Instance, v.name(), prompts.HistoryRequest{Below: below}); err != nil {
		return err
	}
	if page.diff, err = v.prompts().Diff(v.Context(), v.holder.Instance, v.name(), v.params.Get("from"), strconv.Itoa(page.shown.Version)); err != nil {
		return err
	}
	return v.show(v.name(), promptDetailView(page))
}

// turnsOf is the filter of some versions' turns.
func turnsOf(uses ...prompts.Use) url.Values {
	filter := url.Values{}
	for _, use := range uses {
		filter["prompt"] = append(filter["prompt"], use.TurnLabels()...)
	}
	return filter
}

// promptForm is a draft as it is typed.
type promptForm struct {
	prompts.Draft
	// base is the version that it began as, or nil.
	base            *prompts.Version
	config, refused string
}

func editPromptScreen(v *visit) (err error) {
	form := &promptForm{Draft: prompts.Draft{Template: prompts.Template{Type: prompts.Text}}}
	if v.name() != "" {
		if form.base, err = v.shownVersion(); err != nil {
			return err
		}
		form.Name, form.Template, form.config = form.base.Name, form.base.Template, form.base.ConfigText()
	} else if v.params.Get("type") != string(prompts.Text) {
		form.Type, form.Messages = prompts.Chat, []prompts.Message{{Role: dialect.RoleSystem}, {Role: dialect.RoleUser}}
	}
	return v.show("Edit a prompt", promptFormView(form))
}

// placeholderRole stands for a placeholder among a message's roles, and its name is then the content.
const placeholderRole = "(placeholder)"

// exact returns a field whose spaces count.
func (v *visit) exact(field string) string {
	return strings.ReplaceAll(v.PostFormValue(field), "\r\n", "\n")
}

func listOf(text string) []string {
	return slices.DeleteFunc(strings.Split(strings.ReplaceAll(strings.TrimSpace(text), ", ", ","), ","), func(item string) bool { return item == "" })
}

func savePrompt(v *visit) (err error) {
	form := &promptForm{config: v.typed("config"), Draft: prompts.Draft{
		Name: v.typed("name"), Labels: listOf(strings.ToLower(v.typed("labels"))), CommitMessage: v.typed("message"),
		Template: prompts.Template{Type: prompts.Type(v.typed("type")), Text: v.exact("text")},
	}}
	for i := 0; v.PostForm.Has("role." + strconv.Itoa(i)); i++ {
		m := prompts.Message{Role: v.typed("role." + strconv.Itoa(i)), Content: v.exact("content." + strconv.Itoa(i))}
		if m.Role == placeholderRole {
			m = prompts.Message{Placeholder: strings.TrimSpace(m.Content)}
		}
		form.Messages = append(form.Messages, m)
	}
	d := form.Draft
	d.Messages = slices.DeleteFunc(slices.Clone(d.Messages), func(m prompts.Message) bool { return m.Content+m.Placeholder == "" })
	if form.config != "" {
		d.Config = jsontext.Value(form.config)
	}
	if from := v.params.Get("from"); from != "" {
		if form.base, err = v.prompts().Get(v.Context(), v.holder.Instance, prompts.ParseRef(from)); err != nil {
			return err
		} else if v.typed("keep") == "" {
			d.Source = form.base.Source
		}
	}
	saved, err := v.site.App.Playground.Save(v.Context(), v.holder.Instance, v.holder.Name(), d)
	if refused := v.explainUnless(err); refused.status == http.StatusBadRequest || refused.status == http.StatusConflict {
		form.refused = refused.detail
		return v.render(refused.status, "Edit a prompt", promptFormView(form))
	}
	return v.showVersion(saved, err)
}

func (v *visit) explainUnless(err error) refusal {
	if err == nil {
		return refusal{}
	}
	return v.explain(err)
}

// showVersion ends a change, and notes in the audit log where it left the version.
func (v *visit) showVersion(version *prompts.Version, err error) error {
	if err != nil {
		return err
	}
	audit.Note(v.Context(), "%s", version.Title())
	return v.redirect(refLink(promptPath, version.Ref()))
}

func saveSeenPrompt(v *visit) error {
	return v.showVersion(v.site.App.Playground.SaveSeen(v.Context(), v.holder.Instance, v.holder.Name(), playground.Seen{
		TurnID: v.typed("turn"), SpanID: v.typed("span"), Label: v.typed("label"), Saving: playground.Saving{Name: v.typed("name"), Keep: v.typed("keep") != ""},
	}))
}

func keepPrompt(v *visit) error {
	return v.showVersion(v.prompts().Keep(v.holder.Instance, v.promptRef()))
}

func moveLabel(v *visit) error {
	label := strings.ToLower(v.typed("label"))
	if err := prompts.CheckMovable(label); err != nil {
		return err
	}
	return v.showVersion(v.prompts().Label(v.holder.Instance, v.holder.Name(), v.promptRef(), label))
}

func rollLabelBack(v *visit) error {
	return v.showVersion(v.prompts().RollBack(v.holder.Instance, v.holder.Name(), v.name(), v.typed("label")))
}

func removeLabel(v *visit) error {
	audit.Note(v.Context(), "%s", v.typed("label"))
	return v.redirectUnless(v.prompts().Unlabel(v.holder.Instance, v.holder.Name(), v.name(), v.typed("label")), link(promptPath, "name", v.name()))
}

func setPromptTags(v *visit) error {
	return v.redirectUnless(v.prompts().SetTags(v.holder.Instance, v.name(), listOf(v.typed("tags"))), link(promptPath, "name", v.name()))
}

func deletePrompt(v *visit) error {
	ref := v.promptRef()
	if ref.Version != 0 {
		audit.Note(v.Context(), "%s", ref)
	}
	if err := v.prompts().Delete(v.holder.Instance, v.holder.Name(), ref); err != nil {
		return err
	} else if _, err := v.prompts().Prompt(v.Context(), v.holder.Instance, ref.Name); errors.Is(err, evalrefusal.ErrNotFound) {
		return v.redirect(promptsPath)
	}
	return v.redirect(link(promptPath, "name", ref.Name))
}
