# The smallest OpenTelemetry Collector that takes profiles and writes them to a file.
dist:
  name: collector
  output_path: .
receivers:
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.165.0
exporters:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/fileexporter v0.165.0
providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider v1.71.0
  # The Collector does not start without this one.
  - gomod: go.opentelemetry.io/collector/confmap/provider/envprovider v1.71.0
