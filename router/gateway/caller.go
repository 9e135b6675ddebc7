package gateway

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/modelcall"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/tracing"
)

// DefaultAgent is the agent of the calls that name none, and whose key has no name.
const DefaultAgent = "gateway"

// callerOf reads who calls from the key and the headers. user is the one that the request's body names.
func callerOf(header http.Header, holder auth.Principal, user string) (c modelcall.Caller, err error) {
	text := func(name string) string { return decoded(header.Get(name)) }
	allowed := cmp.Or(holder.Allowance, &auth.Allowance{})
	c = modelcall.Caller{
		Origin: tracing.Origin{
			Instance: holder.Instance, Key: holder.KeyID, Turn: tracing.TurnFor(header), Private: allowed.PrivateOnly,
			Agent: cmp.Or(text("Lens-Agent"), holder.KeyName, DefaultAgent), Session: text("Lens-Session"), User: cmp.Or(text("Lens-User"), user),
		},
		Models: allowed.Models, Replay: text("Lens-Replay"), ReplayOwn: holder.Scope == auth.Gateway && !allowed.Replay, Header: header,
	}
	if value := text("Lens-Private"); value != "" {
		private, err := strconv.ParseBool(strings.ToLower(value))
		if err != nil {
			return c, &llm.Invalid{Member: "Lens-Private", Problem: "must be true or false"}
		}
		c.Private = c.Private || private
	}
	if c.Labels, err = labelsOf(header.Values("Lens-Labels")); err != nil {
		return c, err
	}
	c.Accounts = accountsOf(&c.Origin, allowed.Budget)
	return c, nil
}

// decoded reads a header's value, which may be percent-encoded because most clients send only ASCII.
func decoded(value string) string {
	if plain, err := url.PathUnescape(value); err == nil {
		value = plain
	}
	return strings.ToValidUTF8(strings.TrimSpace(value), "\ufffd")
}

var (
	labelName = regexp.MustCompile(`^[a-z][a-z0-9_.-]{0,63}$`)
	// reserved matches the attributes that say what a call was, and what it cost.
	reserved = regexp.MustCompile(`^(gen_ai|llm|ai|router|lenscol|iris|langfuse|langsmith|openinference|traceloop|mlflow|session|user|enduser|error)(\.|$)`)
)

// labelsOf reads name=value, name=value.
func labelsOf(headers []string) (labels map[string]string, err error) {
	refuse := func(format string, args ...any) error {
		return &llm.Invalid{Member: "Lens-Labels", Problem: fmt.Sprintf(format, args...)}
	}
	for pair := range strings.SplitSeq(strings.Join(headers, ","), ",") {
		name, value, ok := strings.Cut(pair, "=")
		switch name, value = strings.ToLower(strings.TrimSpace(name)), decoded(value); {
		case name == "" && !ok:
			continue
		case !ok || !labelName.MatchString(name):
			return nil, refuse("%.80q is not name=value, with a name of letters, digits and _.-", pair)
		case reserved.MatchString(name):
			return nil, refuse("the name %s is the router's own", name)
		case len(value) > limits.IDLength:
			return nil, refuse("the value of %s is longer than %d bytes", name, limits.IDLength)
		case len(labels) == limits.CallLabels:
			return nil, refuse("there are more than %d", limits.CallLabels)
		case labels == nil:
			labels = map[string]string{}
		}
		labels[name] = value
	}
	return labels, nil
}

// KeyAccount returns the account of a key, whose limits may be nil.
func KeyAccount(keyID string, limits *auth.Budget) budget.Account {
	return limited(budget.NewAccount(keyID, "the key"), cmp.Or(limits, &auth.Budget{}).Limits)
}

// accountsOf returns the key's account, and that of the user and of each label that the key limits. The calls
// that name none share one, so leaving it out is no way around the limit.
func accountsOf(call *tracing.Origin, limits *auth.Budget) []budget.Account {
	accounts := []budget.Account{KeyAccount(call.Key, limits)}
	if limits == nil {
		return accounts
	}
	for name, each := range limits.Each {
		value := call.Labels[name]
		if name == auth.EachUser {
			value = call.User
		}
		// Filters take a name in any letter case for the same, so budgets do too.
		hash := sha256.Sum256([]byte(name + "=" + strings.ToLower(value)))
		accounts = append(accounts, limited(budget.NewAccount(call.Key+"/"+hex.EncodeToString(hash[:12]), "this "+name), each))
	}
	return accounts
}

func limited(account budget.Account, l auth.Limits) budget.Account {
	if l.PerDayUSD != nil {
		account.PerDay = task.USD(*l.PerDayUSD)
	}
	if l.PerMonthUSD != nil {
		account.PerMonth = task.USD(*l.PerMonthUSD)
	}
	if l.RequestsPerMinute != nil {
		account.RequestsPerMinute = *l.RequestsPerMinute
	}
	if l.TokensPerMinute != nil {
		account.TokensPerMinute = *l.TokensPerMinute
	}
	return account
}
