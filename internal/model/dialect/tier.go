package dialect

import (
	"cmp"
	"net"
	"strings"
)

const tierFast = "fast"

// readTerms prefers what a reply says to what its request asked for.
func (f *Facts) readTerms(v *view, u *usage) {
	settings := v.value(fieldSettings).Str()
	requested := v.plain(fieldRequestedModel)
	if requested == "" && v.has(fieldModel) {
		requested = memberText(settings, `"model"`)
	}
	if requested != "" && requested != u.model {
		f.Terms.RequestedModel = FitID(requested)
	}
	tier := u.tier
	if tier == "" {
		tier = cmp.Or(v.plain(fieldRequestedTier), memberText(settings, `"service_tier"`))
	}
	f.Terms.Tier, f.Terms.Host = tierOf(tier), hostOf(u.host)
	if u.region != "" && u.region != "not_available" { // Anthropic's word for a model that has no choice
		f.Terms.Region = FitID(strings.ToLower(u.region))
	}
}

func tierOf(name string) string {
	if name == "" {
		return ""
	}
	name = strings.ToLower(name[strings.LastIndexByte(name, '.')+1:]) // Python prints TrafficType.ON_DEMAND
	switch name = strings.TrimPrefix(name, "on_demand_"); name {
	case "auto", "default", "standard", "standard_only", "on_demand", "not_given", "traffic_type_unspecified":
		return ""
	}
	return FitID(name)
}

// hostOf takes a host, a host and a port, or a URL.
func hostOf(address string) string {
	if address == "" {
		return ""
	}
	if _, rest, isURL := strings.Cut(address, "://"); isURL {
		address, _, _ = strings.Cut(rest, "/")
		address = address[strings.LastIndexByte(address, '@')+1:]
	}
	if strings.Contains(address, ":") {
		if host, _, err := net.SplitHostPort(address); err == nil {
			address = host
		}
	}
	return FitID(strings.ToLower(address))
}
