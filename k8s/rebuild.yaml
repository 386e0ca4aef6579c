apiVersion: batch/v1
kind: CronJob
metadata:
  name: driftline-rebuild
  labels: &labels
    app.kubernetes.io/name: driftline
    app.kubernetes.io/component: rebuild
spec:
  schedule: "17 */6 * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 7200
      template:
        metadata:
          labels: *labels
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          # A Service would otherwise add DRIFTLINE_* variables, which are read as settings.
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: rebuild
              image: driftline
              args: [rebuild]
              envFrom:
                - configMapRef: {name: driftline}
                - secretRef: {name: driftline-secrets, optional: true}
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
