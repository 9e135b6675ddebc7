package dialect

import (
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// The Iris components, as their spans name them.
const (
	ComponentMemory    = "agent_memory"
	ComponentPlaybook  = "playbook"
	ComponentRetriever = "context_retriever"
	ComponentGateway   = "context_gateway"
)

// Group is a group of members of the Lens turn.
type Group string

// The groups.
const (
	// GroupComponent has what every call to a component has: component, operation, outcome,
	// captureState, errorType and httpStatus.
	GroupComponent Group = "component"
	// GroupRetrieval has the rest of a manifest entry: stage, threshold and usedCount.
	GroupRetrieval Group = "retrieval"
	// GroupTool has a tool span's name, title and outcome, and a step's toolCallId, description and framework.
	GroupTool    Group = "tool"
	GroupGateway Group = "gateway"
	// GroupResource has the members of a resource read.
	GroupResource Group = "resource"
	// GroupPlaybook has those of a playbook's operation, retrieval, resource request and candidate.
	GroupPlaybook Group = "playbook"
	// GroupMemory has those of agentMemory, and GroupSummary the createdAt of its summary.
	GroupMemory  Group = "memory"
	GroupSummary Group = "memory.summary"
	// GroupCandidate has a document's type and createdAt.
	GroupCandidate Group = "candidate"
)

// publicKeys are the members whose attribute Iris or OpenTelemetry has named.
var publicKeys = map[Group]map[string]string{
	GroupComponent: {
		"component": "iris.component.name", "captureState": "iris.lens.capture.state",
		"errorType": "error.type", "httpStatus": "http.response.status_code",
	},
	GroupTool:     {"name": "gen_ai.tool.name", "toolCallId": "gen_ai.tool.call.id", "description": "gen_ai.tool.description"},
	GroupResource: {"resourceUri": "mcp.resource.uri", "resourceId": "iris.resource.id"},
	GroupPlaybook: {"playbookId": "iris.component.resource.id"},
	GroupMemory: {
		"storeId": "iris.component.resource.id", "limit": "iris.memory.request.limit",
		"filterFields": "iris.memory.request.filter_fields",
	},
}

// memberKey returns the attribute behind a member of the Lens turn. Where none is public, it is
// "iris.", the group, a dot, and the member in snake case.
func memberKey(group Group, member string) string {
	if key, public := publicKeys[group][member]; public {
		return key
	}
	key := append(append(append(make([]byte, 0, 48), "iris."...), group...), '.')
	for _, letter := range member {
		if unicode.IsUpper(letter) {
			key = append(key, '_')
		}
		key = append(key, byte(unicode.ToLower(letter)))
	}
	return string(key)
}

// Members gives the members of the Lens turn that one span or document carries, by their names in
// the Lens API. It holds no content, and no view of the record.
type Members []keyedText

type keyedText struct{ key, text string }

// Value returns a member as a string value, whose methods read numbers and booleans too, or the empty value.
func (m Members) Value(group Group, member string) otlp.Value {
	if len(m) == 0 {
		return otlp.Value{}
	}
	key := memberKey(group, member)
	for _, pair := range m {
		if pair.key == key {
			return otlp.StringValue(pair.text)
		}
	}
	return otlp.Value{}
}

// Text returns a member as valid UTF-8, or "".
func (m Members) Text(group Group, member string) string { return m.Value(group, member).Str() }

// Strings returns a member that is an array, or nil.
func (m Members) Strings(group Group, member string) (texts []string) {
	text := m.Text(group, member)
	if text == "" {
		return nil
	}
	if text[0] != '[' {
		return []string{text}
	}
	texts = []string{}
	each(parseJSON(text), func(item gjson.Result) { texts = append(texts, item.String()) })
	return texts
}

// Has reports that there is a member whose attribute is in the group's own namespace.
func (m Members) Has(group Group) bool {
	prefix := memberKey(group, "")
	return slices.ContainsFunc(m, func(pair keyedText) bool { return strings.HasPrefix(pair.key, prefix) })
}

func (m Members) add(key, text string) Members {
	if text == "" {
		return m
	}
	return append(m, keyedText{key, strings.Clone(strings.ToValidUTF8(text, "\uFFFD"))})
}

func (m Members) with(group Group, o object, names ...string) Members {
	for _, name := range names {
		if text := o.text(name); text != "" {
			m = m.add(memberKey(group, name), text)
		}
	}
	return m
}

// Members returns those that the step carries.
func (c *Content) Members() (m Members) {
	v, tool := &c.view, publicKeys[GroupTool]
	if c.agent != nil {
		return m.add(tool["toolCallId"], first(c.Record.Attrs, c.agent.callID).Text())
	}
	m = m.add(publicKeys[GroupComponent]["errorType"], v.text(fieldErrorType))
	if v.operation == OpTool {
		m = m.add(tool["toolCallId"], v.text(fieldToolCallID)).add(tool["description"], v.text(fieldToolDescription))
	}
	if !v.has(fieldComponent) && v.operation < OpTool {
		return m
	}
	for _, attr := range v.attrs {
		switch key := attr.Key; {
		case key == "iris.playbook.resource.uri":
			m = m.add(publicKeys[GroupResource]["resourceUri"], attr.Value.Text())
		case key == "mcp.resource.uri", key == "http.response.status_code", key == "gen_ai.tool.name" && v.has(fieldComponent),
			strings.HasPrefix(key, "iris.") && !IsContent(key):
			m = m.add(strings.Clone(key), attr.Value.Text())
		}
	}
	return m
}

// Call says which list of the Lens turn a call to an Iris component belongs in.
type Call uint8

// The kinds of call. A retrieval is in the manifest, whatever its component.
const (
	CallNone Call = iota
	CallRetrieval
	CallTool
	CallResourceRead
	CallPlaybookOperation
	CallOperation
)

// Call returns the kind of call that a step with these members is.
func (m Members) Call(op Operation) Call {
	component := m.Text(GroupComponent, "component")
	switch {
	case op == OpRetrieval:
		return CallRetrieval
	case !slices.Contains([]string{ComponentMemory, ComponentPlaybook, ComponentRetriever, ComponentGateway}, strings.ToLower(component)):
		return CallNone
	case slices.Contains([]string{"get_skill_resource", "fetch_resource", "read_resource"}, m.Text(GroupComponent, "operation")),
		m.Text(GroupResource, "resourceUri") != "", m.Has(GroupResource):
		return CallResourceRead
	case m.Text(GroupPlaybook, "action") != "":
		return CallPlaybookOperation
	case op == OpTool:
		return CallTool
	}
	return CallOperation
}
