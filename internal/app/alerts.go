package app

import (
	"context"
	"errors"

	"github.com/lenscol/lenscol/internal/alerts"
	"github.com/lenscol/lenscol/router/netguard"
)

func (a *App) startAlerts(config Config) error {
	guard, err := netguard.New(config.AllowHosts, netguard.Network{})
	if err != nil {
		return err
	}
	a.Alerts = &alerts.Keeper{
		Records: a.Records, Queries: a.Queries, Keyring: a.Keyring, Guard: guard, Budgets: a.budgetShares,
		PublicURL: a.PublicURL, Now: config.Now,
	}
	a.Alerts.Start(a.runner)
	return nil
}

// budgetShares returns how much is spent of the instance's budgets and of its keys'.
func (a *App) budgetShares(ctx context.Context, instance string) (map[string]float64, error) {
	router := a.Router.Load()
	if router == nil {
		return nil, errors.New("the process that checks alerts runs no router, so it knows no budgets")
	}
	spending, err := router.Spending(ctx, instance)
	shares := map[string]float64{}
	add := func(name string, spent float64, limit *float64) {
		if limit != nil && *limit > 0 {
			shares[name] = spent / *limit
		}
	}
	add("the instance's day", spending.Spent, new(router.Budget.PerDay.USD()))
	add("the instance's month", spending.MonthSpent, spending.MonthBudget)
	for _, key := range spending.Keys {
		if key.Budget != nil {
			add("the day of "+key.Name+" ("+key.ID+")", key.Spent, key.Budget.PerDayUSD)
			add("the month of "+key.Name+" ("+key.ID+")", key.MonthSpent, key.Budget.PerMonthUSD)
		}
	}
	return shares, err
}
