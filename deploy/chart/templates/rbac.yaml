apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "hawser.metadata" . | nindent 2 }}
  {{- if include "hawser.rendersDefaults" . }}
  annotations:
    hawser.io/renders-defaults-in: {{ include "hawser.configNamespace" . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name | quote }}
rules:
  # Nodes
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, update, patch, delete]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  # Load balancers. Finalizers are written through the status, so no Service's spec can be changed.
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [services/status], verbs: [patch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  {{- if not (include "hawser.oci" .) }}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [loadbalancer-config], verbs: [list, watch]}
  # Its UID tells a namespace from a later one of its name, which must not get the addresses that the earlier one kept.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [kube-root-ca.crt], verbs: [get]}
  {{- end }}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  # Leader election
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cloud-controller-manager], verbs: [get, update]}
  {{- if not (include "hawser.oci" .) }}
  # The previous controller's second lease, which it kept in either of two namespaces. It records the protective defaults too.
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [endpoint-slice-listener], verbs: [get, update]}
  # The record of where Hawser attached [Vpc] security-group-id
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [hawser-security-group], verbs: [get, update]}
  {{- end }}
  # hawser doctor looks for rivals
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [k3s-cloud-controller-manager, rke2-cloud-controller-manager], verbs: [get]}
  # Checking who reads the metrics
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- if and .Values.features.readinessGates (not (include "hawser.oci" .)) }}
  # Readiness gates
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  {{- end }}
  {{- if has "*" .Values.features.tlsSecretNamespaces }}
  # Certificates from Secrets
  - {apiGroups: [""], resources: [secrets], verbs: [get, watch]}
  {{- end }}
  {{- if has "*" .Values.features.certificateMapNamespaces }}
  # Certificate maps
  - {apiGroups: [""], resources: [configmaps], verbs: [get, watch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .Release.Name | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Release.Name | quote }}}
{{ include "hawser.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-authentication-reader
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
{{ include "hawser.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-node-heartbeats
  namespace: kube-node-lease
rules:
  # A Node whose kubelet outlives its server's absence is not deleted.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-node-heartbeats
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-node-heartbeats}
{{ include "hawser.subjects" . }}
{{- /* A right to create cannot be limited to a name, and a Lease in kube-node-lease would speak for a Node. */}}
{{- range uniq (list "kube-system" (include "hawser.configNamespace" .)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $.Release.Name }}-leases
  namespace: {{ . }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $.Release.Name }}-leases
  namespace: {{ . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $.Release.Name }}-leases}
{{ include "hawser.subjects" $ }}
{{- end }}
{{- range $grant := list (list "tls-secrets" "secrets" .Values.features.tlsSecretNamespaces) (list "certificate-maps" "configmaps" .Values.features.certificateMapNamespaces) }}
{{- $name := printf "%s-%s" $.Release.Name (index $grant 0) }}
{{- range without (uniq (index $grant 2 | default list)) "*" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote . }}
rules:
  - {apiGroups: [""], resources: [{{ index $grant 1 }}], verbs: [get, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
{{ include "hawser.subjects" $ }}
{{- end }}
{{- end }}
