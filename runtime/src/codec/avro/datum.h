// Between Avro's bytes and JSON, which json::Mapping turns into the user's value.
#pragma once

#include <absl/status/status.h>
#include <avro.h>

#include <string>
#include <string_view>

#include "codec/avro/schema.h"
#include "codec/json/shape.h"

namespace piste::codec::avro {

// Where a walk is in the user's message, if anywhere. JSON alone would not tell bytes from text, or
// a time from a number.
class Guide {
 public:
  Guide() = default;
  // `path` leads through the envelope to the message.
  Guide(std::string_view path, const json::Shape* shape) : path_(path), shape_(shape) {}

  Guide Member(std::string_view name) const {
    if (std::string_view rest = path_; !rest.empty())
      return json::TakeName(rest) == name ? Guide(rest, shape_) : Guide();
    if (shape_ == nullptr || shape_->kind != json::Shape::kObject) return {};
    return Guide(field_ != nullptr && field_->is_map ? &shape_->fields[1] : shape_->Find(name));
  }

  const json::Field* field() const { return field_; }
  const json::Shape* shape() const { return path_.empty() ? shape_ : nullptr; }
  bool is_timestamp() const { return shape() && shape_->kind == json::Shape::kTimestamp; }
  bool is(json::FieldType type) const {
    const bool wrapped = shape() && shape_->kind == json::Shape::kSoleField;
    return wrapped ? shape_->fields[0].type == type : field_ != nullptr && field_->type == type;
  }

 private:
  explicit Guide(const json::Field* field)
      : shape_(field != nullptr ? field->shape : nullptr), field_(field) {}

  std::string_view path_;
  const json::Shape* shape_ = nullptr;
  const json::Field* field_ = nullptr;
};

// One of the library's values.
class Datum {
 public:
  explicit Datum(const Schema& schema)
      : made_(avro_generic_value_new(schema.library_class, &value_) == 0) {}
  Datum(const Datum&) = delete;
  Datum& operator=(const Datum&) = delete;
  ~Datum() {
    if (made_) avro_value_decref(&value_);
  }

  // Null if there was no memory for it.
  avro_value_t* get() { return made_ ? &value_ : nullptr; }

 private:
  avro_value_t value_{};
  bool made_;
};

// Both append.
absl::Status AvroToJson(const Schema& schema, std::string_view bytes, Guide guide,
                        std::string& out);
absl::Status JsonToAvro(const Schema& schema, json::Element element, Guide guide, std::string& out);

}  // namespace piste::codec::avro
