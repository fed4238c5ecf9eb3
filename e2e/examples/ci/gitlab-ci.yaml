# For an image that has a shell, helm, unsnag, glab and jq, and jobs that have a kubeconfig and a GITLAB_TOKEN.
# Each push to a merge request gets a comment with the plan. The merge deploys that plan, and nothing more.
default:
  image: registry.example.com/deploy-tools
variables:
  HELM_NAMESPACE: shop
  UNSNAG_ALLOW: recreate
plan:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - unsnag plan web ./chart --set greeting=hello --report-file markdown=plan.md --report-file json=plan.json
  after_script:
    - glab mr note "$CI_MERGE_REQUEST_IID" --message "$(cat plan.md)"
  artifacts:
    paths: [plan.json]
deploy:
  stage: deploy
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - merged=$(glab api "projects/$CI_PROJECT_ID/repository/commits/$CI_COMMIT_SHA/merge_requests" | jq -e '.[0].iid')
    - glab job artifact "refs/merge-requests/$merged/head" plan
    - unsnag run --expect plan.json -- helm upgrade --install web ./chart --set greeting=hello
