# Stock components in front of the store: lenscol --config deploy/collector.yaml
# The stock receiver checks no key, so keep it on loopback or give it an authenticator.
extensions:
  lensstore:
    directory: ${env:LENS_DATA:-data}
  lensapi:
    endpoint: 127.0.0.1:4319

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 127.0.0.1:4317
        max_recv_msg_size_mib: 64
      http:
        endpoint: 127.0.0.1:4318
        max_request_body_size: 67108864

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 1024
  filter:
    traces:
      span:
        - name == "GET /health"

exporters:
  lens:
    instance: default

service:
  extensions: [lensstore, lensapi]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, filter]
      exporters: [lens]
    logs:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [lens]
  telemetry:
    metrics:
      level: none
