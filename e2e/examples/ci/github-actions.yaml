# For a runner that has helm, unsnag and a kubeconfig. Both jobs put the report on the run's summary page.
name: Deploy
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
env:
  HELM_NAMESPACE: shop
  UNSNAG_ALLOW: recreate
jobs:
  plan:
    # The runner holds credentials, so not for forks.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v5
      - run: unsnag plan web ./chart --set greeting=hello --report-file "markdown=$GITHUB_STEP_SUMMARY"
  deploy:
    if: github.event_name == 'push'
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v5
      - run: >-
          unsnag run --report-file "markdown=$GITHUB_STEP_SUMMARY" --
          helm upgrade --install web ./chart --set greeting=hello
