# Push the image to your registry, set it and the settings below, then: kubectl apply -k k8s
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - worker.yaml

images:
  - name: driftline
    newName: registry.example.com/driftline
    newTag: 0.1.0

# Any option can be set here as DRIFTLINE_<OPTION>. A change restarts the workers.
configMapGenerator:
  - name: driftline
    literals:
      - DRIFTLINE_BROKER=kafka:9092
      - DRIFTLINE_INPUT=telemetry
      - DRIFTLINE_NAME=driftline
