// Routing replays recorded answers of several models through the router's engine, and prints the
// accuracy and cost of each mode beside those of each model alone.
//
// The engine learns on the questions with even ids, through comparisons whose outcomes are reported.
// It is then restarted, and scored on the odd ids, of which it is never told the answers. It is not
// told a question's category.
//
//	go run ./bench/routing ../shared/routing
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"text/tabwriter"
)

func main() {
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: routing FOLDER, which holds mmlu-pro.jsonl.gz and prices.json")
		os.Exit(2)
	}
	if err := run(context.Background(), flag.Arg(0)); err != nil {
		fmt.Fprintln(os.Stderr, "routing:", err)
		os.Exit(1)
	}
}

// score is how a model or a mode did on a set of questions.
type score struct {
	name       string
	right      []bool
	usd, calls float64
}

func (s score) accuracy() float64 {
	right := 0
	for _, ok := range s.right {
		if ok {
			right++
		}
	}
	return 100 * float64(right) / float64(len(s.right))
}

// interval is the half-width, in points, of the 95% interval of the difference from another score.
func (s score) interval(other score) float64 {
	differ := 0.0
	for i := range s.right {
		if s.right[i] != other.right[i] {
			differ++
		}
	}
	n, mean := float64(len(s.right)), (s.accuracy()-other.accuracy())/100
	return 100 * 1.96 * math.Sqrt((differ/n-mean*mean)/n)
}

func run(ctx context.Context, folder string) error {
	data, err := load(folder)
	if err != nil {
		return err
	}
	singles := data.singles()
	modes, learning, err := replay(ctx, data)
	if err != nil {
		return err
	}
	strongest := slices.MaxFunc(singles, func(a, b score) int { return cmp.Compare(a.accuracy(), b.accuracy()) })
	fmt.Printf("Learned on %d questions for $%.2f, which the table leaves out. Scored on %d.\n\n", len(data.learning), learning, len(data.scoring))
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "\taccuracy %%\tagainst %s\tUSD per 1,000\tshare of its cost\tcalls a task\t\n", strongest.name)
	for _, s := range slices.Concat(singles, modes) {
		n := float64(len(s.right))
		fmt.Fprintf(table, "%s\t%.2f\t%+.2f ± %.2f\t%.4f\t%.1f%%\t%.2f\t\n",
			s.name, s.accuracy(), s.accuracy()-strongest.accuracy(), s.interval(strongest), 1000*s.usd/n, 100*s.usd/strongest.usd, s.calls/n)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	cheapest, balanced := modes[0], modes[1]
	if balanced.accuracy() < strongest.accuracy() || balanced.usd > 0.70*strongest.usd {
		return errors.New("balanced must be as accurate as the strongest model, at 70% of its cost or less")
	}
	if cheapest.accuracy() < 64 || cheapest.usd >= 0.15*strongest.usd {
		return errors.New("cheapest must get 64% right, at under 15% of the strongest model's cost")
	}
	return nil
}
