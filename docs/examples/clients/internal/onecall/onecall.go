// Package onecall is the main function that the Go clients share.
package onecall

import (
	"io"
	"log"
	"net/http"
	"os"
	"strings"
)

// Main makes the call that the arguments METHOD URL name, and exits 1 unless it
// gets a whole success.
func Main(client *http.Client) {
	if len(os.Args) != 3 {
		log.Fatal("usage: METHOD URL")
	}
	var body io.Reader
	if os.Args[1] == http.MethodPost {
		body = strings.NewReader("payload")
	}
	request, err := http.NewRequest(os.Args[1], os.Args[2], body)
	if err != nil {
		log.Fatal(err)
	}
	response, err := client.Do(request)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode >= http.StatusBadRequest {
		log.Fatalln(response.Status, err)
	}
}
