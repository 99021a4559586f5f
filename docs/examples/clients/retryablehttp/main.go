// Retryablehttp makes one call through go-retryablehttp's defaults.
package main

import (
	"github.com/hashicorp/go-retryablehttp"

	"github.com/herdlab/herdlab/docs/examples/clients/internal/onecall"
)

func main() { onecall.Main(retryablehttp.NewClient().StandardClient()) }
