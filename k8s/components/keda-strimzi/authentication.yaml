apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: driftline
spec:
  secretTargetRef:
    - {parameter: ca, name: my-cluster-cluster-ca-cert, key: ca.crt}
    - {parameter: cert, name: driftline, key: user.crt}
    - {parameter: key, name: driftline, key: user.key}
