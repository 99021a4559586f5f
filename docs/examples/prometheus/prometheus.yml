# prometheus --config.file=prometheus.yml --web.listen-address=127.0.0.1:9090
global:
  scrape_interval: 5s
  evaluation_interval: 5s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: herdlab
    static_configs:
      - targets: ["127.0.0.1:8081"]
    # With HERDLAB_ADMIN_TOKEN set:
    # authorization: {credentials_file: token}
