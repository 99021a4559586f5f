package realtime

import (
	"net/http"

	"github.com/herdlab/herdlab/client/transport"
	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/fakeprovider/server"
)

// InMemory returns a provider and a way to reach it with no socket, which obeys
// [transport.ConnectTimeout]. Unless the Config has a network, that of a simulation
// is added, so that no round trip takes no time. Close the server when done.
func InMemory(config fakeprovider.Config, options server.Options) (*server.Server, http.RoundTripper) {
	if config.Network == nil {
		config.Network = &fakeprovider.Delay{Dist: fakeprovider.Fixed, Mean: fakeprovider.SimulatedNetwork}
	}
	s := server.New(config, options)
	return s, memory{s}
}

type memory struct{ server *server.Server }

func (m memory) RoundTrip(req *http.Request) (*http.Response, error) {
	return (&server.Transport{Server: m.server, ConnectTimeout: transport.ConnectTimeout(req.Context())}).RoundTrip(req)
}
