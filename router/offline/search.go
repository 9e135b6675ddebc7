package offline

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/prose"
	"github.com/lenscol/lenscol/router/task"
)

// searcher ranks the text files of a folder by BM25. It notices changed files by their size and time.
type searcher struct {
	folder string

	mu       sync.Mutex
	files    map[string]*file
	walkedAt time.Time
	walkTook time.Duration
}

type file struct {
	name     string
	size     int64
	modified time.Time
	text     string
	counts   map[string]int
	length   int
}

func (s *searcher) Declines(spec *intent.Spec) string {
	if s.folder == "" {
		return "no search_folder is configured"
	}
	return backend.DeclinesSearch(spec, 2000, 300)
}

func (s *searcher) Call(ctx context.Context, request backend.Request) (backend.Reply, error) {
	files, err := s.refresh(ctx)
	if err != nil {
		return backend.Reply{}, &backend.Failure{Status: task.Refused, Detail: "search_folder: " + err.Error()}
	}
	hits := rank(files, prose.Distinct(prose.Terms(request.Spec.Query)))
	if len(hits) == 0 {
		return backend.Reply{}, backend.Abstain("no file in the search_folder matches")
	}
	return backend.Found(hits), nil
}

// refresh returns the folder's text files. Walking takes at most a twentieth of the time.
func (s *searcher) refresh(ctx context.Context) (map[string]*file, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	start := time.Now()
	if start.Sub(s.walkedAt) < 20*s.walkTook {
		return s.files, nil
	}
	folder := os.DirFS(s.folder)
	files, total, reading := map[string]*file{}, 0, time.Duration(0)
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if name == "." || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		if hidden := entry.Name()[0] == '.' || entry.Name() == "node_modules"; hidden && entry.IsDir() {
			return fs.SkipDir
		} else if hidden || !entry.Type().IsRegular() {
			// A symbolic link could lead out of the folder.
			return nil
		}
		info, err := entry.Info()
		if err != nil || info.Size() > limits.SearchFileBytes {
			return nil //nolint:nilerr // A file that has just gone is not in the folder.
		}
		f := s.files[name]
		if f == nil || f.size != info.Size() || !f.modified.Equal(info.ModTime()) {
			readAt := time.Now()
			f = read(folder, name, info)
			reading += time.Since(readAt)
		}
		if files[name], total = f, total+len(f.text); total > limits.SearchFolderBytes {
			return fmt.Errorf("it holds over %d MiB of text", limits.SearchFolderBytes>>20)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.files, s.walkedAt, s.walkTook = files, time.Now(), time.Since(start)-reading
	return files, nil
}

// read indexes a file. One that is binary or unreadable has no text.
func read(folder fs.FS, name string, info fs.FileInfo) *file {
	f := &file{name: name, size: info.Size(), modified: info.ModTime(), counts: map[string]int{}}
	data, err := fs.ReadFile(folder, name)
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return f
	}
	f.text = prose.Readable(strings.TrimPrefix(string(data), "\ufeff"))
	for _, term := range prose.Terms(f.text) {
		f.counts[term]++
		f.length++
	}
	return f
}

func rank(files map[string]*file, terms []string) []task.Hit {
	const k1, b = 1.2, 0.75
	rarity, totalLength := map[string]float64{}, 0
	for _, f := range files {
		totalLength += f.length
		for _, term := range terms {
			rarity[term] += float64(min(1, f.counts[term]))
		}
	}
	for term, holders := range rarity {
		rarity[term] = math.Log(1 + (float64(len(files))-holders+0.5)/(holders+0.5))
	}
	type match struct {
		*file
		score float64
	}
	var matches []match
	for _, f := range files {
		score, found := 0.0, 0
		for _, term := range terms {
			if count := float64(f.counts[term]); count > 0 {
				score += rarity[term] * count * (k1 + 1) / (count + k1*(1-b+b*float64(f.length*len(files))/float64(totalLength)))
				found++
			}
		}
		if found > 0 && 3*found >= len(terms) {
			matches = append(matches, match{f, score})
		}
	}
	slices.SortFunc(matches, func(x, y match) int { return cmp.Or(cmp.Compare(y.score, x.score), cmp.Compare(x.name, y.name)) })
	var hits []task.Hit
	for _, m := range matches[:min(len(matches), backend.MaxHits)] {
		address := url.URL{Scheme: "file", Opaque: (&url.URL{Path: m.name}).EscapedPath()}
		hits = append(hits, task.Hit{Title: path.Base(m.name), URL: address.String(), Snippet: snippet(m.text, rarity), Score: &m.score})
	}
	return hits
}

// snippet returns the sentence with the rarest terms of the query, and the one after it.
func snippet(text string, rarity map[string]float64) string {
	sentences := prose.Sentences(text)
	best, bestScore := 0, 0.0
	for i, sentence := range sentences {
		score := 0.0
		for _, term := range prose.Distinct(prose.Terms(sentence)) {
			score += rarity[term]
		}
		if score > bestScore {
			best, bestScore = i, score
		}
	}
	return strings.Join(sentences[best:min(best+2, len(sentences))], " ")
}
