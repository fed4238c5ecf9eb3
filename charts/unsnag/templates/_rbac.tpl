{{/* Binds the chart's account. Takes root, name, roleKind and role; without a namespace the binding is cluster-wide. */}}
{{- define "unsnag.binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ empty .namespace | ternary "ClusterRoleBinding" "RoleBinding" }}
metadata:
  name: {{ quote .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  {{- include "unsnag.metadata" (dict "root" .root) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .roleKind }}, name: {{ quote .role }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "unsnag.name" .root | quote }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}

{{/* A role and its binding. Takes root, rules and optionally a suffix; without a namespace both are cluster-wide. */}}
{{- define "unsnag.grant" }}
{{- $name := print (include "unsnag.sharedName" .root) (.suffix | default "") }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ quote $name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  {{- include "unsnag.metadata" (dict "root" .root) | nindent 2 }}
rules:
  {{- toYaml .rules | nindent 2 }}
{{- include "unsnag.binding" (dict "root" .root "namespace" .namespace "name" $name "roleKind" $kind "role" $name) }}
{{- end }}

{{/* The lock and the Events, which `admin` does not cover on every Kubernetes version. */}}
{{- define "unsnag.ownRules" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}

{{/* A scan rehearses nothing, so it gets release storage and what tells whether an operation still runs. */}}
{{- define "unsnag.scanRules" -}}
- {apiGroups: [""], resources: [secrets, configmaps, pods, namespaces], verbs: [get, list]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list]}
- {apiGroups: [""], resources: [events], verbs: [list]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}
- {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [get, list]}
{{- if .Values.rbac.clusterWide }}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list]}
{{- end }}
{{- if .Values.scan.fix }}
- {apiGroups: [""], resources: [secrets, configmaps], verbs: [create, update, patch, delete]}
{{ include "unsnag.ownRules" . }}
{{- end }}
{{- end }}

{{- define "unsnag.sourceRules" -}}
- apiGroups: [source.toolkit.fluxcd.io]
  resources: [helmcharts, helmrepositories, ocirepositories, externalartifacts]
  verbs: [get]
{{- end }}
