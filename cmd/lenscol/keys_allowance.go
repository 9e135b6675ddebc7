package main

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/auth"
)

// addAllowanceFlags adds the limits of a key of the scope gateway.
func addAllowanceFlags(cmd *cobra.Command, a *auth.Allowance) {
	flags := cmd.Flags()
	limit := func(name, usage string, set func(*auth.Limits, string) error) {
		flags.Func(name, usage+"; `[user=|LABEL=]N` sets it for each end user or value of a label", func(value string) error {
			if a.Budget == nil {
				a.Budget = &auth.Budget{Each: map[string]auth.Limits{}}
			}
			label, figure, isEach := strings.Cut(strings.ToLower(value), "=")
			if !isEach {
				return set(&a.Budget.Limits, value)
			}
			each := a.Budget.Each[label]
			err := set(&each, figure)
			a.Budget.Each[label] = each
			return err
		})
	}
	limit("per-day-usd", "the most that it may spend in a UTC day", func(l *auth.Limits, value string) error { return setDollars(&l.PerDayUSD, value) })
	limit("per-month-usd", "the most that it may spend in a UTC month", func(l *auth.Limits, value string) error { return setDollars(&l.PerMonthUSD, value) })
	limit("requests-per-minute", "the rate of its calls", func(l *auth.Limits, value string) error { return setCount(&l.RequestsPerMinute, value) })
	limit("tokens-per-minute", "the rate of its tokens", func(l *auth.Limits, value string) error { return setCount(&l.TokensPerMinute, value) })
	flags.StringSliceVar(&a.Models, "models", nil, "the backends that it may reach, by id or model (default all)")
	flags.BoolVar(&a.PrivateOnly, "private-only", false, "keep its calls from external backends")
	flags.BoolVar(&a.Replay, "replay", false, "let it replay, and so read, any recorded session")
}

func setDollars(limit **float64, text string) error {
	dollars, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(text), "$"), 64)
	if *limit = &dollars; err != nil || !(dollars >= 0) || math.IsInf(dollars, 0) {
		return errors.New("give a number of dollars, such as 2.50")
	}
	return nil
}

func setCount(limit **int64, text string) error {
	count, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if *limit = &count; err != nil || count < 1 {
		return errors.New("give a whole number of 1 or more")
	}
	return nil
}
