global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files: [rules.yml]

scrape_configs:
  - job_name: pacegate
    authorization:
      credentials_file: /run/secrets/metrics_token
    # Every server answers for the whole lab, so list one address: sums would count a second twice.
    static_configs:
      - targets: ["server:8000"]
