package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/weirmeter/weir/pkg/policy"
)

// Rebuild derives the rollups of the built-in meters, and of those given, from raw events again. Frozen ones stay as
// they are. It only ever replaces a row with a right one, so writers and queries may run meanwhile, and it may be cut short.
func (l *Ledger) Rebuild(ctx context.Context, meters map[string]*policy.Meter) error {
	// Days get a generation of their own. Then a writer's day of that generation was also made from mended quarter hours.
	for _, step := range []func(context.Context, *rollup, []bucket) ([]table, error){l.rebuildQuarters, l.rebuildDays} {
		generation, err := l.generation(ctx)
		if generation++; err == nil {
			err = l.conn.Exec(ctx, "INSERT INTO generations (generation) SELECT ?", generation)
		}
		if err != nil {
			return fmt.Errorf("start a rebuild: %w", err)
		}
		for _, r := range rollups(meters) {
			if err := l.rebuild(ctx, r, generation, step); err != nil {
				return fmt.Errorf("rebuild %s: %w", r.label, err)
			}
		}
	}
	return nil
}

// rebuild lists the buckets after the generation began, so it covers whatever a writer of an earlier one has seen.
func (l *Ledger) rebuild(ctx context.Context, r *rollup, generation uint64, step func(context.Context, *rollup, []bucket) ([]table, error)) error {
	days, err := l.liveDays(ctx, r, lastTime)
	if err != nil {
		return err
	}
	written, err := step(ctx, r, days)
	if err != nil {
		return err
	}
	for _, t := range written {
		if err := l.conn.Exec(inBackground(ctx), render("blank.sql", t), params{}.with(map[string]any{"generation": generation})...); err != nil {
			return err
		}
	}
	return nil
}

func (l *Ledger) rebuildQuarters(ctx context.Context, r *rollup, days []bucket) ([]table, error) {
	var quarters []bucket
	for _, day := range days {
		quarters = append(quarters, day.quarters...)
	}
	return []table{r.Quarters}, l.refresh(ctx, quarters, r.Quarters)
}

func (l *Ledger) rebuildDays(ctx context.Context, r *rollup, days []bucket) ([]table, error) {
	var whole, changing []bucket
	for _, day := range days {
		if slices.ContainsFunc(day.quarters, func(quarter bucket) bool { return !quarter.clean }) {
			changing = append(changing, day)
		} else {
			whole = append(whole, day)
		}
	}
	for some := range inLoads(changing) {
		if err := l.recompute(ctx, some, r.days); err != nil {
			return nil, err
		}
	}
	return r.days, l.refresh(ctx, whole, r.days...)
}
