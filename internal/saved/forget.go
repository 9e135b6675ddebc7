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
	return k.forget(ctx, instance, k.naming(nil, users))
}

// Forget deletes the views that filter by a session that was erased.
func (k *Keeper) Forget(ctx context.Context, in *holders.Instance, removals []changelog.Change) error {
	var sessions []string
	for _, change := range removals {
		if change.Kind == changelog.SessionErased {
			sessions = append(sessions, change.Session)
		}
	}
	return k.forget(ctx, in.ID, k.naming(sessions, nil))
}

// Expire keeps everything, since a view holds no content.
func (k *Keeper) Expire(context.Context, *holders.Instance) error { return nil }

// CountNaming counts the views that would go with some sessions and users.
func (k *Keeper) CountNaming(ctx context.Context, instance string, sessions, users []string) (count int, err error) {
	all, err := k.List(ctx, instance)
	if err != nil {
		return 0, err
	}
	return len(all.Views) - len(slices.DeleteFunc(slices.Clone(all.Views), k.naming(sessions, users))), nil
}

// naming returns the test of whether a view filters by any of some sessions and users.
func (k *Keeper) naming(sessions, users []string) func(View) bool {
	return func(v View) bool {
		values := v.Parameters(Viewing{})
		named := func(param string, isErased func(id string) bool) bool {
			field := query.FieldOf(param)
			return slices.ContainsFunc(slices.Concat(values[field.Param], values[field.NotParam()], values[field.AlsoParam()]), isErased)
		}
		return named("userId", func(id string) bool {
			return slices.ContainsFunc(users, func(user string) bool { return strings.EqualFold(user, id) })
		}) || named("sessionId", func(id string) bool {
			return slices.ContainsFunc(k.Aliases(id), func(alias string) bool { return slices.Contains(sessions, alias) })
		})
	}
}

func (k *Keeper) forget(ctx context.Context, instance string, namesOne func(View) bool) error {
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
