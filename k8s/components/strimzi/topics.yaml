# As `driftline topics` prints them, with the cluster's default replication.
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: driftline.features
spec:
  partitions: 12
  config:
    cleanup.policy: "delete"
    retention.ms: "-1"
    retention.bytes: "-1"
    segment.bytes: "67108864"
    segment.ms: "86400000"
    max.message.bytes: "1048588"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: driftline.state
spec:
  partitions: 12
  config:
    cleanup.policy: "compact"
    segment.bytes: "67108864"
    segment.ms: "86400000"
    max.message.bytes: "8388608"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: driftline.assignments
spec:
  partitions: 12
  config:
    cleanup.policy: "delete"
    max.message.bytes: "1048588"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: driftline.anomalies
spec:
  partitions: 12
  config:
    cleanup.policy: "delete"
    retention.ms: "2592000000"
    max.message.bytes: "1048588"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: driftline.history
spec:
  partitions: 12
  config:
    cleanup.policy: "compact,delete"
    segment.bytes: "67108864"
    segment.ms: "86400000"
    retention.ms: "7776000000"
    max.message.bytes: "1048588"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: driftline.views
spec:
  partitions: 12
  config:
    cleanup.policy: "delete"
    retention.ms: "2592000000"
    max.message.bytes: "1048588"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: driftline.dead-letters
spec:
  partitions: 1
  config:
    cleanup.policy: "delete"
    max.message.bytes: "67108864"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: driftline.resent
spec:
  partitions: 1
  config:
    cleanup.policy: "delete"
    retention.ms: "-1"
    retention.bytes: "-1"
    max.message.bytes: "1048588"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: driftline.models
spec:
  partitions: 1
  config:
    cleanup.policy: "compact"
    segment.bytes: "67108864"
    segment.ms: "86400000"
    max.message.bytes: "1048588"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: driftline.alerts
spec:
  partitions: 1
  config:
    cleanup.policy: "compact"
    segment.bytes: "67108864"
    segment.ms: "86400000"
    max.message.bytes: "1048588"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: driftline.evidence
spec:
  partitions: 12
  config:
    cleanup.policy: "delete"
    retention.ms: "1209600000"
    max.message.bytes: "1048588"
