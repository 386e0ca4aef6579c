apiVersion: apps/v1
kind: Deployment
metadata:
  name: driftline-web
  labels: &labels
    app.kubernetes.io/name: driftline
    app.kubernetes.io/component: web
spec:
  replicas: 1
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
        - name: web
          image: driftline
          args: [web]
          envFrom:
            - configMapRef: {name: driftline}
            - secretRef: {name: driftline-secrets, optional: true}
          env:
            - {name: DRIFTLINE_HOST, value: 0.0.0.0}
            - {name: DRIFTLINE_PORT, value: "8470"}
            - name: DRIFTLINE_TOKEN
              valueFrom:
                secretKeyRef: {name: driftline-web, key: token}
          ports:
            - {name: http, containerPort: 8470}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 50m, memory: 256Mi}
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
---
apiVersion: v1
kind: Service
metadata:
  name: driftline-web
  labels: &labels
    app.kubernetes.io/name: driftline
    app.kubernetes.io/component: web
spec:
  selector: *labels
  ports:
    - {name: http, port: 8470, targetPort: http}
