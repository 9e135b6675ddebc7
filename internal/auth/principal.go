// Package auth keeps instances, their keys, people and browser sessions, and says who a request is from.
package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// DefaultInstance exists from the start.
const DefaultInstance = "default"

// The failures that callers tell apart. Any other is the store's.
var (
	ErrNoKey    = errors.New("a key is needed: send it as \"Authorization: Bearer KEY\"")
	ErrWrongKey = errors.New("the key is not known, or was revoked or has expired")
	ErrSignIn   = errors.New("the sign-in has expired or was already used")
	ErrInvalid  = errors.New("not valid")
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("already exists")
)

// Scope is what a key may do.
type Scope string

// The scopes. Full includes the others.
const (
	Ingest  Scope = "ingest"
	Read    Scope = "read"
	Gateway Scope = "gateway"
	Full    Scope = "full"
)

// ParseScope reads a scope's name in any letter case.
func ParseScope(name string) (Scope, error) {
	scope := Scope(strings.ToLower(strings.TrimSpace(name)))
	if scope != Ingest && scope != Read && scope != Gateway && scope != Full {
		return "", fmt.Errorf("the scope %q is %w: use ingest, read, gateway or full", name, ErrInvalid)
	}
	return scope, nil
}

// Principal is the holder of a key, or a person who has signed in.
type Principal struct {
	Instance string
	KeyID    string
	Scope    Scope
	// Owner may manage instances and keys. It gives no access to another instance's data.
	Owner bool
	// KeyName and Allowance are set for a key of the scope gateway.
	KeyName   string
	Allowance *Allowance
	// Person is the address of one who signed in, Role theirs in Instance, and Instances all that they can switch to.
	Person    string
	Role      Role
	Instances []string
}

// Can reports whether the key covers a scope within its own instance.
func (p Principal) Can(scope Scope) bool { return p.Scope == Full || p.Scope == scope }

// SecretFrom returns the key that a request carries, or "". It reads Authorization as Bearer, as
// Basic (Langfuse sends public:secret) or with no scheme (Logfire), and else X-Api-Key.
// A malformed header is returned whole, so that it counts as a wrong key and not as none.
func SecretFrom(header http.Header) string {
	value := strings.TrimSpace(header.Get("Authorization"))
	if value == "" {
		return strings.TrimSpace(header.Get("X-Api-Key"))
	}
	if scheme, token, ok := strings.Cut(value, " "); ok && strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	if _, password, ok := (&http.Request{Header: header}).BasicAuth(); ok && password != "" {
		return password
	}
	return value
}

type instanceKey struct{}

// WithInstance names the instance that the data in a pipeline call belongs to.
func WithInstance(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, instanceKey{}, id)
}

// InstanceFrom returns what WithInstance set.
func InstanceFrom(ctx context.Context) (string, bool) {
	id, ok := ctx.Value(instanceKey{}).(string)
	return id, ok
}

type principalKey struct{}

// WithPrincipal names the holder of the key that a request carried.
func WithPrincipal(ctx context.Context, principal Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, principal)
}

// PrincipalFrom returns what WithPrincipal set.
func PrincipalFrom(ctx context.Context) (Principal, bool) {
	principal, ok := ctx.Value(principalKey{}).(Principal)
	return principal, ok
}
