package request

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strings"
	"time"
)

// Credential returns what names a request's sender in its Authorization header, or
// else in its signed query, or "". It leaves out whatever is made afresh for each
// attempt, such as a signature.
func Credential(authorization, query string) string {
	scheme, credentials, ok := strings.Cut(authorization, " ")
	switch {
	case authorization == "":
		return queryCredential(query)
	case !ok:
		return authorization
	case strings.EqualFold(scheme, "Bearer"), strings.EqualFold(scheme, "JWT"):
		return cmp.Or(tokenSubject(credentials), credentials)
	case signsAfterColon(scheme) && !strings.Contains(strings.TrimRight(credentials, "="), "="):
		id, _, _ := strings.Cut(credentials, ":")
		return id
	}
	return cmp.Or(keyParameter(credentials, true), credentials)
}

// signsAfterColon reports whether a scheme's credentials are KEY:SIGNATURE.
func signsAfterColon(scheme string) bool {
	scheme = strings.ToLower(scheme)
	switch scheme {
	case "aws", "goog1", "oss", "acs", "sharedkey", "sharedkeylite":
		return true
	}
	return strings.Contains(scheme, "hmac")
}

func queryCredential(query string) string {
	if !strings.Contains(query, "ignature=") {
		return ""
	}
	unescaped, _ := url.QueryUnescape(query)
	return keyParameter(unescaped, false)
}

// keyParameter returns the key among a signature's parameters, or "". OAuth 1.0 has
// two, and its token is the one that names the user.
func keyParameter(parameters string, inHeader bool) (key string) {
	for pair := range strings.FieldsFuncSeq(parameters, func(r rune) bool { return r == ',' || r == ';' || r == '&' || r == ' ' }) {
		name, value, _ := strings.Cut(pair, "=")
		value = strings.Trim(value, `"`)
		switch strings.ToLower(name) {
		case "credential", "x-amz-credential", "x-goog-credential": // KEY/DATE/REGION/…
			key, _, _ = strings.Cut(value, "/")
			return key
		case "oauth_token", "awsaccesskeyid", "accesskeyid", "googleaccessid", "keyid", "client_token":
			return cmp.Or(value, key)
		case "oauth_consumer_key":
			key = value
		case "id", "username":
			if inHeader { // in a query they are what is asked for
				key = value
			}
		}
	}
	return key
}

// tokenSubject returns the subject, or else the issuer, of a JSON Web Token that
// lasts an hour at most, and otherwise "". Clients sign or renew those as they go.
func tokenSubject(token string) string {
	if !strings.HasPrefix(token, "eyJ") {
		return ""
	}
	_, rest, _ := strings.Cut(token, ".")
	payload, _, _ := strings.Cut(rest, ".")
	text, _ := base64.RawURLEncoding.DecodeString(payload)
	var claims struct {
		Sub, Iss      string
		Iat, Nbf, Exp float64
	}
	if json.Unmarshal(text, &claims) != nil || claims.Exp == 0 || claims.Exp-max(claims.Iat, claims.Nbf) > time.Hour.Seconds() {
		return ""
	}
	return cmp.Or(claims.Sub, claims.Iss)
}
