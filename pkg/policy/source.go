package policy

// A SourceKind is a part of a request, or of what Weir knows about its caller.
type SourceKind uint8

// The kinds of [Source]. Header, Query, Path and JSON take a name.
const (
	Key SourceKind = iota
	Account
	IP
	Person
	Global
	Bearer
	Header
	Query
	Path
	JSON
)

var sourceKinds = []string{"key", "account", "ip", "person", "global", "bearer", "header", "query", "path", "json"}

// String returns the kind as the policy spells it.
func (k SourceKind) String() string { return sourceKinds[k] }

func (k SourceKind) takesName() bool { return k >= Header }

// A Source says where a value comes from: a key, a person, or a subject that a limit counts by.
type Source struct {
	Kind SourceKind
	// Name is the header in canonical form, the query parameter, the wildcard or the dotted JSON field.
	Name string

	text string
}

// String returns the source as the policy spells it, such as "ip" or "json:order_number". It does not allocate.
func (s Source) String() string { return s.text }

func newSource(kind SourceKind, name string) Source {
	if !kind.takesName() {
		return Source{Kind: kind, text: kind.String()}
	}
	return Source{Kind: kind, Name: name, text: kind.String() + ":" + name}
}
