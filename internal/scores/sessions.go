package scores

import (
	"context"

	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// StandingOfSessions returns, for each session that has scores of its own, the latest under each name.
func (k *Keeper) StandingOfSessions(ctx context.Context, instance string) (map[string][]turn.TimedScore, error) {
	standing := map[string][]turn.TimedScore{}
	err := sheets.Scan(ctx, k.Records, records.Range{Instance: instance, Prefix: sessionKind}, func(_ string, s *sheet) error {
		standing[s.Session] = s.Standing
		return nil
	})
	return standing, err
}
