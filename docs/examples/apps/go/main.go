// This sign-up service asks a provider whether each address is valid, under a
// sound policy: it paces itself, budgets and jitters its retries, and falls back.
package main

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/client/transport"
)

//go:embed policy.yaml
var policyFile []byte

func main() {
	strategy, err := client.Parse("policy.yaml", policyFile)
	if err != nil {
		log.Fatal(err)
	}
	policy, err := transport.New(strategy, transport.Options{
		// One line for each attempt, to set beside herdlab's count.
		OnAttempt: func(a transport.Attempt) { fmt.Println("attempt", a.Request.URL.Query().Get("email")) },
	})
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{
		Addr:              "127.0.0.1:" + cmp.Or(os.Getenv("PORT"), "3000"),
		Handler:           signUp{policy.Client(), os.Getenv("HERDLAB_URL")},
		ReadHeaderTimeout: time.Minute,
	}
	log.Fatal(server.ListenAndServe())
}

type signUp struct {
	client   *http.Client
	provider string
}

func (s signUp) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	email := r.FormValue("email")
	if email == "" {
		http.Error(w, "give an email", http.StatusBadRequest)
		return
	}
	result, err := s.validate(r, email)
	if err != nil {
		http.Error(w, "try again later", http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if result.degraded != "" {
		w.Header().Set(transport.DegradedHeader, result.degraded)
	}
	_ = json.NewEncoder(w).Encode(map[string]string{"address": result.Result}) // the caller may have left
}

type validation struct {
	Result   string `json:"result"`
	degraded string
}

func (s signUp) validate(r *http.Request, email string) (v validation, err error) {
	req, err := http.NewRequestWithContext(r.Context(), http.MethodGet, s.provider+"/v1/validate?email="+url.QueryEscape(email), nil)
	if err != nil {
		return v, err
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return v, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return v, fmt.Errorf("the provider answered %d", resp.StatusCode)
	}
	v.degraded = resp.Header.Get(transport.DegradedHeader)
	return v, json.NewDecoder(resp.Body).Decode(&v)
}
