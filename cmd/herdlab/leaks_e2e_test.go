//go:build e2e && unix

package main

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/herdlab/herdlab/internal/keyhash"
	"github.com/herdlab/herdlab/results"
)

func init() {
	// relay-app is an app whose front door, at $PORT, passes each request on to $API.
	programs["relay-app"] = func() {
		api, _ := url.Parse(os.Getenv("API"))
		fmt.Println(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), httputil.NewSingleHostReverseProxy(api)))
	}
}

// planted matches the secrets below. Most are one short word, which no rule can know by its look.
var planted = regexp.MustCompile(`zq[a-z]+|correct-horse-battery|198\.51\.100\.\d+|x9Kq2mZ7\w*`)

var secretFiles = map[string]string{
	"in/s.yaml": `
duration: 1s
deadline: 1s
traffic:
  - {rate: 20/s, api_key: zqkey, api_keys: 3, user: zquser, ip: 198.51.100.7}
  - {rate: 5/s, name: other, api_key: zqtenantkey, bystander: {name: theirs, layers: [{fallback: {body: zqtheirs}}]}}
provider:
  latency: 1ms
  limits:
    - {rate: 3/s, per: api-key, tiers: [{keys: [zqkey-2, zqtier], rate: 50/s}]}
    - {rate: 90/s, per: user, tiers: [{keys: [zqtieruser], rate: 50/s}]}
    - {rate: 90/s, per: ip, tiers: [{keys: [198.51.100.8], rate: 50/s}]}
    - {rate: 90/s, per: endpoint, tiers: [{keys: [/hooks/zqhook], rate: 50/s}]}
strategies: [{name: mine, layers: [{fallback: {body: zqstandin}}]}]
api:
  any_path: true
  routes:
    - {path: /hooks/zqhook, headers: {X-Token: zqrouteheader}, body: zqroutebody}
    - {path: /in/correct-horse-battery/, body_file: body.txt}
  errors: [{status: 429, body: zqerrorbody}]
`,
	"in/body.txt":    "zqbodyfile",
	"in/stack.yaml":  "layers: [{fallback: {body: zqstack}}]",
	"in/targets.txt": "POST http://127.0.0.1:1/hooks/zqtargetpath?k=zqtargetquery\nX-Token: zqtargetheader\n@in/body.txt\n",
}

const commandsWithSecrets = `
s="in/s.yaml --set traffic.1.user=zqset --set provider.limits.1.tiers.0.keys.+=zqsettier"
request=(-H 'Authorization: Bearer zqheader' --body '{"email":"{email}","password":"zqbody"}')
at() { echo "http://zqname:zqpassword@$1/hooks/zqpath/x9Kq2mZ7?k=zqquery#zqfragment"; }
mayFail() { "$@" || [ $? = 1 ]; }

herdlab sim $s --seeds 2 --strategy mine --strategy in/stack.yaml --save-baseline baseline.json --out sim
herdlab sim $s --seeds 2 --strategy mine --strategy in/stack.yaml --baseline baseline.json --out judged
for format in table json markdown csv junit html; do
	herdlab report judged --format $format
	herdlab diff sim judged --format $format
done
herdlab diff baseline.json judged --out diff
herdlab explain sim --call 3 --out explained
for i in 0 1; do herdlab sim $s --seeds 2 --shard $i/2 --out -; done | herdlab merge - --out merged
herdlab sweep $s --seeds 1 --vary traffic.0.api_keys=2,3 --out sweep
if herdlab sweep $s --vary traffic.0.user=zqvaried,zqvariedtoo; then exit 1; fi
mayFail herdlab tune $s --seeds 2 --candidates 4 --expect 'success >= 1%' --emit tuned.yaml --out tune
mayFail herdlab audit --only permanent-errors --ignore-path /hooks/zqignored --out audit -- curl -s -H 'X-Token: zqaudit' '{url}?k=zqauditquery'

herdlab run $s --out live
herdlab run $s --provider-url "$(at "${PROVIDER#http://}")" "${request[@]}" --export calls.json --out gateway
herdlab run $s --provider-url "$PROVIDER" --targets in/targets.txt --dry-run
herdlab admin set limits.0.tiers.0.keys.+=zqadmin
herdlab admin
curl -s -o /dev/null -H 'X-Api-Key: zqclient' "$PROVIDER/hooks/zqhook?k=zqclientquery"
curl -s "$HERDLAB_ADMIN/metrics"
herdlab serve $s --listen 0 --upstream "$(at "${PROVIDER#http://}")" --stop-after 100ms --out proxy
herdlab rehearse $s --set 'provider.limits.0.rate=90/s' --target "$(at '127.0.0.1:{port}')" "${request[@]}" --ready '/hooks/zqready' \
	--fallback header:X-Token=zqmatch --rejected body:x9Kq2mZ7b --env 'API={url}' --env TOKEN=zqenv --out rehearsal -- relay-app --token zqargument

pods=(--kubernetes 2 --allow-host app.test)
herdlab sim $s --strategy in/stack.yaml --baseline baseline.json --seeds 2 --kubernetes 2
herdlab sweep $s --vary traffic.0.api_keys=2,3 --kubernetes 2
herdlab run $s --kubernetes 2
herdlab run $s "${pods[@]}" --provider-url "$(at app.test)" "${request[@]}"
herdlab rehearse $s --set 'traffic.1={rate: 1/s}' "${pods[@]}" --target http://app.test --targets in/targets.txt --secrets-out in/secrets
`

// disguises returns a secret in each form from which it could be read or guessed.
func disguises(secret string) []string {
	hash := keyhash.Of(secret)
	forms := []string{secret, fmt.Sprintf("%x", hash), fmt.Sprint(hash), fmt.Sprintf("%.6x", sha256.Sum256([]byte(secret)))}
	for skip := range 3 { // base64 depends on where in a file the secret starts
		if rest := secret[skip:]; len(rest) >= 6 {
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
		}
	}
	return forms
}

func TestE2ENoSecretIsSavedOrPrinted(t *testing.T) {
	provider := startServe(t, secretFiles, "in/s.yaml", "--log", "log")
	sh := terminal{T: t, dir: provider.dir, env: []string{"PROVIDER=" + provider.url, "HERDLAB_ADMIN=" + provider.admin}}
	written := map[string]string{"the commands' output": sh.must("exec 2>&1\n" + commandsWithSecrets)}
	written["serve's output"] = provider.greeting + provider.stop(syscall.SIGTERM, 0) + provider.stdout.String()
	var forPods string
	provider.must(fs.WalkDir(os.DirFS(sh.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
		case strings.HasPrefix(path, "in/secrets/"):
			forPods += contentOf(t, filepath.Join(sh.dir, path))
		case !strings.HasPrefix(path, "in/"):
			written[path] = contentOf(t, filepath.Join(sh.dir, path))
		}
		return err
	}))
	secrets := planted.FindAllString(fmt.Sprint(secretFiles, commandsWithSecrets), -1)
	if len(written) < 25 || len(secrets) < 40 {
		t.Fatalf("searching only %d files for %d secrets", len(written), len(secrets))
	}
	for name, text := range written {
		for _, secret := range append(secrets, "zqkey-2") {
			for _, form := range disguises(secret) {
				if at := strings.Index(text, form); at >= 0 {
					t.Errorf("%s gives away %s: %q", name, secret, text[max(at-60, 0):at+len(form)])
				}
			}
		}
	}
	for _, needed := range []string{"zqkey", "zquser", "198.51.100.7", "zqtier", "zqsettier", "/hooks/zqhook", "/in/correct-horse-battery/", "zqroutebody"} {
		if !strings.Contains(forPods, needed) {
			t.Errorf("the pods' Secret lacks %s", needed)
		}
	}
}

func TestE2EARehearsalsSavedCommandRunsOnceItsSecretIsPutBack(t *testing.T) {
	const given = `herdlab rehearse s.yaml --target 'app=http://127.0.0.1:{port}/signup?email={email}' --header 'X-Token: zqsecret'` +
		` --body '{"email":"{email}"}' --fallback 'body:"valid":true' --start 'app=cd . && API="{url}/v1" exec relay-app 2>&1'`
	sh := newTerminal(t, map[string]string{"s.yaml": "duration: 1s\ndeadline: 1s\ntraffic: [{rate: 20/s}]\napi: {routes: [{path: /v1/signup, body: '{\"valid\":true}'}]}"})
	command := given
	for _, dir := range []string{"first", "again"} {
		sh.must(command + " --out " + dir)
		run, err := results.Read(filepath.Join(sh.dir, dir))
		if err != nil {
			t.Fatal(err)
		}
		if trial := run.Strategies[0].Trials[0]; trial.Calls == 0 || trial.Outcomes[results.Degraded] != trial.Calls {
			t.Errorf("%s: the outcomes are %v, want only fallbacks", command, trial.Outcomes)
		}
		command = strings.Replace(run.Command, "REDACTED", "zqsecret", 1)
		if strings.Contains(command, "REDACTED") {
			t.Fatalf("more than the secret is missing from %s", run.Command)
		}
	}
}
