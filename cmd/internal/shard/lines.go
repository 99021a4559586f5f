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

	"github.com/herdlab/herdlab/results"
)

// chunk keeps a line below 4096 bytes, which a pipe writes whole.
const chunk = 2700

// maxLine bounds the other lines of a log.
const maxLine = 64 << 20

// WriteLines prints a run.json as lines that survive a log: each says which record
// it is part of, so other output, prefixes and other records' lines may come between.
func WriteLines(w io.Writer, record []byte) error {
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	_, _ = z.Write(record) // to memory
	_ = z.Close()
	id, parts := rand.Text()[:10], slices.Collect(slices.Chunk(packed.Bytes(), chunk))
	for i, part := range parts {
		if _, err := fmt.Fprintf(w, "herdlab-record %s %d/%d %s.\n", id, i+1, len(parts), base64.StdEncoding.EncodeToString(part)); err != nil {
			return err
		}
	}
	return nil
}

var lineHead = regexp.MustCompile(`herdlab-record (\w+) (\d{1,6})/(\d{1,6}) `)

// printed is a record of which some lines have been read.
type printed struct {
	name  string
	total int
	parts map[int][]byte
}

// readLines hands on each record in a log, as soon as it is whole.
func readLines(name string, r io.Reader, found func(input) error) error {
	open, records := map[string]*printed{}, 0
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	for number := 1; lines.Scan(); number++ {
		head := lineHead.FindSubmatchIndex(lines.Bytes())
		if head == nil {
			continue
		}
		group := func(n int) string { return string(lines.Bytes()[head[2*n]:head[2*n+1]]) }
		index, _ := strconv.Atoi(group(2))
		total, _ := strconv.Atoi(group(3))
		text, _, whole := bytes.Cut(lines.Bytes()[head[1]:], []byte("."))
		part, err := base64.StdEncoding.AppendDecode(nil, text)
		if err != nil || !whole || index < 1 || index > total {
			return fmt.Errorf("%s:%d: this line of a record is damaged or cut short", name, number)
		}
		p := open[group(1)]
		if p == nil {
			p = &printed{fmt.Sprintf("%s:%d", name, number), total, map[int][]byte{}}
			open[group(1)] = p
			records++
		}
		if p.parts[index] = part; len(p.parts) == p.total {
			delete(open, group(1))
			if err := found(input{p.name, p.unpack}); err != nil {
				return err
			}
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
		return fmt.Errorf("%s holds no record: give a shard's folder, its %s, or what it printed with --out -", name, results.FileName)
	}
	return nil
}

func (p *printed) unpack() (record []byte, err error) {
	var packed bytes.Buffer
	for i := range p.total {
		packed.Write(p.parts[i+1])
	}
	z, err := gzip.NewReader(&packed)
	if err == nil {
		record, err = readAll(z)
	}
	if err != nil {
		return nil, fmt.Errorf("the record is damaged: %w", err)
	}
	return record, nil
}

func readAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, results.MaxFileSize+1))
	if len(data) > results.MaxFileSize {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB for a saved run", results.MaxFileSize>>20)
	}
	return data, err
}
