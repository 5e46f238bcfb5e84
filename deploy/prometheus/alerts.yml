# docs/operations.md says what to do about each alert. The rules take all the series to be one fleet's.
groups:
  - name: weir
    rules:
      - alert: WeirEventsLost
        expr: increase(weir_enforcer_lost_events_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} could not keep some events, which will not be billed."

      - alert: WeirMessagesSetAside
        expr: increase(weir_ingest_unreadable_messages_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} could not read some messages, whose events are not counted."

      - alert: WeirSpoolFull
        expr: weir_enforcer_spool_full == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} answers 503, since it has no room for events."

      - alert: WeirSpoolFilling
        expr: weir_enforcer_spool_bytes / weir_enforcer_spool_max_bytes > 0.25
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The spool of {{ $labels.instance }} is {{ $value | humanizePercentage }} full."

      - alert: WeirOutageMode
        expr: weir_enforcer_outage == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is deciding without NATS or the reconciler."

      - alert: WeirNoReconciler
        expr: absent(weir_ingest_reconciler_active == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No ingest is the reconciler.

      - alert: WeirJetStreamDown
        expr: weir_ingest_jetstream_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "JetStream does not answer {{ $labels.instance }}."

      - alert: WeirLedgerLag
        expr: max(weir_ingest_log_lag_seconds) > 60 or max(weir_ingest_outside_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The ledger is {{ $value | humanizeDuration }} behind."

      - alert: WeirLogFilling
        expr: >-
          max(weir_ingest_log_bytes / (weir_ingest_log_max_bytes > 0)) > 0.7
          or max(weir_ingest_outside_bytes / (weir_ingest_outside_max_bytes > 0)) > 0.7
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A stream is {{ $value | humanizePercentage }} full."
