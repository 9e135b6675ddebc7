package packed

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"strings"
	"unsafe"
)

// ValueWriter appends plain Go values, without their zero fields, and each string or pointer once. Unlike
// gob it writes no description of their type, so it suits short values: Layout tells when a type has changed.
type ValueWriter struct {
	Bytes    []byte
	strings  map[string]uint64
	pointers map[unsafe.Pointer]uint64
}

// Write appends what a pointer points to.
func (w *ValueWriter) Write(pointer any) {
	if w.strings == nil {
		w.strings, w.pointers = map[string]uint64{}, map[unsafe.Pointer]uint64{}
	}
	w.write(reflect.ValueOf(pointer).Elem())
}

// Reset starts again, for a new reader.
func (w *ValueWriter) Reset() {
	w.Bytes = w.Bytes[:0]
	clear(w.strings)
	clear(w.pointers)
}

func (w *ValueWriter) uvarint(n uint64) { w.Bytes = binary.AppendUvarint(w.Bytes, n) }

// number writes something's place among those that have been written, and reports that it is new.
func number[K comparable](w *ValueWriter, known map[K]uint64, key K) (isNew bool) {
	n, ok := known[key]
	if !ok {
		n = uint64(len(known))
		known[key] = n
	}
	w.uvarint(n)
	return !ok
}

func (w *ValueWriter) write(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		if w.Bytes = append(w.Bytes, 0); v.Bool() {
			w.Bytes[len(w.Bytes)-1] = 1
		}
	case v.CanInt():
		w.Bytes = binary.AppendVarint(w.Bytes, v.Int())
	case v.CanUint():
		w.uvarint(v.Uint())
	case v.CanFloat():
		w.uvarint(math.Float64bits(v.Float()))
	case kind == reflect.String:
		if number(w, w.strings, v.String()) {
			w.uvarint(uint64(v.Len()))
			w.Bytes = append(w.Bytes, v.String()...)
		}
	case kind == reflect.Pointer:
		if number(w, w.pointers, v.UnsafePointer()) {
			w.write(v.Elem())
		}
	case kind == reflect.Struct:
		var set uint64
		for i := range v.NumField() {
			if !v.Field(i).IsZero() {
				set |= 1 << i
			}
		}
		w.uvarint(set)
		for i := 0; set != 0; i, set = i+1, set>>1 {
			if set&1 == 1 {
				w.write(v.Field(i))
			}
		}
	case isByteArray(v.Type()):
		w.Bytes = append(w.Bytes, v.Bytes()...)
	default:
		w.uvarint(uint64(v.Len()))
		for i := range v.Len() {
			w.write(v.Index(i))
		}
	}
}

// isByteArray reports one, such as an id, which is written as it is.
func isByteArray(t reflect.Type) bool {
	return t.Kind() == reflect.Array && t.Elem().Kind() == reflect.Uint8
}

// ValueReader reads what one ValueWriter wrote.
type ValueReader struct {
	Reader
	strings  []string
	pointers []reflect.Value
}

// Read fills the zero value that a pointer points to.
func (r *ValueReader) Read(pointer any) { r.read(reflect.ValueOf(pointer).Elem()) }

func (r *ValueReader) read(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		v.SetBool(r.Uvarint() != 0)
	case v.CanInt():
		v.SetInt(r.Varint())
	case v.CanUint():
		v.SetUint(r.Uvarint())
	case v.CanFloat():
		v.SetFloat(math.Float64frombits(r.Uvarint()))
	case kind == reflect.String:
		n := min(r.Count(), len(r.strings))
		if n == len(r.strings) {
			r.strings = append(r.strings, string(r.Bytes(r.Count())))
		}
		v.SetString(r.strings[n])
	case kind == reflect.Pointer:
		r.readPointer(v)
	case kind == reflect.Struct:
		for i, set := 0, r.Uvarint(); set != 0 && i < v.NumField(); i, set = i+1, set>>1 {
			if set&1 == 1 {
				r.read(v.Field(i))
			}
		}
	case isByteArray(v.Type()):
		id := v.Bytes()
		copy(id, r.Bytes(len(id)))
	default:
		length := min(r.Count(), r.Len())
		if kind == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), length, length))
		}
		for i := range min(length, v.Len()) {
			r.read(v.Index(i))
		}
	}
}

func (r *ValueReader) readPointer(v reflect.Value) {
	n := min(r.Count(), len(r.pointers))
	if n == len(r.pointers) {
		r.pointers = append(r.pointers, reflect.New(v.Type().Elem()))
		r.read(r.pointers[n].Elem())
	}
	if r.pointers[n].Type() != v.Type() {
		r.Fail()
		return
	}
	v.Set(r.pointers[n])
}

// Layout describes a type, down to its last field. It panics on one that a ValueWriter cannot write.
func Layout(t reflect.Type) string {
	const mostFields = 64
	if isByteArray(t) {
		return fmt.Sprint(t.Len(), " bytes")
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return t.Kind().String() + " " + Layout(t.Elem())
	case reflect.Struct:
		var fields []string
		for field := range t.Fields() {
			if !field.IsExported() || len(fields) == mostFields {
				panic(fmt.Sprintf("%s.%s cannot be stored", t, field.Name))
			}
			fields = append(fields, field.Name+" "+Layout(field.Type))
		}
		return "{" + strings.Join(fields, ", ") + "}"
	case reflect.Map, reflect.Interface, reflect.Func, reflect.Chan:
		panic(fmt.Sprintf("%s cannot be stored", t))
	default:
		return t.Kind().String()
	}
}
