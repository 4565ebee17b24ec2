rule_files: [alerts.yaml]
tests:
  - name: a deploy's short gap is not stranding
    interval: 1m
    input_series:
      - series: 'mcp_durable_tasks_stranded{instance="a", service="s", tool="t"}'
        values: 3x5 0x5 3x20
    alert_rule_test:
      - { alertname: TasksStranded, eval_time: 11m, exp_alerts: [] }
      - alertname: TasksStranded
        eval_time: 25m
        exp_alerts:
          - exp_labels: { service: s, tool: t }
            exp_annotations:
              summary: No live node takes t in s. See `mcp-durable doctor`.

  - name: a long wait alerts once for two nodes
    interval: 1m
    input_series:
      - series: 'mcp_durable_oldest_waiting_seconds{instance="a", service="s", tool="t"}'
        values: 0+60x20
      - series: 'mcp_durable_oldest_waiting_seconds{instance="b", service="s", tool="t"}'
        values: 0+60x20
    alert_rule_test:
      - { alertname: TasksWaitingLong, eval_time: 9m, exp_alerts: [] }
      - alertname: TasksWaitingLong
        eval_time: 12m
        exp_alerts:
          - exp_labels: { service: s, tool: t }
            exp_annotations:
              summary: Tasks of t in s have waited over 5 minutes.

  - name: a queue is not counted once for each node
    interval: 1m
    input_series:
      - series: 'mcp_durable_tasks_waiting{instance="a", service="s", tool="t"}'
        values: 600x20 1200x20
      - series: 'mcp_durable_tasks_waiting{instance="b", service="s", tool="t"}'
        values: 600x20 1200x20
    alert_rule_test:
      - { alertname: QueueDeep, eval_time: 20m, exp_alerts: [] }
      - alertname: QueueDeep
        eval_time: 40m
        exp_alerts:
          - exp_labels: { service: s }
            exp_annotations:
              summary: Over 1,000 tasks wait in s.

  - name: one interrupted task alerts, and a few errors do not
    interval: 1m
    input_series:
      - series: 'mcp_durable_task_failures_total{instance="a", cause="interrupted"}'
        values: 0x20 1x20
      - series: 'mcp_durable_task_failures_total{instance="a", cause="error"}'
        values: 0+1x40
      - series: 'mcp_durable_tasks_ended_total{instance="a", status="completed"}'
        values: 0+100x40
    alert_rule_test:
      - { alertname: TasksLost, eval_time: 20m, exp_alerts: [] }
      - alertname: TasksLost
        eval_time: 22m
        exp_alerts:
          - exp_labels: { cause: interrupted }
            exp_annotations:
              summary: Tasks were lost. See `mcp-durable tasks list --cause interrupted`.
      - { alertname: TasksFailing, eval_time: 40m, exp_alerts: [] }

  - name: many errors alert
    interval: 1m
    input_series:
      - series: 'mcp_durable_task_failures_total{instance="a", cause="tool-error"}'
        values: 0+20x20
      - series: 'mcp_durable_tasks_ended_total{instance="a", status="completed"}'
        values: 0+100x20
    alert_rule_test:
      - alertname: TasksFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {}
            exp_annotations:
              summary: Over a tenth of tasks fail.

  - name: a node's own troubles name it
    interval: 1m
    input_series:
      - series: 'mcp_durable_database_up{instance="a"}'
        values: 1x5 0x10
      - series: 'mcp_durable_log_lines_dropped_total{instance="a"}'
        values: 0x5 9x10
    alert_rule_test:
      - { alertname: DatabaseDown, eval_time: 6m, exp_alerts: [] }
      - alertname: DatabaseDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: { instance: a }
            exp_annotations:
              summary: a cannot read its database.
      - { alertname: LogLinesDropped, eval_time: 5m, exp_alerts: [] }
      - alertname: LogLinesDropped
        eval_time: 7m
        exp_alerts:
          - exp_labels: { instance: a }
            exp_annotations:
              summary: The audit trail of a has gaps.
