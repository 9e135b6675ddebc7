package auth

import (
	"fmt"
	"slices"
	"strings"
)

// Role is what a person may do in one instance.
type Role string

// The roles. Each includes those before it.
const (
	Viewer    Role = "viewer"
	Reviewer  Role = "reviewer"
	Developer Role = "developer"
	Admin     Role = "admin"
)

// Roles lists them from the least.
var Roles = []Role{Viewer, Reviewer, Developer, Admin}

// ParseRole reads a role's name in any letter case.
func ParseRole(name string) (Role, error) {
	role := Role(strings.ToLower(strings.TrimSpace(name)))
	if !slices.Contains(Roles, role) {
		return "", fmt.Errorf("the role %q is %w: use viewer, reviewer, developer or admin", name, ErrInvalid)
	}
	return role, nil
}

func (r Role) covers(least Role) bool { return slices.Index(Roles, r) >= slices.Index(Roles, least) }

func (r Role) scope() Scope {
	if r.covers(Developer) {
		return Full
	}
	return Read
}

// mayHold keeps a developer from erasing through a key of their own.
func (r Role) mayHold(scope Scope) bool { return r == Admin || r == Developer && scope != Full }

// MayScore reports whether the holder may give feedback and labels on the pages.
func (p Principal) MayScore() bool { return p.Can(Full) || p.Role.covers(Reviewer) }

// MayErase reports whether the holder may erase, and set retention.
func (p Principal) MayErase() bool { return p.Can(Full) && p.Role != Developer }

// Administers reports whether the holder may manage an instance's people and keys, and read its audit log.
func (p Principal) Administers(instance string) bool {
	return p.Owner || p.Role == Admin && p.Instance == instance
}

// MayManage reports whether the holder may make, see and revoke a key.
func (p Principal) MayManage(key Key) bool {
	return p.Administers(key.Instance) || key.Instance == p.Instance && key.CreatedBy == p.Person && p.Role.mayHold(key.Scope)
}

// Name is the person's address, or else the key's id.
func (p Principal) Name() string {
	if p.Person != "" {
		return p.Person
	}
	return p.KeyID
}
