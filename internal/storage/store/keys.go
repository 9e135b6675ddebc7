package store

import "crypto/sha256"

// Table is the first byte of a key. docs/format.md describes what each one holds.
type Table byte

// Derived reports whether a table can be rebuilt from the others. Those are the small letters.
func (t Table) Derived() bool {
	return t >= 'a'
}

// Tables of the whole store.
const (
	TableMeta Table = 'M' // the format version, and marks of work under way
	TableAuth Table = 'A' // instances, keys, settings
)

// Tables of one instance that hold the truth.
const (
	TableSettings Table = 'S'
	TablePacks    Table = 'P'
	TableErased   Table = 'E'
	TableOwners   Table = 'O' // erased sessions and users, whose turns may still be arriving
	TableRecords  Table = 'D' // each type of record that names no other table
	TableRouter   Table = 'R' // budgets, learned figures, lists of tasks
	TableTasks    Table = 'K' // one task and what belongs to it
)

// Tables of one instance that are derived from its packs.
const (
	TableState        Table = 'h'
	TableVolumes      Table = 'v'
	TableAddresses    Table = 'd'
	TableListings     Table = 't'
	TableRunning      Table = 'f'
	TablePrompts      Table = 'p'
	TableSightings    Table = 'y'
	TableWords        Table = 'x'
	TableWaiting      Table = 'n'
	TableChanges      Table = 'c'
	TableTimeline     Table = 'w'
	TableSessions     Table = 's'
	TableSessionTurns Table = 'm'
	TableRecent       Table = 'l'
	TableUsers        Table = 'u'
	TableAgents       Table = 'a'
	TableColumns      Table = 'k'
)

// FormatKey holds the store's format version, in decimal.
var FormatKey = append([]byte{byte(TableMeta)}, "format"...)

// Space is an instance's share of each table.
type Space [8]byte

// SpaceOf returns the space of the instance with that id.
func SpaceOf(instance string) Space {
	sum := sha256.Sum256([]byte(instance))
	return Space(sum[:len(Space{})])
}

// Key joins a table, the space and the parts into a key or a prefix.
func (s Space) Key(table Table, parts ...[]byte) []byte {
	size := 1 + len(s)
	for _, part := range parts {
		size += len(part)
	}
	key := append(append(make([]byte, 0, size), byte(table)), s[:]...)
	for _, part := range parts {
		key = append(key, part...)
	}
	return key
}

// PartitionLen is how many leading bytes of a table's keys decide where a sharded engine keeps them.
// Keys that agree that far are read together; keys that differ are spread.
func PartitionLen(table Table) int {
	const instance = 1 + len(Space{})
	switch table {
	case TableMeta, TableAuth:
		return 1
	case TablePacks:
		return instance + 8 + 4
	case TableAddresses:
		return instance + 1 + 4 + 8
	case TableListings, TableRunning, TablePrompts, TableErased, TableTasks, TableWords, TableSessionTurns, TableRecent:
		return instance + 8
	default:
		return instance
	}
}
