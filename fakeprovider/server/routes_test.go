package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/fakeprovider/server"
)

func TestMethodsAndKeysOnRoutes(t *testing.T) {
	config := fakeprovider.DefaultConfig()
	config.Latency.Mean = 0
	s := server.New(config, server.Options{Routes: []server.Route{
		{Method: "get", Path: "/users/{id}"}, {Method: "DELETE", Path: "/users/{id}"}, {Method: "POST", Path: "/users/{id}/{action}"},
	}})
	defer s.Close()
	for _, c := range []struct {
		request string
		status  int
		allow   string
	}{
		{request: "HEAD /users/1", status: 200},
		{request: "PUT /users/1", status: 405, allow: "DELETE, GET, HEAD"},
		{request: "GET /v1/signups", status: 405, allow: "POST"},
		{request: "GET /teams", status: 404},
		{request: "POST /users/1/lock?X-Amz-Signature=a", status: 201},
		{request: "POST /users/1/lock?X-Amz-Signature=b", status: 201},
		{request: "POST /users/2/lock", status: 422},
		{request: "DELETE /users/1", status: 422},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		req, _ := http.NewRequest(method, "http://provider.test"+path, nil)
		req.Header.Set("Idempotency-Key", "one")
		res, err := s.Transport().RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		res.Body.Close()
		if res.StatusCode != c.status || res.Header.Get("Allow") != c.allow {
			t.Errorf("%s: %d, allowing %q; want %d, allowing %q", c.request, res.StatusCode, res.Header.Get("Allow"), c.status, c.allow)
		}
	}
}
