apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: driftline-worker
spec:
  scaleTargetRef:
    name: driftline-worker
  # Never zero: with no worker, nobody notices that a stream has gone silent.
  minReplicaCount: 1
  # The partition count of `features`. Further workers would have nothing to score.
  maxReplicaCount: 12
  advanced:
    horizontalPodAutoscalerConfig:
      # Each change moves partitions, whose restore adds lag of its own.
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 120
          policies: [{type: Pods, value: 2, periodSeconds: 120}]
        scaleDown:
          stabilizationWindowSeconds: 900
          policies: [{type: Pods, value: 1, periodSeconds: 300}]
  triggers:
    # With no topic named, this is the group's lag on all its topics.
    - type: kafka
      metadata:
        bootstrapServersFromEnv: DRIFTLINE_BROKER
        consumerGroupFromEnv: DRIFTLINE_NAME
        offsetResetPolicy: earliest
        lagThreshold: "200000"  # messages for each worker
