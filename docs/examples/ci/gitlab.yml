# Add to .gitlab-ci.yml, and set these CI/CD variables:
#   HERDLAB_REPOSITORY  the address of your clone of herdlab
#   HERDLAB_VERSION     the tag, or the whole commit id, to install
#   HERDLAB_TOKEN       masked: a token that can read the clone, if it is private
retry-policy:
  image: golang:1.26
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - |
      git init --quiet /tmp/herdlab
      git -C /tmp/herdlab config credential.helper '!f() { echo username=x-access-token; echo "password=$HERDLAB_TOKEN"; }; f'
      git -C /tmp/herdlab fetch --depth 1 "${HERDLAB_REPOSITORY:?}" "${HERDLAB_VERSION:?}"
      git -C /tmp/herdlab checkout --quiet FETCH_HEAD
      go install -C /tmp/herdlab -ldflags "-X main.release=$HERDLAB_VERSION" ./cmd/herdlab
    - herdlab sim retry/scenario.yaml --baseline retry/baseline.json --out herdlab-run --format junit > herdlab.xml
  artifacts:
    when: always
    expose_as: herdlab report
    paths:
      - herdlab-run/report.html
    reports:
      junit: herdlab.xml
