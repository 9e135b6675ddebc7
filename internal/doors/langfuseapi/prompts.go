package langfuseapi

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/audit"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/model/langfuse"
	"github.com/lenscol/lenscol/internal/prompts"
)

// chatMessage is a message, or else a placeholder with a name.
type chatMessage struct {
	Type    string  `json:"type,omitempty"`
	Role    string  `json:"role,omitempty"`
	Content *string `json:"content,omitzero"`
	Name    string  `json:"name,omitempty"`
}

const placeholder = "placeholder"

func configOf(v *prompts.Version) jsontext.Value {
	if len(v.Config) == 0 {
		return jsontext.Value("{}")
	}
	return v.Config
}

func (c *call) viewOfPrompt(v *prompts.Version, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	var template any = v.Text
	if v.Messages != nil {
		template = viewsOf(v.Messages, func(m prompts.Message) chatMessage {
			if m.Placeholder != "" {
				return chatMessage{Type: placeholder, Name: m.Placeholder}
			}
			return chatMessage{Role: m.Role, Content: &m.Content}
		})
	}
	return object{
		"id": prompts.Ref{Name: v.Name, Version: v.Version}.String(), "projectId": c.instance, "name": v.Name, "version": v.Version, "type": v.Type,
		"prompt": template, "config": configOf(v), "labels": v.Labels, "tags": v.Tags, "commitMessage": langfuse.Text(v.CommitMessage),
		"createdBy": v.Author, "createdAt": v.Created, "updatedAt": cmp.Or(v.Updated, v.Created),
	}, nil
}

func (c *call) promptRef(p *params) (prompts.Ref, error) {
	ref := prompts.Ref{Name: c.PathValue("name"), Version: p.number("version", 0, math.MaxInt32), Label: p.text("label")}
	if ref.Version != 0 && ref.Label != "" {
		return ref, refusal.Invalid("give a version or a label, not both")
	}
	return ref, p.close()
}

func (c *call) getPrompt() (any, error) {
	p, get := c.params(), c.App.Prompts.Resolve
	if p.text("resolve") == "false" {
		get = c.App.Prompts.Get
	}
	ref, err := c.promptRef(p)
	if err != nil {
		return nil, err
	} else if ref.Version == 0 {
		ref.Label = cmp.Or(ref.Label, prompts.Production) // never a draft: the SDKs then use their fallback
	}
	return c.viewOfPrompt(get(c.ctx, c.instance, ref))
}

func (c *call) createPrompt() (any, error) {
	var sent struct {
		Name          string         `json:"name"`
		Type          prompts.Type   `json:"type"`
		Prompt        jsontext.Value `json:"prompt"`
		Config        jsontext.Value `json:"config"`
		Labels        []string       `json:"labels"`
		Tags          []string       `json:"tags"`
		CommitMessage string         `json:"commitMessage"`
		// IsActive is how the first SDKs said production.
		IsActive bool `json:"isActive"`
	}
	if err := c.read(&sent); err != nil {
		return nil, err
	}
	audit.Note(c.ctx, "name=%s", sent.Name)
	draft := prompts.Draft{Name: sent.Name, Template: prompts.Template{Type: sent.Type}, Labels: sent.Labels, Tags: sent.Tags, CommitMessage: sent.CommitMessage}
	if sent.Config.Kind() != 'n' {
		draft.Config = sent.Config
	}
	if sent.IsActive && !slices.Contains(sent.Labels, prompts.Production) {
		draft.Labels = append(draft.Labels, prompts.Production)
	}
	var messages []chatMessage
	if json.Unmarshal(sent.Prompt, &draft.Text, langfuse.Lenient) != nil && json.Unmarshal(sent.Prompt, &messages, langfuse.Lenient, json.RejectUnknownMembers(true)) != nil {
		return nil, refusal.Invalid("a prompt is a text, or a list of messages that have only a role and a text as content, and of placeholders")
	}
	for _, m := range messages {
		if m.Type == placeholder {
			draft.Messages = append(draft.Messages, prompts.Message{Placeholder: m.Name})
		} else {
			draft.Messages = append(draft.Messages, prompts.Message{Role: m.Role, Content: *cmp.Or(m.Content, new(""))})
		}
	}
	return c.viewOfPrompt(c.App.Prompts.Save(c.instance, c.holder.Name(), draft))
}

func (c *call) labelPrompt() (any, error) {
	var sent struct {
		Labels []string `json:"newLabels"`
	}
	version, errVersion := strconv.Atoi(c.PathValue("version"))
	if err := c.read(&sent); err != nil || errVersion != nil || version < 1 {
		return nil, cmp.Or(err, refusal.Invalid("a version is a number from 1"))
	}
	audit.Note(c.ctx, "version=%d labels=%v", version, sent.Labels)
	return c.viewOfPrompt(c.App.Prompts.Label(c.instance, c.holder.Name(), prompts.Ref{Name: c.PathValue("name"), Version: version}, sent.Labels...))
}

func (c *call) deletePrompt() (any, error) {
	ref, err := c.promptRef(c.params())
	if err != nil {
		return nil, err
	}
	c.status = http.StatusNoContent
	return nil, c.App.Prompts.Delete(c.instance, c.holder.Name(), ref)
}

func (c *call) listPrompts() (any, error) {
	p := c.params()
	page, names, label, tag, from, to := p.page("page"), p.all("name"), p.text("label"), p.text("tag"), p.time("fromUpdatedAt"), p.time("toUpdatedAt")
	all, err := c.App.Prompts.List(c.ctx, c.instance)
	if err = cmp.Or(p.close(), err); err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(p prompts.Prompt) bool {
		return !allows(names, p.Name) || label != "" && p.Labels[label] == 0 || tag != "" && !slices.Contains(p.Tags, tag) || !within(p.Updated, from, to)
	})
	var views []object
	for _, p := range cut(page, all) {
		if label != "" {
			p.Versions = []int{p.Labels[label]}
		}
		last, err := c.App.Prompts.Get(c.ctx, c.instance, prompts.Ref{Name: p.Name, Version: slices.Max(p.Versions)})
		if err != nil {
			return nil, err
		}
		labels := slices.Concat(viewsOf(p.Versions, p.LabelsOf)...)
		views = append(views, object{
			"name": p.Name, "type": p.Type, "versions": p.Versions, "labels": labels, "tags": p.Tags, "lastUpdatedAt": p.Updated, "lastConfig": configOf(last),
		})
	}
	return page.reply(views, len(all)), nil
}
