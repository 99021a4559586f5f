package requests

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/herdlab/herdlab/internal/settings"
)

// maxInput is the most bytes in a target file, and in all the bodies that it names.
const maxInput = 64 << 20

// ReadBody reads a file that is to be a request's body.
func ReadBody(path string) ([]byte, error) {
	return settings.ReadAtMost(path, maxInput)
}

// ReadTargets reads a target file in either of vegeta's formats, http or json.
// Its errors give the line, and quote nothing that could be a credential.
//
// vegeta's own readers give no line, drop a last line of JSON that has no newline,
// and take a request that follows a comment for a header.
func ReadTargets(path string, p Placeholders) ([]Request, error) {
	data, err := ReadBody(path)
	if err != nil {
		return nil, err
	}
	return p.parseTargets(path, data, func(name string) ([]byte, error) {
		// vegeta looks in the working folder only.
		if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) && !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(path), name)
		}
		return ReadBody(name)
	})
}

func (p Placeholders) parseTargets(path string, data []byte, readBody func(string) ([]byte, error)) (list []Request, err error) {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(settings.UTF8(data)))
	bare := comment.ReplaceAllString(text, "")
	var line int
	switch start := strings.TrimSpace(bare); {
	case strings.ContainsRune(text, 0):
		return nil, fmt.Errorf("%s is not text; save it as UTF-8", path)
	case strings.HasPrefix(start, "{"), strings.HasPrefix(start, "["):
		list, line, err = p.parseJSON(bare)
	default:
		list, line, err = p.parseHTTP(text, readBody)
	}
	if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", path, line, err)
	}
	if len(list) == 0 {
		return nil, fmt.Errorf(`%s holds no request, such as "GET http://127.0.0.1:3000/"`, path)
	}
	return list, nil
}

var (
	comment     = regexp.MustCompile(`(?m)^[ \t]*(#|//).*`)
	requestLine = regexp.MustCompile(`^([A-Za-z]+)\s+([^\s:].*?)(?:\s+HTTP/[\d.]+)?$`)
	urlStart    = regexp.MustCompile(`(?i)^(https?://[^/?#]|/)`)
)

// checkListed is checkRequest for a request in a file, whose URL may be a path alone.
func (p Placeholders) checkListed(r *Request) error {
	if !urlStart.MatchString(r.URL) {
		return errors.New("expected a URL that starts with http:// or https://")
	}
	r.Method = strings.ToUpper(r.Method)
	return p.checkRequest(r)
}

func (p Placeholders) parseHTTP(text string, readBody func(string) ([]byte, error)) (list []Request, line int, err error) {
	bodies, size := map[string][]byte{}, 0
	var open *Request // the last request, while it may still get headers and a body
	for content := range strings.Lines(text) {
		line++
		content = strings.TrimSpace(content)
		switch {
		case content == "":
			open = nil
		case comment.MatchString(content):
		case requestLine.MatchString(content):
			part := requestLine.FindStringSubmatch(content)
			list = append(list, Request{Method: part[1], URL: part[2], Header: http.Header{}})
			open = &list[len(list)-1]
			err = p.checkListed(open)
		case len(list) > 0 && (content[0] == '{' || content[0] == '['):
			err = errors.New("a body cannot stand here; put it in a file, and name that as @body.json")
		case open == nil && len(list) > 0:
			err = errors.New("expected a method and a URL; a request's headers and @body follow it with no blank line, and the body comes last")
		case open == nil, urlStart.MatchString(content):
			err = errors.New(`expected a method and a URL, such as "GET http://127.0.0.1:3000/"`)
		case content[0] == '@':
			name := strings.TrimSpace(content[1:])
			if _, known := bodies[name]; !known {
				if bodies[name], err = readBody(name); err == nil {
					err = p.checkText(string(bodies[name]))
				}
				size += len(bodies[name])
			}
			if size > maxInput {
				err = fmt.Errorf("the bodies come to more than the limit of %d MiB", maxInput>>20)
			}
			open.Body = bodies[name]
			open = nil
		default:
			err = p.addHeader(open.Header, content)
		}
		if err != nil {
			return nil, line, err
		}
	}
	return list, 0, nil
}

// parseJSON reads objects one after another, or in an array.
func (p Placeholders) parseJSON(text string) (list []Request, line int, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	var closing string
	if strings.TrimSpace(text)[0] == '[' {
		closing = "]"
		_, _ = decoder.Token() // it is that bracket
	}
	lineAt := func(offset int64) int {
		rest := strings.TrimLeft(text[offset:], ", \t\n")
		return 1 + strings.Count(strings.TrimRight(text[:len(text)-len(rest)], " \t"), "\n")
	}
	for decoder.More() {
		start := decoder.InputOffset()
		var r Request
		if err = decoder.Decode(&r); err != nil {
			return nil, lineAt(start), explainJSON(err)
		}
		header := http.Header{}
		for name, values := range r.Header {
			name = spelling(name)
			header[name] = append(header[name], values...)
		}
		r.Method, r.URL, r.Header = strings.TrimSpace(r.Method), strings.TrimSpace(r.URL), header
		if err = p.checkListed(&r); err != nil {
			return nil, lineAt(start), err
		}
		list = append(list, r)
	}
	if strings.TrimSpace(text[decoder.InputOffset():]) != closing {
		return nil, lineAt(decoder.InputOffset()), errors.New("not valid JSON: its brackets do not match")
	}
	return list, 0, nil
}

func explainJSON(err error) error {
	mismatch, _ := errors.AsType[*json.UnmarshalTypeError](err)
	_, corrupt := errors.AsType[base64.CorruptInputError](err)
	_, field, unknown := strings.Cut(err.Error(), "unknown field ")
	switch {
	case corrupt, mismatch != nil && mismatch.Field == "body":
		return errors.New(`"body" must be a string in base64`)
	case mismatch != nil && strings.HasPrefix(mismatch.Field, "header"):
		return errors.New(`"header" must give each name a list, as in {"Accept": ["text/html"]}`)
	case mismatch != nil:
		return errors.New(`expected an object such as {"method": "GET", "url": "http://127.0.0.1:3000/"}`)
	case unknown:
		return fmt.Errorf("unknown key %.40s; %s", field, settings.Suggest(strings.Trim(field, `"`), []string{"method", "url", "header", "body"}))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("not valid JSON: the file ends in the middle of this request")
	}
	return fmt.Errorf("not valid JSON: %w", err)
}
