# Alert rules for `lrng serve`. List this file under `rule_files` in prometheus.yml.
# The first rule assumes that the scrape job is named "lrng".

groups:
  - name: lrng
    rules:
      - alert: LrngDown
        expr: up{job="lrng"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The entropy daemon on {{ $labels.instance }} does not answer."

      - alert: LrngPoolStopped
        expr: lrng_pool_running == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Pool {{ $labels.pool }} is stopped, so its guests wait."

      - alert: LrngPoolFailing
        expr: lrng_pool_source_up == 0 and lrng_pool_running == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Pool {{ $labels.pool }} has a problem. `lrng pool check` names the cause."

      - alert: LrngSourceFailed
        expr: lrng_source_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.source }} source of pool {{ $labels.pool }} has failed."

      - alert: LrngHealthTestsFailing
        expr: increase(lrng_pool_health_failures_total[1h]) > 2
        labels:
          severity: warning
        annotations:
          summary: "The outside source of pool {{ $labels.pool }} keeps failing its health tests."

      # A healthy generator is reseeded every 10 minutes, even while its pool is idle.
      - alert: LrngSeedOld
        expr: lrng_pool_seed_age_seconds > 1800
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Pool {{ $labels.pool }} has had no sufficient seed for half an hour."

      - alert: LrngGuestUnreachable
        expr: lrng_guest_up == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Guest {{ $labels.guest }} cannot connect. `lrng pool check` names the cause."

      - alert: LrngGuestUnserved
        expr: lrng_guest_unserved == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The attached guest {{ $labels.guest }} is not served. `lrng pool check` names the cause."

      - alert: LrngReloadRefused
        expr: lrng_last_reload_successful == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The daemon on {{ $labels.instance }} refused its configuration, and runs the previous one."

      - alert: LrngLogLinesDropped
        expr: increase(lrng_dropped_log_lines_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The daemon on {{ $labels.instance }} cannot write its log."
