# Alerts for drmap. Every gateway reports the whole fleet, so each rule merges their series.
groups:
  - name: drmap
    rules:
      - alert: DrmapMonitorInTrouble
        expr: >
          max by (monitor, state) (drmap_monitor_state{state=~"alarm|sensor_fault|silent"})
          unless on (monitor) drmap_monitor_shelved == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Monitor {{ $labels.monitor }} is in the state {{ $labels.state }}"

      - alert: DrmapDestinationFailing
        expr: max by (destination) (drmap_destination_failing) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Messages to {{ $labels.destination }} are not being delivered"

      - alert: DrmapMessagesWaiting
        expr: max by (destination) (drmap_destination_waiting) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} message(s) wait for {{ $labels.destination }}"

      # drmap cannot send word of this itself.
      - alert: DrmapDown
        expr: absent(drmap_workers > 0 and drmap_redis_up == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: drmap lacks a gateway, a worker or its Redis, so nobody is told of incidents
