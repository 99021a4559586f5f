package main

import (
	"bufio"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// startLab runs the lab until the test ends, and returns the address that it prints.
func startLab(t testing.TB, args ...string) string {
	t.Helper()
	cmd := exec.Command("herdlab", append([]string{"lab", "--port", "0"}, args...)...)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt)
		if err := cmd.Wait(); err != nil {
			t.Errorf("after Ctrl-C: %v", err)
		}
	})
	address, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(address)
}

func TestLabServesAFileOnLoopback(t *testing.T) {
	file := filepath.Join(t.TempDir(), "mine.yaml")
	if err := os.WriteFile(file, []byte("duration: 1s\ntraffic: [{rate: 5/s}]\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	address, err := url.Parse(startLab(t, file))
	if err != nil || address.Hostname() != "127.0.0.1" || address.Path != "/playground" {
		t.Fatalf("the address is %v: %v", address, err)
	}
	response, err := http.PostForm("http://"+address.Host+"/api/playground", url.Values{"scenario": {"mine"}})
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("running the file: %s", response.Status)
	}

	output, err := exec.Command("herdlab", "lab", "--port", address.Port()).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "choose another --port") {
		t.Errorf("a second lab on the same port: %v: %s", err, output)
	}
}
