package limits

const (
	// InstanceIDChars bounds an instance's id, which people type into paths and flags.
	InstanceIDChars = 64

	// KeyNameChars bounds the label of a key, which lists show on one line.
	KeyNameChars = 200
)
