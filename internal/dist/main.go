// Dist builds herdlab's release archives and their checksums. Run it from the
// root of the checkout, as make dist does.
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const command = "./cmd/herdlab"

func main() {
	log.SetFlags(0)
	version := flag.String("version", "devel", "what herdlab --version prints")
	out := flag.String("out", "dist", "the folder to write to")
	flag.Parse()
	if err := release(*out, *version, flag.Args()); err != nil {
		log.Fatal("dist: ", err)
	}
}

// release writes an archive for each platform, such as linux/amd64.
func release(out, version string, platforms []string) error {
	if err := os.MkdirAll(out, 0o777); err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, text := range platforms {
		var p platform
		p.os, p.arch, _ = strings.Cut(text, "/")
		name, archive, err := p.archive(version)
		if err != nil {
			return fmt.Errorf("%s: %w", text, err)
		}
		if err := os.WriteFile(filepath.Join(out, name), archive, 0o666); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(archive), name)
		log.Print(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums.Bytes(), 0o666)
}

type platform struct{ os, arch string }

// goTool runs the go command for p, and returns what it printed.
func (p platform) goTool(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
}

// archive packs one folder: the binary, the manual and the licence notices.
func (p platform) archive(version string) (name string, data []byte, err error) {
	staging, err := os.MkdirTemp("", "herdlab-dist")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(staging)
	name = fmt.Sprintf("herdlab_%s_%s_%s", version, p.os, p.arch)
	folder := filepath.Join(staging, name)
	if _, err := p.goTool("build", "-trimpath", "-ldflags", "-s -w -X main.release="+version, "-o", folder+"/", command); err != nil {
		return "", nil, err
	}
	notices, err := p.notices()
	if err == nil {
		err = errors.Join(os.WriteFile(filepath.Join(folder, "NOTICES.txt"), notices, 0o666), copyManual(folder))
	}
	if err != nil {
		return "", nil, err
	}

	var packed bytes.Buffer
	if p.os == "windows" {
		w := zip.NewWriter(&packed)
		err = errors.Join(w.AddFS(os.DirFS(staging)), w.Close())
		return name + ".zip", packed.Bytes(), err
	}
	compressed := gzip.NewWriter(&packed)
	w := tar.NewWriter(compressed)
	err = errors.Join(w.AddFS(os.DirFS(staging)), w.Close(), compressed.Close())
	return name + ".tar.gz", packed.Bytes(), err
}

// copyManual copies the README and those files under docs that git tracks.
func copyManual(folder string) error {
	list, err := exec.Command("git", "ls-files", "README.md", "CHANGELOG.md", "docs").Output()
	if err != nil {
		return fmt.Errorf("git cannot list the manual: %w", err)
	}
	for path := range strings.Lines(string(list)) {
		path = strings.TrimSpace(path)
		data, err := os.ReadFile(path)
		target := filepath.Join(folder, path)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(target), 0o777), os.WriteFile(target, data, 0o666)); err != nil {
			return err
		}
	}
	return nil
}

var noticeName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-_.][\w.-]+)?$`)

// notices gathers the licences of all that the binary holds: Go itself, each
// package linked from another module, and the embedded chart library.
func (p platform) notices() ([]byte, error) {
	root, err := p.goTool("env", "GOROOT")
	if err != nil {
		return nil, err
	}
	list, err := p.goTool("list", "-deps", "-f",
		"{{$dir := .Dir}}{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}\t{{$dir}}{{end}}{{end}}", command)
	if err != nil {
		return nil, err
	}
	folders := map[string][]string{"Go": {root}, "uPlot": {"internal/render/assets/uplot"}}
	titles := []string{"Go", "uPlot"}
	for line := range strings.Lines(list) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		title, top := fields[0], fields[1]
		if folders[title] == nil {
			titles, folders[title] = append(titles, title), []string{top}
		}
		// A module may hold code under other licences, in folders of their own.
		for dir := fields[2]; len(dir) > len(top); dir = filepath.Dir(dir) {
			if !slices.Contains(folders[title], dir) {
				folders[title] = append(folders[title], dir)
			}
		}
	}
	slices.Sort(titles[2:])
	text := bytes.NewBufferString("The herdlab binary holds the following software, under these licences.\n")
	for _, title := range titles {
		fmt.Fprintf(text, "\n%s\n%s\n%[1]s\n", strings.Repeat("=", 78), title)
		if err := writeNotices(text, folders[title]); err != nil {
			return nil, fmt.Errorf("%s: %w", title, err)
		}
	}
	return text.Bytes(), nil
}

func writeNotices(w io.Writer, folders []string) error {
	missing := errors.New("it has no licence file")
	for _, dir := range folders {
		files, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, file := range files {
			if file.IsDir() || !noticeName.MatchString(file.Name()) || filepath.Ext(file.Name()) == ".go" {
				continue
			}
			data, err := os.ReadFile(filepath.Join(dir, file.Name()))
			if err != nil {
				return err
			}
			fmt.Fprintf(w, "\n%s\n", bytes.TrimSpace(data))
			missing = nil
		}
	}
	return missing
}
