# Prometheus alert rules. Check changes with `promtool test rules alerts.test.yaml`.
#
# Every node reports the same gauges for the whole database, so rules take their maximum. Counters
# are each node's own, so rules add them up.
groups:
  - name: mcp-durable
    rules:
      - alert: TasksStranded
        expr: max by (service, tool) (mcp_durable_tasks_stranded) > 0
        for: 10m
        annotations:
          summary: No live node takes {{ $labels.tool }} in {{ $labels.service }}. See `mcp-durable doctor`.

      - alert: TasksWaitingLong
        expr: max by (service, tool) (mcp_durable_oldest_waiting_seconds) > 300
        for: 5m
        annotations:
          summary: Tasks of {{ $labels.tool }} in {{ $labels.service }} have waited over 5 minutes.

      - alert: QueueDeep
        expr: sum by (service) (max by (service, tool) (mcp_durable_tasks_waiting)) > 1000
        for: 15m
        annotations:
          summary: Over 1,000 tasks wait in {{ $labels.service }}.

      - alert: TasksLost
        expr: >-
          sum by (cause) (increase(
            mcp_durable_task_failures_total{cause=~"interrupted|expired|never-started|unstorable"}[10m]
          )) > 0
        annotations:
          summary: Tasks were lost. See `mcp-durable tasks list --cause {{ $labels.cause }}`.

      - alert: TasksFailing
        expr: sum(rate(mcp_durable_task_failures_total[10m])) / sum(rate(mcp_durable_tasks_ended_total[10m])) > 0.1
        for: 10m
        annotations:
          summary: Over a tenth of tasks fail.

      - alert: DatabaseDown
        expr: mcp_durable_database_up == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} cannot read its database."

      - alert: LogLinesDropped
        expr: increase(mcp_durable_log_lines_dropped_total[10m]) > 0
        annotations:
          summary: The audit trail of {{ $labels.instance }} has gaps.
