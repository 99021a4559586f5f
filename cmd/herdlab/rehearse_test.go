package main

import (
	"strings"
	"testing"
)

func TestTheSavedCommandOfARehearsalHoldsNoCredential(t *testing.T) {
	cmd := rehearseCommand()
	err := cmd.ParseFlags([]string{
		"--target", "new=http://ann:s3cret@127.0.0.1/in?key=s3cret&email={email}", "-H", "Authorization: s3cret", "--body", "s3cret",
		"--env", "KEY=s3cret", "--env", "API={url}", "--env", "_KEY=s3cret", "--start", "new=TOKEN=s3cret ./app --key s3cret", "--ready", "/up?key=s3cret",
		"--set", "api.routes.0.body=s3cret", "--fallback", "body:s3cret",
	})
	if err != nil {
		t.Fatal(err)
	}
	line := savedRehearsal(cmd, []string{"flaky"}, []string{"go", "run", "main.go", "--password", "hunter", "-ps3cret", "--key=s3cret", "{url}"})
	if strings.Contains(line, "s3cret") || strings.Contains(line, "hunter") {
		t.Error(line)
	}
	for _, kept := range []string{"new=http://REDACTED@127.0.0.1/in?key=REDACTED&email={email}", "API={url}", "-- go run main.go --password REDACTED"} {
		if !strings.Contains(line, kept) {
			t.Errorf("want %q in %s", kept, line)
		}
	}
}
