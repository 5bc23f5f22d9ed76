#include "records/value.h"

#include <google/protobuf/dynamic_message.h>

#include <utility>

#include "codec/field_error.h"
#include "codec/json/mapping.h"
#include "codec/row_json.h"
#include "codec/utf8.h"
#include "errors.h"

namespace piste::command {
namespace {

namespace json = codec::json;
namespace pb = google::protobuf;

constexpr std::string_view kLabel = "\"value\":";

template <class T>
class PlainValue : public Value {
 public:
  internal::ValueType type() const override { return internal::ValueTypeOf<T>(); }
  void* get() override { return &value_; }

 protected:
  T value_{};
};

class Bytes final : public PlainValue<std::string> {
 public:
  absl::Status Read(json::Element element, ExactText /*text*/) override {
    const auto text = json::As<std::string_view>(element);
    if (!text) {
      return absl::InvalidArgumentError(
          json::Expected("a string", element) +
          ". For other values, give --proto FILE, --format json or --type int64");
    }
    value_ = *text;
    return absl::OkStatus();
  }

  absl::Status Print(std::string& out) override {
    codec::AppendBytesMember("value", value_, out);
    return absl::OkStatus();
  }
};

class JsonText final : public PlainValue<std::string> {
 public:
  internal::ValueType type() const override {
    internal::ValueType type = PlainValue::type();
    type.name = "json";
    type.is_json = true;
    return type;
  }

  absl::Status Read(json::Element /*element*/, ExactText text) override {
    value_ = text();
    return absl::OkStatus();
  }

  // As it was written, so that no number is rounded.
  absl::Status Print(std::string& out) override {
    const absl::StatusOr<json::Element> root = json::Parser::OfThisThread().Parse(value_);
    if (!root.ok()) return root.status();
    if (root->is_null()) return absl::InvalidArgumentError("it is null, but no tombstone");
    out.append(kLabel).append(codec::WithoutByteOrderMark(value_));
    return absl::OkStatus();
  }
};

template <class T>
class Number final : public PlainValue<T> {
 public:
  absl::Status Read(json::Element element, ExactText /*text*/) override {
    const std::optional<T> number = From(element);
    if (!number)
      return absl::InvalidArgumentError(json::Expected("a value of " + Codec<T>::Name(), element));
    this->value_ = *number;
    return absl::OkStatus();
  }

  absl::Status Print(std::string& out) override {
    out += kLabel;
    if constexpr (std::is_floating_point_v<T>) {
      json::AppendReal(this->value_, out);
    } else {
      out += fmt::format("{}", this->value_);
    }
    return absl::OkStatus();
  }

 private:
  static std::optional<T> From(json::Element element) {
    if constexpr (std::is_same_v<T, bool>) {
      return json::As<bool>(element);
    } else if constexpr (std::is_same_v<T, float>) {
      return json::NarrowRealNumber(element);
    } else if constexpr (std::is_same_v<T, double>) {
      return json::RealNumber(element);
    } else {
      const std::optional<json::Whole> whole = json::WholeNumber(element);
      if (!whole || static_cast<T>(*whole) != *whole) return std::nullopt;
      return static_cast<T>(*whole);
    }
  }
};

template <class... Ts>
std::unique_ptr<Value> NumberAmong(const std::tuple<Ts...>& /*kinds*/, std::string_view type) {
  std::unique_ptr<Value> value;
  ((type == Codec<Ts>::Name() ? void(value = std::make_unique<Number<Ts>>()) : void()), ...);
  return value;
}

// Finds a member that the mapping would pass over. To an app that is a newer field, but here it is
// mostly a slip of the pen.
class MemberCheck {
 public:
  absl::Status Run(const json::Shape& shape, json::Element element) {
    return Knows(shape, element) ? absl::OkStatus() : error_.status();
  }

 private:
  bool Knows(const json::Shape& shape, json::Element element) {
    const auto object = json::As<json::Object>(element);
    if (!object || shape.kind != json::Shape::kObject) return true;
    for (const auto [name, member] : *object) {
      const json::Field* field = shape.Find(name);
      if (field == nullptr) {
        error_.Set(fmt::format("{} has no such field. --ignore-unknown leaves it out",
                               shape.descriptor->full_name()));
      }
      if (field == nullptr || !Knows(*field, member)) return error_.InField(name);
    }
    return true;
  }

  bool Knows(const json::Field& field, json::Element element) {
    if (field.shape == nullptr) return true;
    if (const auto entries = json::As<json::Object>(element); entries && field.is_map) {
      for (const auto [key, value] : *entries) {
        if (!Knows(field.shape->fields[1], value)) return error_.InEntry(key);
      }
      return true;
    }
    const auto items = json::As<json::Array>(element);
    if (!items) return Knows(*field.shape, element);
    size_t index = 0;
    for (const json::Element item : *items) {
      if (!Knows(*field.shape, item)) return error_.InItem(index);
      ++index;
    }
    return true;
  }

  codec::FieldError error_;
};

bool HasUnknownFields(const json::Shape& shape, const pb::Message& message) {
  const pb::Reflection& reflection = *message.GetReflection();
  if (!reflection.GetUnknownFields(message).empty()) return true;
  for (const json::Field& field : shape.fields) {
    if (field.shape == nullptr) continue;
    const pb::FieldDescriptor* nested = field.descriptor;
    if (field.repeated) {
      for (int i = 0; i < reflection.FieldSize(message, nested); ++i) {
        if (HasUnknownFields(*field.shape, reflection.GetRepeatedMessage(message, nested, i)))
          return true;
      }
    } else if (reflection.HasField(message, nested) &&
               HasUnknownFields(*field.shape, reflection.GetMessage(message, nested))) {
      return true;
    }
  }
  return false;
}

internal::ValueType TypeOf(const pb::Descriptor& message) {
  static auto& factory = *new pb::DynamicMessageFactory;
  return {.name = std::string(message.full_name()),
          .identity = &typeid(pb::Message),
          .encode =
              [](const void* value, std::string* bytes) {
                return internal::EncodeMessage(*static_cast<const pb::Message*>(value), nullptr,
                                               bytes);
              },
          .decode =
              [](std::string_view bytes, void* value) {
                return internal::DecodeMessage(bytes, static_cast<pb::Message*>(value));
              },
          .prototype = factory.GetPrototype(&message),
          .as_message = [](void* value) -> internal::Message* {
            return static_cast<pb::Message*>(value);
          }};
}

class Message final : public Value {
 public:
  Message(internal::ValueType type, json::Mapping mapping, bool ignore_unknown)
      : type_(std::move(type)),
        mapping_(std::move(mapping)),
        ignore_unknown_(ignore_unknown),
        message_(static_cast<const pb::Message*>(type_.prototype)->New()) {}

  internal::ValueType type() const override { return type_; }
  void* get() override { return message_.get(); }

  absl::Status CheckMembers(json::Element element) const override {
    return MemberCheck().Run(*mapping_.shape(), element);
  }

  absl::Status Read(json::Element element, ExactText /*text*/) override {
    wire_.clear();
    PISTE_RETURN_IF_ERROR(json::JsonToWire(*mapping_.shape(), element, wire_));
    return internal::DecodeMessage(wire_, message_.get());
  }

  absl::Status Print(std::string& out) override {
    if (ignore_unknown_) {
      message_->DiscardUnknownFields();
    } else if (HasUnknownFields(*mapping_.shape(), *message_)) {
      return absl::InvalidArgumentError(fmt::format(
          "it has fields that {} lacks. Check --type, or give --ignore-unknown", type_.name));
    }
    return mapping_.Print(message_.get(), {}, out.append(kLabel));
  }

 private:
  const internal::ValueType type_;
  const json::Mapping mapping_;
  const bool ignore_unknown_;
  const std::unique_ptr<pb::Message> message_;
  std::string wire_;
};

}  // namespace

std::unique_ptr<Value> BytesValue() { return std::make_unique<Bytes>(); }

std::unique_ptr<Value> JsonValue() { return std::make_unique<JsonText>(); }

std::unique_ptr<Value> NumberValue(std::string_view type) {
  return NumberAmong(codec::kNumbers, type);
}

absl::StatusOr<std::unique_ptr<Value>> MessageValue(const pb::Descriptor& message,
                                                    bool ignore_unknown) {
  const internal::ValueType type = TypeOf(message);
  absl::StatusOr<json::Mapping> mapping = json::Mapping::For(type, {});
  if (!mapping.ok()) return mapping.status();
  return std::make_unique<Message>(type, *std::move(mapping), ignore_unknown);
}

}  // namespace piste::command
