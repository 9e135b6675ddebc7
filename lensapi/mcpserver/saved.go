package mcpserver

import (
	"context"

	"github.com/lenscol/lenscol/internal/saved"
)

type listSavedInput struct{ View }

type savedInput struct {
	Name  string `json:"name"`
	Range string `json:"range,omitempty" jsonschema:"replaces the saved times, as 24h, 7d, today or all"`
	TZ    string `json:"tz,omitempty" jsonschema:"the zone in which days begin, such as Europe/Oslo; UTC if absent"`
	View
}

func addSavedTools(t tools, k *saved.Keeper) {
	add(t, "list_saved", "List the charts that the team has saved as views, and its dashboards of them.",
		about(func(ctx context.Context, instance string, _ listSavedInput) (any, error) {
			return k.List(ctx, instance)
		}))
	add(t, "get_view", "Read the present numbers of a saved view.", about(func(ctx context.Context, instance string, in savedInput) (any, error) {
		return k.DrawView(ctx, instance, in.Name, saved.Viewing{Range: in.Range, Zone: in.TZ})
	}))
	add(t, "get_dashboard", "Read the present numbers of every view on a dashboard.", about(func(ctx context.Context, instance string, in savedInput) (any, error) {
		return k.DrawDashboard(ctx, instance, in.Name, saved.Viewing{Range: in.Range, Zone: in.TZ})
	}))
}
