package mcpserver

import (
	"cmp"
	"context"

	"github.com/lenscol/lenscol/internal/alerts"
	"github.com/lenscol/lenscol/internal/query"
)

type listAlertsInput struct{ View }

type alertHistoryInput struct {
	Alert string `json:"alert,omitempty" jsonschema:"the name of one alert; all if absent"`
	Limit int    `json:"limit,omitempty" jsonschema:"how many episodes; 10 if absent"`
	View
}

type backtestInput struct {
	Metric     string   `json:"metric,omitempty" jsonschema:"such as failedTurns, failureRate, costUsd, latencyMs.p95 or score.NAME"`
	Filter     string   `json:"filter,omitempty" jsonschema:"filters as in a URL, such as agentId=support&environment=production"`
	GroupBy    string   `json:"groupBy,omitempty" jsonschema:"a grouping of get_stats, each of whose groups fires by itself"`
	Window     string   `json:"window,omitempty" jsonschema:"from 1m to 31d, or today; 5m if absent"`
	TZ         string   `json:"tz,omitempty" jsonschema:"the zone in which days begin, such as Europe/Oslo; UTC if absent"`
	Above      *float64 `json:"above,omitempty" jsonschema:"give one of above, below, unusual, noData and newProblem"`
	Below      *float64 `json:"below,omitempty"`
	Unusual    bool     `json:"unusual,omitempty" jsonschema:"far from its level at this time of day"`
	NoData     bool     `json:"noData,omitempty"`
	NewProblem bool     `json:"newProblem,omitempty" jsonschema:"an error that was absent for 30 days recurs"`
	MinTurns   int64    `json:"minTurns,omitempty" jsonschema:"a window with fewer turns does not fire"`
	Limit      int      `json:"limit,omitempty" jsonschema:"how many episodes; 10 if absent"`
	View
}

func latest(episodes []alerts.Episode, limit int) []alerts.Episode {
	return episodes[:min(len(episodes), pageSize(limit))]
}

func addAlertTools(t tools, k *alerts.Keeper) {
	add(t, "list_alerts", "List the alerts with what each has firing, and the destinations with their errors. "+
		"The query of an episode's turns holds the arguments for search_turns and explain_turns.",
		about(func(ctx context.Context, instance string, _ listAlertsInput) (any, error) {
			list, unlisted := k.In(instance).List(ctx)
			destinations, err := k.In(instance).Destinations(ctx)
			return map[string]any{"alerts": list, "destinations": destinations}, cmp.Or(unlisted, err)
		}))
	add(t, "get_alert_history", "List when alerts fired and cleared, the newest first.",
		about(func(ctx context.Context, instance string, in alertHistoryInput) (any, error) {
			episodes, err := k.In(instance).History(ctx, in.Alert)
			return map[string]any{"items": latest(episodes, in.Limit)}, err
		}))
	add(t, "backtest_alert", "Say when a rule would have fired over the last two weeks. It saves nothing.",
		about(func(ctx context.Context, instance string, in backtestInput) (any, error) {
			test, err := k.In(instance).Backtest(ctx, alerts.Rule{
				Metric: in.Metric, Filter: in.Filter, GroupBy: query.Grouping(in.GroupBy), Window: in.Window, TZ: in.TZ,
				Above: in.Above, Below: in.Below, Unusual: in.Unusual, NoData: in.NoData, NewProblem: in.NewProblem, MinTurns: in.MinTurns,
			})
			test.Items = latest(test.Items, in.Limit)
			return test, err
		}))
}
