package dialect

// GatewayKeyAttribute holds the id of the key that made a call through the router's gateway.
const GatewayKeyAttribute = "router.key"

// GatewayKey returns that id, or "".
func (c *Content) GatewayKey() string { return c.Record.Attrs.Get(GatewayKeyAttribute).Str() }
