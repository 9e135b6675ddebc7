package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/mail"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// InvitationFor is how long an invitation can be used.
const InvitationFor = 7 * 24 * time.Hour

// ErrNoRole refuses someone who is known to the provider, and to no instance.
var ErrNoRole = errors.New("this address has no role here: ask an admin to add it")

// Member is a person in one instance.
type Member struct {
	// ID is new each time that the person is added, so that a removal ends their sessions for good.
	ID    string `json:"id"`
	Email string `json:"email"`
	// Role is empty once the person is removed. The record stays, so that an allowed domain does not bring them back.
	Role       Role      `json:"role"`
	AddedAt    time.Time `json:"addedAt"`
	SignedInAt time.Time `json:"signedInAt,omitzero"`
}

var (
	members     = records.Declare(records.Type[Member]{Name: "member"})
	invitations = records.Declare(records.Type[grant]{Name: "invitation"})
)

func parseEmail(text string) (string, error) {
	address, err := mail.ParseAddress(text)
	if err != nil || len(address.Address) > limits.IDLength {
		return "", fmt.Errorf("the address %q is %w: write one such as ada@example.com", text, ErrInvalid)
	}
	return lowerASCII(address.Address), nil
}

// lowerASCII leaves other letters alone, since some have an ASCII letter as their lower case.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}

func (k *Keyring) newMember(email string, role Role) *Member {
	return &Member{ID: "person_" + strings.ToLower(rand.Text()[:16]), Email: email, Role: role, AddedAt: k.now().UTC()}
}

// Members lists an instance's people by address.
func (k *Keyring) Members(ctx context.Context, instance string) ([]Member, error) {
	if err := k.CheckInstance(ctx, instance); err != nil {
		return nil, err
	}
	all := []Member{}
	err := members.Scan(ctx, k.db, records.Range{Instance: instance}, func(_ string, m *Member) error {
		if m.Role != "" {
			all = append(all, *m)
		}
		return nil
	})
	return all, err
}

// SetRole adds a person to an instance or changes their role. It revokes their keys that the role could not make.
func (k *Keyring) SetRole(ctx context.Context, instance, email string, role Role) (Member, error) {
	role, err := ParseRole(string(role))
	if err != nil {
		return Member{}, err
	}
	return k.setRole(ctx, instance, email, role)
}

// RemoveMember ends a person's sessions, invitations and keys in an instance.
func (k *Keyring) RemoveMember(ctx context.Context, instance, email string) error {
	_, err := k.setRole(ctx, instance, email, "")
	return err
}

func (k *Keyring) setRole(ctx context.Context, instance, email string, role Role) (member Member, err error) {
	if email, err = parseEmail(email); err != nil {
		return member, err
	}
	if err := k.CheckInstance(ctx, instance); err != nil {
		return member, err
	}
	ref := members.At(instance, email)
	err = k.db.Update(func(tx *records.Tx) error {
		m, err := ref.GetOrZero(tx)
		switch {
		case err != nil:
			return err
		case m.ID == "" && role == "":
			return fmt.Errorf("%s was %w in the instance %q", email, ErrNotFound, instance)
		case m.Role == "":
			m = k.newMember(email, role)
		}
		m.Role = role
		member = *m
		ref.Put(tx, m)
		return nil
	}, ref)
	if err != nil {
		return member, err
	}
	// Such keys have already stopped working, as each is held to its maker's role.
	own, err := k.Keys(ctx, instance)
	for _, key := range own {
		if key.CreatedBy == email && (!role.mayHold(key.Scope) || key.CreatedAt.Before(member.AddedAt)) {
			err = errors.Join(err, k.Revoke(ctx, instance, key.ID))
		}
	}
	return member, err
}

// checkMaker fails with ErrWrongKey for a key whose maker may no longer hold it.
func (k *Keyring) checkMaker(ctx context.Context, key *Key) error {
	if key.CreatedBy == "" {
		return nil
	}
	m, err := members.At(key.Instance, key.CreatedBy).Read(ctx, k.db)
	if errors.Is(err, records.ErrNotFound) || err == nil && !m.Role.mayHold(key.Scope) {
		return ErrWrongKey
	}
	return err
}

// Invite gives a person a role, and returns a token that Accept turns, once, into a session.
func (k *Keyring) Invite(ctx context.Context, instance, email string, role Role) (m Member, token string, err error) {
	if m, err = k.SetRole(ctx, instance, email, role); err != nil {
		return m, "", err
	}
	token = rand.Text()
	return m, token, k.db.Update(func(tx *records.Tx) error {
		grantAt(invitations, token).Put(tx, &grant{Person: m.Email, Members: map[string]string{instance: m.ID}, Expires: k.now().Add(InvitationFor)})
		return nil
	})
}

// Accept spends an invitation, and returns a session and the instance that invited. It fails with ErrSignIn.
//
// Whoever made the invitation could use it, so it proves nothing of the address's roles in other instances.
// The session reaches only this one, and those that the browser's earlier session reached as the same person.
func (k *Keyring) Accept(token, earlier string) (session, instance string, err error) {
	ref, session := grantAt(invitations, token), rand.Text()
	err = k.db.Update(func(tx *records.Tx) error {
		invitation, err := k.unexpired(ref.Get(tx))
		if err != nil {
			return err
		}
		reached := map[string]string{}
		if before, err := k.unexpired(grantAt(sessions, earlier).Get(tx)); err == nil && before.Person == invitation.Person {
			maps.Copy(reached, before.Members)
		}
		for invited, id := range invitation.Members {
			m, err := members.At(invited, invitation.Person).GetOrZero(tx)
			if err != nil {
				return err
			}
			if m.ID != id || m.Role == "" {
				return ErrSignIn
			}
			instance, reached[invited], m.SignedInAt = invited, id, k.now().UTC()
			members.At(invited, m.Email).Put(tx, m)
		}
		ref.Delete(tx)
		grantAt(sessions, session).Put(tx, &grant{Person: invitation.Person, Members: reached, Expires: k.now().Add(SessionFor)})
		return nil
	}, ref)
	return session, instance, err
}

// ProviderSessionFor is short, so that a provider which no longer knows someone soon has its say.
const ProviderSessionFor = 24 * time.Hour

// OpenPersonSession signs in someone whose address a provider has verified, to every instance in which they have a
// role. If joinAs is set, one who was never in any gets that role in the default instance. It fails with ErrNoRole.
func (k *Keyring) OpenPersonSession(ctx context.Context, email string, joinAs Role) (session string, err error) {
	all, err := k.Instances(ctx)
	if err != nil {
		return "", err
	}
	email, session = lowerASCII(email), rand.Text()
	return session, k.db.Update(func(tx *records.Tx) error {
		reached, known := map[string]string{}, false
		enter := func(instance string, m *Member) {
			reached[instance], m.SignedInAt = m.ID, k.now().UTC()
			members.At(instance, email).Put(tx, m)
		}
		for _, instance := range all {
			m, err := members.At(instance.ID, email).GetOrZero(tx)
			if err != nil {
				return err
			}
			if known = known || m.ID != ""; m.Role != "" {
				enter(instance.ID, m)
			}
		}
		if !known && joinAs != "" {
			enter(DefaultInstance, k.newMember(email, joinAs))
		}
		if len(reached) == 0 {
			return ErrNoRole
		}
		grantAt(sessions, session).Put(tx, &grant{Person: email, Members: reached, Verified: true, Expires: k.now().Add(ProviderSessionFor)})
		return nil
	})
}

// person returns the holder of a person's session, in the instance that they prefer if it still reaches that. A
// session ends once it has lost all the instances that it began with.
func (k *Keyring) person(ctx context.Context, session *grant, preferred string) (p Principal, err error) {
	candidates := slices.Collect(maps.Keys(session.Members))
	if session.Verified {
		all, err := k.Instances(ctx)
		if err != nil {
			return p, err
		}
		for _, instance := range all {
			candidates = append(candidates, instance.ID)
		}
	}
	slices.Sort(candidates)
	candidates = slices.Compact(candidates)
	refs := make([]records.Ref[Member], len(candidates))
	for i, instance := range candidates {
		refs[i] = members.At(instance, session.Person)
	}
	found, err := records.ReadAll(ctx, k.db, refs...)
	if err != nil {
		return p, err
	}
	var reached []string
	lasts := false
	for i, m := range found {
		instance := candidates[i]
		id, fromTheStart := session.Members[instance]
		if m == nil || m.Role == "" || fromTheStart && m.ID != id {
			continue
		}
		lasts = lasts || fromTheStart
		if reached = append(reached, instance); fromTheStart && p.Instance == "" || instance == preferred {
			p = Principal{Instance: instance, KeyID: m.ID, Scope: m.Role.scope(), Person: m.Email, Role: m.Role}
		}
	}
	if !lasts {
		return Principal{}, ErrSignIn
	}
	p.Instances = reached
	return p, nil
}
