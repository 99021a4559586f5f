module github.com/herdlab/herdlab/docs/examples

go 1.26.0

require (
	github.com/hashicorp/go-retryablehttp v0.7.8
	github.com/herdlab/herdlab v0.0.0
	github.com/sony/gobreaker/v2 v2.4.0
)

require (
	github.com/agnivade/levenshtein v1.2.2 // indirect
	github.com/hashicorp/go-cleanhttp v0.5.2 // indirect
	go.yaml.in/yaml/v4 v4.0.0 // indirect
)

replace github.com/herdlab/herdlab => ../..
