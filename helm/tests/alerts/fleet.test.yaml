# For promtool. `helm/lint` renders the rules from ci/everything.yaml.
rule_files: [everything.rules.yaml]
tests:
  - name: a fleet within its limits is quiet, whatever other releases do
    interval: 1m
    input_series:
      - {series: 'up{namespace="agents", job="thrice", pod="a"}', values: 1x40}
      - {series: 'up{namespace="agents", job="thrice", pod="b"}', values: 0x40}
      - {series: 'up{namespace="agents", job="thrice-recorder"}', values: 1x40}
      - {series: 'up{namespace="agents", job="thrice-projector"}', values: 1x40}
      - {series: 'thrice_stalled_jobs{namespace="agents", job="thrice"}', values: 0x25 1x14}
      - {series: 'thrice_stalled_jobs{namespace="agents", job="thrice-staging"}', values: 1x40}
      - {series: 'thrice_stalled_jobs{namespace="other", job="thrice"}', values: 1x40}
      - {series: 'thrice_consumer_lag_messages{namespace="agents", job="thrice-recorder"}', values: 2000000x40}
      # Both report the same backlog, so it is not added up.
      - {series: 'thrice_projector_lag_entries{namespace="agents", job="thrice-projector", pod="a"}', values: 6000x40}
      - {series: 'thrice_projector_lag_entries{namespace="agents", job="thrice-projector", pod="b"}', values: 6000x40}
      - {series: 'thrice_outbox_age_seconds{namespace="agents", job="thrice-projector", pod="a"}', values: 200x40}
      - {series: 'thrice_outbox_age_seconds{namespace="agents", job="thrice-projector", pod="b"}', values: 200x40}
      # Idle, so the share is 0 / 0.
      - {series: 'thrice_events_total{namespace="agents", job="thrice-recorder", result="rejected"}', values: 9x40}
      - {series: 'thrice_http_requests_total{namespace="agents", job="thrice", status="401"}', values: 0+99x40}
      - {series: 'thrice_http_requests_total{namespace="agents", job="thrice", status="503"}', values: 0+1x40}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 30m, exp_samples: []}

  - name: each trouble fires its alert
    interval: 1m
    input_series:
      - {series: 'up{namespace="agents", job="thrice"}', values: 1x40}
      - {series: 'up{namespace="agents", job="thrice-recorder"}', values: 0x40}
      - {series: 'thrice_stalled_jobs{namespace="agents", job="thrice-projector"}', values: 1x40}
      # Only their sum is over the limit.
      - {series: 'thrice_consumer_lag_messages{namespace="agents", job="thrice-recorder", pod="a"}', values: 1500000x40}
      - {series: 'thrice_consumer_lag_messages{namespace="agents", job="thrice-recorder", pod="b"}', values: 1500000x40}
      - {series: 'thrice_projector_lag_entries{namespace="agents", job="thrice-projector"}', values: 10001x40}
      - {series: 'thrice_outbox_age_seconds{namespace="agents", job="thrice-projector"}', values: 0+60x40}
      - {series: 'thrice_events_total{namespace="agents", job="thrice-recorder", result="recorded"}', values: 0+90x40}
      - {series: 'thrice_events_total{namespace="agents", job="thrice-recorder", result="rejected"}', values: 0+10x40}
      - {series: 'thrice_http_requests_total{namespace="agents", job="thrice", status="200"}', values: 0+90x40}
      - {series: 'thrice_http_requests_total{namespace="agents", job="thrice", status="503"}', values: 0+10x40}
    promql_expr_test:
      - expr: count by (alertname, severity, component) (ALERTS{alertstate="firing", namespace="agents", release="thrice"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="ThriceDown", severity="critical", component="recorder"}', value: 1}
          - {labels: '{alertname="ThriceDown", severity="critical", component="projector"}', value: 1}
          - {labels: '{alertname="ThriceStalled", severity="critical"}', value: 1}
          - {labels: '{alertname="ThriceRejectingEvents", severity="warning"}', value: 1}
          - {labels: '{alertname="ThriceServerErrors", severity="warning"}', value: 1}
          - {labels: '{alertname="ThriceRecordersBehind", severity="warning"}', value: 1}
          - {labels: '{alertname="ThriceProjectorsBehind", severity="warning"}', value: 1}
          - {labels: '{alertname="ThriceOutboxStuck", severity="warning"}', value: 1}
    alert_rule_test:
      - alertname: ThriceStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: agents, release: thrice, job: thrice-projector}
            exp_annotations:
              summary: thrice-projector is waiting for a server or a topic. Its log gives the cause.
