package dialect

import "strings"

// Markers stand in a record for content that it no longer holds.
const (
	// MarkerMasked replaces a part of a value, or all of it.
	MarkerMasked = "[MASKED]"
	// The others replace a whole value, or open what WithoutContent kept of it.
	MarkerNotCaptured = "[NOT_CAPTURED]"
	MarkerExpired     = "[EXPIRED]"
	MarkerDamaged     = "[DAMAGED]"
)

// Availability says whether content can be read.
type Availability uint8

// The availabilities. Masked content has text, with MarkerMasked in it. The others after it have none.
const (
	Available Availability = iota
	Masked
	NotCaptured
	Expired
	Damaged
)

// String returns the Lens API's name.
func (a Availability) String() string {
	return [...]string{"AVAILABLE", "MASKED", "NOT_CAPTURED", "EXPIRED", "FETCH_FAILED"}[a]
}

// HasText reports that there is something to read.
func (a Availability) HasText() bool { return a <= Masked }

// AvailabilityOf reads the markers in a value.
func AvailabilityOf(text string) Availability {
	if a := Absence(text); a != Available || !strings.Contains(text, MarkerMasked) {
		return a
	}
	return Masked
}

// Absence is AvailabilityOf without the search for masking, and so takes no time on a long value.
func Absence(text string) Availability {
	switch text = markerIn(text); {
	case text == MarkerExpired:
		return Expired
	case text == MarkerDamaged:
		return Damaged
	case isWithheld(text):
		return NotCaptured
	}
	return Available
}

// isWithheld knows what producers send in place of content when capture is off.
func isWithheld(text string) bool {
	switch markerIn(text) {
	case MarkerNotCaptured, "<REDACTED>", "[REDACTED]", "__REDACTED__", "<elided>":
		return true
	}
	return false
}
