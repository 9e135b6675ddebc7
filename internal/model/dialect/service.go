package dialect

import "github.com/lenscol/lenscol/internal/ingest/otlp"

// ServiceOf names the service that a resource describes. The name is a view of the attributes.
func ServiceOf(resource otlp.Attrs) string { return resource.Get("service.name").Text() }
