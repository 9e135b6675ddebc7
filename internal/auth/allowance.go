package auth

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lenscol/lenscol/internal/base/limits"
)

// Allowance is what a key of the scope gateway may call, and how much. The zero value sets no limit of its own.
type Allowance struct {
	Budget *Budget `json:"budget,omitzero"`
	// Models lists the backends that it may reach, by id or by model. None means all.
	Models      []string `json:"models,omitzero"`
	PrivateOnly bool     `json:"privateOnly,omitzero"`
	// Replay lets it be answered from any recorded session, and so read them. Otherwise it has only its own calls.
	Replay bool `json:"replay,omitzero"`
}

// Budget is the limits of a key as a whole, and for each end user or value of a label.
type Budget struct {
	Limits
	// Each is by the label's name, or by EachUser.
	Each map[string]Limits `json:"each,omitempty"`
}

// EachUser is the name under which Budget.Each has the limits of every end user.
const EachUser = "user"

// Limits bounds spending by the UTC day and month, and the rate of calls. One that is absent is no limit.
type Limits struct {
	PerDayUSD         *float64 `json:"perDayUsd,omitzero"`
	PerMonthUSD       *float64 `json:"perMonthUsd,omitzero"`
	RequestsPerMinute *int64   `json:"requestsPerMinute,omitzero"`
	TokensPerMinute   *int64   `json:"tokensPerMinute,omitzero"`
}

// Describe says in a line what the allowance limits. It is empty if that is nothing.
func (a Allowance) Describe() string {
	var terms []string
	if a.Budget != nil {
		terms = a.Budget.terms("")
		for _, name := range slices.Sorted(maps.Keys(a.Budget.Each)) {
			terms = append(terms, a.Budget.Each[name].terms(" for each "+name)...)
		}
	}
	if len(a.Models) > 0 {
		terms = append(terms, "only "+strings.Join(a.Models, " or "))
	}
	if a.PrivateOnly {
		terms = append(terms, "only private backends")
	}
	if a.Replay {
		terms = append(terms, "replays any session")
	}
	return strings.Join(terms, ", ")
}

func (l Limits) terms(whose string) (terms []string) {
	for i, dollars := range []*float64{l.PerDayUSD, l.PerMonthUSD} {
		if dollars != nil {
			terms = append(terms, "$"+strconv.FormatFloat(*dollars, 'f', -1, 64)+[]string{" a day", " a month"}[i]+whose)
		}
	}
	for i, count := range []*int64{l.RequestsPerMinute, l.TokensPerMinute} {
		if count != nil {
			terms = append(terms, strconv.FormatInt(*count, 10)+[]string{" requests", " tokens"}[i]+" a minute"+whose)
		}
	}
	return terms
}

func (l Limits) check(member string) error {
	switch {
	case !(*cmp.Or(l.PerDayUSD, new(0.0)) >= 0 && *cmp.Or(l.PerMonthUSD, new(0.0)) >= 0):
		return fmt.Errorf("%s is %w: perDayUsd and perMonthUsd must be 0 or more", member, ErrInvalid)
	case min(*cmp.Or(l.RequestsPerMinute, new(int64(1))), *cmp.Or(l.TokensPerMinute, new(int64(1)))) < 1:
		return fmt.Errorf("%s is %w: requestsPerMinute and tokensPerMinute must be 1 or more", member, ErrInvalid)
	}
	return nil
}

func (a *Allowance) check(scope Scope) error {
	if scope != Gateway && (a.Budget != nil || len(a.Models) > 0 || a.PrivateOnly || a.Replay) {
		return fmt.Errorf("the scope %s is %w with a budget, models, privateOnly or replay: those bind only the scope gateway", scope, ErrInvalid)
	}
	if a.Models != nil && len(a.Models) == 0 {
		return fmt.Errorf("models is %w: list at least one, or leave it out to allow all", ErrInvalid)
	}
	if a.Budget == nil {
		return nil
	}
	if len(a.Budget.Each) > limits.CallLabels {
		return fmt.Errorf("budget.each is %w: it has more than %d labels", ErrInvalid, limits.CallLabels)
	}
	for name, each := range a.Budget.Each {
		if name == "" || name != strings.ToLower(strings.TrimSpace(name)) {
			return fmt.Errorf("budget.each is %w: %q must be user, or a label's name in lower case", ErrInvalid, name)
		}
		if err := each.check("budget.each." + name); err != nil {
			return err
		}
	}
	return a.Budget.check("budget")
}
