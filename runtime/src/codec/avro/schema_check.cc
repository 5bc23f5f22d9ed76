#include "codec/avro/schema_check.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "codec/field_error.h"

namespace piste::codec::avro {
namespace {

using json::Field;
using json::Shape;
using CppType = google::protobuf::FieldDescriptor::CppType;

class SchemaCheck {
 public:
  absl::Status Run(const Shape& shape, const Type& root, std::string_view path) {
    return At(root, path, shape) ? absl::OkStatus()
                                 : absl::FailedPreconditionError(error_.status().message());
  }

 private:
  // The first branch that is not null gives the error. `shape` is of what goes there, if that is
  // one message.
  template <class Check>
  bool AnyBranch(const Type& type, const Shape* shape, const Check& check) {
    if (type.kind != Type::kUnion) return check(type);
    std::optional<FieldError> first;
    for (const Type* branch : type.inner) {
      if (shape != nullptr && shape->kind == Shape::kObject &&
          !type.Offers(*branch, shape->descriptor->name()))
        continue;
      error_ = {};
      if (check(*branch)) return true;
      if (!first && branch->kind != Type::kNull) first = error_;
    }
    error_ = first.value_or(error_);
    return false;
  }

  bool At(const Type& envelope, std::string_view path, const Shape& shape) {
    if (path.empty())
      return AnyBranch(envelope, &shape, [&](const Type& t) { return Message(shape, t); });
    const std::string_view name = json::TakeName(path);
    return AnyBranch(envelope, nullptr, [&](const Type& record) {
      const auto field = std::ranges::find(record.fields, name, &Type::Field::name);
      return (field != record.fields.end() ? At(*field->type, path, shape) : NoPlace()) ||
             error_.InField(name);
    });
  }

  bool Message(const Shape& shape, const Type& type) {
    switch (shape.kind) {
      case Shape::kObject:
        return type.kind == Type::kRecord ? Record(shape, type) : Differs("a message", type);
      case Shape::kTimestamp:
        return type.ticks_per_second != 0 || type.kind == Type::kString ||
               Differs("a Timestamp", type);
      case Shape::kDuration:
        return type.kind == Type::kString || Differs("a Duration", type);
      case Shape::kSoleField:
        return Fits(shape.fields[0], type);
      default:
        return true;  // Only each value tells.
    }
  }

  bool Record(const Shape& shape, const Type& record) {
    // A type that holds itself fits if the rest of it does.
    if (!assumed_.emplace(&shape, &record).second) return true;
    const auto has_place = [&](const Field& field) {
      const auto place = std::ranges::find_if(record.fields, [&](const Type::Field& other) {
        return shape.Find(other.name) == &field;
      });
      return (place != record.fields.end() ? Fits(field, *place->type) : NoPlace()) ||
             error_.InField(field.name);
    };
    const auto has_value = [&](const Type::Field& field) {
      return shape.Find(field.name) != nullptr || field.fallback || field.type->takes_null() ||
             error_.Set("the message lacks it, and the schema has no null or default") ||
             error_.InField(field.name);
    };
    if (std::ranges::all_of(shape.fields, has_place) &&
        std::ranges::all_of(record.fields, has_value))
      return true;
    assumed_.erase({&shape, &record});
    return false;
  }

  bool Fits(const Field& field, const Type& place) {
    return AnyBranch(place, field.repeated ? nullptr : field.shape, [&](const Type& type) {
      if (!field.repeated) return FitsOne(field, type);
      if (field.is_map)
        return type.kind == Type::kMap ? Fits(field.shape->fields[1], type.item())
                                       : Differs("a map", type);
      if (type.kind != Type::kArray) return Differs("repeated", type);
      return AnyBranch(type.item(), field.shape,
                       [&](const Type& item) { return FitsOne(field, item); });
    });
  }

  bool FitsOne(const Field& field, const Type& type) {
    const auto either = [&](Type::Kind one, Type::Kind other) {
      return type.kind == one || type.kind == other || Differs(field.descriptor->type_name(), type);
    };
    switch (field.descriptor->cpp_type()) {
      case CppType::CPPTYPE_MESSAGE:
        return Message(*field.shape, type);
      case CppType::CPPTYPE_ENUM:
        return either(Type::kEnum, Type::kString) && HasSymbols(field, type);
      case CppType::CPPTYPE_STRING:
        return field.type == json::FieldType::TYPE_BYTES ? either(Type::kBytes, Type::kFixed)
                                                         : either(Type::kString, Type::kEnum);
      case CppType::CPPTYPE_BOOL:
        return either(Type::kBoolean, Type::kBoolean);
      case CppType::CPPTYPE_FLOAT:
      case CppType::CPPTYPE_DOUBLE:
        return either(Type::kFloat, Type::kDouble);
      default:
        return either(Type::kInt, Type::kLong);
    }
  }

  // But for the first value, which often means "unspecified".
  bool HasSymbols(const Field& field, const Type& type) {
    const auto& values = *field.descriptor->enum_type();
    for (int i = 1; type.kind == Type::kEnum && i < values.value_count(); ++i) {
      if (std::ranges::count(type.symbols, values.value(i)->name()) == 0)
        return error_.Set(fmt::format("the schema has no symbol {}", values.value(i)->name()));
    }
    return true;
  }

  bool NoPlace() { return error_.Set("the schema has no place for it"); }
  bool Differs(std::string_view ours, const Type& theirs) {
    return error_.Set(fmt::format("it is {}, and the schema says {}", ours, theirs.Describe()));
  }

  std::set<std::pair<const Shape*, const Type*>> assumed_;
  FieldError error_;
};

}  // namespace

absl::Status CheckFits(const Shape& shape, const Type& root, std::string_view path) {
  return SchemaCheck().Run(shape, root, path);
}

}  // namespace piste::codec::avro
