apiVersion: v2
name: unsnag
description: Rehearses a Helm upgrade and repairs what would make it fail, as a Job, a hook or a CronJob
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [helm, upgrade, argo-cd, flux]
annotations:
  artifacthub.io/license: Apache-2.0
