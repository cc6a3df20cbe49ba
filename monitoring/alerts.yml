# Prometheus alert rules for slowdoor. List this file under rule_files.
groups:
  - name: slowdoor
    rules:
      - alert: SlowdoorStoreDown
        expr: slowdoor_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use Valkey, Postgres or its state file. The log's store_failed line says why."

      - alert: SlowdoorStoreFull
        expr: sum by (job, guard) (increase(slowdoor_login_refusals_total{reason="full", dry_run="false"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Guard {{ $labels.guard }} has no room and refuses newcomers. Raise max_keys."

      - alert: SlowdoorSuspiciousSuccess
        expr: sum by (job, guard) (increase(slowdoor_login_signals_total{signal="suspicious_success"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "A password may have been guessed at guard {{ $labels.guard }}. The log's suspicious_success line names the user."

      - alert: SlowdoorAttack
        expr: sum by (job, guard, signal) (increase(slowdoor_login_signals_total{signal!="suspicious_success"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Guard {{ $labels.guard }} has raised {{ $labels.signal }}. The log has the evidence."

      - alert: SlowdoorAttemptsLapse
        expr: sum by (job, guard) (increase(slowdoor_login_lapses_total[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "Attempts at guard {{ $labels.guard }} are not settled. The app is slow, or does not report outcomes."

      - alert: SlowdoorShedding
        expr: sum by (job, listener, reason) (increase(slowdoor_connections_shed_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.listener }} has no room for {{ $labels.reason }}. The log's connections_shed lines name the heaviest address."

      - alert: SlowdoorReloadFailed
        expr: slowdoor_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs its old settings. The log's reload_failed line says why."
