# For a runner that has helm, unsnag, gh and a kubeconfig. Save it as .github/workflows/deploy.yaml.
# Each push to a pull request updates a comment with the plan. The merge deploys that plan, and nothing more.
name: Deploy
on:
  pull_request:
    types: [opened, synchronize, reopened, closed]
    branches: [main]
env:
  HELM_NAMESPACE: shop
  UNSNAG_ALLOW: recreate
  GH_TOKEN: ${{ github.token }}
  PULL_REQUEST: ${{ github.event.pull_request.number }}
  REVIEWED_COMMIT: ${{ github.event.pull_request.head.sha }}
jobs:
  plan:
    # The runner holds credentials, so not for forks.
    if: github.event.action != 'closed' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
      - run: unsnag plan web ./chart --set greeting=hello --report-file markdown=plan.md --report-file json=plan.json
      - if: ${{ !cancelled() }}
        run: gh pr comment "$PULL_REQUEST" --edit-last --create-if-none --body-file plan.md
      - uses: actions/upload-artifact@v4
        with: {name: plan, path: plan.json}
  deploy:
    if: github.event.pull_request.merged && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    permissions:
      actions: read
      contents: read
    steps:
      - uses: actions/checkout@v5
      - run: |
          planned=$(gh run list --workflow deploy.yaml --commit "$REVIEWED_COMMIT" --status success \
            --json databaseId --jq '.[0].databaseId')
          gh run download "${planned:?the pull request has no successful plan}" --name plan
      - run: >-
          unsnag run --expect plan.json --report-file "markdown=$GITHUB_STEP_SUMMARY" --
          helm upgrade --install web ./chart --set greeting=hello
