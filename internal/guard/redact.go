package guard

import (
	"errors"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

// Redacted stands in for what must not be written down.
//
// Nobody can list the places where a service takes its credentials, so the
// functions here keep what is known to be harmless and replace the rest.
const Redacted = "REDACTED"

var (
	// A placeholder such as {id} is herdlab's own, and holds no secret.
	placeholder = regexp.MustCompile(`^\{+\w{1,20}\}+$`)
	// A path segment is kept if it reads as words, a version or a short number.
	plainSegment = regexp.MustCompile(`^(?:(?:[A-Z]?[a-z]{1,20}(?:[A-Z][a-z]{2,20})*\d{0,2}|[A-Z]{1,6}\d{0,2}|\d{1,6}|\{+\w{1,20}\}+)(?:[-_.:]|$))*$`)
	plainName    = regexp.MustCompile(`^[\w.\[\]-]{1,40}$`)
	urlParts     = regexp.MustCompile(`(?s)^([a-zA-Z][a-zA-Z0-9+.-]*://)?([^?#]*@)?([^/?#]*)([^?#]*)(\?[^#]*)?(#.*)?$`)
	urlInText    = regexp.MustCompile(`(?i)https?://[^\s"'<>]+`)
)

// URL returns a URL, well formed or not, without its user and password, its
// fragment, the values in its query and any part of its path that could be a token.
func URL(raw string) string {
	part := urlParts.FindStringSubmatch(raw)
	scheme, user, host := part[1], part[2], part[3]
	path, query, fragment := part[4], part[5], part[6]
	if u, err := url.Parse(raw); err == nil && u.Host != "" && u.User == nil && user != "" {
		// The @ is in the path, as in /users/ann@example.com.
		host, path, _ = strings.Cut(user+host+path, "/")
		user, path = "", "/"+path
	} else if err != nil && strings.Contains(query+fragment, "@") {
		return scheme + Redacted // a password that holds ? or #
	}
	if user != "" {
		user = Redacted + "@"
	}
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		segments[i] = Segment(segment)
	}
	if len(query) > 1 {
		pairs := strings.Split(query[1:], "&")
		for i, pair := range pairs {
			pairs[i] = Redacted
			if name, value, ok := strings.Cut(pair, "="); ok && plainName.MatchString(name) && strings.Trim(value, "=") != "" {
				pairs[i] = name + "=" + Body(value)
			}
		}
		query = "?" + strings.Join(pairs, "&")
	}
	return scheme + user + host + strings.Join(segments, "/") + query
}

// Segment returns one segment of a path, unless it could be a token.
func Segment(text string) string {
	if plainSegment.MatchString(strings.TrimPrefix(text, ".")) {
		return text
	}
	return Redacted
}

var harmlessHeaders = []string{"accept", "accept-encoding", "accept-language", "cache-control", "connection", "content-type", "host", "user-agent"}

// Header returns a line such as "Authorization: Bearer x" without its value,
// unless the header is one that never holds a credential.
func Header(line string) string {
	name, value, ok := strings.Cut(line, ":")
	name = strings.TrimSpace(name)
	switch {
	case !ok || !plainName.MatchString(name):
		return Redacted
	case slices.Contains(harmlessHeaders, strings.ToLower(name)):
		return line
	}
	return name + ": " + Body(strings.TrimSpace(value))
}

// Body returns what may be written of a body: nothing but a lone placeholder.
func Body(text string) string {
	if text == "" || placeholder.MatchString(text) {
		return text
	}
	return Redacted
}

var secretSetting = regexp.MustCompile(`(?is)\b(routes|errors)\b|\btiers\b.*\bkeys\b|\bapi[-_ ]*key["' ]*[:=]`)

// IsSecretSetting reports whether an override reaches a part of a scenario that
// can hold a credential.
func IsSecretSetting(override string) bool { return secretSetting.MatchString(override) }

// Setting returns an override such as "api.routes.0.body=x", without its value
// if that may be a credential.
func Setting(override string) string {
	if path, _, ok := strings.Cut(override, "="); ok && IsSecretSetting(override) {
		return path + "=" + Redacted
	}
	return override
}

// Variable returns an environment variable, given as NAME=VALUE, without its value.
func Variable(assignment string) string {
	name, value, _ := strings.Cut(assignment, "=")
	return name + "=" + Body(value)
}

var matchedText = regexp.MustCompile(`(?is)^(\s*(?:body|header\s*[:=][^:=]*)\s*[:=]).+`)

// Match returns a pattern for responses, such as "body:TEXT" or "header:NAME=TEXT", without its text.
func Match(pattern string) string { return matchedText.ReplaceAllString(pattern, "${1}"+Redacted) }

var (
	flagName     = regexp.MustCompile(`^(--[a-z][a-z-]{0,30}|-[A-Za-z])$`)
	variableName = regexp.MustCompile(`^[\pL\pN][\pL\pN+._-]{0,59}$`)
	subcommand   = regexp.MustCompile(`^[a-z]{1,12}$`)
)

// Command keeps the words of a command that cannot be credentials: the program and
// its subcommand, the names of flags and of files that exist, and placeholders.
func Command(words []string) []string {
	kept := slices.Clone(words)
	for i, word := range words {
		_, err := os.Stat(word)
		isFile := err == nil
		name, _, assigns := strings.Cut(word, "=")
		isVariable := variableName.MatchString(name) && name == strings.ToUpper(name)
		isProgram := i == 0 && !assigns || i == 1 && subcommand.MatchString(word)
		switch {
		case assigns && (isVariable || flagName.MatchString(name)):
			kept[i] = Variable(word)
		case !isProgram && !isFile && !flagName.MatchString(word):
			kept[i] = Body(word)
		}
	}
	return kept
}

// Text returns a message with URL applied to each URL in it.
func Text(message string) string { return urlInText.ReplaceAllStringFunc(message, URL) }

// Error returns err's message without credentials. An error from net/http
// quotes the URL that was requested.
func Error(err error) string {
	message := err.Error()
	if e, ok := errors.AsType[*url.Error](err); ok {
		message = strings.Replace(message, e.Error(), e.Err.Error(), 1)
	}
	return Text(message)
}
