package httpkit

import (
	"net/http"

	"github.com/lenscol/lenscol/internal/auth"
)

// Rule says why a key may not make a request, or returns nil.
type Rule func(r *http.Request, holder auth.Principal) error

// AnyKey admits every key that is known.
func AnyKey(*http.Request, auth.Principal) error { return nil }

// Scope admits the keys that cover a scope.
func Scope(needed auth.Scope) Rule {
	return func(_ *http.Request, holder auth.Principal) error {
		if holder.Can(needed) {
			return nil
		}
		return Refuse(http.StatusForbidden, "this needs a key of scope %s, and this key's is %s", needed, holder.Scope)
	}
}

// Owner admits the owner's key.
func Owner(_ *http.Request, holder auth.Principal) error {
	if holder.Owner {
		return nil
	}
	return Refuse(http.StatusForbidden, "only the owner's key may do this")
}

// Admit serves a handler to the keys that every rule allows.
func (d *Door) Admit(handle Handler, rules ...Rule) http.HandlerFunc {
	return d.Serve(func(w http.ResponseWriter, r *http.Request) error {
		holder, err := d.Keyring.Authenticate(r.Context(), auth.SecretFrom(r.Header))
		if err != nil {
			return err
		}
		for _, allows := range rules {
			if err := allows(r, holder); err != nil {
				return err
			}
		}
		return handle(w, r.WithContext(auth.WithInstance(auth.WithPrincipal(r.Context(), holder), holder.Instance)))
	})
}

// Holder returns the holder of the key that Admit accepted.
func Holder(r *http.Request) auth.Principal {
	holder, _ := auth.PrincipalFrom(r.Context())
	return holder
}

// Mount makes a Handler of one that answers its own errors.
func Mount(handler http.Handler) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		handler.ServeHTTP(w, r)
		return nil
	}
}
