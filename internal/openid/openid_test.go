package openid

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/require"
)

// A real provider, which e2e signs in through, cannot be made to give these tokens.
func TestWrongTokensAreRefused(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	provider := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			provider.ServeHTTP(w, r)
			return
		}
		// The code holds the claims to sign.
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]string{"access_token": "a", "id_token": oidctest.SignIDToken(key, "k", oidc.RS256, r.FormValue("code"))})
	}))
	defer server.Close()
	provider.SetIssuer(server.URL)

	client := &Client{Config: Config{Issuer: server.URL, ClientID: "lenscol", AllowedDomains: []string{"@Example.com"}}}
	_, attempt, err := client.Begin(t.Context())
	require.NoError(t, err)
	finish := func(a Attempt, state string, changes map[string]any) (string, error) {
		claims := map[string]any{
			"iss": server.URL, "aud": "lenscol", "sub": "1", "exp": time.Now().Add(time.Hour).Unix(), "nonce": a.Nonce, "email": "ada@example.com", "email_verified": true,
		}
		maps.Copy(claims, changes)
		code, err := json.Marshal(claims)
		require.NoError(t, err)
		return client.Finish(t.Context(), a, url.Values{"state": {state}, "code": {string(code)}})
	}
	email, err := finish(attempt, attempt.State, nil)
	require.NoError(t, err)
	require.Equal(t, "ada@example.com", email)

	_, err = finish(attempt, attempt.State, map[string]any{"email_verified": nil, "xms_edov": true, "groups": "one"})
	require.NoError(t, err, "as Microsoft sends it")
	_, err = finish(attempt, attempt.State, map[string]any{"email_verified": false, "xms_edov": true})
	require.ErrorContains(t, err, "not verified")

	_, err = finish(attempt, "other", nil)
	require.ErrorContains(t, err, "not begun in this browser")
	_, err = finish(Attempt{}, "", nil)
	require.ErrorContains(t, err, "not begun in this browser")
	for want, changes := range map[string]map[string]any{
		"nonce": {"nonce": "other"}, "audience": {"aud": "other"}, "different provider": {"iss": server.URL + "/other"},
		"expired": {"exp": time.Now().Add(-time.Hour).Unix()}, "not verified": {"email_verified": "false"},
		"may not sign in": {"email": "ada@example.com@notexample.com"},
	} {
		_, err := finish(attempt, attempt.State, changes)
		require.ErrorContains(t, err, want)
	}
}

func TestGoogleVouchesOnlyForTheAddressesThatItManages(t *testing.T) {
	client := &Client{Config: Config{Issuer: google}}
	require.ErrorContains(t, client.admit(claims{Email: "ada@example.com", Verified: true}), "private Google account")
	require.NoError(t, client.admit(claims{Email: "ada@example.com", Verified: true, Workspace: "example.com"}))
	require.NoError(t, client.admit(claims{Email: "ada@gmail.com", Verified: true}))
}
