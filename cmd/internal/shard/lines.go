package shard

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/herdlab/herdlab/internal/store"
)

// partSize keeps a line of base64 below 4096 bytes, which a pipe writes whole.
const partSize = 2700

// maxLine bounds the other lines of a log.
const maxLine = 64 << 20

// WriteLines prints a run.json as lines that survive a log: each says which record
// it is part of, so other output, prefixes and other records' lines may come between.
func WriteLines(w io.Writer, record []byte) error {
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	_, _ = z.Write(record) // to memory
	_ = z.Close()
	id := rand.Text()[:10]
	parts := slices.Collect(slices.Chunk(packed.Bytes(), partSize))
	for i, part := range parts {
		if _, err := fmt.Fprintf(w, "herdlab-record %s %d/%d %s.\n", id, i+1, len(parts), base64.StdEncoding.EncodeToString(part)); err != nil {
			return err
		}
	}
	return nil
}

// recordLine matches a record's id, the line's number, and the number of lines.
var recordLine = regexp.MustCompile(`herdlab-record (\w+) (\d{1,6})/(\d{1,6}) `)

// partialRecord is a record of which some lines have been read.
type partialRecord struct {
	name  string
	total int
	parts map[int][]byte
}

// readLines calls found with each record in a log, as soon as it is whole.
func readLines(name string, r io.Reader, found func(*store.File) error) error {
	open := map[string]*partialRecord{}
	records := 0
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	for number := 1; lines.Scan(); number++ {
		line := lines.Text()
		head := recordLine.FindStringSubmatch(line)
		if head == nil {
			continue
		}
		id := head[1]
		index, _ := strconv.Atoi(head[2]) // at most six digits
		total, _ := strconv.Atoi(head[3])
		_, rest, _ := strings.Cut(line, head[0])
		text, _, whole := strings.Cut(rest, ".")
		part, err := base64.StdEncoding.DecodeString(text)
		if err != nil || !whole || index < 1 || index > total {
			return fmt.Errorf("%s:%d: this line of a record is damaged or cut short", name, number)
		}
		p := open[id]
		if p == nil {
			p = &partialRecord{name: fmt.Sprintf("%s:%d", name, number), total: total, parts: map[int][]byte{}}
			open[id] = p
			records++
		}
		p.parts[index] = part
		if len(p.parts) < p.total {
			continue
		}
		delete(open, id)
		file, err := p.unpack()
		if err != nil {
			return err
		}
		if err := found(file); err != nil {
			return err
		}
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return fmt.Errorf("%s has a line that is longer than the limit of %d MiB", name, maxLine>>20)
	case lines.Err() != nil:
		return fmt.Errorf("cannot read %s: %w", name, lines.Err())
	case len(open) > 0:
		p := open[slices.Min(slices.Collect(maps.Keys(open)))]
		return fmt.Errorf("%s: this record has only %d of its %d lines; kubectl logs needs --tail=-1", p.name, len(p.parts), p.total)
	case records == 0:
		return fmt.Errorf("%s holds no record: give a shard's folder, its %s, or what it printed with --out -", name, store.RunFile)
	}
	return nil
}

func (p *partialRecord) unpack() (*store.File, error) {
	var packed bytes.Buffer
	for i := range p.total {
		packed.Write(p.parts[i+1])
	}
	z, err := gzip.NewReader(&packed)
	if err != nil {
		return nil, fmt.Errorf("%s: the record is damaged: %w", p.name, err)
	}
	return store.Read(p.name, z, store.Run, store.Sweep)
}
