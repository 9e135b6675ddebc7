package engine

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/router/prose"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/tracing"
)

// Caller says who asks, through which door, and in which turn.
type Caller struct {
	Instance  string
	Requester task.Subject
	Door      string
	Turn      task.Turn
}

// CallerOf returns the caller of a request that has been authenticated.
func CallerOf(ctx context.Context, door string, header http.Header) Caller {
	principal, _ := auth.PrincipalFrom(ctx)
	return Caller{
		Instance: principal.Instance, Requester: task.Requester(principal.Instance, principal.KeyID, principal.Owner),
		Door: door, Turn: tracing.TurnFor(header),
	}
}

// Invalid is a request that can never succeed. It names the member at fault.
type Invalid struct{ Member, Problem string }

func (e *Invalid) Error() string { return e.Member + ": " + e.Problem }

// DecodeRequest reads a caller's JSON strictly. It fails with *Invalid.
func DecodeRequest(data []byte, into any) error {
	if bad := httpkit.DecodeJSON(data, into); bad != nil {
		return &Invalid{memberAt(bad.Pointer), bad.Detail}
	}
	return nil
}

// memberAt writes /webhooks/0/url as webhooks[0].url.
func memberAt(pointer jsontext.Pointer) string {
	var member strings.Builder
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			member.WriteString("[" + token + "]")
		} else {
			member.WriteString("." + token)
		}
	}
	return cmp.Or(prose.Clip(strings.TrimPrefix(member.String(), "."), 200), "the body")
}

// Dollars reads an amount of a budget. An absent one sets no bound of its own.
func Dollars(member string, amount *float64) (task.Money, error) {
	switch {
	case amount == nil:
		return task.Unlimited, nil
	case *amount < 0:
		return 0, &Invalid{member, "must be 0 or more"}
	}
	return task.USD(*amount), nil
}
