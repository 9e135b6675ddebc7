package saved

import (
	"context"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/deletion/holders"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/changelog"
)

// ForgetUsers deletes the views that filter by users who are being erased.
func (k *Keeper) ForgetUsers(ctx context.Context, instance string, users []string) error {
	return k.forget(ctx, instance, "userId", func(id string) bool {
		return slices.ContainsFunc(users, func(user string) bool { return strings.EqualFold(user, id) })
	})
}

// Forget deletes the views that filter by a session that was erased.
func (k *Keeper) Forget(ctx context.Context, in *holders.Instance, removals []changelog.Change) error {
	return k.forget(ctx, in.ID, "sessionId", func(id string) bool {
		aliases := k.Aliases(id)
		return slices.ContainsFunc(removals, func(c changelog.Change) bool {
			return c.Kind == changelog.SessionErased && slices.Contains(aliases, c.Session)
		})
	})
}

// Expire keeps everything, since a view holds no content.
func (k *Keeper) Expire(context.Context, *holders.Instance) error { return nil }

func (k *Keeper) forget(ctx context.Context, instance, param string, isErased func(id string) bool) error {
	field := query.FieldOf(param)
	namesOne := func(v View) bool {
		values := v.Parameters(Viewing{})
		return slices.ContainsFunc(slices.Concat(values[field.Param], values[field.NotParam()], values[field.AlsoParam()]), isErased)
	}
	if all, err := k.List(ctx, instance); err != nil || !slices.ContainsFunc(all.Views, namesOne) {
		return err
	}
	return k.Change(instance, func(all *All) error {
		for _, v := range slices.Clone(all.Views) {
			if namesOne(v) {
				_ = all.DeleteView(v.Name) // it is there
			}
		}
		return nil
	})
}
