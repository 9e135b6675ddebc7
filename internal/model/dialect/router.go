package dialect

import "github.com/lenscol/lenscol/internal/ingest/otlp"

// GatewayKeyAttribute holds the id of the key that made a call through the router's gateway.
const GatewayKeyAttribute = "router.key"

// GatewayKey returns that id, or "".
func (c *Content) GatewayKey() string { return c.Record.Attrs.Get(GatewayKeyAttribute).Str() }

// PrivateKey is true on the spans of a task or a call that the router was told to keep from external backends. An
// experiment puts it on the turn of a private item, and on the resource of the agent that it runs for one.
const PrivateKey = "router.private"

// IsPrivate reports such a span, or that of a private task which an earlier lenscol recorded.
func IsPrivate(r *otlp.Record) bool {
	return r.Attrs.Get(PrivateKey).Text() == "true" || r.Origin.Resource.Get(PrivateKey).Text() == "true" || r.Attrs.Get("router.mode").Str() == "private"
}
