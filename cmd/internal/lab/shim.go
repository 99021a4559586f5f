package lab

import (
	"net/http"

	"github.com/herdlab/herdlab/scenarios"
)

// New is Load for scenarios that are already loaded.
func New(own ...*scenarios.Scenario) (http.Handler, error) {
	l, err := newLab(own)
	if err != nil {
		return nil, err
	}
	return refuseOtherSites(l.routes()), nil
}
