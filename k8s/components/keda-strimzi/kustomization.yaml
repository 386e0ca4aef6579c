# Lets KEDA log in as the Strimzi component's user. List it after those two.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - authentication.yaml

patches:
  - target: {kind: ScaledObject, name: driftline-worker}
    patch: |
      - {op: add, path: /spec/triggers/0/metadata/tls, value: enable}
      - {op: add, path: /spec/triggers/0/authenticationRef, value: {name: driftline}}
