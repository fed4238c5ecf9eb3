# For an image that has a shell, helm and unsnag, and a job that has a kubeconfig. The report is kept as an artifact.
default:
  image: registry.example.com/deploy-tools
variables:
  HELM_NAMESPACE: shop
  UNSNAG_ALLOW: recreate
plan:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - unsnag plan web ./chart --set greeting=hello --report-file markdown=unsnag.md
  artifacts:
    when: always
    expose_as: unsnag plan
    paths: [unsnag.md]
deploy:
  stage: deploy
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - unsnag fix web ./chart --set greeting=hello --report-file markdown=unsnag.md
    - helm upgrade --install web ./chart --set greeting=hello
  artifacts:
    when: always
    paths: [unsnag.md]
