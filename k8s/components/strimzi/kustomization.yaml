# Topics and a user on the Strimzi cluster `my-cluster`, which is in the same namespace, `kafka`.
# It needs simple authorization, and a listener on port 9093 with TLS and `authentication: {type: tls}`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - topics.yaml
  - user.yaml

configMapGenerator:
  - name: driftline
    behavior: merge
    literals:
      - DRIFTLINE_BROKER=my-cluster-kafka-bootstrap.kafka.svc:9093
      - DRIFTLINE_TLS_CA=/etc/driftline/tls/ca.crt
      - DRIFTLINE_TLS_CERT=/etc/driftline/tls/user.crt
      - DRIFTLINE_TLS_KEY=/etc/driftline/tls/user.key

patches:
  - target: {group: kafka.strimzi.io}
    patch: |
      - {op: add, path: /metadata/labels, value: {strimzi.io/cluster: my-cluster}}
  - target: {kind: Deployment, name: driftline-.*}
    patch: |
      - op: replace
        path: /spec/template/spec/volumes/1/projected/sources
        value:
          - secret: {name: my-cluster-cluster-ca-cert, items: [{key: ca.crt, path: ca.crt}]}
          - secret: {name: driftline, items: [{key: user.crt, path: user.crt}, {key: user.key, path: user.key}]}

replacements:
  - source: {kind: Deployment, name: driftline-worker, fieldPath: "spec.template.spec.volumes.[name=tls]"}
    targets:
      - select: {kind: CronJob, name: driftline-rebuild}
        fieldPaths: ["spec.jobTemplate.spec.template.spec.volumes.[name=tls]"]
