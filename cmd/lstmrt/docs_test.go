package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/internal/must"
)

const repository = "../.."

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// eachPage runs a test on each Markdown file at the repository's top and in docs.
func eachPage(t *testing.T, test func(t *testing.T, path string)) {
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		paths, err := filepath.Glob(filepath.Join(repository, pattern))
		must.Succeed(t, err)
		if len(paths) == 0 {
			t.Fatal("no page matches", pattern)
		}
		for _, path := range paths {
			t.Run(filepath.Base(path), func(t *testing.T) { test(t, path) })
		}
	}
}

func page(t *testing.T, path string) string {
	return strings.ReplaceAll(contents(t, path), "\r\n", "\n")
}

// blocks returns a page's code blocks in one language.
func blocks(t *testing.T, path, language string) (code []string) {
	for _, block := range fencedBlock.FindAllStringSubmatch(page(t, path), -1) {
		if block[1] == language {
			code = append(code, block[2])
		}
	}
	return code
}

func prose(t *testing.T, path string) string {
	return fencedBlock.ReplaceAllString(page(t, path), "")
}

// anchors returns the names that GitHub gives a page's headings.
func anchors(t *testing.T, path string) (names []string) {
	for _, title := range heading.FindAllStringSubmatch(prose(t, path), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return names
}

func TestDocsLinksResolve(t *testing.T) {
	eachPage(t, func(t *testing.T, path string) {
		for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(prose(t, path), ""), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			target := path
			file, anchor, _ := strings.Cut(match[1], "#")
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Error(err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("no heading matches %s", match[1])
			}
		}
	})
}
