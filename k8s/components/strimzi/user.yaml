# The ACLs that `driftline topics --input telemetry` prints.
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: driftline
spec:
  authentication:
    type: tls
  authorization:
    type: simple
    acls:
      - resource: {type: topic, name: telemetry, patternType: literal}
        operations: [Read, Describe]
      - resource: {type: topic, name: driftline., patternType: prefix}
        operations: [Read, Write, Describe, DescribeConfigs]
      - resource: {type: topic, name: driftline.features, patternType: literal}
        operations: [Delete]
      - resource: {type: group, name: driftline, patternType: literal}
        operations: [Read, Describe]
      - resource: {type: transactionalId, name: driftline., patternType: prefix}
        operations: [Write, Describe]
