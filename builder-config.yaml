# The components of `lenscol --config`, for the OpenTelemetry collector builder. From the checkout's root:
#
#   go run go.opentelemetry.io/collector/cmd/builder@v0.165.0 --config builder-config.yaml
dist:
  name: lenscol-collector
  description: An OpenTelemetry collector with lenscol's components
  output_path: build # the builder makes no parent folder

extensions:
  - gomod: github.com/lenscol/lenscol v0.0.0
    import: github.com/lenscol/lenscol/extension/lensstore
  - gomod: github.com/lenscol/lenscol v0.0.0
    import: github.com/lenscol/lenscol/lensapi

receivers:
  - gomod: github.com/lenscol/lenscol v0.0.0
    import: github.com/lenscol/lenscol/receiver/lensreceiver
  - gomod: github.com/lenscol/lenscol v0.0.0
    import: github.com/lenscol/lenscol/router
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.165.0

processors:
  - gomod: go.opentelemetry.io/collector/processor/memorylimiterprocessor v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/processor/filterprocessor v0.165.0

exporters:
  - gomod: github.com/lenscol/lenscol v0.0.0
    import: github.com/lenscol/lenscol/exporter/lensexporter
  - gomod: go.opentelemetry.io/collector/exporter/otlpexporter v0.165.0
  - gomod: go.opentelemetry.io/collector/exporter/otlphttpexporter v0.165.0
  - gomod: go.opentelemetry.io/collector/exporter/debugexporter v0.165.0

providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/envprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/yamlprovider v1.71.0

replaces:
  # The checkout, as seen from output_path.
  - github.com/lenscol/lenscol => ..
