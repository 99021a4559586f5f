package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v4"
)

// MaxFileSize is the size in bytes of the largest settings file that is read.
const MaxFileSize = 1 << 20

// ReadFile reads a settings file, and no more of it than Decode accepts plus
// one byte, so that Decode can refuse a larger one.
func ReadFile(path string) ([]byte, error) { return ReadAtMost(path, MaxFileSize+1) }

// ReadAtMost reads the start of a file, which may be a pipe.
func ReadAtMost(path string, size int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, size))
}

// parse returns the one YAML document in data; a null node if there is none.
func parse(filename string, data []byte) (*yaml.Node, error) {
	if len(data) > MaxFileSize {
		return nil, &Error{Place: filename, Message: "the file is larger than the limit of 1 MiB"}
	}
	root := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: 1}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(filename, data, err)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case !isNull(root):
			return nil, &Error{Place: fmt.Sprintf("%s:%d", filename, document.Line), Message: "a second YAML document starts here; a file holds one"}
		default:
			root = document.Content[0]
		}
	}
}

func syntaxError(filename string, data []byte, err error) error {
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Error{Place: filename, Message: "not valid YAML: " + err.Error()}
	}
	e := &Error{Place: filename, Message: "not valid YAML: " + load.Message}
	if load.Stage == yaml.ReaderStage {
		e.Message += "; save the file as UTF-8 text"
	}
	if start := load.ContextMark.Line; start > 0 && start != load.Mark.Line {
		e.Message += fmt.Sprintf(" (%s, from line %d)", load.ContextMsg, start)
	}
	if line := load.Mark.Line; line > 0 {
		e.Place = fmt.Sprintf("%s:%d", filename, line)
		lines := strings.Split(string(data), "\n")
		line = min(line, len(lines))
		switch text := lines[line-1]; {
		case strings.HasPrefix(strings.TrimLeft(text, " "), "\t"):
			e.Message = "this line is indented with a tab, which YAML forbids; use spaces"
		case strings.Contains(strings.Join(lines[max(line-2, 0):line], ""), "\u00a0"):
			e.Message += "; there is a no-break space on or just before this line, where YAML needs a plain one"
		}
	}
	return e
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }
