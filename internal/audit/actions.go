package audit

import "strings"

const exported = " exported"

// SignedIn is the action of a sign-in.
const SignedIn = "signed in"

// routes has the routes of the API, less an instance's prefix, and of the UI, by the action that they are.
var routes = map[string][]string{
	// These only ask, or are data that names its own author.
	"": {
		"POST /turns/{turnId}/feedback", "POST /sessions/{sessionId}/feedback", "POST /import", "POST /retention/review", "POST /alert-backtest",
		"POST /experiments/{name}/answers", "POST /turns/{turn}/feedback", "POST /review", "POST /router", "POST /router/{task}/cancel",
		"POST /playground",
	},
	"turns" + exported:     {"GET /export", "GET /turns/{turnId}/otlp", "GET /turns/{turn}/otlp"},
	"backup" + exported:    {"GET /api/v1/backup"},
	"audit log" + exported: {"GET /audit/export", "GET /settings/audit/export"},
	"erasure":              {"DELETE /sessions/{sessionId}", "DELETE /users/{userId}", "POST /settings/erase"},
	"retention set":        {"PUT /retention", "POST /settings/storage"},
	"instance made":        {"POST /api/v1/instances"},
	"key made":             {"POST /keys", "POST /settings/keys"},
	"key's limits set":     {"PUT /keys/{keyId}/allowance"},
	"key revoked":          {"DELETE /keys/{keyId}", "POST /settings/keys/revoke"},
	"person invited":       {"POST /invitations", "POST /settings/people"},
	"role set":             {"PUT /people/{email}", "POST /settings/people/role"},
	"person removed":       {"DELETE /people/{email}", "POST /settings/people/remove"},
	"price set":            {"PUT /api/v1/prices/models/{model}", "POST /settings/prices"},
	"price removed":        {"DELETE /api/v1/prices/models/{model}", "POST /settings/prices/remove"},
	"alert saved":          {"POST /alerts", "PUT /alerts/{alertName}", "POST /alerts/rule"},
	"alert deleted":        {"DELETE /alerts/{alertName}", "POST /alerts/delete"},
	"silence changed":      {"PUT /alerts/{alertName}/silence", "DELETE /alerts/{alertName}/silence", "POST /alerts/silence"},
	"destination added":    {"POST /destinations", "POST /alerts/destinations"},
	"destination tested":   {"POST /destinations/{destinationName}/test", "POST /alerts/destinations/test"},
	"destination removed":  {"DELETE /destinations/{destinationName}", "POST /alerts/destinations/remove"},
	"view saved":           {"PUT /views/{name}", "POST /view"},
	"view deleted":         {"DELETE /views/{name}", "POST /view/delete"},
	"dashboard saved":      {"PUT /dashboards/{name}", "POST /dashboards", "POST /dashboard/arrange"},
	"dashboard deleted":    {"DELETE /dashboards/{name}", "POST /dashboard/delete"},
	"prompt saved":         {"POST /prompts", "POST /prompts/{name}/turns", "POST /prompts/seen", "POST /playground/prompt"},
	"prompt deleted":       {"DELETE /prompts/{name}", "POST /prompt/delete"},
	"prompt kept":          {"POST /prompts/{name}/keep", "POST /prompt/keep"},
	"prompt's tags set":    {"PUT /prompts/{name}/tags", "POST /prompt/tags"},
	"label moved":          {"PUT /prompts/{name}/labels/{label}", "POST /prompt/label"},
	"label removed":        {"DELETE /prompts/{name}/labels/{label}", "POST /prompt/unlabel"},
	"label rolled back":    {"POST /prompts/{name}/labels/{label}/rollback", "POST /prompt/rollback"},
	"evaluator saved":      {"PUT /evaluators/{name}", "POST /evaluators"},
	"evaluator deleted":    {"DELETE /evaluators/{name}", "POST /evaluator/delete"},
	"backfill begun":       {"POST /evaluators/{name}/backfill", "POST /evaluator/backfill"},
	"data set changed": {
		"POST /datasets/{name}", "POST /datasets/{name}/import", "POST /datasets/{name}/turns",
		"POST /datasets/import", "POST /datasets/keep", "POST /dataset/item", "POST /dataset/remove", "POST /playground/item",
	},
	"data set deleted":   {"DELETE /datasets/{name}", "POST /dataset/delete"},
	"experiment begun":   {"POST /experiments", "POST /experiment/resume"},
	"experiment stopped": {"POST /experiments/{name}/stop", "POST /experiment/stop"},
	"experiment deleted": {"DELETE /experiments/{name}", "POST /experiment/delete"},
	"demo loaded":        {"POST /demo", "POST /demo/evals"},
	"price list set":     {"PUT /api/v1/prices/catalogue", "DELETE /api/v1/prices/catalogue"},
	"store compacted":    {"POST /api/v1/compact"},
	"store reindexed":    {"POST /api/v1/reindex"},
}

var actions = func() map[string]string {
	byRoute := map[string]string{}
	for action, all := range routes {
		for _, route := range all {
			byRoute[route] = action
		}
	}
	return byRoute
}()

// ActionOf names what a route does, or returns "" if that is not recorded. A change that has no name here goes by
// its route, so that a new one is never missed.
func ActionOf(route string) string {
	if action, listed := actions[route]; listed || strings.HasPrefix(route, "GET ") {
		return action
	}
	return route
}

// Details are the parameters whose values are recorded. None can be the id of a user, a session or a turn.
var Details = []string{"name", "alertName", "destinationName", "keyId", "email", "role", "scope", "model"}
