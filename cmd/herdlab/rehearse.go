package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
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
	targets, files, starts []string
	ok, fallback, rejected []string
	appLog                 string
	options                rehearse.AppOptions

	remote   remoteFlags
	seeds    seedFlags
	scenario scenarioFlags
	gate     gateFlags
	output   outputFlags
	export   exportFlags
	shards   shardFlags
}

func rehearseCommand() *cobra.Command { return new(rehearseFlags).command() }

func (f *rehearseFlags) command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rehearse SCENARIO --target URL [-- COMMAND...]",
		Short: "Drive a real app's front door while being its provider",
		Long: `Send a scenario's traffic to your app, and serve as the provider that it calls,
with the scenario's limits and faults on the same clock. The report shows both ends.

In the URL, a header or the body, {id}, {uuid} and {email} become values that
belong to the call. Wherever one reaches the provider, or the call's traceparent
does, the attempt is joined to its call.

COMMAND starts the app, with the provider's URL in $HERDLAB_URL and its own port
in $PORT. Without one, point the running app at --listen yourself.`,
		Example: `  herdlab rehearse signup-spike --target 'http://127.0.0.1:{port}/signup?email={email}' -- node app.js
  herdlab rehearse outage-recovery --listen 9000 --target old=http://127.0.0.1:3000/ --target new=http://127.0.0.1:3001/
  herdlab rehearse mine.yaml --targets requests.txt --allow-host staging.example.com --dry-run`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.targets, "target", nil, "the app's front door, as `[name=]URL` (repeatable, to compare apps)")
	flags.StringArrayVar(&f.files, "targets", nil, "its requests in a vegeta target file, as `[name=]file` (repeatable)")
	flags.StringVar(&f.options.Listen, "listen", "", "the provider's `address` (default: 127.0.0.1:8080, or a free port if herdlab starts the app)")
	f.remote.add(cmd)
	flags.StringArrayVar(&f.fallback, "fallback", nil, "`responses` that are fallbacks: a status, header:NAME[=TEXT] or body:TEXT (repeatable)")
	flags.StringArrayVar(&f.rejected, "rejected", nil, "`responses` by which the app itself refuses a call (repeatable)")
	flags.StringArrayVar(&f.ok, "ok", nil, "`responses` that are real answers, in place of 2xx (repeatable)")
	flags.DurationVar(&f.options.Timeout, "timeout", 0, "hang up on a call after this long (default: wait until the trial ends)")
	flags.StringArrayVar(&f.starts, "start", nil, "start one target with a shell command of its own, as `name=command` (repeatable)")
	flags.StringArrayVar(&f.options.Env, "env", nil, "a `NAME=VALUE` for the app, in which {url} is the provider's (repeatable)")
	flags.StringVar(&f.options.Ready, "ready", "", "wait until this `path` answers 2xx, and not only for a connection")
	flags.DurationVar(&f.options.ReadyWithin, "ready-within", 30*time.Second, "how long to wait for the app")
	flags.StringVar(&f.appLog, "app-log", "", "append what the app prints to this `file`")
	f.seeds.add(cmd, 1)
	f.scenario.add(cmd)
	f.gate.add(cmd)
	f.output.add(cmd)
	f.export.add(cmd)
	f.shards.add(cmd, true)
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
	session := session{cmd: cmd, remote: &f.remote, export: &f.export, gate: &f.gate, output: &f.output, shards: &f.shards}
	options := f.options
	if options.Options, err = session.options(&f.seeds); err != nil {
		return err
	}
	if options.Shard != nil && options.Listen != "" {
		return errors.New("a shard is not the provider, so it takes no --listen: run one herdlab serve with the same --start-at")
	}
	if options.Apps, err = f.apps(command); err != nil {
		return err
	}
	if err := f.complete(&options, session.view); err != nil {
		return err
	}
	if f.appLog != "" && !f.remote.dryRun {
		log, err := os.OpenFile(f.appLog, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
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
	if f.shards.kube.wanted(cmd) {
		return session.printManifests(plan, *s, s)
	}
	return session.run(plan, f.commandLine(cmd, args, command))
}

var namedValue = regexp.MustCompile(`(?s)^([\pL\pN][\pL\pN+._-]{0,59})=(.*)$`)

// cutName returns "" for the name of a value that has none.
func cutName(text string) (name, value string) {
	if part := namedValue.FindStringSubmatch(text); part != nil {
		return part[1], part[2]
	}
	return "", text
}

// apps joins the URLs, the target files and the commands by their names. A file or a
// command with no name is for every app that has none of its own.
func (f *rehearseFlags) apps(command []string) (apps []rehearse.App, err error) {
	var names []string
	urls, files := map[string]string{}, map[string]string{}
	for i, text := range slices.Concat(f.targets, f.files) {
		name, value := cutName(text)
		into, flag := urls, "--target"
		if i >= len(f.targets) {
			into, flag = files, "--targets"
		} else {
			name = cmp.Or(name, "app")
		}
		if _, taken := into[name]; taken || value == "" {
			return nil, fmt.Errorf("each %s needs a value and, if there are several, a name of its own, as in %[1]s old=… %[1]s new=…", flag)
		}
		if into[name] = value; name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 && len(files) == 0 {
		return nil, errors.New("say where the app is, as in --target 'http://127.0.0.1:3000/signup?email={email}'")
	} else if len(names) == 0 {
		names = []string{"app"}
	}
	for _, name := range names {
		app := rehearse.App{Name: name, Command: command}
		if app.Requests, err = f.remote.requests(urls[name], cmp.Or(files[name], files[""])); err != nil {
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

// complete reads the flags that remain.
func (f *rehearseFlags) complete(options *rehearse.AppOptions, view *liveView) error {
	for _, flag := range []struct {
		name  string
		texts []string
		into  *[]rehearse.Match
	}{{"--fallback", f.fallback, &options.Answers.Fallback}, {"--rejected", f.rejected, &options.Answers.Rejected}, {"--ok", f.ok, &options.Answers.OK}} {
		for _, text := range flag.texts {
			match, err := rehearse.ParseMatch(text)
			if err != nil {
				return fmt.Errorf("%s: %w", flag.name, err)
			}
			*flag.into = append(*flag.into, match)
		}
	}
	options.Env = slices.Clone(options.Env)
	switch started := slices.ContainsFunc(options.Apps, func(a rehearse.App) bool { return len(a.Command) > 0 }); {
	case slices.ContainsFunc(options.Env, func(v string) bool { return strings.IndexByte(v, '=') < 1 }):
		return errors.New("--env takes NAME=VALUE, such as API_URL={url}")
	case !started && (len(options.Env) > 0 || f.appLog != ""):
		return errors.New("--env and --app-log are for an app that herdlab starts; give its command after --")
	case strings.Contains(options.Ready, "://"):
		return errors.New("--ready takes a path on the target's host, such as /healthz")
	}
	if slices.ContainsFunc(options.Apps, func(a rehearse.App) bool { return len(a.Command) == 0 }) {
		options.Listen = cmp.Or(options.Listen, "127.0.0.1:8080")
	}
	options.Serving = func(url, certFile string) {
		if view.say("The provider is at %s", url); certFile != "" {
			view.say("Have the app trust %s", certFile)
		}
		view.unheard = "no attempt has reached the provider. Does the app call " + url + "? If it calls the real one, press Ctrl-C."
	}
	return nil
}

// commandLine is the command that reproduces the run, without its credentials.
func (f *rehearseFlags) commandLine(cmd *cobra.Command, args, command []string) string {
	redact := func(texts []string, hide func(string) string) {
		for i, text := range texts {
			_, value := cutName(text)
			texts[i] = strings.TrimSuffix(text, value) + hide(value)
		}
	}
	redact(f.targets, guard.URL)
	for i, variable := range f.options.Env {
		name, value, _ := strings.Cut(variable, "=")
		f.options.Env[i] = name + "=" + guard.Body(value)
	}
	for _, matches := range [][]string{f.ok, f.fallback, f.rejected} {
		for i, match := range matches {
			matches[i] = matchedText.ReplaceAllString(match, "${1}"+guard.Redacted)
		}
	}
	redact(f.starts, func(line string) string { return strings.Join(redactCommand(strings.Fields(line)), " ") })
	if f.options.Ready != "" {
		f.options.Ready = guard.URL(f.options.Ready)
	}
	f.remote.redact(&f.scenario)
	line := commandLine(cmd, args, "export", "app-log", "shard", "start-at")
	if len(command) > 0 {
		line += " -- " + shellWords(redactCommand(command))
	}
	return line
}

var (
	matchedText = regexp.MustCompile(`(?is)^(\s*(?:body|header\s*[:=][^:=]*)\s*[:=]).+`)
	flagName    = regexp.MustCompile(`^(--[a-z][a-z-]{0,30}|-[A-Za-z])$`)
	subcommand  = regexp.MustCompile(`^[a-z]{1,12}$`)
)

// redactCommand keeps of a command what cannot be a credential: the program and
// its subcommand, the names of flags and of files that exist, and placeholders.
func redactCommand(words []string) []string {
	kept := slices.Clone(words)
	for i, word := range words {
		_, missing := os.Stat(word)
		name, value, assigns := strings.Cut(word, "=")
		switch {
		case assigns && (flagName.MatchString(name) || namedValue.MatchString(word) && name == strings.ToUpper(name)):
			kept[i] = name + "=" + guard.Body(value)
		case i == 0 && !assigns, missing == nil, flagName.MatchString(word), i == 1 && subcommand.MatchString(word):
		default:
			kept[i] = guard.Body(word)
		}
	}
	return kept
}
