{{/* The spec of a Job. Takes root, and helmRelease where it works on a live one. */}}
{{- define "unsnag.jobSpec" -}}
{{- $values := .root.Values }}
{{- $shards := eq $values.command "scan" | ternary (int $values.scan.shards) 1 }}
{{- $parallelism := min $shards $values.scan.parallelism }}
{{- $rounds := div (add $shards $parallelism -1) $parallelism -}}
activeDeadlineSeconds: {{ mul $rounds (add $values.deadlineSeconds 60) }}
{{- if gt $shards 1 }}
completionMode: Indexed
completions: {{ $shards }}
parallelism: {{ $parallelism }}
{{- /* A shard that finds a fault must not stop the others, as backoffLimit would. */}}
backoffLimitPerIndex: 0
{{- else }}
backoffLimit: 0
{{- end }}
{{- if semverCompare ">=1.26.0-0" .root.Capabilities.KubeVersion.Version }}
{{- /* An evicted pod is replaced, and the new one finishes the journalled work. */}}
podFailurePolicy:
  rules:
    - action: Ignore
      onPodConditions:
        - {type: DisruptionTarget, status: "True"}
{{- end }}
template:
  metadata:
    labels:
      {{- merge (include "unsnag.podLabels" .root | fromYaml) $values.podLabels | toYaml | nindent 6 }}
    {{- with $values.podAnnotations }}
    annotations:
      {{- toYaml . | nindent 6 }}
    {{- end }}
  spec:
    {{- include "unsnag.podSpec" (merge (dict "shards" $shards) .) | nindent 4 }}
{{- end }}

{{- define "unsnag.podSpec" -}}
{{- $values := .root.Values }}
{{- $files := include "unsnag.files" .root | fromJson -}}
restartPolicy: Never
serviceAccountName: {{ $values.serviceAccount.name | default (include "unsnag.name" .root) | quote }}
automountServiceAccountToken: true
{{- /* A Service named unsnag would otherwise add UNSNAG_* variables. */}}
enableServiceLinks: false
securityContext:
  {{- toYaml $values.podSecurityContext | nindent 2 }}
{{- range $field := list "imagePullSecrets" "initContainers" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
containers:
  - name: unsnag
    {{- with $values.image }}
    image: {{ .digest | empty | ternary (print .repository ":" (.tag | default $.root.Chart.AppVersion)) (print .repository "@" .digest) | quote }}
    imagePullPolicy: {{ .pullPolicy }}
    {{- end }}
    {{- /* The kubelet expands $(NAME) and $$ in arguments and variables. */}}
    args: {{ concat (list $values.command) $values.scan.releases $values.args | toJson | replace "$" "$$" }}
    env:
      {{- range $name, $value := include "unsnag.variables" . | fromJson }}
      {{- if $value }}
      - name: {{ $name }}
        value: {{ toString $value | replace "$" "$$" | toJson }}
      {{- end }}
      {{- end }}
      {{- with $secret := $values.chart.credentialsSecret }}
      {{- range list "username" "password" }}
      - name: UNSNAG_{{ upper . }}
        valueFrom:
          secretKeyRef: {name: {{ quote $secret }}, key: {{ . }}}
      {{- end }}
      {{- end }}
      {{- if gt .shards 1 }}
      - name: UNSNAG_SHARDS
        value: {{ quote .shards }}
      - name: UNSNAG_SHARD
        valueFrom:
          fieldRef:
            fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
      {{- end }}
      {{- with $values.env }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
    terminationMessagePolicy: FallbackToLogsOnError
    resources:
      {{- toYaml $values.resources | nindent 6 }}
    securityContext:
      {{- toYaml $values.securityContext | nindent 6 }}
    volumeMounts:
      - {name: tmp, mountPath: /tmp}
      {{- if $files }}
      - {name: inputs, mountPath: /inputs, readOnly: true}
      {{- end }}
      {{- with $values.volumeMounts }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
volumes:
  - name: tmp
    emptyDir:
      sizeLimit: {{ quote $values.tmpSizeLimit }}
  {{- with $files }}
  - name: inputs
    projected:
      sources:
        {{- range $file, $from := . }}
        - {{ eq $from.kind "Secret" | ternary "secret" "configMap" }}:
            name: {{ quote $from.name }}
            items:
              - {key: {{ quote $from.key }}, path: {{ $file }}}
        {{- end }}
  {{- end }}
  {{- with $values.volumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
