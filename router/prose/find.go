package prose

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

const monthNames = `(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?`

var (
	linkPattern   = regexp.MustCompile(`(?i)\b(?:https?://|www\.)[^\s<>"'` + "`" + `\]]+`)
	emailPattern  = regexp.MustCompile(`[\p{L}\d_%+-]+(?:[.'][\p{L}\d_%+-]+)*@(?:[\p{L}\d-]+\.)+\p{L}{2,}`)
	phonePattern  = regexp.MustCompile(`\+\d{1,3}(?:[ .-]?\(?\d{1,5}\)?){2,5}|(?:\(\d{2,5}\) ?|\b\d{3,5}[ .-])\d{3,4}[ .-]\d{3,4}\b`)
	streetPattern = regexp.MustCompile(`\b\d{1,5}[A-Z]? (?:[A-Z0-9][\w.']* ){1,4}(?:Street|St|Avenue|Ave|Road|Rd|Boulevard|Blvd|Lane|Ln|Drive|Way|Parkway|Square|Court|Place|Terrace)\b` +
		`(?: [NS][EW]\b)?(?:, (?:[A-Z][a-z]+ ?){1,3}(?:,? ?[A-Z]{2} \d{5}(?:-\d{4})?|,? ?[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}))?`)
	datePattern = regexp.MustCompile(`(?i)\b(?:` +
		`(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})(?:T[\d:.]*\d(?:Z|[+-]\d\d:?\d\d)?)?` +
		`|(\d{1,2})[-/.](\d{1,2})[-/.](\d{4})` +
		`|(\d{1,2})(?:st|nd|rd|th)?(?: of)?[ -]` + monthNames + `(?:,?[ -](\d{4}))?` +
		`|` + monthNames + ` (\d{1,2})(?:st|nd|rd|th)?(?:,? (\d{4}))?` +
		`|` + monthNames + ` (\d{4})` + `)\b`)
)

// Links returns the distinct web addresses, in order.
func Links(text string) []string {
	links := linkPattern.FindAllString(text, -1)
	for i, link := range links {
		for {
			link = strings.TrimRight(link, ".,;:!?*")
			if !strings.HasSuffix(link, ")") || strings.Count(link, "(") >= strings.Count(link, ")") {
				break
			}
			link = link[:len(link)-1]
		}
		links[i] = link
	}
	return Distinct(links)
}

// Emails returns the distinct e-mail addresses, in order.
func Emails(text string) []string { return Distinct(emailPattern.FindAllString(text, -1)) }

// Phones returns the distinct telephone numbers, in order.
func Phones(text string) []string { return Distinct(phonePattern.FindAllString(text, -1)) }

// Streets returns the distinct street addresses of the English-language form, in order.
func Streets(text string) []string { return Distinct(streetPattern.FindAllString(text, -1)) }

// Date is a date as it was written.
type Date struct {
	Text string
	// Readings holds its ISO forms: two where the day and the month could be swapped.
	Readings []string
}

// Dates returns the dates, in order.
func Dates(text string) []Date {
	var dates []Date
	for _, m := range datePattern.FindAllStringSubmatch(text, -1) {
		date := Date{Text: m[0]}
		for _, ymd := range [][3]string{
			{m[1], m[2], m[3]}, {m[6], m[4], m[5]}, {m[6], m[5], m[4]}, {m[9], m[8], m[7]}, {m[12], m[10], m[11]}, {m[14], m[13], "1"},
		} {
			if iso, ok := isoDate(ymd[0], ymd[1], ymd[2]); ok {
				date.Readings = append(date.Readings, iso)
			}
		}
		// The verb "may" beside a number is no date.
		if len(date.Readings) > 0 && (m[8] != "may" || m[9] != "") && (m[10] != "may" || m[12] != "") {
			dates = append(dates, date)
		}
	}
	return dates
}

func isoDate(year, month, day string) (string, bool) {
	if month == "" {
		return "", false
	}
	layout := "2006 1 2"
	if month[0] > '9' {
		layout, month = "2006 Jan 2", month[:3]
	}
	if year == "" {
		// A leap year, in which every day of a month exists.
		at, err := time.Parse(layout, "2000 "+month+" "+day)
		return at.Format("--01-02"), err == nil
	}
	at, err := time.Parse(layout, year+" "+month+" "+day)
	return at.Format(time.DateOnly), err == nil
}

var numberPattern = regexp.MustCompile(`\d{1,3}(?:,\d{3})+\b(?:\.\d+)?|\d+(?:\.\d+)?`)

// Numbers returns the figures in a form in which 1,200.50 and 1200.5 are equal.
func Numbers(text string) []string {
	if !strings.ContainsAny(text, "0123456789") {
		return nil
	}
	numbers := numberPattern.FindAllString(text, -1)
	for i, number := range numbers {
		const exactDigits = 15
		if value, err := strconv.ParseFloat(strings.ReplaceAll(number, ",", ""), 64); err == nil && len(number) <= exactDigits {
			numbers[i] = strconv.FormatFloat(value, 'f', -1, 64)
		}
	}
	return numbers
}

// Distinct drops repeats, keeping the first of each.
func Distinct(items []string) []string {
	seen := make(map[string]bool, len(items))
	out := items[:0]
	for _, item := range items {
		if !seen[item] {
			seen[item] = true
			out = append(out, item)
		}
	}
	return out
}
