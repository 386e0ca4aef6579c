# Prometheus rules about driftline itself. They expect the workers to be scraped as job="driftline".
groups:
  - name: driftline
    rules:
      - alert: DriftlineDown
        expr: sum by (namespace, job) (up{job="driftline"}) == 0 or absent(up{job="driftline"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker answers, so nothing is watched.
          description: The last line of a worker's log says why it ended.

      - alert: DriftlineStalled
        expr: |
          driftline_input_lag_messages > 0
          and rate(driftline_messages_total[5m]) == 0
          and rate(driftline_records_total[5m]) == 0
          and driftline_restore_progress_ratio == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has input waiting, and gets nothing done."
          description: Check its log, and that Kafka's partitions have leaders.

      - alert: DriftlineFallingBehind
        expr: |
          sum by (namespace, job) (driftline_input_lag_messages)
            > 60 * sum by (namespace, job) (rate(driftline_messages_total[5m]))
          and sum by (namespace, job) (driftline_input_lag_messages)
            > sum by (namespace, job) (driftline_input_lag_messages offset 10m)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The workers are over a minute behind, and losing ground.
          description: Add workers, up to the partition count, or set --no-assignments.

      - alert: DriftlineSlow
        expr: |
          histogram_quantile(0.99, sum by (namespace, job, le) (rate(driftline_latency_seconds_bucket[5m]))) > 10
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Results take over 10 s from intake to commit.
          description: One worker may hold the busiest streams, or Kafka may be slow to commit.

      - alert: DriftlineRestoreSlow
        expr: driftline_restore_progress_ratio < 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has been restoring for 15 minutes."
          description: Its streams are not scored meanwhile. Check that Kafka compacts the state topic.

      - alert: DriftlineRestarting
        expr: increase(driftline_restarts_total[15m]) > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.stage }} stage of {{ $labels.instance }} keeps starting again."
          description: Its log names the error that Kafka gives.

      - alert: DriftlineInputLost
        # A worker finds the loss as it starts, usually before its first scrape, where increase() sees none.
        expr: |
          increase(driftline_lost_messages_total[1h]) > 0
          or (driftline_lost_messages_total > 0 unless driftline_lost_messages_total offset 1h)
        labels: {severity: warning}
        annotations:
          summary: Retention deleted input before a worker had read it.
          description: Keep the input for longer than the workers can be down or behind.

      - alert: DriftlineDeadLetters
        expr: |
          sum by (namespace, job) (rate(driftline_dead_letters_total[10m]))
            > 0.01 * sum by (namespace, job) (rate(driftline_messages_total[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the input cannot be used.
          description: "`driftline dead-letters` says why."

      - alert: DriftlineStreamsPastCap
        expr: sum by (namespace, job) (rate(driftline_records_past_cap_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some streams are not scored, since there are more than --max-streams.
          description: Check that --key holds no id that keeps changing, or raise --max-streams and the memory.

      - alert: DriftlineModelOld
        expr: min by (namespace, job, family) (driftline_model_age_seconds) > 7 * 86400
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "The model of {{ $labels.family }} is over a week old."
          description: Rebuilds fail, or make only worse models. Their log says which.
