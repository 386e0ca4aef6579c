apiVersion: apps/v1
kind: Deployment
metadata:
  name: driftline-notify
  labels: &labels
    app.kubernetes.io/name: driftline
    app.kubernetes.io/component: notify
spec:
  # Never two at once: the newer would fence the older.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      # A Service would otherwise add DRIFTLINE_* variables, which are read as settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: notify
          image: driftline
          args: [notify]
          envFrom:
            - configMapRef: {name: driftline}
            - secretRef: {name: driftline-secrets, optional: true}
          env:
            - {name: DRIFTLINE_HEALTH_HOST, value: 0.0.0.0}
            - {name: DRIFTLINE_HEALTH_PORT, value: "8471"}
          ports:
            - {name: health, containerPort: 8471}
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
          resources:
            requests: {cpu: 50m, memory: 384Mi}
            limits: {memory: 1Gi}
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
