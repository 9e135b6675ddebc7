package langfusecopy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/ingest/importer"
)

// mediaReference stands for a file in an input, an output or metadata.
var mediaReference = regexp.MustCompile(`@@@langfuseMedia:type=[^|@]+\|id=([\w-]+)\|`)

// copyMedia copies the files that a trace or an observation refers to, and returns it with the ids that the server gave them.
func (c *Copy) copyMedia(ctx context.Context, row gjson.Result) (string, error) {
	var renamed []string
	seen := map[string]bool{}
	for _, field := range []string{"input", "output", "metadata"} {
		for _, reference := range mediaReference.FindAllStringSubmatch(row.Get(field).Raw, -1) {
			id := reference[1]
			if seen[id] {
				continue
			}
			seen[id] = true
			ownID, err := c.copyFile(ctx, id, field, row)
			if err != nil {
				return "", err
			}
			if ownID != "" && ownID != id {
				renamed = append(renamed, "|id="+id+"|", "|id="+ownID+"|")
			}
		}
	}
	if renamed == nil {
		return row.Raw, nil
	}
	return strings.NewReplacer(renamed...).Replace(row.Raw), nil
}

// mediaFile is a file as it was downloaded.
type mediaFile struct {
	contentType string
	content     []byte
}

// recentFiles are kept, since each call of a conversation refers to its images again.
const recentFiles = 8

// mediaFiles is what a copy remembers of files, by Langfuse's ids.
type mediaFiles struct {
	recent *lru.Cache[string, mediaFile]
	// copied is false for a file that was left out.
	copied map[string]bool
}

func newMediaFiles() mediaFiles {
	recent, _ := lru.New[string, mediaFile](recentFiles) // it fails only without a size
	return mediaFiles{recent, map[string]bool{}}
}

// copyFile returns no id for a file that is left out. It uploads a file for each row that refers to it, so that
// erasing one turn leaves the others theirs.
func (c *Copy) copyFile(ctx context.Context, id, field string, row gjson.Result) (ownID string, err error) {
	copied, seen := c.media.copied[id]
	if seen && !copied {
		return "", nil
	}
	c.media.copied[id] = false
	what := fmt.Sprintf("the media file %q", id)
	file, isRecent := c.media.recent.Get(id)
	if !isRecent {
		if file, err = c.download(ctx, id); ctx.Err() != nil || statusOf(err) == http.StatusTooManyRequests {
			return "", cmp.Or(ctx.Err(), err)
		} else if err != nil {
			c.leaveOut(what, err)
			return "", nil
		}
		c.media.recent.Add(id, file)
	}
	sum := sha256.Sum256(file.content)
	request := map[string]any{"contentType": file.contentType, "contentLength": len(file.content), "sha256Hash": sum[:], "field": field}
	if request["traceId"] = row.Get("id").Str; row.Get("traceId").Str != "" {
		request["traceId"], request["observationId"] = row.Get("traceId").Str, row.Get("id").Str
	}
	reply, err := c.post(ctx, "/api/public/media", request)
	if address := reply.Get("uploadUrl").Str; err == nil && address != "" {
		_, err = importer.Patiently(ctx, func() (struct{}, error) { return struct{}{}, c.To.Put(ctx, address, file.contentType, file.content) })
	}
	if err != nil {
		return "", c.refused(what, err)
	}
	if c.media.copied[id] = true; !seen {
		c.Importer.Result().Media++
	}
	return reply.Get("mediaId").Str, nil
}

// download sends no keys to the address that Langfuse gives, which is signed and is that of its object store.
func (c *Copy) download(ctx context.Context, id string) (mediaFile, error) {
	record, err := c.From.get(ctx, "/media/"+url.PathEscape(id), nil)
	if err != nil {
		return mediaFile{}, err
	}
	content, err := c.From.fetch(ctx, record.Get("url").Str, false)
	if err != nil {
		return mediaFile{}, err
	}
	if int64(len(content)) != record.Get("contentLength").Int() {
		return mediaFile{}, errors.New("it does not have the size that Langfuse says")
	}
	return mediaFile{record.Get("contentType").Str, content}, nil
}
