groups:
  - name: hawser
    rules:
      - alert: HawserHasNoLeader
        expr: absent(leader_election_master_status{job="hawser"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Hawser leads, so new Nodes stay tainted and load balancers do not follow the cluster.
      - alert: HawserCredentialsRefused
        # Hawser pauses for up to ten minutes after refusals, and in the end stops calling.
        # The services that hand out credentials may answer well while the cloud refuses what they gave.
        expr: >-
          sum(hawser_cloud_calls_total{result="unauthenticated"}) > 0
          unless sum(increase(hawser_cloud_calls_total{result="ok", service!~"metadata|auth|domain"}[10m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The cloud refuses Hawser's credentials. Run hawser doctor.
      - alert: HawserCloudCallsFailing
        # A narrow key is refused some listings for ever. A refusal that matters keeps a Service from being ready.
        expr: >-
          sum by (service) (rate(hawser_cloud_calls_total{result=~"unclear|invalid"}[10m]))
          / sum by (service) (rate(hawser_cloud_calls_total[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than a quarter of the calls to {{ $labels.service }} fail. Run hawser doctor.
      - alert: HawserThrottled
        expr: sum by (service) (rate(hawser_cloud_calls_total{result="throttled"}[10m])) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The cloud keeps throttling calls to {{ $labels.service }}. Lower --cloud-api-qps, or look for other clients of the account.
      - alert: HawserServiceNotReady
        expr: sum by (state) (hawser_services{state=~"not_ready|deleting"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "LoadBalancer Services that have been {{ $labels.state }} for 15 minutes: {{ $value }}. Run hawser doctor."
      - alert: HawserNoHealthyMembers
        # A port without members makes its Service not ready, and has that alert.
        expr: max by (namespace, service, protocol, port) (hawser_service_members > 0 and hawser_service_healthy_members == 0)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: >-
            Port {{ $labels.protocol }} {{ $labels.port }} of the Service {{ $labels.namespace }}/{{ $labels.service }} is down:
            none of its {{ $value }} members passes the health check. Run hawser doctor.
      - alert: HawserUnhealthyMembers
        expr: max by (namespace, service, protocol, port) (hawser_service_members - (hawser_service_healthy_members > 0)) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            Port {{ $labels.protocol }} {{ $labels.port }} of the Service {{ $labels.namespace }}/{{ $labels.service }} still answers,
            but some of its members fail the health check: {{ $value }}. Run hawser doctor.
      - alert: HawserQuotaNearlyUsed
        expr: max by (resource) (hawser_quota_used / hawser_quota_limit) >= 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The account uses {{ $value | humanizePercentage }} of its quota of {{ $labels.resource }}.
      - alert: HawserDriftKeepsReturning
        expr: sum(increase(hawser_drift_repairs_total[1h])) > 5
        labels: {severity: warning}
        annotations:
          summary: Something else keeps changing Hawser's load balancers. See the DriftRepaired events.
      - alert: HawserOrphanedResources
        expr: sum(hawser_orphaned_resources) > 0
        for: 2h
        labels: {severity: info}
        annotations:
          summary: "Cloud resources whose Service is gone, and which may be billed: {{ $value }}. Run hawser orphans."
      - alert: HawserCredentialsNotReloaded
        expr: sum(hawser_credentials_reload_failed) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Replicas that cannot use the changed cloud-config: {{ $value }}. Keep the old key, and run hawser doctor before any restart."
      - alert: HawserNodeUninitialized
        expr: sum(hawser_nodes_uninitialized) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Nodes that stay uninitialized, and so take no pods: {{ $value }}. Run hawser doctor."
      - alert: HawserNodeMismatched
        expr: sum(hawser_nodes_mismatched) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Nodes that carry another machine's identity: {{ $value }}. See their ServerMismatch events."
      - alert: HawserRoutesMissing
        expr: sum(hawser_routes_missing) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Nodes whose pods other Nodes cannot reach, for lack of a route: {{ $value }}. Run hawser doctor."
      - alert: HawserRouteTableUnreadable
        expr: sum(hawser_route_tables_unreadable) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Route tables that Hawser cannot read, and so does not repair: {{ $value }}. Run hawser doctor."
      - alert: HawserRouteTableNearlyFull
        # The limit is 0 on a standby, and while pod routes are off.
        expr: max(hawser_route_table_routes / (hawser_route_table_limit > 0)) >= 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A route table for pod routes is {{ $value | humanizePercentage }} full. Once it is full, new Nodes get no route.
      - alert: HawserCertificateExpiring
        expr: (min by (namespace, service, certificate) (hawser_service_certificate_expiry_timestamp_seconds) - time()) / 86400 < 14 >= 3
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'The certificate {{ $labels.certificate }} of {{ $labels.namespace }}/{{ $labels.service }} expires in {{ $value | printf "%.0f" }} days. Renew it.'
      - alert: HawserCertificateNearlyExpired
        expr: (min by (namespace, service, certificate) (hawser_service_certificate_expiry_timestamp_seconds) - time()) / 86400 < 3
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The certificate {{ $labels.certificate }} of {{ $labels.namespace }}/{{ $labels.service }} expires within 3 days, or has expired. Renew it.
