// Package mask removes credentials, and whatever else the operator names, from records before they are stored.
package mask

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Config says what to mask. The zero value masks credential attributes.
type Config struct {
	// KeepCredentials turns that default off.
	KeepCredentials bool `mapstructure:"keep_credentials"`
	// Attributes are more keys whose whole value is masked, in any letter case. A * matches any part.
	Attributes []string `mapstructure:"attributes"`
	// Rules names ready-made rules for text.
	Rules []string `mapstructure:"rules"`
	// Patterns are regular expressions whose matches in text are masked.
	Patterns []string `mapstructure:"patterns"`
	// NoContent keeps no prompts, completions, tool data, documents or log bodies.
	NoContent bool `mapstructure:"no_content"`
}

// Validate implements confmap.Validator.
func (c Config) Validate() error {
	_, err := New(c, nil)
	return err
}

// NeedsSalt reports that the masker may come to mask an id.
func (c Config) NeedsSalt() bool { return len(c.Attributes)+len(c.Rules)+len(c.Patterns) > 0 }

// RuleNames lists the ready-made rules.
func RuleNames() []string { return slices.Sorted(maps.Keys(readyMade)) }

// Masker applies a Config. It is safe for concurrent use.
type Masker struct {
	credentials bool
	noContent   bool
	attributes  []string
	finders     []finder
	salt        []byte
}

// New compiles a config. The salt keys the digests that keep masked ids apart.
func New(config Config, salt []byte) (*Masker, error) {
	m := &Masker{credentials: !config.KeepCredentials, noContent: config.NoContent, salt: salt}
	for _, key := range config.Attributes {
		key = strings.ToLower(strings.TrimSpace(key))
		if _, err := path.Match(key, ""); err != nil {
			return nil, fmt.Errorf("the attribute %q to mask is not a key or a pattern with *", key)
		}
		m.attributes = append(m.attributes, key)
	}
	for _, name := range config.Rules {
		finders, ok := readyMade[strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")]
		if !ok {
			return nil, fmt.Errorf("there is no masking rule %q: use %s", name, strings.Join(RuleNames(), ", "))
		}
		m.finders = append(m.finders, finders...)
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

// Apply masks records in place. It leaves the bytes that they were parsed from as they are.
func (m *Masker) Apply(records []otlp.Record) {
	everything := m.noContent || len(m.attributes)+len(m.finders) > 0
	if !everything && !m.credentials {
		return
	}
	edit := otlp.Edit(m.edit)
	var sent, masked *otlp.Origin
	for i := range records {
		r := &records[i]
		if r.Origin != sent {
			sent, masked = r.Origin, r.Origin
			if everything || mayHoldCredential(sent.Resource) || mayHoldCredential(sent.ScopeAttrs) {
				masked = otlp.RewriteOrigin(sent, edit)
			}
		}
		r.Origin = masked
		if r.Fault == "" && (everything || recordMayHoldCredential(r)) {
			*r = *otlp.Rewrite(r, edit)
		}
	}
}

// Content returns what would be kept of a prompt or any other content.
func (m *Masker) Content(text string) string {
	if m.noContent && text != "" {
		return dialect.MarkerNotCaptured
	}
	return m.Text(text)
}

// Text applies the rules for text.
func (m *Masker) Text(text string) string {
	if len(m.finders) == 0 {
		return text
	}
	return m.structured(text, 0)
}

func (m *Masker) edit(key string, value otlp.Value) (otlp.Value, bool) {
	if value.IsEmpty() || value.Type == otlp.TypeString && value.Str() == "" {
		return value, false
	}
	switch {
	case m.credentials && value.Type != otlp.TypeBool && isCredential(key), m.isNamed(key):
		if isID(key) {
			return otlp.StringValue(m.Pseudonym(value.Text())), true
		}
		return otlp.StringValue(dialect.MarkerMasked), true
	case m.noContent:
		if kept, changed := dialect.WithoutContent(key, value, dialect.MarkerNotCaptured); changed {
			if kept.Str() != dialect.MarkerNotCaptured { // a document's id may hold what a rule masks
				kept = otlp.StringValue(m.Text(kept.Str()))
			}
			return kept, true
		}
	}

	var text string
	switch {
	case value.Type == otlp.TypeString, value.Type == otlp.TypeBytes:
		text = value.Encoded()
	case value.Type == otlp.TypeInt && len(m.finders) > 0 && !strings.Contains(key, "token"):
		text = value.Text()
	default:
		return value, false
	}
	masked := text
	if m.credentials && holdsHeaders(key) {
		masked = maskHeaders(masked)
	} else if m.credentials && mayQuoteMembers(key, value) {
		masked = replace(masked, findMembers(masked))
	}
	if masked = m.Text(masked); masked == text {
		return value, false
	}
	if isID(key) {
		masked = m.Pseudonym(text)
	}
	return otlp.StringValue(masked), true
}

func (m *Masker) isNamed(key string) bool {
	if len(m.attributes) == 0 {
		return false
	}
	key = strings.ToLower(key)
	return slices.ContainsFunc(m.attributes, func(pattern string) bool {
		matched, _ := path.Match(pattern, key) // New checked the pattern
		return matched
	})
}

func isID(key string) bool {
	return endsInWords(key, "id") || endsInWords(key, "user") || endsInWords(key, "session")
}

// Pseudonym masks an id so that different ones stay different, but for letter case. Otherwise all
// users known by e-mail address would become one, and erasing one would erase them all.
func (m *Masker) Pseudonym(id string) string {
	digest := hmac.New(sha256.New, m.salt)
	digest.Write([]byte(strings.ToLower(dialect.PlainText(id))))
	return fmt.Sprintf("%s-%x", dialect.MarkerMasked, digest.Sum(nil)[:8])
}
