package limits

// Prices.
const (
	// CatalogueBytes bounds an uploaded price catalogue, which is stored as one value. That of genai-prices is under 1 MB.
	CatalogueBytes = 8 << 20

	// OwnPrices bounds the prices that are saved one by one, which share a record and a page.
	OwnPrices = 2000
)
