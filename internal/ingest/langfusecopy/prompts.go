package langfusecopy

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/model/langfuse"
	"github.com/lenscol/lenscol/internal/prompts"
)

// prompts keeps each version's number, by which traces name it.
func (c *Copy) prompts(ctx context.Context) error {
	return c.copyList(ctx, "prompts", list{route: "/v2/prompts"}, each(func(prompt gjson.Result) error {
		var versions []int
		for _, version := range prompt.Get("versions").Array() {
			versions = append(versions, int(version.Int()))
		}
		for _, version := range slices.Sorted(slices.Values(versions)) {
			if err := c.promptVersion(ctx, prompt.Get("name").Str, version); err != nil {
				return err
			}
		}
		return nil
	}))
}

func (c *Copy) promptVersion(ctx context.Context, name string, version int) error {
	reply, err := c.From.get(ctx, "/v2/prompts/"+url.PathEscape(name), url.Values{"version": {strconv.Itoa(version)}, "resolve": {"false"}})
	what := fmt.Sprintf("version %d of the prompt %q", version, name)
	if isAbsent(err) {
		c.leaveOut(what, err)
		return nil
	} else if err != nil {
		return err
	}
	created, _ := langfuse.ParseTime(reply.Get("createdAt").Str) // the API's description does not promise one
	draft := prompts.Draft{
		Name: name, Version: version, Template: templateOf(reply), Labels: texts(reply.Get("labels")), Tags: texts(reply.Get("tags")),
		CommitMessage: reply.Get("commitMessage").Str, Author: langfuse.ServiceName, Created: created.Time,
	}
	if _, err = c.post(ctx, c.To.InstancePath("/prompts"), draft); err == nil {
		c.Importer.Result().PromptVersions++
	}
	return c.refused(what, err)
}

func templateOf(prompt gjson.Result) prompts.Template {
	t := prompts.Template{Type: prompts.Type(prompt.Get("type").Str), Text: prompt.Get("prompt").Str, Config: raw(prompt.Get("config"))}
	if t.Type != prompts.Chat {
		return t
	}
	for _, m := range prompt.Get("prompt").Array() {
		if m.Get("type").Str == "placeholder" {
			t.Messages = append(t.Messages, prompts.Message{Placeholder: m.Get("name").Str})
		} else {
			t.Messages = append(t.Messages, prompts.Message{Role: m.Get("role").Str, Content: m.Get("content").String()})
		}
	}
	return t
}

func texts(list gjson.Result) (all []string) {
	for _, member := range list.Array() {
		all = append(all, member.String())
	}
	return all
}

// raw returns a value to send on as it is, or nil for null.
func raw(value gjson.Result) jsontext.Value {
	if value.Type == gjson.Null {
		return nil
	}
	return jsontext.Value(value.Raw)
}
