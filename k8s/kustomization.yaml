# Set the image and the settings below, then: kubectl apply -k k8s. See docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - worker.yaml
  - rebuild.yaml
  - web.yaml
  - notify.yaml

# Each needs its operator.
components:
  # - components/strimzi
  # - components/keda
  # - components/keda-strimzi
  # - components/podmonitor

images:
  - name: driftline
    newName: registry.example.com/driftline
    newTag: 0.1.0

# Any option can be set here as DRIFTLINE_<OPTION>. A change restarts the pods.
configMapGenerator:
  - name: driftline
    literals:
      - DRIFTLINE_BROKER=kafka.kafka.svc:9092
      - DRIFTLINE_INPUT=telemetry
      - DRIFTLINE_NAME=driftline
      - DRIFTLINE_ALERTMANAGER=http://alertmanager-operated.monitoring.svc:9093
      - DRIFTLINE_WEB_URL=http://localhost:8470
      - DRIFTLINE_JSON_LOGS=true
