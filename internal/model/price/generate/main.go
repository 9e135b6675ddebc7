// Command generate writes the built-in price catalogue from the data of pydantic's genai-prices,
// which it reads on its input. `make prices` runs it.
package main

import (
	"flag"
	"io"
	"log"
	"os"

	"github.com/lenscol/lenscol/internal/model/price"
)

func main() {
	version := flag.String("version", "", "the release of genai-prices")
	date := flag.String("date", "", "the day of that release")
	out := flag.String("o", "catalogue.json", "the file to write")
	flag.Parse()
	data, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	catalogue, err := price.ParseCatalogue(data)
	if err != nil {
		log.Fatal(err)
	}
	catalogue.Source, catalogue.Date = "genai-prices "+*version, *date
	if err := os.WriteFile(*out, catalogue.Encode(), 0o644); err != nil { //nolint:gosec // a source file
		log.Fatal(err)
	}
}
