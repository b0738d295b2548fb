package httpsource

import (
	"strings"

	"github.com/MobilityData/gtfs-realtime-bindings/golang/gtfs"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/spillway-gateway/spillway/internal/record"
)

// isGTFSJSON recognises a FeedMessage by its header, or by its first vehicle.
func isGTFSJSON(root record.Value) bool {
	for name, member := range root.Items() {
		if !strings.EqualFold(asString(name), "header") {
			continue
		}
		for name := range member.Items() {
			if record.Fold(asString(name)) == "gtfsrealtimeversion" {
				return true
			}
		}
	}
	return root.Get("entity", "0", "vehicle").Kind() == '{'
}

// readGTFSJSON gives a FeedMessage in JSON the records that it has in protobuf.
func readGTFSJSON(root record.Value, key []string) (*Document, error) {
	if !isGTFSJSON(root) {
		return nil, errNotGTFS
	}
	var message gtfs.FeedMessage
	fieldNames{}.fill(message.ProtoReflect(), root)
	return flattenGTFS(&message, key, len(root)/2)
}

// fieldNames remembers which field, if any, each spelling of a name stands for.
type fieldNames map[spelling]protoreflect.FieldDescriptor

type spelling struct {
	message protoreflect.FullName
	name    string
}

func (n fieldNames) find(message protoreflect.MessageDescriptor, name string) protoreflect.FieldDescriptor {
	field, known := n[spelling{message.FullName(), name}]
	if known {
		return field
	}
	folded := strings.Replace(record.Fold(name), "entities", "entity", 1)
	for i := range message.Fields().Len() {
		if candidate := message.Fields().Get(i); record.Fold(string(candidate.Name())) == folded {
			field = candidate
		}
	}
	n[spelling{message.FullName(), name}] = field
	return field
}

// fill is more forgiving than protojson, since few sources use it: names come in
// any case, ids as numbers and numbers as text. What fits no field is passed over.
func (n fieldNames) fill(message protoreflect.Message, object record.Value) {
	for name, v := range object.Items() {
		switch field := n.find(message.Descriptor(), asString(name)); {
		case field == nil || v.IsEmpty():
		case field.IsList() && field.Name() == "entity":
			for _, element := range v.Items() {
				n.fill(message.Mutable(field).List().AppendMutable().Message(), element)
			}
		case field.IsList():
		case field.Message() != nil:
			n.fill(message.Mutable(field).Message(), v)
		default:
			if value := protoValue(field, v); value.IsValid() {
				message.Set(field, value)
			}
		}
	}
}

func protoValue(field protoreflect.FieldDescriptor, v record.Value) protoreflect.Value {
	if low := v.Get("low"); low != nil && string(v.Get("high")) == "0" { // as protobuf.js writes 64 bits
		v = low
	}
	n, isNumber := v.Number()
	if !isNumber && field.Name() == "timestamp" {
		t, isTime := v.Moment()
		n, isNumber = float64(t.Unix()), isTime
	}
	switch kind := field.Kind(); {
	case kind == protoreflect.StringKind:
		return protoreflect.ValueOfString(asString(v.Key()))
	case kind == protoreflect.BoolKind:
		return protoreflect.ValueOfBool(says(v, "true"))
	case kind == protoreflect.EnumKind && !isNumber:
		return enumValue(field.Enum(), asString(v.Text()))
	case !isNumber:
	case kind == protoreflect.EnumKind:
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(n))
	case kind == protoreflect.FloatKind:
		return protoreflect.ValueOfFloat32(float32(n))
	case kind == protoreflect.DoubleKind:
		return protoreflect.ValueOfFloat64(n)
	case kind == protoreflect.Uint32Kind && n >= 0:
		return protoreflect.ValueOfUint32(uint32(n))
	case kind == protoreflect.Uint64Kind && n >= 0:
		return protoreflect.ValueOfUint64(uint64(n))
	}
	return protoreflect.Value{}
}

func enumValue(enum protoreflect.EnumDescriptor, name string) protoreflect.Value {
	for i := range enum.Values().Len() {
		if value := enum.Values().Get(i); record.Fold(string(value.Name())) == record.Fold(name) {
			return protoreflect.ValueOfEnum(value.Number())
		}
	}
	for number, newer := range newerRelationships {
		if enum == number.Descriptor() && strings.EqualFold(name, newer) {
			return protoreflect.ValueOfEnum(number.Number())
		}
	}
	return protoreflect.Value{}
}
