package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEveryRelativeLinkInTheManualResolves(t *testing.T) {
	link, heading := regexp.MustCompile(`\]\(([^):]+)\)`), regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor := regexp.MustCompile(`[^\pL\pN _-]`)
	pages, anchors, links := readManual(t), map[string][]string{}, 0
	for _, page := range pages {
		for _, match := range heading.FindAllStringSubmatch(page.prose, -1) {
			anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
			anchors[page.path] = append(anchors[page.path], anchor)
		}
	}
	for _, page := range pages {
		for _, match := range link.FindAllStringSubmatch(page.prose, -1) {
			links++
			file, anchor, _ := strings.Cut(match[1], "#")
			target := page.path
			if file != "" {
				target = filepath.Join(filepath.Dir(page.path), file)
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(anchors[target], anchor) {
				t.Errorf("%s: the link to %s leads nowhere", page.path, match[1])
			}
		}
	}
	if links == 0 {
		t.Error("found no links")
	}
}
