# For promtool test rules. ALERTS is every alert at once, so each case also shows that no other fires.
rule_files: [../../monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - name: trouble raises each alert, and its end clears it
    interval: 1m
    input_series:
      - {series: 'slowdoor_store_up', values: 1 0x9 1x30}
      - {series: 'slowdoor_config_last_reload_successful', values: 1 0x9 1x30}
      - {series: 'slowdoor_login_refusals_total{guard="a", reason="full", dry_run="false"}', values: 0x8 1x31}
      - {series: 'slowdoor_login_signals_total{guard="a", signal="suspicious_success"}', values: 0x8 1x31}
      - {series: 'slowdoor_login_signals_total{guard="a", signal="spray_detected"}', values: 0x8 1x31}
      - {series: 'slowdoor_login_lapses_total{guard="a"}', values: 0x8 20x31}
      - {series: 'slowdoor_connections_shed_total{listener="listen", reason="connections"}', values: 0+100x10 1000x29}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="SlowdoorStoreDown"}', value: 1}
          - {labels: '{alertname="SlowdoorStoreFull"}', value: 1}
          - {labels: '{alertname="SlowdoorSuspiciousSuccess"}', value: 1}
          - {labels: '{alertname="SlowdoorAttack"}', value: 1}
          - {labels: '{alertname="SlowdoorAttemptsLapse"}', value: 1}
          - {labels: '{alertname="SlowdoorShedding"}', value: 1}
          - {labels: '{alertname="SlowdoorReloadFailed"}', value: 1}
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: locks, a dry run and a few lapses raise none
    interval: 1m
    input_series:
      - {series: 'slowdoor_store_up', values: 1x10}
      - {series: 'slowdoor_login_refusals_total{guard="a", reason="locked", dry_run="false"}', values: 0+100x10}
      - {series: 'slowdoor_login_refusals_total{guard="a", reason="full", dry_run="true"}', values: 0+100x10}
      - {series: 'slowdoor_login_lapses_total{guard="a"}', values: 0x5 3x4}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 10m, exp_samples: []}
