"""LangChain through MLflow."""
import shop

versions = shop.needs("langchain", "mlflow-skinny")
# docs
import os

os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] + "/v1/traces"
os.environ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"] = "http/protobuf"
import mlflow

mlflow.langchain.autolog()
# end
import on_langchain

on_langchain.converse(versions)
