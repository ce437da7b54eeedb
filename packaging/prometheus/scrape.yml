# SPDX-License-Identifier: Apache-2.0
# A whole prometheus.yml for one node. Copy the job into your own, with your nodes as its targets;
# metrics.listen must then name an address that Prometheus can reach.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: vfplug
    scrape_interval: 15s
    # `namespace` and `pod` name the workload, whatever service discovery says of the target.
    honor_labels: true
    # With metrics.tls:
    # scheme: https
    # tls_config: {ca_file: /etc/prometheus/vfplug-ca.crt}
    # authorization: {credentials_file: /etc/prometheus/vfplug-token}
    static_configs:
      - targets: ["127.0.0.1:9809"]
