// Package records keeps typed, mutable truth in a store.Engine, with transactions, for any number of
// processes. A new kind of record is one declaration, beside the code that uses it:
//
//	var rules = records.Declare(records.Type[Rule]{Name: "alert rule"})
//
//	err := db.Update(func(tx *records.Tx) error {
//		rules.At(instance, name).Put(tx, &rule)
//		return nil
//	})
package records

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/storage/store"
)

var (
	// ErrNotFound is a record that is absent.
	ErrNotFound = errors.New("not found")
	// ErrMalformed wraps the failure to decode a record. It is a kind of store.ErrDamaged.
	ErrMalformed = fmt.Errorf("%w: a record is malformed", store.ErrDamaged)
)

// WholeStore stands in for the instance of records that belong to none, or that one scan must find for all.
const WholeStore = ""

// Type is a kind of record. Only Name is required.
type Type[T any] struct {
	// Name is part of every key, so it never changes once released.
	Name string
	// Version is raised when stored JSON no longer reads as a T. Upgrade then turns the JSON of one version
	// into that of the next, as a record is read. A record of a later version is refused.
	Version byte
	Upgrade func(from byte, old []byte) ([]byte, error)
	// Codec replaces JSON, and Version with it.
	Codec *Codec[T]
	// Table and Tag replace Name in keys, for the types that format 1 laid out.
	Table store.Table
	Tag   string
}

// Codec is an encoding of a type's own. Decode must not keep its argument.
type Codec[T any] struct {
	Encode func(*T) []byte
	Decode func([]byte) (*T, error)
}

// Mark is the Codec of records that say everything in their id.
var Mark = &Codec[struct{}]{
	Encode: func(*struct{}) []byte { return []byte{} },
	Decode: func([]byte) (*struct{}, error) { return &struct{}{}, nil },
}

// declared holds the start of each type's keys. It is written only while packages are initialised.
var declared = map[string]string{}

// Declare returns a type, for a package's variable. It panics if two types could share a key.
func Declare[T any](t Type[T]) *Type[T] {
	if t.Table == 0 {
		t.Table, t.Tag = store.TableRecords, t.Name+"\x00"
	}
	start := string(t.Table) + t.Tag
	for other, name := range declared {
		if strings.HasPrefix(start, other) || strings.HasPrefix(other, start) {
			panic(fmt.Sprintf("the record types %q and %q share keys", t.Name, name))
		}
	}
	declared[start] = t.Name
	return &t
}

// At names one of an instance's records. An id is any bytes, and orders the records.
func (t *Type[T]) At(instance, id string) Ref[T] { return Ref[T]{t, t.prefix(instance) + id} }

func (t *Type[T]) prefix(instance string) string {
	if t.Table == store.TableAuth { // it has no spaces
		return string(t.Table) + t.Tag
	}
	var space store.Space
	if instance != WholeStore {
		space = store.SpaceOf(instance)
	}
	return string(t.Table) + string(space[:]) + t.Tag
}

// ID joins parts, which may hold any bytes, into an id. Ids sort as their parts do, and the ID of some
// first parts is a prefix of exactly the ids that start with those parts.
func ID(parts ...string) string {
	var id strings.Builder
	for _, part := range parts {
		id.WriteString(strings.ReplaceAll(part, "\x00", "\x00\xff"))
		id.WriteString("\x00\x01")
	}
	return id.String()
}

// versioned starts the value of a record whose version is above 0. The version and the JSON follow.
const versioned = 0

// lenient stores users' text even if it is not UTF-8.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func (t *Type[T]) encode(record *T) ([]byte, error) {
	if t.Codec != nil {
		return t.Codec.Encode(record), nil
	}
	value, err := json.Marshal(record, lenient)
	if err != nil {
		return nil, fmt.Errorf("a record of type %q cannot be stored: %w", t.Name, err)
	}
	if t.Version > 0 {
		value = append([]byte{versioned, t.Version}, value...)
	}
	return value, nil
}

func (t *Type[T]) decode(value []byte) (record *T, err error) {
	switch {
	case value == nil:
		return nil, ErrNotFound
	case t.Codec != nil:
		record, err = t.Codec.Decode(value)
	default:
		record, err = t.decodeJSON(value)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrMalformed, t.Name, err)
	}
	return record, nil
}

func (t *Type[T]) decodeJSON(value []byte) (record *T, err error) {
	var version byte
	if len(value) > 1 && value[0] == versioned {
		version, value = value[1], value[2:]
	}
	if version > t.Version {
		return nil, fmt.Errorf("it has version %d, and this lenscol reads up to %d", version, t.Version)
	}
	for ; version < t.Version; version++ {
		if value, err = t.Upgrade(version, bytes.Clone(value)); err != nil {
			return nil, err
		}
	}
	if err = json.Unmarshal(value, &record, lenient); err == nil && record == nil {
		err = errors.New("it is null")
	}
	return record, err
}
