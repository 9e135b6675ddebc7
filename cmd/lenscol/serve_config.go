package main

import (
	"cmp"
	"maps"
	"net"
	"os"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

type section = map[string]any

// collectorConfig returns the YAML that the flags stand for.
func (o *serveOptions) collectorConfig() string {
	server := func(endpoint string, more section) section {
		s := section{"endpoint": endpoint, "tls": set(section{"cert_file": o.tlsCert, "key_file": o.tlsKey})}
		maps.Copy(s, more)
		return set(s)
	}
	pipeline := func(receivers ...string) section {
		return section{"receivers": receivers, "exporters": []string{"lens"}}
	}
	config := section{
		"extensions": section{
			"lensstore": set(section{
				"directory":   o.data,
				"mongodb":     o.mongodb,
				"public_url":  cmp.Or(o.publicURL, o.url(o.api)),
				"allow_hosts": o.allowHosts,
				"oidc": set(section{
					"issuer": o.oidc.Issuer, "client_id": o.oidc.ClientID, "client_secret": os.Getenv(oidcSecretEnv),
					"allowed_domains": o.oidc.AllowedDomains, "allowed_groups": o.oidc.AllowedGroups, "role": o.oidc.Role,
				}),
				"retention": set(section{"turns": o.retention, "content": o.contentRetention, "max_size": o.maxSize}),
				"masking": set(section{
					"rules": o.masking.Rules, "patterns": o.masking.Patterns,
					"attributes": o.masking.Attributes, "no_content": o.masking.NoContent, "keep_attributes": o.masking.KeepAttributes,
				}),
			}),
			"lensapi": server(o.api, section{"otlp_endpoint": o.url(o.otlpHTTP)}),
		},
		"receivers": section{
			"lens":   section{"direct": true, "protocols": section{"grpc": server(o.otlpGRPC, nil), "http": server(o.otlpHTTP, nil)}},
			"router": server(o.routerHTTP, section{"private_pipeline": true, "file": o.routerFile}),
		},
		"exporters": section{"lens": section{}},
		"service": section{
			"extensions": []string{"lensstore", "lensapi"},
			"pipelines":  section{"traces": pipeline("lens", "router"), "logs": pipeline("lens")},
			"telemetry": section{
				"logs":    section{"level": o.logLevel, "disable_stacktrace": true, "disable_caller": true},
				"metrics": o.metricsConfig(),
			},
		},
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = encoder.Encode(config) // maps, lists and scalars always encode
	// The collector would read a $ in a path, a password or a pattern as a variable.
	return strings.ReplaceAll(text.String(), "$", "$$")
}

func (o *serveOptions) metricsConfig() section {
	if o.metrics == "" {
		return section{"level": "none"}
	}
	host, port, _ := net.SplitHostPort(o.metrics)
	number, _ := strconv.Atoi(port) // check has read both
	prometheus := section{"host": host, "port": number, "without_scope_info": true, "without_type_suffix": true, "without_units": true}
	return section{"readers": []section{{"pull": section{"exporter": section{"prometheus": prometheus}}}}}
}

// set leaves out the settings that have no value, and is nil if none has one.
func set(s section) section {
	maps.DeleteFunc(s, func(_ string, value any) bool { return reflect.ValueOf(value).IsZero() })
	if len(s) == 0 {
		return nil
	}
	return s
}
