apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - scaler.yaml

patches:
  # Or each apply would undo the scaling.
  - target: {kind: Deployment, name: driftline-worker}
    patch: |
      - {op: remove, path: /spec/replicas}
