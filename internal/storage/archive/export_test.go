package archive

// Archive returns the one that the instance is in.
func (in *Instance) Archive() *Archive { return in.archive }
