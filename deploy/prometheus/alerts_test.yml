# promtool test rules alerts_test.yml. Each alert is quiet at the first time, and fires at the second.
rule_files: [alerts.yml]
tests:
  - name: WeirEventsLost
    interval: 1m
    input_series:
      - {series: 'weir_enforcer_lost_events_total{instance="a"}', values: 5 5 0 0 3}
    alert_rule_test:
      - {eval_time: 3m, alertname: WeirEventsLost}
      - eval_time: 4m
        alertname: WeirEventsLost
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a could not keep some events, which will not be billed."}

  - name: WeirMessagesSetAside
    interval: 1m
    input_series:
      - {series: 'weir_ingest_unreadable_messages_total{instance="a"}', values: 0 0 1}
    alert_rule_test:
      - {eval_time: 1m, alertname: WeirMessagesSetAside}
      - eval_time: 2m
        alertname: WeirMessagesSetAside
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a could not read some messages, whose events are not counted."}

  - name: WeirSpoolFull
    interval: 1m
    input_series:
      - {series: 'weir_enforcer_spool_full{instance="a"}', values: 0 1}
    alert_rule_test:
      - {eval_time: 0m, alertname: WeirSpoolFull}
      - eval_time: 1m
        alertname: WeirSpoolFull
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a answers 503, since it has no room for events."}

  - name: WeirSpoolFilling
    interval: 1m
    input_series:
      - {series: 'weir_enforcer_spool_bytes{instance="a"}', values: 10 20 30 40}
      - {series: 'weir_enforcer_spool_max_bytes{instance="a"}', values: 100+0x3}
    alert_rule_test:
      - {eval_time: 2m, alertname: WeirSpoolFilling}
      - eval_time: 3m
        alertname: WeirSpoolFilling
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "The spool of a is 40% full."}

  - name: WeirOutageMode
    interval: 1m
    input_series:
      - {series: 'weir_enforcer_outage{instance="a"}', values: 0 1 0 1 1}
    alert_rule_test:
      - {eval_time: 3m, alertname: WeirOutageMode}
      - eval_time: 4m
        alertname: WeirOutageMode
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a is deciding without NATS or the reconciler."}

  - name: WeirNoReconciler with only standbys
    interval: 1m
    input_series:
      - {series: 'weir_ingest_reconciler_active{instance="a"}', values: 1 0 0 0 0}
      - {series: 'weir_ingest_reconciler_active{instance="b"}', values: 0 1 1 0 0}
    alert_rule_test:
      - {eval_time: 3m, alertname: WeirNoReconciler}
      - eval_time: 4m
        alertname: WeirNoReconciler
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No ingest is the reconciler."}

  - name: WeirNoReconciler with no ingest
    interval: 1m
    input_series:
      - {series: 'weir_ingest_reconciler_active{instance="a"}', values: 1 1 stale}
    alert_rule_test:
      - {eval_time: 1m, alertname: WeirNoReconciler}
      - eval_time: 3m
        alertname: WeirNoReconciler
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No ingest is the reconciler."}

  - name: WeirJetStreamDown
    interval: 1m
    input_series:
      - {series: 'weir_ingest_jetstream_up{instance="a"}', values: 1 0 0 0}
    alert_rule_test:
      - {eval_time: 2m, alertname: WeirJetStreamDown}
      - eval_time: 3m
        alertname: WeirJetStreamDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "JetStream does not answer a."}

  - name: WeirLedgerLag of the log
    interval: 1m
    input_series:
      - {series: 'weir_ingest_log_lag_seconds{instance="a"}', values: 0+60x7}
      - {series: 'weir_ingest_outside_lag_seconds{instance="a"}', values: 0+0x7}
    alert_rule_test:
      - {eval_time: 6m, alertname: WeirLedgerLag}
      - eval_time: 7m
        alertname: WeirLedgerLag
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The ledger is 7m 0s behind."}

  - name: WeirLedgerLag of outside events
    interval: 1m
    input_series:
      - {series: 'weir_ingest_log_lag_seconds{instance="a"}', values: 0+0x7}
      - {series: 'weir_ingest_outside_lag_seconds{instance="a"}', values: 0+60x7}
    alert_rule_test:
      - {eval_time: 6m, alertname: WeirLedgerLag}
      - eval_time: 7m
        alertname: WeirLedgerLag
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The ledger is 7m 0s behind."}

  - name: WeirLogFilling
    interval: 1m
    input_series:
      - {series: 'weir_ingest_log_bytes{instance="a"}', values: 60+10x3}
      - {series: 'weir_ingest_log_max_bytes{instance="a"}', values: 100+0x3}
      - {series: 'weir_ingest_outside_bytes{instance="a"}', values: 5+0x3}
      - {series: 'weir_ingest_outside_max_bytes{instance="a"}', values: 0+0x3}
    alert_rule_test:
      - {eval_time: 2m, alertname: WeirLogFilling}
      - eval_time: 3m
        alertname: WeirLogFilling
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "A stream is 90% full."}
