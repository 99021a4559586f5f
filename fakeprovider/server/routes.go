package server

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/gorilla/mux"

	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/keyhash"
)

func (s *Server) routes() *mux.Router {
	router := mux.NewRouter().SkipClean(true)
	add := func(path string, success http.Handler) *mux.Route {
		return router.Handle(path, &endpoint{server: s, key: keyhash.Of(path), success: success})
	}
	for _, own := range s.opts.Routes {
		if route := add(own.Path, own.Success); own.Method != "" {
			route.Methods(own.Method)
		}
	}
	if s.opts.Other == nil {
		add(fakeprovider.ValidatePath, nil).Methods(http.MethodGet, http.MethodHead)
		add(fakeprovider.SignupsPath, nil).Methods(http.MethodPost)
	}
	if s.opts.Other != nil || s.opts.AnyPath {
		router.NotFoundHandler = &endpoint{server: s, success: s.opts.Other, outlivesClient: s.opts.Other != nil}
		router.MethodNotAllowedHandler = router.NotFoundHandler
		return router
	}
	detail := "This provider serves GET " + fakeprovider.ValidatePath + "?email=… and POST " + fakeprovider.SignupsPath + "."
	if len(s.opts.Routes) > 0 {
		detail = "The scenario has no route for this method and path."
	}
	stray := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			s.stray(w, status, detail)
		}
	}
	router.NotFoundHandler = stray(http.StatusNotFound)
	router.MethodNotAllowedHandler = stray(http.StatusMethodNotAllowed)
	return router
}

type methodPath struct{ method, path string }

// exactRoutes asks the router beforehand about each path that has no variables.
func exactRoutes(router *mux.Router) map[methodPath]http.Handler {
	exact := map[methodPath]http.Handler{}
	_ = router.Walk(func(route *mux.Route, _ *mux.Router, _ []*mux.Route) error {
		path, _ := route.GetPathTemplate()
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			var match mux.RouteMatch
			if !strings.Contains(path, "{") && router.Match(&http.Request{Method: method, URL: &url.URL{Path: path}}, &match) && len(match.Vars) == 0 {
				exact[methodPath{method, path}] = match.Handler
			}
		}
		return nil
	})
	return exact
}
