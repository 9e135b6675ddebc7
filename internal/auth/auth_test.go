package auth

import (
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store/badger"
)

// twoProcesses returns keyrings that share a store and a clock, and nothing else.
func twoProcesses(t *testing.T) (a, b *Keyring, advance func(time.Duration)) {
	engine, err := badger.Open(t.TempDir(), badger.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	now := time.Now()
	db := records.New(engine)
	a, b = New(db, "owner"), New(db, "owner")
	a.now = func() time.Time { return now }
	b.now = a.now
	return a, b, func(d time.Duration) { now = now.Add(d) }
}

func TestARevocationReachesOtherProcesses(t *testing.T) {
	a, b, advance := twoProcesses(t)
	ctx := t.Context()
	_, _, err := a.AddKey(ctx, Key{Instance: "team", Scope: Read})
	require.ErrorIs(t, err, ErrNotFound)
	_, err = a.CreateInstance(ctx, "team")
	require.NoError(t, err)
	_, err = b.CreateInstance(ctx, "team")
	require.ErrorIs(t, err, ErrExists)

	key, secret, err := a.AddKey(ctx, Key{Instance: "team", Name: "ci", Scope: Read})
	require.NoError(t, err)
	session, err := a.OpenSession(ctx, secret)
	require.NoError(t, err)
	principal, err := b.Session(ctx, session)
	require.NoError(t, err)
	require.Equal(t, Principal{Instance: "team", KeyID: key.ID, Scope: Read}, principal)

	require.ErrorIs(t, a.Revoke(ctx, DefaultInstance, key.ID), ErrNotFound)
	require.NoError(t, a.Revoke(ctx, "team", key.ID))
	_, err = a.Authenticate(ctx, secret)
	require.ErrorIs(t, err, ErrWrongKey)
	_, err = b.Authenticate(ctx, secret)
	require.NoError(t, err, "it is answered from the cache")
	advance(cacheFor)
	_, err = b.Authenticate(ctx, secret)
	require.ErrorIs(t, err, ErrWrongKey)
	_, err = b.Session(ctx, session)
	require.ErrorIs(t, err, ErrSignIn)
}

func TestASignInWorksOnceAndExpires(t *testing.T) {
	a, b, advance := twoProcesses(t)
	ctx := t.Context()
	token, err := a.NewSignIn(ctx)
	require.NoError(t, err)
	_, err = a.Session(ctx, token)
	require.ErrorIs(t, err, ErrSignIn)

	var session string
	var redeemed atomic.Int32
	var racing sync.WaitGroup
	for _, keyring := range []*Keyring{a, b, a, b} {
		racing.Go(func() {
			if opened, err := keyring.Redeem(ctx, token); err == nil && redeemed.Add(1) == 1 {
				session = opened
			}
		})
	}
	racing.Wait()
	require.EqualValues(t, 1, redeemed.Load())
	principal, err := b.Session(ctx, session)
	require.NoError(t, err)
	require.True(t, principal.Owner)
	_, err = New(a.db, "a new owner's key").Session(ctx, session)
	require.ErrorIs(t, err, ErrSignIn)

	late, err := a.NewSignIn(ctx)
	require.NoError(t, err)
	advance(SignInFor + time.Second)
	_, err = a.Redeem(ctx, late)
	require.ErrorIs(t, err, ErrSignIn)
	require.NoError(t, a.RemoveExpired(ctx))
	_, err = grantAt(signIns, late).Read(ctx, a.db)
	require.ErrorIs(t, err, records.ErrNotFound)
	_, err = a.Session(ctx, session)
	require.NoError(t, err)
	advance(SessionFor)
	_, err = a.Session(ctx, session)
	require.ErrorIs(t, err, ErrSignIn)
}

func TestSecretFrom(t *testing.T) {
	for value, want := range map[string]string{
		"Bearer k": "k", "bearer  k ": "k", "k": "k", "Basic cHVibGljOms=": "k",
		"Bearer ": "Bearer", "Basic Og==": "Basic Og==", "Basic ?": "Basic ?", "": "other",
	} {
		require.Equal(t, want, SecretFrom(http.Header{"Authorization": {value}, "X-Api-Key": {"other"}}), value)
	}
}

func TestOwnerKeyFile(t *testing.T) {
	directory := t.TempDir()
	made, err := EnsureOwnerKey(directory)
	require.NoError(t, err)
	info, err := os.Stat(OwnerKeyFile(directory))
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())

	require.NoError(t, os.WriteFile(OwnerKeyFile(directory), []byte("\ufeff"+made+"\r\n\r\n"), 0o600))
	again, err := EnsureOwnerKey(directory)
	require.NoError(t, err)
	require.Equal(t, made, again)

	require.NoError(t, os.WriteFile(OwnerKeyFile(directory), nil, 0o600))
	_, err = EnsureOwnerKey(directory)
	require.ErrorContains(t, err, "is empty")
}

func TestAProvidersSessionReachesAnInstanceThatAddsThePerson(t *testing.T) {
	k, _, _ := twoProcesses(t)
	ctx, ada := t.Context(), "ada@example.com"
	_, err := k.CreateInstance(ctx, "shop")
	require.NoError(t, err)
	session, err := k.OpenPersonSession(ctx, ada, Viewer)
	require.NoError(t, err)
	_, err = k.SetRole(ctx, "shop", ada, Admin)
	require.NoError(t, err)
	p, err := k.SessionIn(ctx, session, "shop")
	require.NoError(t, err)
	require.Equal(t, []any{Admin, []string{DefaultInstance, "shop"}}, []any{p.Role, p.Instances})

	require.NoError(t, k.RemoveMember(ctx, DefaultInstance, ada))
	_, err = k.SessionIn(ctx, session, "shop")
	require.ErrorIs(t, err, ErrSignIn, "a session that was ended stays so")
}
