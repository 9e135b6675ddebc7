package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
)

const (
	// SignInFor is how long a sign-in token can be used.
	SignInFor = 15 * time.Minute
	// SessionFor is how long a browser stays signed in.
	SessionFor = 30 * 24 * time.Hour
)

// grant lets the bearer of a token act as a key or a person, until it expires or they are removed.
type grant struct {
	Key     []byte    `json:"key"`
	Expires time.Time `json:"expires"`
	// Members has the person's id in each instance that the grant reaches.
	Person  string            `json:"person,omitzero"`
	Members map[string]string `json:"members,omitempty"`
	// Verified says that a provider vouched for the address, so the grant also reaches instances that add it later.
	Verified bool `json:"verified,omitzero"`
}

// Grants are under the digest of their token.
var (
	signIns  = records.Declare(records.Type[grant]{Name: "sign-in", Table: store.TableAuth, Tag: "t"})
	sessions = records.Declare(records.Type[grant]{Name: "browser session", Table: store.TableAuth, Tag: "s"})
)

func grantAt(kind *records.Type[grant], token string) records.Ref[grant] {
	return kind.At(records.WholeStore, digestOf(token).id())
}

// NewSignIn returns a token that Redeem turns, once, into a session of the owner.
func (k *Keyring) NewSignIn(context.Context) (token string, err error) {
	return k.issue(signIns, k.owner, SignInFor)
}

// Redeem spends a sign-in token and returns a session's token. It fails with ErrSignIn.
func (k *Keyring) Redeem(_ context.Context, token string) (session string, err error) {
	signIn, session := grantAt(signIns, token), rand.Text()
	err = k.db.Update(func(tx *records.Tx) error {
		g, err := k.unexpired(signIn.Get(tx))
		if err == nil {
			signIn.Delete(tx)
			grantAt(sessions, session).Put(tx, &grant{Key: g.Key, Expires: k.now().Add(SessionFor)})
		}
		return err
	}, signIn)
	if err != nil {
		return "", err
	}
	return session, nil
}

// OpenSession returns a token, fit for a cookie, that stands for a key. It fails as Authenticate does.
func (k *Keyring) OpenSession(ctx context.Context, secret string) (session string, err error) {
	if _, err := k.Authenticate(ctx, secret); err != nil {
		return "", err
	}
	return k.issue(sessions, digestOf(secret), SessionFor)
}

// Session returns the holder of a session. It fails with ErrSignIn.
func (k *Keyring) Session(ctx context.Context, session string) (Principal, error) {
	return k.SessionIn(ctx, session, DefaultInstance)
}

// SessionIn is Session for a browser that has chosen one of a person's instances.
func (k *Keyring) SessionIn(ctx context.Context, session, preferred string) (Principal, error) {
	g, err := k.unexpired(grantAt(sessions, session).Read(ctx, k.db))
	if err != nil {
		return Principal{}, err
	}
	if g.Person != "" {
		return k.person(ctx, g, preferred)
	}
	var key digest
	copy(key[:], g.Key)
	principal, err := k.holder(ctx, key)
	if errors.Is(err, ErrWrongKey) {
		err = ErrSignIn
	}
	return principal, err
}

// CloseSession signs out. An unknown session is no error.
func (k *Keyring) CloseSession(_ context.Context, session string) error {
	return k.db.Update(func(tx *records.Tx) error {
		grantAt(sessions, session).Delete(tx)
		return nil
	})
}

func (k *Keyring) issue(kind *records.Type[grant], key digest, life time.Duration) (string, error) {
	token := rand.Text()
	err := k.db.Update(func(tx *records.Tx) error {
		grantAt(kind, token).Put(tx, &grant{Key: key[:], Expires: k.now().Add(life)})
		return nil
	})
	if err != nil {
		return "", err
	}
	return token, nil
}

// unexpired returns a grant that can be used, given the result of reading it.
func (k *Keyring) unexpired(g *grant, readErr error) (*grant, error) {
	if errors.Is(readErr, records.ErrNotFound) || readErr == nil && k.now().After(g.Expires) {
		return nil, ErrSignIn
	}
	return g, readErr
}

// RemoveExpired removes the sign-ins and sessions that can no longer be used.
func (k *Keyring) RemoveExpired(ctx context.Context) error {
	const atOnce = 5000 // well within one transaction
	var expired []records.Ref[grant]
	for _, kind := range []*records.Type[grant]{signIns, sessions, invitations} {
		err := kind.Scan(ctx, k.db, records.Range{}, func(id string, g *grant) error {
			if k.now().After(g.Expires) {
				expired = append(expired, kind.At(records.WholeStore, id))
			}
			return store.StopIf(len(expired) >= atOnce)
		})
		if err != nil {
			return err
		}
	}
	return k.db.Update(func(tx *records.Tx) error {
		for _, ref := range expired {
			ref.Delete(tx)
		}
		return nil
	})
}
