# prometheus --config.file=examples/monitoring/prometheus.yml
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  # The rules find Tocsin's targets by this name.
  - job_name: tocsin
    static_configs:
      - targets: ["127.0.0.1:9464"]
