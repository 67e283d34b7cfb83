# For promtool test rules. The first case is a healthy controller, and the second has every fault.
rule_files: [../../../deploy/chart/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="hawser", instance="a"}', values: 1x180}
      - {series: 'leader_election_master_status{job="hawser", instance="b"}', values: 0x180}
      - {series: 'hawser_cloud_calls_total{service="elb", result="ok"}', values: 0+12x180}
      - {series: 'hawser_cloud_calls_total{service="elb", result="unauthenticated"}', values: 1x180}
      - {series: 'hawser_cloud_calls_total{service="elb", result="throttled"}', values: 9x180}
      - {series: 'hawser_cloud_calls_total{service="nat", result="forbidden"}', values: 0+1x180}
      - {series: 'hawser_services{state="not_ready"}', values: 0x160 1x5 0x15}
      - {series: hawser_unhealthy_members, values: 0x180}
      - {series: 'hawser_quota_used{resource="EIPs"}', values: 7x180}
      - {series: 'hawser_quota_limit{resource="EIPs"}', values: 10x180}
      - {series: hawser_drift_repairs_total, values: 0x150 1x30}
    promql_expr_test:
      - {eval_time: 3h, expr: 'count_over_time(ALERTS{alertstate="firing"}[3h])', exp_samples: []}
  - interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="hawser", instance="a"}', values: 0x180}
      - {series: 'hawser_cloud_calls_total{service="elb", result="ok"}', values: 50x180}
      - {series: 'hawser_cloud_calls_total{service="elb", result="unauthenticated"}', values: 5x180}
      - {series: 'hawser_cloud_calls_total{service="elb", result="throttled"}', values: 0+10x180}
      - {series: 'hawser_cloud_calls_total{service="vpc", result="unclear"}', values: 0+1x180}
      - {series: 'hawser_services{state="not_ready"}', values: 1x180}
      - {series: hawser_unhealthy_members, values: 2x180}
      - {series: 'hawser_quota_used{resource="EIPs"}', values: 9x180}
      - {series: 'hawser_quota_limit{resource="EIPs"}', values: 10x180}
      - {series: hawser_drift_repairs_total, values: 0+1x180}
      - {series: 'hawser_orphaned_resources{kind="EIP"}', values: 1x180}
    promql_expr_test:
      - eval_time: 3h
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="HawserHasNoLeader"}', value: 1}
          - {labels: '{alertname="HawserCredentialsRefused"}', value: 1}
          - {labels: '{alertname="HawserCloudCallsFailing"}', value: 1}
          - {labels: '{alertname="HawserThrottled"}', value: 1}
          - {labels: '{alertname="HawserServiceNotReady"}', value: 1}
          - {labels: '{alertname="HawserUnhealthyMembers"}', value: 1}
          - {labels: '{alertname="HawserQuotaNearlyUsed"}', value: 1}
          - {labels: '{alertname="HawserDriftKeepsReturning"}', value: 1}
          - {labels: '{alertname="HawserOrphanedResources"}', value: 1}
  # On OCI, session tokens keep coming while the APIs refuse them.
  - interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="hawser", instance="a"}', values: 1x30}
      - {series: 'hawser_cloud_calls_total{service="metadata", result="ok"}', values: 0+4x30}
      - {series: 'hawser_cloud_calls_total{service="auth", result="ok"}', values: 0+1x30}
      - {series: 'hawser_cloud_calls_total{service="core", result="unauthenticated"}', values: 0+2x30}
    promql_expr_test:
      - eval_time: 30m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="HawserCredentialsRefused"}', value: 1}
