# Add to .gitlab-ci.yml, and set the CI/CD variable HERDLAB_REPOSITORY to the
# address of your clone of herdlab.
retry-policy:
  image: golang:1.26
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - git clone --depth 1 "$HERDLAB_REPOSITORY" /tmp/herdlab
    - go install -C /tmp/herdlab ./cmd/herdlab
    - herdlab sim retry/scenario.yaml --baseline retry/baseline.json --out herdlab-run --format junit > herdlab.xml
  artifacts:
    when: always
    expose_as: herdlab report
    paths:
      - herdlab-run/report.html
    reports:
      junit: herdlab.xml
