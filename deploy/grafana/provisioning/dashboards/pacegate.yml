apiVersion: 1
providers:
  - name: Pacegate
    folder: Pacegate
    type: file
    options:
      path: /etc/grafana/dashboards
