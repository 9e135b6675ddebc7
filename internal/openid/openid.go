// Package openid asks an OpenID Connect provider who someone is.
package openid

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"go.opentelemetry.io/collector/config/configopaque"
	"golang.org/x/oauth2"

	"github.com/lenscol/lenscol/internal/auth"
)

// Config names a provider, and who may come in through it.
type Config struct {
	Issuer       string              `mapstructure:"issuer"`
	ClientID     string              `mapstructure:"client_id"`
	ClientSecret configopaque.String `mapstructure:"client_secret"`
	// AllowedDomains and AllowedGroups must each be met, if set. Someone new who meets them joins as Role.
	// With neither, only those whom an admin has added come in.
	AllowedDomains []string `mapstructure:"allowed_domains"`
	AllowedGroups  []string `mapstructure:"allowed_groups"`
	Role           string   `mapstructure:"role"`
}

// Validate implements confmap.Validator.
func (c Config) Validate() error {
	if (c.Issuer == "") != (c.ClientID == "") || c.Issuer == "" && c.restricts() {
		return errors.New("sign-in by OpenID Connect needs both an issuer and a client id")
	}
	_, err := auth.ParseRole(cmp.Or(c.Role, string(auth.Viewer)))
	return err
}

func (c Config) restricts() bool { return len(c.AllowedDomains)+len(c.AllowedGroups) > 0 }

// JoinAs is the role of someone new, or empty if they must be added first.
func (c Config) JoinAs() auth.Role {
	if !c.restricts() {
		return ""
	}
	role, _ := auth.ParseRole(cmp.Or(c.Role, string(auth.Viewer)))
	return role
}

// Attempt is what a browser keeps while it is at the provider.
type Attempt struct{ State, Nonce, Verifier string }

// Client signs people in. It finds the provider anew each time, so the server starts without it.
type Client struct {
	Config
	// Callback is the URL that the provider sends browsers back to.
	Callback string
}

func (c *Client) discover(ctx context.Context) (context.Context, *oidc.Provider, *oauth2.Config, error) {
	ctx = oidc.ClientContext(ctx, &http.Client{Timeout: 10 * time.Second})
	provider, err := oidc.NewProvider(ctx, c.Issuer)
	if err != nil {
		return nil, nil, nil, fmt.Errorf("the provider cannot be used: %w", err)
	}
	var offered struct {
		Scopes []string `json:"scopes_supported"`
	}
	scopes := []string{oidc.ScopeOpenID, "email"}
	// Some providers give groups only for this scope, and others refuse it.
	if provider.Claims(&offered) == nil && len(c.AllowedGroups) > 0 && slices.Contains(offered.Scopes, "groups") {
		scopes = append(scopes, "groups")
	}
	return ctx, provider, &oauth2.Config{
		ClientID: c.ClientID, ClientSecret: string(c.ClientSecret), Endpoint: provider.Endpoint(), RedirectURL: c.Callback, Scopes: scopes,
	}, nil
}

// Begin returns where to send a browser.
func (c *Client) Begin(ctx context.Context) (string, Attempt, error) {
	_, _, config, err := c.discover(ctx)
	if err != nil {
		return "", Attempt{}, err
	}
	a := Attempt{rand.Text(), rand.Text(), oauth2.GenerateVerifier()}
	return config.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), a, nil
}

type claims struct {
	Subject string `json:"sub"`
	Email   string `json:"email"`
	// Verified is a boolean, which some providers send as a string.
	Verified any `json:"email_verified"`
	// DomainVerified is what Microsoft Entra ID sends in its place.
	DomainVerified any `json:"xms_edov"`
	// Workspace is the organisation that manages a Google account.
	Workspace string `json:"hd"`
	Groups    groups `json:"groups"`
}

// groups is a list, of which some providers send a single member as a string.
type groups []string

func (g *groups) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(g))
}

func (who *claims) verified() any {
	if who.Verified == nil {
		return who.DomainVerified
	}
	return who.Verified
}

const google = "https://accounts.google.com"

// Finish takes the parameters that the browser came back with, and returns its verified and allowed address.
func (c *Client) Finish(ctx context.Context, a Attempt, params url.Values) (email string, err error) {
	if a.State == "" || params.Get("state") != a.State {
		return "", errors.New("this sign-in was not begun in this browser, or took too long")
	}
	if params.Has("error") {
		return "", fmt.Errorf("the provider answered %s", cmp.Or(params.Get("error_description"), params.Get("error")))
	}
	ctx, provider, config, err := c.discover(ctx)
	if err != nil {
		return "", err
	}
	tokens, err := config.Exchange(ctx, params.Get("code"), oauth2.VerifierOption(a.Verifier))
	if err != nil {
		return "", fmt.Errorf("the provider gave no token: %w", err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: c.ClientID}).Verify(ctx, raw)
	if err != nil {
		return "", fmt.Errorf("the provider's token is not valid: %w", err)
	}
	if token.Nonce != a.Nonce {
		return "", errors.New("the provider's token has the nonce of another sign-in")
	}
	var who claims
	if err := token.Claims(&who); err != nil {
		return "", err
	}
	// The standard puts these claims in the user info, though most providers repeat them in the token.
	if provider.UserInfoEndpoint() != "" && (who.Email == "" || who.verified() == nil || who.Groups == nil && len(c.AllowedGroups) > 0) {
		info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
		if err != nil {
			return "", fmt.Errorf("the provider gave no user info: %w", err)
		}
		if info.Email != "" && info.Email != who.Email {
			who.Verified, who.DomainVerified = nil, nil
		}
		if err := info.Claims(&who); err != nil || who.Subject != token.Subject {
			return "", errors.New("the provider's user info is not that of its token")
		}
	}
	return who.Email, c.admit(who)
}

func (c *Client) admit(who claims) error {
	domain := who.Email[strings.LastIndex(who.Email, "@")+1:]
	isDomain := func(allowed string) bool {
		allowed = strings.TrimPrefix(strings.TrimSpace(allowed), "@")
		return len(allowed) == len(domain) && strings.EqualFold(allowed, domain)
	}
	switch {
	case !strings.Contains(who.Email, "@") || who.verified() != true && who.verified() != "true":
		return errors.New("the provider has not verified an e-mail address for this account")
	// Anyone who once could read mail at an address can keep a private Google account under it.
	case c.Issuer == google && who.Workspace == "" && !strings.EqualFold(domain, "gmail.com"):
		return fmt.Errorf("this is a private Google account, and not one that %s manages", domain)
	case len(c.AllowedDomains) > 0 && !slices.ContainsFunc(c.AllowedDomains, isDomain):
		return fmt.Errorf("addresses at %s may not sign in here", domain)
	case len(c.AllowedGroups) > 0 && !slices.ContainsFunc(who.Groups, func(group string) bool { return slices.Contains(c.AllowedGroups, group) }):
		return errors.New("this account is in none of the groups that may sign in here")
	}
	return nil
}
