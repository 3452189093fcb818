# For promtool. `helm/lint` renders the rules from ci/embedded.yaml.
rule_files: [embedded.rules.yaml]
tests:
  - name: the one pod stands for every service
    interval: 1m
    input_series:
      - {series: 'up{namespace="agents", job="thrice"}', values: 0x2 1x27 0x10}
      - {series: 'thrice_events_total{namespace="agents", job="thrice", result="rejected"}', values: 0+1x40}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 10m, exp_samples: []}
      - expr: count by (alertname, component) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="ThriceDown", component="serve"}', value: 1}
          - {labels: '{alertname="ThriceRejectingEvents"}', value: 1}
