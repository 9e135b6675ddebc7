package dataset

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/ingest/mask"
)

// Item is one test: what to ask, and perhaps what to expect. Each of the three is any JSON.
type Item struct {
	// ID is made from the input, unless it is given.
	ID       string         `json:"id,omitempty"`
	Input    jsontext.Value `json:"input"`
	Expected jsontext.Value `json:"expected,omitzero"`
	Metadata jsontext.Value `json:"metadata,omitzero"`
	Source   Source         `json:"source,omitzero"`
}

// Source is the turn that an item was made from. Erasing the turn, its session or its user erases the item.
type Source struct {
	TurnID    string `json:"turnId,omitempty"`
	SpanID    string `json:"spanId,omitempty"`
	SessionID string `json:"sessionId,omitempty"`
	UserID    string `json:"userId,omitempty"`
	// Private keeps the item from external backends, as the router kept the turn.
	Private bool `json:"private,omitzero"`
}

// JSON returns text as a JSON string.
func JSON(text string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, text) // what is not UTF-8 is replaced
	return quoted
}

// Text returns what a JSON string says, and any other value as it is written.
func Text(value jsontext.Value) string {
	if value.Kind() != '"' {
		return string(value)
	}
	text, _ := jsontext.AppendUnquote(nil, value) // values are checked as they come in
	return string(text)
}

// Digest is the same for items that ask and expect the same.
func (i *Item) Digest() string { return digest(i.Input, i.Expected) }

func digest(values ...jsontext.Value) string {
	sum := sha256.New()
	for _, value := range values {
		sum.Write(value)
		sum.Write([]byte{0})
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

func (i *Item) size() int { return len(i.Input) + len(i.Expected) + len(i.Metadata) }

func (i *Item) equal(other *Item) bool {
	return other != nil && i.Source == other.Source &&
		bytes.Equal(i.Input, other.Input) && bytes.Equal(i.Expected, other.Expected) && bytes.Equal(i.Metadata, other.Metadata)
}

// tidy writes the item's JSON one way, or says what is wrong with it.
func (i *Item) tidy() error {
	for _, value := range []*jsontext.Value{&i.Input, &i.Expected, &i.Metadata} {
		if len(*value) == 0 || value.Kind() == 'n' {
			*value = nil
		} else if err := value.Format(jsontext.AllowInvalidUTF8(true)); err != nil {
			return fmt.Errorf("is not valid JSON: %w", err)
		}
	}
	switch i.ID = strings.TrimSpace(i.ID); {
	case strings.TrimSpace(Text(i.Input)) == "":
		return errNoInput
	case i.size() > limits.ItemBytes:
		return fmt.Errorf("is larger than %d bytes", limits.ItemBytes)
	case utf8.RuneCountInString(i.ID) > limits.IDLength || len(i.ID) > 2*limits.IDLength || i.ID == "." || i.ID == "..":
		return fmt.Errorf("has an id that is only dots, or is longer than %d characters", limits.IDLength)
	}
	return nil
}

func (i *Item) mask(masker *mask.Masker) {
	for _, value := range []*jsontext.Value{&i.Input, &i.Expected, &i.Metadata} {
		if *value != nil {
			*value = masker.JSON(*value)
		}
	}
}

var errNoInput = errors.New("has no input")

// prepare tidies items and gives each an id. where names an item for the user.
func prepare(items []Item, where func(index int) string) error {
	if len(items) > limits.DatasetItems {
		return errFull
	}
	first, copies := make(map[string]int, len(items)), map[string]int{}
	for index := range items {
		item := &items[index]
		if err := item.tidy(); err != nil {
			return refusal.Invalid("%s %s", where(index), err)
		}
		if item.ID == "" {
			item.ID = digest(item.Input)
			if copies[item.ID]++; copies[item.ID] > 1 {
				item.ID += "-" + strconv.Itoa(copies[item.ID])
			}
		}
		if earlier, taken := first[item.ID]; taken {
			return refusal.Invalid("%s has the id of %s", where(index), where(earlier))
		}
		first[item.ID] = index
	}
	return nil
}

// member is a name and a value of a JSON object.
type member struct {
	name  string
	value jsontext.Value
}

func membersOf(object jsontext.Value) (members []member, err error) {
	decoder := jsontext.NewDecoder(bytes.NewReader(object))
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	for decoder.PeekKind() == '"' {
		var m member
		if err := cmp.Or(json.UnmarshalDecode(decoder, &m.name), json.UnmarshalDecode(decoder, &m.value)); err != nil {
			return nil, err
		}
		members = append(members, m)
	}
	_, err = decoder.ReadToken()
	return members, err
}

func objectOf(members []member) jsontext.Value {
	if len(members) == 0 {
		return nil
	}
	var object jsontext.Value
	for _, m := range members {
		object = append(append(append(append(object, ','), JSON(m.name)...), ':'), m.value...)
	}
	object[0] = '{'
	return append(object, '}')
}
