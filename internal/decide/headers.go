package decide

// headerNotes are what one pass over a request's headers tells of them, which saves looking each one up afterwards.
type headerNotes struct {
	// sizes has the bit of each name. It is 0 if no pass was made.
	sizes         uint64
	authorization []string
}

// sizeBit tells most names apart, by their lengths.
func sizeBit(name string) uint64 { return 1 << (uint(len(name)) % 64) }

func (n *headerNotes) mayHave(name string) bool { return n.sizes == 0 || n.sizes&sizeBit(name) != 0 }

// Note takes in one header. It must be called for all that the request has, or for none.
func (c *Check) Note(name string, values []string) {
	if c.headers.sizes |= sizeBit(name); name == "Authorization" {
		c.headers.authorization = values
	}
}

// ForgetNotes must follow anything that may have added a header.
func (c *Check) ForgetNotes() { c.headers = headerNotes{} }

// header returns the values of a header, by its canonical name.
func (c *Check) header(name string) []string {
	if !c.headers.mayHave(name) {
		return nil
	}
	return c.Header[name]
}

func (c *Check) authorization() []string {
	if values := c.headers.authorization; values != nil {
		return values
	}
	return c.header("Authorization")
}
