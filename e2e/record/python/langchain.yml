# conda-forge's langsmith cannot share an environment with a recent openai-agents.
channels: [conda-forge]
dependencies:
  - python=3.12
  - opentelemetry-sdk
  - opentelemetry-exporter-otlp-proto-http
  - opentelemetry-instrumentation
  - openinference-instrumentation
  - openai
  - anthropic=0.86
  - langchain>=1
  - langchain-openai
  - langgraph
  - langsmith
  - mlflow-skinny
  - pandas
  - backoff
