package store

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/herdlab/herdlab/internal/settings"
)

// Encode returns the content of a record's file: the header, and then the fields
// of value, which is a struct. It may have fields for the header, if they come first.
func Encode(kind Kind, value any) ([]byte, error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	kindField := fmt.Appendf(nil, "%q:%q,", "kind", kind)
	formatField := fmt.Appendf(nil, "%q:%d,", kind.formatKey(), Format)
	fields := bytes.TrimPrefix(bytes.TrimPrefix(body.Bytes()[1:], kindField), formatField)
	data := bytes.Join([][]byte{[]byte("{"), kindField, formatField, fields}, nil)
	if !kinds[kind].indented {
		return data, nil
	}
	var indented bytes.Buffer
	err := json.Indent(&indented, data, "", "  ")
	return indented.Bytes(), err
}

// LooksLikeRecord reports whether a file that starts with head, a hundred bytes
// or more, is a record and not a log.
func LooksLikeRecord(head []byte) bool {
	h, _ := readHeader(settings.UTF8(head)) // head ends in the middle of the JSON
	return h.format > 0
}

type header struct {
	kind   Kind
	format int
}

// readHeader reads no further than the header or, if there is none, than the keys that
// tell the kind. With an error it returns what it had learned by then, so a damaged
// record still has a kind.
func readHeader(data []byte) (header, error) {
	var h header
	keys := map[string]bool{}
	err := eachField(data, func(key string, value json.RawMessage) bool {
		// A value of another type leaves the header incomplete, which is refused later.
		switch key {
		case "kind":
			_ = json.Unmarshal(value, &h.kind)
		case Run.formatKey(), Baseline.formatKey():
			_ = json.Unmarshal(value, &h.format)
		}
		keys[key] = true
		return h.format == 0 || cmp.Or(h.kind, kindWithoutHeader(keys)) == ""
	})
	if h.kind == "" {
		h.kind = kindWithoutHeader(keys)
	}
	return h, err
}

// kindWithoutHeader tells apart, by their top-level keys, the records of format 1
// that have no "kind".
func kindWithoutHeader(keys map[string]bool) Kind {
	switch {
	case keys["baseline_format"]:
		return Baseline
	case keys["paired_seeds"]:
		return Diff
	case keys["format"] && keys["policy"]:
		return Audit
	case keys["format"] && keys["engine"]:
		return Run
	}
	return ""
}

// isSummary reports whether data is what --format json prints for a run, a sweep
// or a search. That starts like the record, but only a summary has a verdict.
func isSummary(data []byte) bool {
	found := false
	_ = eachField(data, func(key string, _ json.RawMessage) bool { // the caller reports bad JSON
		found = key == "verdict"
		return !found
	})
	return found
}

// eachField visits the top-level fields of a JSON object until visit returns false.
func eachField(data []byte, visit func(key string, value json.RawMessage) bool) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if token, err := decoder.Token(); err != nil || token != json.Delim('{') {
		return err
	}
	for {
		token, err := decoder.Token()
		key, isKey := token.(string)
		if !isKey {
			return err
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return err
		}
		if !visit(key, value) {
			return nil
		}
	}
}
