package server_test

import (
	"fmt"
	"log"
	"net/http"

	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/fakeprovider/server"
)

// A provider that throttles the first attempt, reached without a socket.
func ExampleServer_Transport() {
	cfg := fakeprovider.DefaultConfig()
	cfg.Faults = []fakeprovider.Fault{{Kind: fakeprovider.Status, Status: 429, First: new(1)}}
	provider := server.New(cfg, server.Options{})
	defer provider.Close()

	client := &http.Client{Transport: provider.Transport()}
	for range 2 {
		res, err := client.Get("http://provider.test/v1/validate?email=a@example.com")
		if err != nil {
			log.Fatal(err)
		}
		res.Body.Close()
		fmt.Printf("%s %q\n", res.Status, res.Header.Get("Retry-After"))
	}
	// Output:
	// 429 Too Many Requests "1"
	// 200 OK ""
}

func ExampleServer_Listen() {
	listener, err := server.New(fakeprovider.DefaultConfig(), server.Options{}).Listen("127.0.0.1:0", server.ListenOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()

	res, err := http.Get(listener.URL() + "/v1/validate?email=a@example.com")
	if err != nil {
		log.Fatal(err)
	}
	defer res.Body.Close()
	fmt.Println(res.Status)
	// Output: 200 OK
}
