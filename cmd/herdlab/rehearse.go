package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/cmd/internal/rehearse"
	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/process"
	"github.com/herdlab/herdlab/internal/settings"
)

type rehearseFlags struct {
	liveFlags
	targets, files, starts []string
	ok, fallback, rejected []string
	appLog                 string
	options                rehearse.AppOptions
}

func rehearseCommand() *cobra.Command {
	var f rehearseFlags
	cmd := &cobra.Command{
		Use:   "rehearse SCENARIO --target URL [-- COMMAND...]",
		Short: "Drive a real app's front door while being its provider",
		Long: `Send a scenario's traffic to your app, and serve as the provider that it calls,
with the scenario's limits and faults on the same clock. The report shows both ends.

In the URL, a header or the body, {id}, {uuid} and {email} become values that
belong to the call. Wherever one reaches the provider, or the call's traceparent
does, the attempt is joined to its call.

Before the traffic, one call of each kind must show that the app calls this provider,
and not its real one. If none does, or all fail, nothing more is sent.

COMMAND starts the app, with the provider's URL in $HERDLAB_URL and its own port
in $PORT. Without one, point the running app at --listen yourself.`,
		Example: `  herdlab rehearse signup-spike --target 'http://127.0.0.1:{port}/signup?email={email}' -- node app.js
  herdlab rehearse outage-recovery --listen 9000 --target old=http://127.0.0.1:3000/ --target new=http://127.0.0.1:3001/
  herdlab rehearse mine.yaml --targets requests.txt --allow-host staging.example.com --dry-run`,
		RunE: f.run,
	}
	flags := flagsOf(cmd)
	flags.texts(&f.targets, "target", redacted(guard.URL).named(), "the app's front door, as `[name=]URL` (repeatable, to compare apps)")
	flags.texts(&f.files, "targets", secretFile(readTargetsAsJSON).named(), "its requests in a vegeta target file, as `[name=]file` (repeatable)")
	flags.text(&f.options.Listen, "listen", "", asGiven, "the provider's `address` (default: 127.0.0.1:8080, or a free port if herdlab starts the app)")
	f.remote.add(cmd)
	flags.texts(&f.fallback, "fallback", redacted(guard.Match), "`responses` that are fallbacks: a status, header:NAME[=TEXT] or body:TEXT (repeatable)")
	flags.texts(&f.rejected, "rejected", redacted(guard.Match), "`responses` by which the app itself refuses a call (repeatable)")
	flags.texts(&f.ok, "ok", redacted(guard.Match), "`responses` that are real answers, in place of 2xx (repeatable)")
	flags.duration(&f.options.Timeout, "timeout", 0, "hang up on a call after this long (default: wait until the trial ends)")
	flags.texts(&f.starts, "start", redacted(guard.ShellLine).named(), "start one target with a shell command of its own, as `name=command` (repeatable)")
	flags.texts(&f.options.Env, "env", redacted(guard.Variable), "a `NAME=VALUE` for the app, in which {url} is the provider's (repeatable)")
	flags.text(&f.options.Ready, "ready", "", redacted(guard.URL), "wait until this `path` answers 2xx, and not only for a connection")
	flags.duration(&f.options.ReadyWithin, "ready-within", 30*time.Second, "how long to wait for the app")
	flags.BoolVar(&f.options.SkipSafetyCheck, "skip-safety-check", false, "send the traffic even if it does not reach the fake provider: a cache explains that, or you want only the load")
	flags.text(&f.options.ProviderURL, "provider-url", "http://127.0.0.1:8080", redacted(guard.URL), "for a shard, the `URL` of the herdlab serve that is the app's provider")
	flags.text(&f.appLog, "app-log", "", omitted, "append what the app prints to this `file`")
	f.add(cmd, 1)
	f.export.add(cmd)
	f.shards.add(cmd, &f.output, true)
	return cmd
}

func (f *rehearseFlags) run(cmd *cobra.Command, args []string) error {
	var command []string
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args, command = args[:dash], args[dash:]
	}
	if len(args) > 1 {
		return errors.New("give one scenario, the app's URL with --target, and its command after --")
	}
	s, err := f.scenario.load(args)
	if err != nil {
		return err
	}
	options := f.options
	if options.Options, err = f.planOptions(cmd); err != nil {
		return err
	}
	if options.Shard != nil && options.Listen != "" {
		return errors.New("a shard is not the provider, so it takes no --listen: run one herdlab serve with the same --start-at")
	}
	if cmd.Flags().Changed("provider-url") && f.shards.shard == nil {
		return errors.New("--provider-url is for a --shard; otherwise this command is the provider, at --listen, or its manifests hold one")
	}
	if options.Apps, err = f.apps(command); err != nil {
		return err
	}
	if err := cmp.Or(f.readAnswers(&options.Answers), f.checkStartFlags(options.Apps)); err != nil {
		return err
	}
	if slices.ContainsFunc(options.Apps, func(a rehearse.App) bool { return len(a.Command) == 0 }) {
		options.Listen = cmp.Or(options.Listen, "127.0.0.1:8080") // a running app must know the address beforehand
	}
	options.Serving = f.printProviderAddress
	if f.appLog != "" && !f.remote.dryRun {
		log, err := openLog(f.appLog)
		if err != nil {
			return fmt.Errorf("--app-log: %w", err)
		}
		defer log.Close()
		options.Output = log
	}
	plan, err := rehearse.Apps(s, options)
	if err != nil {
		return err
	}
	if wantsManifests(cmd) {
		sharded := f.shards.kube.command(cmd, s, s)
		return f.printManifests(cmd, plan, sharded, sharded.Rehearsal)
	}
	return f.runPlan(cmd, plan, savedRehearsal(cmd, args, command))
}

var namedValue = regexp.MustCompile(`(?s)^([\pL\pN][\pL\pN+._-]{0,59})=(.*)$`)

// cutName splits [NAME=]VALUE.
func cutName(text string) (name, value string) {
	if part := namedValue.FindStringSubmatch(text); part != nil {
		return part[1], part[2]
	}
	return "", text
}

// byName returns a flag's NAME=VALUE values by name, and adds each new name to names.
func byName(flag string, texts []string, defaultName string, names *[]string) (map[string]string, error) {
	values := map[string]string{}
	for _, text := range texts {
		name, value := cutName(text)
		name = cmp.Or(name, defaultName)
		if _, taken := values[name]; taken || value == "" {
			return nil, fmt.Errorf("each %s needs a value and, if there are several, a name of its own, as in %[1]s old=… %[1]s new=…", flag)
		}
		values[name] = value
		if name != "" && !slices.Contains(*names, name) {
			*names = append(*names, name)
		}
	}
	return values, nil
}

// apps joins the URLs, the target files and the commands by their names. A file or a
// command with no name is for every app that has none of its own.
func (f *rehearseFlags) apps(command []string) ([]rehearse.App, error) {
	if len(f.targets) == 0 && len(f.files) == 0 {
		return nil, errors.New("say where the app is, as in --target 'http://127.0.0.1:3000/signup?email={email}'")
	}
	var names []string
	urls, err := byName("--target", f.targets, "app", &names)
	if err != nil {
		return nil, err
	}
	files, err := byName("--targets", f.files, "", &names)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		names = []string{"app"}
	}
	var apps []rehearse.App
	for _, name := range names {
		app := rehearse.App{Name: name, Command: command}
		if app.Requests, err = f.remote.request.Read(urls[name], cmp.Or(files[name], files[""])); err != nil {
			return nil, err
		}
		apps = append(apps, app)
	}
	for _, text := range f.starts {
		name, line := cutName(text)
		i := slices.Index(names, name)
		if i < 0 {
			return nil, fmt.Errorf("--start needs a target's name, as in %s=COMMAND; %s", names[0], settings.Suggest(name, names))
		}
		apps[i].Command = process.Shell(line)
	}
	return apps, nil
}

// readAnswers reads the flags that classify the app's responses.
func (f *rehearseFlags) readAnswers(into *rehearse.Answers) error {
	for _, flag := range []struct {
		name    string
		texts   []string
		matches *[]rehearse.Match
	}{
		{"--fallback", f.fallback, &into.Fallback},
		{"--rejected", f.rejected, &into.Rejected},
		{"--ok", f.ok, &into.OK},
	} {
		for _, text := range flag.texts {
			match, err := rehearse.ParseMatch(text)
			if err != nil {
				return fmt.Errorf("%s: %w", flag.name, err)
			}
			*flag.matches = append(*flag.matches, match)
		}
	}
	return nil
}

// checkStartFlags validates the flags about starting an app and waiting for it.
func (f *rehearseFlags) checkStartFlags(apps []rehearse.App) error {
	startsOne := slices.ContainsFunc(apps, func(a rehearse.App) bool { return len(a.Command) > 0 })
	switch env := f.options.Env; {
	case slices.ContainsFunc(env, func(v string) bool { return strings.IndexByte(v, '=') < 1 }):
		return errors.New("--env takes NAME=VALUE, such as API_URL={url}")
	case !startsOne && (len(env) > 0 || f.appLog != ""):
		return errors.New("--env and --app-log are for an app that herdlab starts; give its command after --")
	case strings.Contains(f.options.Ready, "://"):
		return errors.New("--ready takes a path on the target's host, such as /healthz")
	}
	return nil
}

func (f *rehearseFlags) printProviderAddress(url, certFile string) {
	f.view.say("The provider is at %s", url)
	if certFile != "" {
		f.view.say("Have the app trust %s", certFile)
	}
}

// savedRehearsal is savedCommand, followed by the command that starts the app.
func savedRehearsal(cmd *cobra.Command, args, command []string) string {
	line := savedCommand(cmd, args)
	if len(command) > 0 {
		line += " -- " + shellWords(guard.Command(command))
	}
	return line
}
