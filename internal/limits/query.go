package limits

const (
	// PageItems bounds one page of sessions, turns or groups, as the Lens API does.
	PageItems = 200

	// QueryBytes bounds the text of a search. Each word costs a look-up in the index.
	QueryBytes = 1024

	// SeriesPoints bounds the steps of one series of stats: more than a screen has columns.
	SeriesPoints = 2000

	// FeedbackCommentBytes bounds the comment of posted feedback: many pages of text.
	FeedbackCommentBytes = 64 << 10
)
