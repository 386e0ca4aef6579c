# All state is in Kafka, so a worker needs neither a lasting volume nor a stable name.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: driftline-worker
  labels: &labels
    app.kubernetes.io/name: driftline
    app.kubernetes.io/component: worker
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      automountServiceAccountToken: false
      # A Service would otherwise add DRIFTLINE_* variables, which are read as settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: driftline
          args: [worker]
          envFrom:
            - configMapRef: {name: driftline}
            - secretRef: {name: driftline-secrets, optional: true}
          env:
            - {name: DRIFTLINE_HEALTH_HOST, value: 0.0.0.0}
            - {name: DRIFTLINE_HEALTH_PORT, value: "8471"}
          ports:
            - {name: health, containerPort: 8471}
          # /healthz passes while kernels compile and partitions restore. Only /readyz waits for those.
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # The limit leaves room to hold every partition while the other workers are down.
          resources:
            requests: {cpu: 500m, memory: 768Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /etc/driftline/tls, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
        - name: tls
          projected:
            sources:
              - secret: {name: driftline-tls, optional: true}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: driftline-worker
  labels: &labels
    app.kubernetes.io/name: driftline
    app.kubernetes.io/component: worker
spec:
  maxUnavailable: 1
  # Or workers that wait for a broken Kafka would block the drain that mends it.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: *labels
