package otlp

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/lenscol/lenscol/internal/base/limits"
)

// ErrTooMany reports a request past limits.RequestRecords or limits.RequestMembers.
var ErrTooMany = fmt.Errorf("a request may hold %d spans or log records, with %d attributes, events and links",
	limits.RequestRecords, limits.RequestMembers)

// Parser parses requests, and reuses its memory from one to the next.
type Parser struct {
	records []Record
	attrs   Attrs
	members int
	err     error
}

// Request parses an export request. The records are valid until the parser's next use.
// A record that cannot be kept is returned with its Fault set.
func (p *Parser) Request(signal Signal, body []byte) ([]Record, error) {
	p.records, p.attrs, p.members, p.err = p.records[:0], p.attrs[:0], 0, nil
	f := fields{rest: body}
	for f.next() {
		if f.tag == 1<<3|wireBytes {
			p.resourceGroup(signal, f.data)
		} else {
			f.unknown(1)
		}
	}
	p.note(f.err())
	return p.records, p.err
}

// ParseOrigin parses the two raw members of an Origin.
func ParseOrigin(rawResource, rawScope []byte) (*Origin, error) {
	var p Parser
	origin := &Origin{RawResource: rawResource, RawScope: rawScope}
	p.resource(origin)
	p.scope(origin)
	return origin, p.err
}

// ParseRecord parses one Span or LogRecord message.
func ParseRecord(signal Signal, origin *Origin, raw []byte) (*Record, error) {
	var p Parser
	record := &Record{Signal: signal, Origin: origin, Raw: raw}
	p.record(record)
	return record, p.err
}

func (p *Parser) note(err error) {
	if p.err == nil {
		p.err = err
	}
}

// splitGroup returns a resource's or a scope's message without its members, which are field 2.
func (p *Parser) splitGroup(message []byte) (head []byte) {
	f := fields{rest: message}
	for from := f.rest; f.next(); from = f.rest {
		switch f.tag {
		case 1<<3 | wireBytes, 3<<3 | wireBytes:
			head = append(head, from[:len(from)-len(f.rest)]...)
		case 2<<3 | wireBytes:
		default:
			f.unknown(3)
		}
	}
	p.note(f.err())
	return head
}

func (p *Parser) resourceGroup(signal Signal, message []byte) {
	shared := Origin{RawResource: p.splitGroup(message)}
	p.resource(&shared)
	for scopes := (fields{rest: message}); p.err == nil && scopes.next(); {
		if scopes.tag != 2<<3|wireBytes || !p.admit() {
			continue
		}
		origin := shared
		origin.RawScope = p.splitGroup(scopes.data)
		p.scope(&origin)
		for f := (fields{rest: scopes.data}); p.err == nil && f.next(); {
			if f.tag == 2<<3|wireBytes {
				p.records = append(p.records, Record{Signal: signal, Origin: &origin, Raw: f.data})
				p.record(&p.records[len(p.records)-1])
				if len(p.records) > limits.RequestRecords {
					p.note(ErrTooMany)
				}
			}
		}
	}
}

func (p *Parser) resource(origin *Origin) {
	from := len(p.attrs)
	for group := (fields{rest: origin.RawResource}); group.next(); {
		if group.tag != 1<<3|wireBytes {
			continue
		}
		f := fields{rest: group.data}
		for f.next() {
			switch f.tag {
			case 1<<3 | wireBytes:
				p.attr(f.data)
			case 2<<3 | wireVarint:
			case 3<<3 | wireBytes:
				p.entityRef(f.data)
			default:
				f.unknown(3)
			}
		}
		p.note(f.err())
	}
	origin.Resource = p.attrsFrom(from)
}

func (p *Parser) entityRef(message []byte) {
	f := fields{rest: message}
	for f.next() {
		if f.tag&7 != wireBytes {
			f.unknown(4)
		}
	}
	p.note(f.err())
}

func (p *Parser) scope(origin *Origin) {
	from := len(p.attrs)
	for group := (fields{rest: origin.RawScope}); group.next(); {
		if group.tag != 1<<3|wireBytes {
			continue
		}
		f := fields{rest: group.data}
		for f.next() {
			switch f.tag {
			case 1<<3 | wireBytes:
				origin.ScopeName = f.text()
			case 2<<3 | wireBytes:
				origin.ScopeVersion = f.text()
			case 3<<3 | wireBytes:
				p.attr(f.data)
			case 4<<3 | wireVarint:
			default:
				f.unknown(4)
			}
		}
		p.note(f.err())
	}
	origin.ScopeAttrs = p.attrsFrom(from)
}

func (p *Parser) record(r *Record) {
	if r.Signal == Logs {
		p.logRecord(r)
		return
	}
	p.span(r)
	if r.TraceID.IsZero() {
		r.Fault = cmp.Or(r.Fault, "the trace id is missing or all zeros")
	} else if r.SpanID.IsZero() {
		r.Fault = cmp.Or(r.Fault, "the span id is missing or all zeros")
	}
}

func (p *Parser) span(r *Record) {
	from, nested := len(p.attrs), false
	f := fields{rest: r.Raw}
	locate := func(field, size int) {
		if size > 0 {
			r.Offsets[field] = int32(len(r.Raw) - len(f.rest) - size)
		}
	}
	for f.next() {
		switch f.tag {
		case 1<<3 | wireBytes:
			r.setID(r.TraceID[:], f.data, "trace id")
			locate(FieldTraceID, len(f.data))
		case 2<<3 | wireBytes:
			r.setID(r.SpanID[:], f.data, "span id")
			locate(FieldSpanID, len(f.data))
		case 4<<3 | wireBytes:
			r.setID(r.ParentID[:], f.data, "parent span id")
			locate(FieldParentID, len(f.data))
		case 5<<3 | wireBytes:
			r.Name = f.text()
		case 6<<3 | wireVarint:
			r.Kind = SpanKind(f.number)
		case 7<<3 | wireFixed64:
			r.Start = nanos(f.number)
			locate(FieldStart, 8)
		case 8<<3 | wireFixed64:
			r.End = nanos(f.number)
			locate(FieldEnd, 8)
		case 9<<3 | wireBytes:
			p.attr(f.data)
		case 10<<3 | wireVarint:
			r.DroppedAttrs = uint32(f.number)
		case 11<<3 | wireBytes, 13<<3 | wireBytes:
			nested = true
		case 12<<3 | wireVarint:
			r.DroppedEvents = uint32(f.number)
		case 15<<3 | wireBytes:
			p.status(r, f.data)
		case 16<<3 | wireFixed32:
			r.Flags = uint32(f.number)
		case 3<<3 | wireBytes, 14<<3 | wireVarint:
		default:
			f.unknown(16)
		}
	}
	p.note(f.err())
	r.Attrs = p.attrsFrom(from)

	// Events and links come second, so that the span's own attributes lie together.
	for f = (fields{rest: r.Raw}); nested && f.next(); {
		switch {
		case f.tag == 11<<3|wireBytes && p.admit():
			r.Events = append(r.Events, p.event(f.data))
		case f.tag == 13<<3|wireBytes && p.admit():
			r.Links = append(r.Links, p.link(r, f.data))
		}
	}
}

func (p *Parser) status(r *Record, message []byte) {
	f := fields{rest: message}
	for f.next() {
		switch f.tag {
		case 2<<3 | wireBytes:
			r.StatusMessage = f.text()
		case 3<<3 | wireVarint:
			r.Status = Status(f.number)
		case 1<<3 | wireVarint: // the code of OTLP's early versions
		default:
			f.unknown(3)
		}
	}
	p.note(f.err())
}

func (p *Parser) event(message []byte) (event Event) {
	from := len(p.attrs)
	f := fields{rest: message}
	for f.next() {
		switch f.tag {
		case 1<<3 | wireFixed64:
			event.Time = nanos(f.number)
		case 2<<3 | wireBytes:
			event.Name = f.text()
		case 3<<3 | wireBytes:
			p.attr(f.data)
		case 4<<3 | wireVarint:
		default:
			f.unknown(4)
		}
	}
	p.note(f.err())
	event.Attrs = p.attrsFrom(from)
	return event
}

func (p *Parser) link(r *Record, message []byte) (link Link) {
	from := len(p.attrs)
	f := fields{rest: message}
	for f.next() {
		switch f.tag {
		case 1<<3 | wireBytes:
			r.setID(link.TraceID[:], f.data, "trace id of a link")
		case 2<<3 | wireBytes:
			r.setID(link.SpanID[:], f.data, "span id of a link")
		case 4<<3 | wireBytes:
			p.attr(f.data)
		case 3<<3 | wireBytes, 5<<3 | wireVarint, 6<<3 | wireFixed32:
		default:
			f.unknown(6)
		}
	}
	p.note(f.err())
	link.Attrs = p.attrsFrom(from)
	return link
}

func (p *Parser) logRecord(r *Record) {
	from := len(p.attrs)
	var observed int64
	f := fields{rest: r.Raw}
	for f.next() {
		switch f.tag {
		case 1<<3 | wireFixed64:
			r.Start = nanos(f.number)
		case 2<<3 | wireVarint:
			r.Severity = int32(f.number)
		case 5<<3 | wireBytes:
			body, err := parseValue(f.data)
			p.note(cmp.Or(err, body.check(0)))
			r.Body = body
		case 6<<3 | wireBytes:
			p.attr(f.data)
		case 7<<3 | wireVarint:
			r.DroppedAttrs = uint32(f.number)
		case 8<<3 | wireFixed32:
			r.Flags = uint32(f.number)
		case 9<<3 | wireBytes:
			r.setID(r.TraceID[:], f.data, "trace id")
		case 10<<3 | wireBytes:
			r.setID(r.SpanID[:], f.data, "span id")
		case 11<<3 | wireFixed64:
			observed = nanos(f.number)
		case 12<<3 | wireBytes:
			r.Name = f.text()
		case 3<<3 | wireBytes, 4<<3 | wireBytes: // the severity's text; the name of early versions
		default:
			f.unknown(12)
		}
	}
	p.note(f.err())
	r.Start = cmp.Or(r.Start, observed)
	r.End = r.Start
	r.Attrs = p.attrsFrom(from)
}

// admit counts an attribute, event, link or scope, and reports whether parsing goes on.
func (p *Parser) admit() bool {
	if p.members++; p.members > limits.RequestMembers {
		p.note(ErrTooMany)
	}
	return p.err == nil
}

func (p *Parser) attr(message []byte) {
	if !p.admit() {
		return
	}
	attr, err := parseAttr(message)
	if err == nil {
		err = attr.Value.check(0)
	}
	p.note(err)
	p.attrs = append(p.attrs, attr)
}

func (p *Parser) attrsFrom(from int) Attrs { return slices.Clip(p.attrs[from:]) }

func (r *Record) setID(id, sent []byte, name string) {
	if len(sent) == len(id) {
		copy(id, sent)
	} else if len(sent) != 0 {
		r.Fault = fmt.Sprintf("the %s is not %d bytes long", name, len(id))
	}
}

func nanos(sent uint64) int64 { return int64(min(sent, math.MaxInt64)) }
