# For `promtool test rules`. Samples are a minute apart.
rule_files: [../../examples/prometheus-rules.yml]
tests:
  - name: Two gateways give one alert, and none for a monitor that is well or shelved
    interval: 1m
    input_series:
      - {series: 'drmap_monitor_state{instance="a",monitor="pump",state="alarm"}', values: 1 1 1 stale}
      - {series: 'drmap_monitor_state{instance="b",monitor="pump",state="alarm"}', values: 1 1 1 stale}
      - {series: 'drmap_monitor_shelved{instance="a",monitor="pump"}', values: 0x4}
      - {series: 'drmap_monitor_state{instance="a",monitor="fan",state="ok"}', values: 1x4}
      - {series: 'drmap_monitor_state{instance="a",monitor="kiln",state="silent"}', values: 1x4}
      - {series: 'drmap_monitor_shelved{instance="a",monitor="kiln"}', values: 1x4}
    alert_rule_test:
      - eval_time: 2m
        alertname: DrmapMonitorInTrouble
        exp_alerts:
          - exp_labels: {monitor: pump, state: alarm, severity: warning}
            exp_annotations: {summary: Monitor pump is in the state alarm}
      - {eval_time: 4m, alertname: DrmapMonitorInTrouble, exp_alerts: []}

  - name: Only a lasting failure of a destination alerts
    interval: 1m
    input_series:
      - {series: 'drmap_destination_failing{destination="mail"}', values: 1x40}
      - {series: 'drmap_destination_waiting{destination="mail"}', values: 3x40}
      - {series: 'drmap_destination_failing{destination="chat"}', values: 1 1 0x38}
      - {series: 'drmap_destination_waiting{destination="chat"}', values: 1 1 0x38}
    alert_rule_test:
      - eval_time: 6m
        alertname: DrmapDestinationFailing
        exp_alerts:
          - exp_labels: {destination: mail, severity: critical}
            exp_annotations: {summary: Messages to mail are not being delivered}
      - eval_time: 31m
        alertname: DrmapMessagesWaiting
        exp_alerts:
          - exp_labels: {destination: mail, severity: warning}
            exp_annotations: {summary: 3 message(s) wait for mail}

  - name: The service is down once it has no worker
    interval: 1m
    input_series:
      - {series: 'drmap_redis_up{instance="a"}', values: 1x20}
      - {series: 'drmap_workers{instance="a"}', values: 1x9 0x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: DrmapDown, exp_alerts: []}
      - eval_time: 16m
        alertname: DrmapDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: drmap lacks a gateway, a worker or its Redis, so nobody is told of incidents
