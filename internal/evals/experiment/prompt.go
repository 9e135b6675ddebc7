package experiment

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/router/llm"
)

var variable = regexp.MustCompile(`\{\{\s*([\pL_][\pL\pN_. -]*?)\s*\}\}`)

// messagesFor returns what a model is sent for an item.
func messagesFor(prompt string, item *dataset.Item) (messages []dialect.Message, err error) {
	messages = inputMessages(item)
	if prompt == "" {
		return messages, nil
	}
	if !variable.MatchString(prompt) {
		return slices.Insert(slices.DeleteFunc(messages, dialect.Message.IsInstruction), 0, llm.Text(dialect.RoleSystem, prompt)), nil
	}
	// In a conversation, the prompt words the last thing that the user said.
	last := len(messages) - 1
	for last > 0 && messages[last].Role != dialect.RoleUser {
		last--
	}
	filled := variable.ReplaceAllStringFunc(prompt, func(written string) string {
		name := variable.FindStringSubmatch(written)[1]
		if name == "input" {
			return messages[last].Text()
		}
		path := strings.TrimPrefix(strings.TrimPrefix(name, "input."), "metadata.")
		for _, object := range [][]byte{item.Input, item.Metadata} {
			if value := gjson.GetBytes(object, path); value.Exists() && jsontext.Value(object).Kind() == '{' {
				return dataset.Text([]byte(value.Raw))
			}
		}
		err = fmt.Errorf("the prompt has %s, which is neither in the item's input nor in its metadata", written)
		return ""
	})
	messages[last] = llm.Text(dialect.RoleUser, filled)
	return messages, err
}

// inputMessages reads an input as a conversation if it is one, and otherwise as what the user says.
func inputMessages(item *dataset.Item) []dialect.Message {
	list := gjson.ParseBytes(item.Input)
	if list.IsObject() {
		list = list.Get("messages")
	}
	if list.IsArray() && list.Get("0.role").Exists() {
		if messages := dialect.ParseMessages(list.Raw, dialect.RoleUser); len(messages) > 0 {
			return messages
		}
	}
	return []dialect.Message{llm.Text(dialect.RoleUser, dataset.Text(item.Input))}
}
