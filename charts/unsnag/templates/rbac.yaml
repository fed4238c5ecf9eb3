{{- if not .Values.serviceAccount.name }}
{{- $rbac := .Values.rbac }}
{{- $scan := eq .Values.command "scan" }}
{{- $helmReleases := include "unsnag.helmReleases" . | fromJsonArray }}
{{- $flux := or $helmReleases .Values.flux.helmReleaseFrom }}
{{- $rules := include ($scan | ternary "unsnag.scanRules" "unsnag.ownRules") . | fromYamlArray }}
{{- if .Values.readOnly }}{{ $rules = include "unsnag.readRules" . | fromYamlArray }}{{ end }}
{{- $sourceRules := include "unsnag.sourceRules" . | fromYamlArray }}
{{- $admin := dict "root" . "name" (print (include "unsnag.sharedName" .) ".admin") "roleKind" "ClusterRole" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "unsnag.name" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  {{- include "unsnag.metadata" (dict "root" . "annotations" .Values.serviceAccount.annotations) | nindent 2 }}
automountServiceAccountToken: false

{{- if and $rbac.clusterWide (or $scan .Values.readOnly) }}
  {{- include "unsnag.grant" (dict "root" . "rules" (concat $rules $rbac.rules $rbac.clusterRules)) }}
{{- else if $rbac.clusterWide }}
  {{- include "unsnag.binding" (merge (dict "role" "cluster-admin") $admin) }}
{{- else }}
  {{- $namespaces := $rbac.namespaces }}
  {{- range $helmReleases }}
    {{- $namespaces = append $namespaces (dir .) }}
  {{- else }}
    {{- $namespaces = append $namespaces (include "unsnag.targetNamespace" .) }}
  {{- end }}

  {{- range $namespace := uniq $namespaces }}
    {{- $here := concat $rules $rbac.rules }}
    {{- if $flux }}
      {{- $here = concat $here $sourceRules }}
      {{- $names := list }}
      {{- range $helmReleases }}
        {{- if eq (dir .) $namespace }}{{ $names = append $names (base .) }}{{ end }}
      {{- end }}
      {{- $rule := dict "apiGroups" (list "helm.toolkit.fluxcd.io") "resources" (list "helmreleases") "verbs" (list "get" "patch") }}
      {{- if $.Values.readOnly }}{{ $_ := set $rule "verbs" (list "get") }}{{ end }}
      {{- if $names }}
        {{- $here = append $here (set $rule "resourceNames" $names) }}
      {{- else if not $helmReleases }}
        {{- /* Only the mounted file knows the name. */}}
        {{- $here = append $here $rule }}
      {{- end }}
    {{- end }}
    {{- include "unsnag.grant" (dict "root" $ "namespace" $namespace "rules" $here) }}
    {{- if $.Values.readOnly }}
      {{- $name := print (include "unsnag.sharedName" $) ".view" }}
      {{- include "unsnag.binding" (merge (dict "namespace" $namespace "role" "view" "name" $name) $admin) }}
    {{- else if not $scan }}
      {{- include "unsnag.binding" (merge (dict "namespace" $namespace "role" "admin") $admin) }}
    {{- end }}
  {{- end }}

  {{- range uniq .Values.flux.sourceNamespaces }}
    {{- if not (has . $namespaces) }}
      {{- include "unsnag.grant" (dict "root" $ "namespace" . "rules" $sourceRules) }}
    {{- end }}
  {{- end }}
  {{- $application := include "unsnag.application" . }}
  {{- if and $application .Values.argocd.grant (not .Values.argocd.server) }}
    {{- $rule := dict "apiGroups" (list "argoproj.io") "resources" (list "applications") "verbs" (list "get") }}
    {{- $_ := set $rule "resourceNames" (list (base $application)) }}
    {{- include "unsnag.grant" (dict "root" $ "namespace" (dir $application) "suffix" ".application" "rules" (list $rule)) }}
  {{- end }}
  {{- with $rbac.clusterRules }}
    {{- include "unsnag.grant" (dict "root" $ "rules" .) }}
  {{- end }}
{{- end }}
{{- end }}
