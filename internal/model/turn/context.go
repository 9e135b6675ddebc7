package turn

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// context judges which fetched texts reached a prompt: by the producer's word, or else by finding
// them in the prompts that came later.
type context struct {
	fetches []*fetch // by start
	unread  []*node  // retrievals and declarations that are yet to be loaded
	// declared holds the hashes that the producer says it used, and is nil if it has not spoken.
	declared map[string]bool

	finder finder
	// scanned is how many of the turn's prompts have been searched, and lastRead the start of the
	// latest one that had text.
	scanned  int
	lastRead int64
	anyRead  bool
	// lastBlind is the start of the latest prompt that could not be read whole, or 0.
	lastBlind int64
}

// fetch is one retrieval.
type fetch struct {
	node           *node
	total, usedSum int // as dialect.Retrieval has them
	// texts are those of documentsOf, and then the unlisted ones.
	texts []fetchedText
	// sought are the texts that only a prompt can judge, and seeking says that the finder has them.
	sought  []string
	seeking bool
}

type fetchedText struct {
	hash    string
	word    dialect.Use
	hasText bool
	needle  *needle
}

func (c *context) note(n *node) {
	if n.facts.Op == dialect.OpRetrieval || n.facts.DeclaresUse {
		c.unread = append(c.unread, n)
	}
}

// rewind has the prompts searched again from that place on.
func (c *context) rewind(place int) { c.scanned = min(c.scanned, place) }

func (c *context) judge(calls []*node) error {
	slices.SortFunc(c.unread, compareStart)
	for ; len(c.unread) > 0; c.unread = c.unread[1:] {
		n := c.unread[0]
		content, err := n.open()
		if err != nil {
			return err
		}
		if n.facts.DeclaresUse {
			c.declare(content.UsedHashes())
		}
		if r := content.Retrieval(); r != nil {
			c.fetches = slices.Insert(c.fetches, c.startedBy(n.facts.Start), newFetch(n, r))
			c.rewind(sort.Search(len(calls), func(i int) bool { return calls[i].facts.Start >= n.facts.Start }))
		}
	}
	return c.scan(calls)
}

func (c *context) declare(hashes []string) {
	if c.declared == nil {
		c.declared = map[string]bool{}
	}
	for _, hash := range hashes {
		c.declared[hash] = true
	}
}

// startedBy returns how many retrievals had started at that time.
func (c *context) startedBy(time int64) int {
	return sort.Search(len(c.fetches), func(i int) bool { return c.fetches[i].node.facts.Start > time })
}

// documentsOf lists a memory's summary last.
func documentsOf(r *dialect.Retrieval) []dialect.Document {
	if r.Summary == nil {
		return r.Documents
	}
	return append(slices.Clip(r.Documents), *r.Summary)
}

func newFetch(n *node, r *dialect.Retrieval) *fetch {
	f := &fetch{node: n, total: r.Fetched, usedSum: r.Used}
	if r.Summary != nil {
		f.total = max(f.total, 0) + 1
	}
	for _, d := range slices.Concat(documentsOf(r), r.Unlisted) {
		text := fetchedText{hash: d.Hash, word: d.Use, hasText: dialect.Absence(d.Text.Text) == dialect.Available}
		sought := ""
		if text.hasText && text.word == dialect.UseUnknown {
			sought = strings.Clone(d.Text.Text)
			if text.hash == "" {
				text.hash = hashText(sought)
			}
		}
		f.texts, f.sought = append(f.texts, text), append(f.sought, sought)
	}
	return f
}

// scan searches the prompts that have not been. Of a prompt that goes on from the one before, it reads
// only what is new.
func (c *context) scan(calls []*node) error {
	if len(c.fetches) == 0 {
		return nil
	}
	var renderer dialect.Renderer
	var messages, instructions trail
	var later *finder
	active := 0
	for ; c.scanned < len(calls); c.scanned++ {
		call := calls[c.scanned]
		started := c.startedBy(call.facts.Start)
		if started == 0 {
			continue
		}
		for ; active < started; active++ {
			if reopened := c.fetches[active].seek(&c.finder); reopened {
				c.scanned = 0
				return c.scan(calls)
			}
		}
		if c.finder.open == 0 {
			continue
		}
		content, err := call.open()
		if err != nil {
			return err
		}
		if later == nil {
			later = finderOf(c.fetches[started:c.startedBy(calls[len(calls)-1].facts.Start)])
		}
		for _, body := range content.PromptBodies(&renderer) {
			if absent := dialect.Absence(body.Text) != dialect.Available; absent || body.IsCutShort() {
				if c.lastBlind = max(c.lastBlind, call.facts.Start); absent {
					continue
				}
			}
			c.lastRead, c.anyRead = max(c.lastRead, call.facts.Start), true
			t := &messages
			if body.System {
				t = &instructions
			}
			c.finder.search(body.Text, call.facts.Start, t, later)
		}
	}
	return nil
}

func finderOf(fetches []*fetch) *finder {
	all := new(finder)
	for _, f := range fetches {
		all.add(f.sought, f.node.facts.Start)
	}
	return all
}

// seek reports whether earlier prompts must be searched again.
func (f *fetch) seek(finder *finder) (reopened bool) {
	if f.seeking {
		return false
	}
	f.seeking = true
	needles, reopened := finder.add(f.sought, f.node.facts.Start)
	for i, needle := range needles {
		f.texts[i].needle = needle
	}
	return reopened
}

func (c *context) use(f *fetch, text fetchedText) dialect.Use {
	switch {
	case text.word != dialect.UseUnknown:
		return text.word
	case f.usedSum == 0:
		return dialect.Unused
	case c.declared != nil && text.hash != "" && c.declared[text.hash]:
		return dialect.Used
	case c.declared != nil && text.hash != "":
		return dialect.Unused
	case text.needle == nil, text.needle.found && text.needle.vague:
	case text.needle.found:
		return dialect.Used
	case c.anyRead && c.lastRead >= f.node.facts.Start && c.lastBlind < max(f.node.facts.Start, 1) && !c.finder.mayBeThere(text.needle):
		return dialect.Unused
	}
	return dialect.UseUnknown
}

func (c *context) sourceUse(f *fetch) SourceUse {
	sum := SourceUse{Name: f.node.facts.Name, Fetched: max(f.total, 0)}
	if f.usedSum >= 0 {
		sum.Judged, sum.Used = sum.Fetched, min(f.usedSum, sum.Fetched)
		return sum
	}
	for _, text := range f.texts {
		use := c.use(f, text)
		sum.Judged += one(use != dialect.UseUnknown)
		sum.Used += one(use == dialect.Used)
	}
	return sum
}

func (c *context) sourceUses() (uses []SourceUse) {
	add := func(sum *SourceUse, use SourceUse) {
		sum.Fetched, sum.Judged, sum.Used = sum.Fetched+use.Fetched, sum.Judged+use.Judged, sum.Used+use.Used
	}
	var sums map[string]*SourceUse
	for _, f := range c.fetches {
		sum := entry(&sums, f.node.facts.Name)
		sum.Name = f.node.facts.Name
		add(sum, c.sourceUse(f))
	}
	for _, sum := range sums {
		uses = append(uses, *sum)
	}
	return sortAndCap(uses, func(a, b SourceUse) int { return cmp.Compare(a.Name, b.Name) }, SourceUse{Name: Other}, add)
}
