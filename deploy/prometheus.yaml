# Scrapes lenscol's figures of the last five minutes. grafana.json charts them.
scrape_configs:
  - job_name: lenscol
    scrape_interval: 30s
    metrics_path: /api/v1/instances/default/metrics
    authorization:
      credentials_file: /etc/prometheus/lenscol.key # a key of the scope read
    static_configs:
      - targets: ["localhost:4319"]
