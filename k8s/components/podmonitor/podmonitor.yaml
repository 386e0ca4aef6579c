apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: driftline-worker
spec:
  # Gives job="driftline", which monitoring/alerts.yaml expects.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: driftline
      app.kubernetes.io/component: worker
  podMetricsEndpoints:
    - {port: health, path: /metrics, interval: 30s}
