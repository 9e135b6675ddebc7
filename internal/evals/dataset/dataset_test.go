package dataset

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/mask"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
)

func newStore(t *testing.T, masking mask.Config) *Store {
	masker, err := mask.New(masking)
	require.NoError(t, err)
	return New(records.New(enginetest.Badger(t)), masker)
}

func TestItemsAreMasked(t *testing.T) {
	s := newStore(t, mask.Config{Rules: []string{"email"}, NoContent: true})
	for _, added := range []int{1, 0} {
		done, err := s.Apply(t.Context(), "i", "set", Edit{Items: []Item{{
			Input: []byte(`{"ask": "Log me in", "password": "hunter2"}`), Expected: JSON("Mailed ada@mail.test"), Metadata: []byte(`{"db": "app:hunter2@tcp(db)/shop"}`),
		}}})
		require.NoError(t, err)
		require.Equal(t, []int{added, 0}, []int{done.Added, done.Changed})
	}
	page, err := s.Items(t.Context(), "i", "set", Read{})
	require.NoError(t, err)
	item := page.Items[0]
	require.Equal(t, []string{`{"ask":"Log me in","password":"[MASKED]"}`, `"Mailed [MASKED]"`, `{"db":"app:[MASKED]@tcp(db)/shop"}`},
		[]string{string(item.Input), string(item.Expected), string(item.Metadata)})
}

func TestEveryVersionStaysAsItWas(t *testing.T) {
	s, random := newStore(t, mask.Config{}), rand.New(rand.NewPCG(4, 5))
	id := func() string { return strconv.Itoa(random.IntN(12)) }
	versions := []map[string]string{{}}
	for range 80 {
		last := versions[len(versions)-1]
		next, edit := maps.Clone(last), Edit{Replace: random.IntN(10) == 0}
		if edit.Replace {
			clear(next)
		}
		for one := range map[string]bool{id(): true, id(): true} {
			if next[one] = "text " + one + strconv.Itoa(len(versions)%3); len(one) == 2 && len(versions)%2 == 0 {
				delete(next, one)
				edit.Remove = append(edit.Remove, one)
			} else {
				edit.Items = append(edit.Items, Item{ID: one, Input: JSON(next[one]), Source: Source{UserID: "u" + one}})
			}
		}
		done, err := s.Apply(t.Context(), "i", "set", edit)
		require.NoError(t, err)
		if !maps.Equal(last, next) {
			versions = append(versions, next)
		}
		require.Equal(t, []int{len(versions) - 1, len(next)}, []int{done.Dataset.Version, done.Dataset.Items})

		if erased := id(); random.IntN(8) == 0 {
			items, err := s.Owned(t.Context(), "i", []Owner{OfUser("U" + erased)})
			require.NoError(t, err)
			require.NoError(t, s.Erase("i", items))
			for _, version := range versions {
				delete(version, erased)
			}
		}
	}
	for version, want := range versions[1:] {
		got := map[string]string{}
		for read := (Read{Version: version + 1, Limit: 3}); ; {
			page, err := s.Items(t.Context(), "i", "set", read)
			require.NoError(t, err)
			for _, item := range page.Items {
				got[item.ID] = Text(item.Input)
			}
			if read = (Read{Limit: 3, Cursor: page.NextCursor}); read.Cursor == "" {
				break
			}
		}
		require.Equal(t, want, got)
	}
	require.NoError(t, s.Delete(t.Context(), "i", "set"))
	left, err := owned.IDs(t.Context(), s.Records, records.Range{Instance: "i"})
	require.NoError(t, err)
	require.Empty(t, left)
}
