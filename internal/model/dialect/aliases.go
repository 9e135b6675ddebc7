package dialect

// NamedBy returns what an attribute names for some producer: "agent", "user", "session", "model", "tool", "source" or "".
func NamedBy(key string) string { return named[rules.keys[key].field] }

var named = map[field]string{
	fieldAgent: "agent", fieldUser: "user", fieldSession: "session", fieldModel: "model", fieldRequestedModel: "model", fieldTool: "tool", fieldSource: "source",
}
