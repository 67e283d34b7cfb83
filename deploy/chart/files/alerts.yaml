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
      - alert: HawserUnhealthyMembers
        expr: sum(hawser_unhealthy_members) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Members that fail their health check: {{ $value }}. Run hawser doctor."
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
