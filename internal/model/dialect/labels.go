package dialect

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// Label is a name and a value that turns are filtered and grouped by. Its key is an attribute's, or a built-in one.
type Label struct {
	Key, Value string
}

// The built-in labels. No attribute's key is taken for one, as those that start with a zero byte are no labels.
const (
	LabelEnvironment = "\x00environment"
	LabelRelease     = "\x00release"
	LabelTag         = "\x00tag"
	LabelPrompt      = "\x00prompt"
	LabelExperiment  = "\x00experiment"
	// LabelProblem is a failed step's error, without what differs from one time to the next.
	LabelProblem = "\x00problem"
	// LabelMore says that a turn has attributes that were not kept as labels, under any key.
	LabelMore = "\x00more"
)

// What stands for values that were not kept.
const (
	// ValueLong is text past limits.LabelBytes, or a whole array or object.
	ValueLong = "\x00long"
	// ValueMany is more values than limits.ValuesPerLabel.
	ValueMany = "\x00many"
)

// labelSources lists the keys of each built-in label, best first. "metadata." stands for that of any library.
var labelSources = map[string][]string{
	LabelEnvironment: {"langfuse.environment", "deployment.environment.name", "deployment.environment", "sentry.environment",
		"environment", "metadata.environment", "metadata.env"},
	LabelRelease: {"langfuse.release", "sentry.release", "release", "metadata.release", "service.version", "app.version",
		"langfuse.version", "metadata.revision_id"},
	LabelTag: {"langfuse.trace.tags", "langfuse.tags", "tag.tags", langSmithTags, "logfire.tags", "mastra.tags", "braintrust.tags",
		"opik.tags", "tags", "tag", "metadata.tags", "metadata.langfuse_tags"},
	LabelExperiment: {"lenscol.experiment", "langfuse.experiment.name"},
	promptName: {"gen_ai.prompt.name", "langfuse.observation.prompt.name", "langfuse.prompt.name", "traceloop.prompt.key",
		"prompt.name", "metadata.lc_hub_repo", "metadata.prompt_name"},
	promptVersion: {"gen_ai.prompt.version", "langfuse.observation.prompt.version", "langfuse.prompt.version", "traceloop.prompt.version",
		"llm.prompt_template.version", "prompt.version", "metadata.lc_hub_commit_hash", "metadata.prompt_version"},
}

const (
	promptName, promptVersion = "\x00prompt name", "\x00prompt version"
	langSmithTags             = "langsmith.span.tags" // one text, with commas
)

// keyUse says what labels make of a key.
type keyUse struct {
	key             string
	isLabel, isJSON bool
	// builtin is the built-in label that it gives, and rank its place among that label's sources.
	builtin string
	rank    byte
}

// keyUses remembers the keys seen lately, since most recur on every span.
var keyUses [4096]atomic.Pointer[keyUse]

var metadataKey = regexp.MustCompile(`^(.*[._])?(metadata|association\.properties)\.`)

func labelUseOf(key string) *keyUse {
	slot := &keyUses[xxhash.Sum64String(key)%uint64(len(keyUses))]
	if use := slot.Load(); use != nil && use.key == key {
		return use
	}
	if len(key) > limits.LabelBytes || key == "" || key[0] == 0 {
		return &keyUse{}
	}
	_, inKnownList := rules.lists[listPrefix(key)]
	f := rules.keys[key].field
	use := &keyUse{
		key: strings.Clone(key),
		isLabel: !inKnownList && !IsContent(key) && !f.isNumber() && f != fieldResponseID && f != fieldToolCallID && f != fieldToolDescription &&
			key != LangfuseObservationIDKey && key != LangfuseRanksKey,
		isJSON: strings.HasSuffix(key, "metadata") || strings.HasSuffix(key, "tags"),
	}
	source := key
	if strings.Contains(key, "metadata.") || strings.Contains(key, "properties.") {
		source = metadataKey.ReplaceAllLiteralString(key, "metadata.")
	}
	if known := builtinSources[source]; known != nil {
		use.builtin, use.rank = known.builtin, known.rank
	}
	slot.Store(use)
	return use
}

var builtinSources = func() map[string]*keyUse {
	sources := map[string]*keyUse{}
	for label, keys := range labelSources {
		for rank, key := range keys {
			sources[key] = &keyUse{builtin: label, rank: byte(rank)}
		}
	}
	return sources
}()

// IsLabel reports that the columns know an attribute's short values. Content, usage and a call's own ids are no labels.
func IsLabel(key string) bool { return labelUseOf(key).isLabel }

// BuiltinOf returns the built-in label that an attribute gives, or "".
func BuiltinOf(key string) string {
	if builtin := labelUseOf(key).builtin; builtin != promptName && builtin != promptVersion {
		return builtin
	}
	return LabelPrompt
}

// EachValue visits an attribute's value, then each member of an array under the same key, and each member of an
// object under the key, a dot and its name. whole marks the array or the object itself.
func EachValue(a otlp.Attr, visit func(key string, value otlp.Value, whole bool)) {
	eachValue(a.Key, a.Value, labelUseOf(a.Key), 0, visit)
}

func eachValue(key string, value otlp.Value, use *keyUse, depth int, visit func(string, otlp.Value, bool)) {
	member := func(name string, value otlp.Value) {
		if use.isLabel && depth < limits.MetadataDepth {
			eachValue(key+"."+name, value, labelUseOf(key+"."+name), depth+1, visit)
		}
	}
	text := value.Str()
	switch {
	case value.Type == otlp.TypeArray:
		visit(key, value, true)
		for item := range value.Items() {
			visit(key, item, false)
		}
	case value.Type == otlp.TypeMap:
		visit(key, value, true)
		for _, m := range value.Map() {
			member(m.Key, m.Value)
		}
	case (use.isJSON || depth > 0) && text != "" && (text[0] == '{' || text[0] == '[') && gjson.Valid(text):
		visit(key, value, true)
		parseJSON(text).ForEach(func(name, item gjson.Result) bool {
			if text[0] == '[' {
				visit(key, otlp.StringValue(item.String()), false)
			} else if item.Type != gjson.Null {
				member(name.Str, otlp.StringValue(item.String()))
			}
			return true
		})
	default:
		visit(key, value, false)
	}
}

// Labels are those of one record or resource, in one piece of memory: for each, its rank, and then its key and its
// value, each after its length in a byte.
type Labels string

// All yields each label with its rank. Of a turn's environments, releases, prompts or problems, those of the lowest rank count.
func (l Labels) All() iter.Seq2[Label, byte] {
	return func(yield func(Label, byte) bool) {
		for rest := string(l); rest != ""; {
			keyEnd := 2 + int(rest[1])
			valueEnd := keyEnd + 1 + int(rest[keyEnd])
			if !yield(Label{rest[2:keyEnd], rest[keyEnd+1 : valueEnd]}, rest[0]) {
				return
			}
			rest = rest[valueEnd:]
		}
	}
}

type labelWriter struct {
	count         int
	name, version string
	// ofResource ranks its labels after those of a span.
	ofResource byte
}

func appendLabel(packed []byte, rank byte, key, value string) []byte {
	return append(append(append(append(packed, rank, byte(len(key))), key...), byte(len(value))), value...)
}

func (w *labelWriter) attrs(packed []byte, attrs otlp.Attrs) []byte {
	list := ""
	for i := range attrs {
		a := &attrs[i]
		if inList(a.Key, list) {
			continue
		}
		switch use := labelUseOf(a.Key); {
		case !use.isLabel:
			if prefix := listPrefix(a.Key); prefix != "" && rules.lists[prefix].field != fieldNone {
				list = prefix
			}
		case !use.isJSON && a.Value.Type != otlp.TypeArray && a.Value.Type != otlp.TypeMap:
			packed = w.add(packed, use, a.Value)
		case len(a.Value.Encoded()) > limits.MetadataBytes:
			packed = appendLabel(packed, 0, LabelMore, "")
		default:
			packed = append(packed, w.members(a, use)...)
		}
	}
	return packed
}

func (w *labelWriter) members(a *otlp.Attr, use *keyUse) (packed []byte) {
	eachValue(a.Key, a.Value, use, 0, func(key string, value otlp.Value, whole bool) {
		if use := labelUseOf(key); use.isLabel && whole {
			packed = appendLabel(packed, 0, key, ValueLong)
		} else if use.isLabel {
			packed = w.add(packed, use, value)
		}
	})
	return packed
}

func (w *labelWriter) add(packed []byte, use *keyUse, value otlp.Value) []byte {
	if w.count++; w.count == limits.LabelsPerTurn {
		packed = appendLabel(packed, 0, LabelMore, "")
	}
	if w.count >= limits.LabelsPerTurn {
		return packed
	}
	text := value.Text()
	if len(text) > limits.LabelBytes || strings.HasPrefix(text, "\x00") {
		return appendLabel(packed, 0, use.key, ValueLong)
	}
	packed = appendLabel(packed, 0, use.key, text)
	if use.builtin == "" || Absence(text) != Available {
		return packed
	}
	switch text = unquote(text); {
	case text == "":
	case use.builtin == promptName:
		w.name = text
	case use.builtin == promptVersion:
		w.version = text
	case use.key == langSmithTags:
		for tag := range strings.SplitSeq(text, ",") {
			packed = appendLabel(packed, 0, LabelTag, strings.TrimSpace(tag))
		}
	default:
		packed = appendLabel(packed, 2*use.rank+w.ofResource, use.builtin, text)
	}
	return packed
}

func (w *labelWriter) finish(packed []byte) Labels {
	if prompt := w.name + w.version; prompt != "" {
		if w.name != "" && w.version != "" {
			prompt = w.name + "@" + w.version
		}
		packed = appendLabel(packed, 0, LabelPrompt, cutLabel(prompt))
	}
	return Labels(packed)
}

func cutLabel(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), limits.LabelBytes)], "")
}

func originLabels(origin *otlp.Origin) Labels {
	w := labelWriter{ofResource: 1}
	scope := slices.DeleteFunc(origin.ScopeAsAttrs(), func(a otlp.Attr) bool { return a.Value == otlp.StringValue("") })
	return w.finish(w.attrs(w.attrs(nil, origin.Resource), scope))
}

func recordLabels(r *otlp.Record, failed bool, derivedPrompt string) Labels {
	var w labelWriter
	packed := w.attrs(make([]byte, 0, 1024), r.Attrs)
	for i := range r.Events {
		packed = w.attrs(packed, r.Events[i].Attrs)
	}
	if derivedPrompt != "" {
		packed = appendLabel(packed, 1, LabelPrompt, derivedPrompt)
	}
	if failed {
		if problem := problemOf(r); problem != "" {
			packed = appendLabel(packed, 0, LabelProblem, problem)
		} else {
			packed = appendLabel(packed, 1, LabelProblem, NoReason)
		}
	}
	return w.finish(packed)
}
