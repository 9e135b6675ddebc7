channels: [conda-forge]
dependencies:
  - python=3.12
  - opentelemetry-sdk
  - opentelemetry-exporter-otlp-proto-http
  - opentelemetry-instrumentation
  - openinference-instrumentation
  - openai
  - anthropic=0.86
  - litellm
  - llama-index-core
  - greenlet
  - openai-agents
  - openinference-instrumentation-openai-agents
