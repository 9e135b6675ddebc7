package offline

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/prose"
	"github.com/lenscol/lenscol/router/task"
)

// extractor finds what has a form of its own, and the named fields of JSON or of "name: value" lines.
type extractor struct{}

func (extractor) Declines(spec *intent.Spec) string {
	if len(spec.Wanted) == 0 && len(spec.Fields) == 0 {
		return "it finds only readable text, links, e-mail and street addresses, phone numbers, dates and named fields"
	}
	if slices.Equal(spec.Wanted, []intent.Wanted{intent.ReadableText}) && strings.Contains(strings.ToLower(spec.Instruction), "json") {
		return "it gives readable text only as plain text"
	}
	return spec.Beyond()
}

func (extractor) Call(_ context.Context, request backend.Request) (backend.Reply, error) {
	spec := request.Spec
	if len(spec.Fields) > 0 {
		return extractFields(spec)
	}
	if slices.Equal(spec.Wanted, []intent.Wanted{intent.ReadableText}) {
		if text := prose.Readable(spec.Material); text != "" {
			return backend.Reply{Text: text}, nil
		}
		return backend.Reply{}, backend.Abstain("it found no readable text")
	}
	visible, targets := prose.Visible(spec.Material, spec.URL)
	var values []string
	for _, wanted := range spec.Wanted {
		found := find(wanted, spec, visible, targets)
		// Links and e-mail addresses have one form. The rest have more than are known here.
		if len(found) == 0 && wanted != intent.Links && wanted != intent.Emails {
			return backend.Reply{}, backend.Abstain("it found no " + string(wanted) + " in a form that it knows")
		}
		values = append(values, string(task.Encode(found)))
	}
	if len(values) == 1 {
		return backend.Reply{Text: values[0]}, nil
	}
	return backend.Reply{Text: object(spec.Wanted, values)}, nil
}

func find(wanted intent.Wanted, spec *intent.Spec, visible string, targets []string) []string {
	switch wanted {
	case intent.Links:
		return prose.Distinct(append(slices.DeleteFunc(slices.Clone(targets), func(target string) bool {
			return strings.HasPrefix(target, "mailto:") || strings.HasPrefix(target, "tel:")
		}), prose.Links(visible)...))
	case intent.Emails:
		return prose.Emails(visible + " " + strings.Join(targets, " "))
	case intent.Phones:
		return prose.Phones(visible)
	case intent.Addresses:
		return append(prose.Streets(visible), prose.Emails(visible)...)
	case intent.Streets:
		return prose.Streets(visible)
	case intent.Dates:
		var dates []string
		for _, date := range prose.Dates(visible) {
			dates = append(dates, date.Text)
		}
		return prose.Distinct(dates)
	default:
		return []string{prose.Readable(spec.Material)}
	}
}

// object joins names and JSON values, in order.
func object[Name ~string](names []Name, values []string) string {
	members := make([]string, len(names))
	for i, name := range names {
		members[i] = string(task.Encode(name)) + ":" + values[i]
	}
	return "{" + strings.Join(members, ",") + "}"
}

func extractFields(spec *intent.Spec) (backend.Reply, error) {
	lookUp := func(field string) []string { return labelled(spec.Material, field) }
	if document := prose.Unfence(spec.Material); gjson.Valid(document) {
		root := gjson.Parse(document)
		lookUp = func(field string) []string { return members(root, field) }
	}
	values := make([]string, len(spec.Fields))
	for i, field := range spec.Fields {
		switch found := lookUp(field); len(found) {
		case 0:
			return backend.Reply{}, backend.Abstain("the text has no field by one of the names asked for")
		case 1:
			values[i] = found[0]
		default:
			values[i] = "[" + strings.Join(found, ",") + "]"
		}
	}
	return backend.Reply{Text: object(spec.Fields, values)}, nil
}

var indexes = strings.NewReplacer("[", ".", "]", "")

// members returns the value at a dotted path, or else the shallowest values under that name.
func members(root gjson.Result, field string) []string {
	steps := strings.Split(indexes.Replace(strings.TrimPrefix(field, "$.")), ".")
	for i, step := range steps {
		steps[i] = gjson.Escape(step)
	}
	if value := root.Get(strings.Join(steps, ".")); value.Exists() {
		return []string{value.Raw}
	}
	const deepest = 16
	name, level := fieldName(field), []gjson.Result{root}
	for range deepest {
		var found []string
		var next []gjson.Result
		for _, node := range level {
			for key, value := range node.ForEach {
				if key.Type == gjson.String && fieldName(key.Str) == name {
					found = append(found, value.Raw)
				} else if value.Type == gjson.JSON {
					next = append(next, value)
				}
			}
		}
		if level = next; len(found) > 0 {
			return found
		}
	}
	return nil
}

// fieldName makes "First name", first_name and firstName equal.
func fieldName(name string) string { return strings.Join(prose.Words(name), "") }

var labelledLine = regexp.MustCompile(`(?m)^[-* \t]*([^:=\n]{1,60})[:=][ \t]*(\S.*)$`)

func labelled(text, field string) (values []string) {
	for _, m := range labelledLine.FindAllStringSubmatch(text, -1) {
		if fieldName(m[1]) == fieldName(field) {
			values = append(values, string(task.Encode(strings.TrimSpace(m[2]))))
		}
	}
	return values
}
