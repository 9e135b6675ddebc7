package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/lenscol/lenscol/internal/storage/store"
)

const (
	// SignInFor is how long a sign-in token can be used.
	SignInFor = 15 * time.Minute
	// SessionFor is how long a browser stays signed in.
	SessionFor = 30 * 24 * time.Hour

	// sweepAtOnce keeps the removal of expired grants well within one batch.
	sweepAtOnce = 1000
)

// grant lets the bearer of a token act as a key, until it expires or the key is revoked.
type grant struct {
	Key     []byte    `json:"key"`
	Expires time.Time `json:"expires"`
}

// NewSignIn returns a token that Redeem turns, once, into a session of the owner.
func (k *Keyring) NewSignIn(ctx context.Context) (token string, err error) {
	return k.issue(ctx, &store.Batch{}, rowSignIn, k.owner, SignInFor)
}

// Redeem spends a sign-in token and returns a session's token. It fails with ErrSignIn.
func (k *Keyring) Redeem(ctx context.Context, token string) (session string, err error) {
	key, raw, err := k.granted(ctx, rowSignIn, token)
	if err != nil {
		return "", err
	}
	batch := store.Batch{Conditions: []store.Entry{{Key: grantRow(rowSignIn, token), Value: raw}}}
	batch.Delete(grantRow(rowSignIn, token))
	session, err = k.issue(ctx, &batch, rowSession, key, SessionFor)
	if errors.Is(err, store.ErrConflict) {
		return "", ErrSignIn
	}
	return session, err
}

// OpenSession returns a token, fit for a cookie, that stands for a key. It fails as Authenticate does.
func (k *Keyring) OpenSession(ctx context.Context, secret string) (session string, err error) {
	if _, err := k.Authenticate(ctx, secret); err != nil {
		return "", err
	}
	return k.issue(ctx, &store.Batch{}, rowSession, digestOf(secret), SessionFor)
}

// Session returns the holder of a session. It fails with ErrSignIn.
func (k *Keyring) Session(ctx context.Context, session string) (Principal, error) {
	key, _, err := k.granted(ctx, rowSession, session)
	if err != nil {
		return Principal{}, err
	}
	principal, err := k.holder(ctx, key)
	if errors.Is(err, ErrWrongKey) {
		err = ErrSignIn
	}
	return principal, err
}

// CloseSession signs out. An unknown session is no error.
func (k *Keyring) CloseSession(ctx context.Context, session string) error {
	var batch store.Batch
	batch.Delete(grantRow(rowSession, session))
	return k.engine.Write(ctx, &batch)
}

func grantRow(kind byte, token string) []byte {
	d := digestOf(token)
	return row(kind, d[:])
}

// issue adds a new grant to the batch and writes it, along with the removal of expired ones.
func (k *Keyring) issue(ctx context.Context, batch *store.Batch, kind byte, key digest, life time.Duration) (string, error) {
	now := k.now()
	err := scan(ctx, k.engine, kind, func(id []byte, g grant) {
		if now.After(g.Expires) && len(batch.Changes) < sweepAtOnce {
			batch.Delete(row(kind, id))
		}
	})
	if err != nil {
		return "", err
	}
	token := rand.Text()
	batch.Put(grantRow(kind, token), encode(grant{Key: key[:], Expires: now.Add(life)}))
	if err := k.engine.Write(ctx, batch); err != nil {
		return "", err
	}
	return token, nil
}

func (k *Keyring) granted(ctx context.Context, kind byte, token string) (key digest, raw []byte, err error) {
	var g grant
	if raw, err = k.load(ctx, grantRow(kind, token), &g); err != nil {
		return key, nil, err
	}
	if raw == nil || k.now().After(g.Expires) {
		return key, nil, ErrSignIn
	}
	copy(key[:], g.Key)
	return key, raw, nil
}
