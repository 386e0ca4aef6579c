# All state is in Kafka, so a worker needs neither a lasting volume nor a stable name.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: driftline-worker
  labels: &labels
    app.kubernetes.io/name: driftline
    app.kubernetes.io/component: worker
spec:
  replicas: 1
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      # A Service named driftline would otherwise add DRIFTLINE_* variables, which are read as settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: worker
          image: driftline
          args: [worker]
          envFrom:
            - configMapRef:
                name: driftline
          resources:
            requests:
              cpu: 500m
              memory: 1Gi
            limits:
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 256Mi
