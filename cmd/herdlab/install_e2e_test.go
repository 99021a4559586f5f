//go:build e2e && unix

package main

import (
	"debug/buildinfo"
	"debug/elf"
	"encoding/json"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// installer is a terminal outside the checkout, which $CHECKOUT names. In it, git
// reaches no host, and Go asks no proxy about herdlab's own module.
func installer(t *testing.T, files map[string]string) terminal {
	sh := newTerminal(t, files)
	root, err := filepath.Abs(checkout)
	if err != nil {
		t.Fatal(err)
	}
	sh.env = []string{"CHECKOUT=" + root, "GIT_ALLOW_PROTOCOL=file", "GOPRIVATE=github.com/herdlab", "CGO_ENABLED=0", "GOWORK=off"}
	return sh
}

// runsTheMainJob checks an installed binary, with an empty environment.
func (sh terminal) runsTheMainJob(binary, version string) {
	sh.Helper()
	if got := sh.must(binary + " --version"); !strings.Contains(got, version) {
		sh.Errorf("want version %s, got %s", version, got)
	}
	printed := sh.must("env -i " + binary + " run --set duration=1s --set 'traffic={rate: 30/s}' --format json --out run && test -s run/report.html")
	var summary struct {
		Engine     string
		Strategies []struct{ Outcomes struct{ OK int } }
	}
	if err := json.Unmarshal([]byte(printed), &summary); err != nil || summary.Engine != "run" ||
		len(summary.Strategies) != 5 || summary.Strategies[0].Outcomes.OK == 0 {
		sh.Errorf("%v in %s", err, printed)
	}
}

func TestE2ETheArchiveRunsAndCarriesItsNotices(t *testing.T) {
	sh, name := installer(t, nil), "herdlab_v0.1.0_linux_"+runtime.GOARCH
	sh.must(`make -C "$CHECKOUT" dist VERSION=v0.1.0 DIST="$PWD" PLATFORMS=linux/` + runtime.GOARCH + `
		sha256sum -c SHA256SUMS
		tar -xzf ` + name + `.tar.gz
		test -s ` + name + `/docs/install.md`)
	binary := filepath.Join(sh.dir, name, "herdlab")
	sh.runsTheMainJob(binary, "v0.1.0")

	program, err := elf.Open(binary)
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary is not static")
	}
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		t.Fatal(err)
	}
	notices, wanted := contentOf(t, filepath.Join(sh.dir, name, "NOTICES.txt")), []string{"The Go Authors", "Leon Sorokin"}
	for _, dependency := range info.Deps {
		wanted = append(wanted, dependency.Path+" "+dependency.Version)
	}
	for _, want := range wanted {
		if !strings.Contains(notices, want) {
			t.Errorf("NOTICES.txt lacks %s", want)
		}
	}
}

func TestE2EGoInstallFromAGitURL(t *testing.T) {
	sh := installer(t, nil)
	// The libraries come from this machine's module cache, and go into an empty one.
	sh.must(`export GIT_CONFIG_GLOBAL=$PWD/gitconfig
		git config --global user.name test
		git config --global user.email test@example.com
		git config --global url."file://$PWD/repository".insteadOf https://github.com/herdlab/herdlab
		git init -q repository
		git -C repository --work-tree "$CHECKOUT" add -A
		git -C repository commit -qm Release
		git -C repository tag v0.1.0
		GOPROXY=file://$(go env GOMODCACHE)/cache/download GOSUMDB=off GOMODCACHE=$PWD/modules GOBIN=$PWD/bin \
			go install -trimpath -modcacherw github.com/herdlab/herdlab/cmd/herdlab@latest`)
	sh.runsTheMainJob("bin/herdlab", "v0.1.0")
}

const importingTest = `package mine

import (
	"net/http"
	"testing"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/client/transport"
	"github.com/herdlab/herdlab/scenarios/herdtest"
)

func TestFlaky(t *testing.T) {
	herdtest.Run(t, herdtest.Test{
		Scenario: "flaky",
		Set:      []string{"deadline=10s"},
		Expect:   []string{"success >= 90%", "amplification > 1.05"},
		Client: func(base http.RoundTripper) *http.Client {
			policy, err := transport.New(client.Strategy{Name: "backoff+jitter"}, transport.Options{Base: base})
			if err != nil {
				panic(err)
			}
			return policy.Client()
		},
	})
}
`

func TestE2EAnotherModuleImportsTheLibrary(t *testing.T) {
	sh := installer(t, map[string]string{"mine/mine_test.go": importingTest})
	shown := ""
	for _, page := range readManual(t) {
		for _, block := range page.blocks {
			if strings.HasSuffix(page.path, "install.md") && strings.Contains(block.text, "-replace") {
				shown = block.text
			}
		}
	}
	printed := sh.must(`ln -s "$CHECKOUT" herdlab; cd mine; go mod init example.com/mine` + "\n" + shown + "go test -v")
	if !strings.Contains(printed, "--- PASS: TestFlaky") {
		t.Error(printed)
	}
}

func TestE2EBashCompletes(t *testing.T) {
	for typed, want := range map[string]string{
		"herdlab reh":                     "rehearse",
		"herdlab sim meta":                "metastable",
		"herdlab init fla":                "flaky",
		"herdlab run --stra":              "--strategy",
		"herdlab sim --strategy backoff+": "backoff+jitter",
		"herdlab report --format jun":     "junit",
	} {
		got := newTerminal(t, nil).must(`set +e
			source /usr/share/bash-completion/bash_completion || exit
			source <(herdlab completion bash)
			COMP_LINE='` + typed + `'; COMP_WORDS=($COMP_LINE); COMP_POINT=${#COMP_LINE}; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
			$(complete -p herdlab | sed 's/.*-F \([^ ]*\).*/\1/')
			echo "${COMPREPLY[@]}"`)
		if !slices.Contains(strings.Fields(got), want) {
			t.Errorf("%s: completed to %q, want %s", typed, got, want)
		}
	}
}
