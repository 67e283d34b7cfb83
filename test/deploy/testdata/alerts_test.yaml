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
      - {series: 'hawser_service_members{namespace="shop", service="web", protocol="TCP", port="80"}', values: 3x180}
      - {series: 'hawser_service_healthy_members{namespace="shop", service="web", protocol="TCP", port="80"}', values: 0x1 3x100 2x10 3x67}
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
      - {series: 'hawser_service_members{namespace="shop", service="web", protocol="TCP", port="80"}', values: 3x180}
      - {series: 'hawser_service_healthy_members{namespace="shop", service="web", protocol="TCP", port="80"}', values: 1x180}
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
  # web loses one member of port 80, later all, and then recovers. Its port 443 stays healthy.
  # unchecked has no health check, and empty has no members.
  - interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="hawser", instance="a"}', values: 1x50}
      - {series: 'hawser_service_members{namespace="shop", service="web", protocol="TCP", port="80"}', values: 3x50}
      - {series: 'hawser_service_healthy_members{namespace="shop", service="web", protocol="TCP", port="80"}', values: 2x19 0x19 3x10}
      - {series: 'hawser_service_members{namespace="shop", service="web", protocol="TCP", port="443"}', values: 3x50}
      - {series: 'hawser_service_healthy_members{namespace="shop", service="web", protocol="TCP", port="443"}', values: 3x50}
      - {series: 'hawser_service_members{namespace="shop", service="unchecked", protocol="TCP", port="80"}', values: 3x50}
      - {series: 'hawser_service_members{namespace="shop", service="empty", protocol="TCP", port="80"}', values: 0x50}
      - {series: 'hawser_service_healthy_members{namespace="shop", service="empty", protocol="TCP", port="80"}', values: 0x50}
    alert_rule_test:
      - {eval_time: 19m, alertname: HawserNoHealthyMembers, exp_alerts: []}
      - eval_time: 19m
        alertname: HawserUnhealthyMembers
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, service: web, protocol: TCP, port: "80"}
            exp_annotations:
              summary: "Port TCP 80 of the Service shop/web still answers, but some of its members fail the health check: 1. Run hawser doctor."
      - eval_time: 23m
        alertname: HawserNoHealthyMembers
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, service: web, protocol: TCP, port: "80"}
            exp_annotations:
              summary: "Port TCP 80 of the Service shop/web is down: none of its 3 members passes the health check. Run hawser doctor."
      - {eval_time: 39m, alertname: HawserUnhealthyMembers, exp_alerts: []}
    promql_expr_test:
      - {eval_time: 41m, expr: ALERTS, exp_samples: []}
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
  # A rotation, Nodes and routes go wrong for two minutes, later for half an hour, and are then mended. b is a standby.
  - interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="hawser", instance="a"}', values: 1x70}
      - {series: 'hawser_credentials_reload_failed{instance="a"}', values: 0x70}
      - {series: 'hawser_credentials_reload_failed{instance="b"}', values: 1x2 0x17 1x30 0x18}
      - {series: 'hawser_nodes_uninitialized{instance="a"}', values: 40x2 0x17 1x30 0x18}
      - {series: 'hawser_nodes_mismatched{instance="a"}', values: 1x2 0x17 1x30 0x18}
      - {series: 'hawser_routes_missing{instance="a"}', values: 40x2 0x17 1x30 0x18}
      - {series: 'hawser_route_tables_unreadable{instance="a"}', values: 1x2 0x17 1x30 0x18}
      - {series: 'hawser_route_table_routes{instance="a"}', values: 160x2 159x17 160x30 159x18}
      - {series: 'hawser_route_table_limit{instance="a"}', values: 200x70}
      - {series: 'hawser_route_table_routes{instance="b"}', values: 0x70}
      - {series: 'hawser_route_table_limit{instance="b"}', values: 0x70}
    promql_expr_test:
      - {eval_time: 20m, expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', exp_samples: []}
      - eval_time: 50m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="HawserCredentialsNotReloaded"}', value: 1}
          - {labels: '{alertname="HawserNodeUninitialized"}', value: 1}
          - {labels: '{alertname="HawserNodeMismatched"}', value: 1}
          - {labels: '{alertname="HawserRoutesMissing"}', value: 1}
          - {labels: '{alertname="HawserRouteTableUnreadable"}', value: 1}
          - {labels: '{alertname="HawserRouteTableNearlyFull"}', value: 1}
      - {eval_time: 55m, expr: ALERTS, exp_samples: []}
  # A replica that starts with a wrong secret sends it once, and then waits for a corrected file.
  - interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="hawser", instance="a"}', values: 1x40}
      - {series: 'hawser_cloud_calls_total{service="ecs", result="unauthenticated"}', values: 1x40}
      - {series: 'hawser_cloud_calls_total{service="ecs", result="ok"}', values: _x30 1+2x10}
    promql_expr_test:
      - eval_time: 29m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="HawserCredentialsRefused"}', value: 1}
      - {eval_time: 35m, expr: ALERTS, exp_samples: []}
  # The clock starts at 0. One certificate has 14 days left after an hour, and is renewed after two. One has 3 days left after an hour, and one has expired.
  - interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="hawser", instance="a"}', values: 1x180}
      - {series: 'hawser_service_certificate_expiry_timestamp_seconds{namespace="shop", service="web", certificate="site"}', values: 1213200x119 7776000x60}
      - {series: 'hawser_service_certificate_expiry_timestamp_seconds{namespace="shop", service="web", certificate="blog"}', values: 262800x180}
      - {series: 'hawser_service_certificate_expiry_timestamp_seconds{namespace="shop", service="old", certificate="site"}', values: 60x180}
    alert_rule_test:
      - eval_time: 59m
        alertname: HawserCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, service: web, certificate: blog}
            exp_annotations: {summary: The certificate blog of shop/web expires in 3 days. Renew it.}
      - eval_time: 75m
        alertname: HawserCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, service: web, certificate: site}
            exp_annotations: {summary: The certificate site of shop/web expires in 14 days. Renew it.}
      - {eval_time: 125m, alertname: HawserCertificateExpiring, exp_alerts: []}
      - eval_time: 75m
        alertname: HawserCertificateNearlyExpired
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, service: web, certificate: blog}
            exp_annotations: {summary: "The certificate blog of shop/web expires within 3 days, or has expired. Renew it."}
          - exp_labels: {severity: critical, namespace: shop, service: old, certificate: site}
            exp_annotations: {summary: "The certificate site of shop/old expires within 3 days, or has expired. Renew it."}
