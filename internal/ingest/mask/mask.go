// Package mask removes credentials, and whatever else the operator names, from records before they are stored.
package mask

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Config says what to mask. The zero value masks credentials.
type Config struct {
	// KeepCredentials turns that default off.
	KeepCredentials bool `mapstructure:"keep_credentials"`
	// Attributes are more keys whose whole value is masked, in any letter case. A * matches any part.
	Attributes []string `mapstructure:"attributes"`
	// Rules names ready-made rules for text.
	Rules []string `mapstructure:"rules"`
	// Patterns are regular expressions whose matches in text are masked.
	Patterns []string `mapstructure:"patterns"`
	// NoContent keeps no text but names and short identifiers.
	NoContent bool `mapstructure:"no_content"`
	// KeepAttributes are keys, written as Attributes are, whose values outlast NoContent and content retention.
	KeepAttributes []string `mapstructure:"keep_attributes"`
}

// Validate implements confmap.Validator.
func (c Config) Validate() error {
	_, err := New(c)
	return err
}

// RuleNames lists the ready-made rules.
func RuleNames() []string { return slices.Sorted(maps.Keys(readyMade)) }

// Masker applies a Config. It is safe for concurrent use.
type Masker struct {
	// credentials is nil if they are kept.
	credentials *memo
	passwords   bool
	noContent   bool
	removal     dialect.Removal
	attributes  []string
	finders     []finder
}

// New compiles a config.
func New(config Config) (m *Masker, err error) {
	m = &Masker{noContent: config.NoContent}
	if !config.KeepCredentials {
		m.credentials = newMemo()
	}
	if m.attributes, err = keyPatterns(config.Attributes, "mask"); err != nil {
		return nil, err
	}
	if m.removal.Keep, err = keyPatterns(config.KeepAttributes, "keep"); err != nil {
		return nil, err
	}
	for _, name := range config.Rules {
		rule := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
		finders, ok := readyMade[rule]
		if !ok {
			return nil, fmt.Errorf("there is no masking rule %q: use %s", name, strings.Join(RuleNames(), ", "))
		}
		m.finders = append(m.finders, finders...)
		m.passwords = m.passwords || rule == passwordsRule
	}
	for _, pattern := range config.Patterns {
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			return nil, fmt.Errorf("a masking pattern is not valid: %w", err)
		}
		m.finders = append(m.finders, matching(compiled))
	}
	return m, nil
}

func keyPatterns(keys []string, purpose string) (patterns []string, err error) {
	for _, key := range keys {
		key = strings.ToLower(strings.TrimSpace(key))
		if _, err := path.Match(key, ""); err != nil {
			return nil, fmt.Errorf("the attribute %q to %s is not a key or a pattern with *", key, purpose)
		}
		patterns = append(patterns, key)
	}
	return patterns, nil
}

// Removal is how content is removed, for whoever removes it later.
func (m *Masker) Removal() dialect.Removal { return m.removal }

// Apply masks records in place. It leaves the bytes that they were parsed from as they are.
func (m *Masker) Apply(records []otlp.Record) {
	if m.noContent {
		rewrite(records, m.removal.Edit(dialect.MarkerNotCaptured), nil)
	}
	if len(m.attributes)+len(m.finders) > 0 {
		rewrite(records, m.edit, nil)
	} else if m.credentials != nil {
		rewrite(records, m.edit, m.holdsCredential)
	}
}

// rewrite edits records and their origins. It skips the records that a test, if there is one, finds no need to.
func rewrite(records []otlp.Record, edit otlp.Edit, needs func(*otlp.Record) bool) {
	var sent, edited *otlp.Origin
	for i := range records {
		r := &records[i]
		if r.Origin != sent {
			sent, edited = r.Origin, otlp.RewriteOrigin(r.Origin, edit)
		}
		r.Origin = edited
		if r.Fault == "" && (needs == nil || needs(r)) {
			*r = *otlp.Rewrite(r, edit)
		}
	}
}

// holdsCredential spares nearly every record a second walk of its bytes.
func (m *Masker) holdsCredential(r *otlp.Record) bool {
	if m.inAttrs(r.Attrs) || m.inText(otlp.NameKey, r.Name) || m.inText(otlp.StatusMessageKey, r.StatusMessage) || m.inValue(otlp.BodyKey, r.Body) {
		return true
	}
	for i := range r.Events {
		if m.inAttrs(r.Events[i].Attrs) || m.inText(otlp.NameKey, r.Events[i].Name) {
			return true
		}
	}
	return slices.ContainsFunc(r.Links, func(l otlp.Link) bool { return m.inAttrs(l.Attrs) })
}

func (m *Masker) inAttrs(attrs otlp.Attrs) bool {
	for i := range attrs {
		if kind, _ := namingOf(attrs[i].Key); kind != namesNothing || m.inValue(attrs[i].Key, attrs[i].Value) {
			return true
		}
	}
	return false
}

func (m *Masker) inValue(key string, value otlp.Value) bool {
	switch value.Type {
	case otlp.TypeString, otlp.TypeBytes:
		return m.inText(key, value.Encoded())
	case otlp.TypeMap:
		return m.inAttrs(value.Map())
	case otlp.TypeArray:
		for item := range value.Items() {
			if m.inValue(key, item) || flagNaming(item.Str()) != namesNothing {
				return true
			}
		}
	default:
	}
	return false
}

// inText spares most short texts the lookup of their key: what is a credential in content is one anywhere.
func (m *Masker) inText(key, text string) bool {
	const shortest = len("pwd=x")
	if len(text) < shortest || len(text) < shortestRemembered && m.credentials.find(text, false) == nil {
		return false
	}
	return m.credentials.find(text, m.sparesExamples(key)) != nil
}

// sparesExamples reports a key whose text may be source code or documentation.
func (m *Masker) sparesExamples(key string) bool {
	return !m.passwords && (key == otlp.BodyKey || dialect.IsContent(key) && !dialect.IsSettings(key))
}

// Content returns what would be kept of a prompt or any other content.
func (m *Masker) Content(text string) string {
	if m.noContent && text != "" {
		return dialect.MarkerNotCaptured
	}
	return m.text(otlp.BodyKey, text)
}

// JSON masks a value that people keep on purpose, and which therefore stays even where content does not.
func (m *Masker) JSON(value jsontext.Value) jsontext.Value {
	masked := m.text(otlp.BodyKey, string(value))
	if masked == string(value) || jsontext.Value(masked).IsValid() {
		return jsontext.Value(masked)
	}
	return otlp.AppendJSONString(nil, masked)
}

func (m *Masker) text(key, text string) string {
	if m.credentials != nil {
		found := m.credentials.find(text, m.sparesExamples(key))
		if kind, _ := namingOf(key); kind == namesHeaders {
			found = findHeaders(found, text)
		}
		text = replace(text, found)
	}
	if len(m.finders) == 0 || dialect.Absence(text) != dialect.Available && text[0] != '{' {
		return text
	}
	return m.structured(text, 0)
}

func (m *Masker) edit(key string, value otlp.Value) (otlp.Value, bool) {
	if key == otlp.AttributeKey || value.IsEmpty() || value.Type == otlp.TypeString && (value.Str() == "" || isPseudonym(value.Str())) {
		return value, false
	}
	if m.credentials != nil && isCredential(key, value) || dialect.MatchesKey(m.attributes, key) {
		if isID(key) {
			return otlp.StringValue(Pseudonym(value.Text())), true
		}
		return otlp.StringValue(dialect.MarkerMasked), true
	}

	var text string
	switch {
	case value.Type == otlp.TypeString, value.Type == otlp.TypeBytes:
		text = value.Encoded()
	case value.Type == otlp.TypeInt && len(m.finders) > 0 && !strings.Contains(key, "token"):
		text = value.Text()
	case value.Type == otlp.TypeArray && m.credentials != nil:
		return m.editArguments(key, value)
	default:
		return value, false
	}
	masked := m.text(key, text)
	if masked == text {
		return value, false
	}
	if isID(key) {
		masked = Pseudonym(text)
	}
	return otlp.StringValue(masked), true
}

// isCredential reports a value that its key alone condemns.
func isCredential(key string, value otlp.Value) bool {
	switch kind, _ := namingOf(key); kind {
	case namesCredential, namesPassword:
		return value.Type != otlp.TypeBool
	case namesToken:
		return !isCount(value.Encoded()) && value.Type != otlp.TypeMap
	case namesAnyKey:
		return endsInWords(key, "token") && looksRandom(value.Str(), 16)
	default:
		return false
	}
}

// editArguments masks a command line in which a credential follows its flag, and leaves any other list to be edited item by item.
func (m *Masker) editArguments(key string, list otlp.Value) (otlp.Value, bool) {
	items, changed := slices.Collect(list.Items()), false
	for i := 1; i < len(items); i++ {
		if kind := flagNaming(items[i-1].Str()); kind != namesNothing && !strings.HasPrefix(items[i].Str(), "-") &&
			new(search).isSecret(items[i].Str(), kind, asArgument) {
			items[i], changed = otlp.StringValue(dialect.MarkerMasked), true
		}
	}
	if !changed {
		return list, false
	}
	for i := range items {
		items[i], _ = m.edit(key, items[i])
	}
	return otlp.ArrayValue(items), true
}

// Keeps reports that any content under an attribute's key would be stored.
func (m *Masker) Keeps(key string) bool {
	return !dialect.MatchesKey(m.attributes, key) && !m.noContent
}
