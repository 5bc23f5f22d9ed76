#pragma once

#include <string_view>

#include "codec/json/shape.h"

namespace piste::codec::avro {

// Where a walk is in the user's message, if anywhere. JSON alone would not tell bytes from text.
class Guide {
 public:
  Guide() = default;
  // `path` leads through the envelope to the message.
  Guide(std::string_view path, const json::Shape* shape) : path_(path), shape_(shape) {}

  // `likely` is as for Shape::Find.
  Guide Member(std::string_view name, size_t likely = 0) const {
    if (std::string_view rest = path_; !rest.empty())
      return json::TakeName(rest) == name ? Guide(rest, shape_) : Guide();
    if (shape_ == nullptr || shape_->kind != json::Shape::kObject) return {};
    return Guide(field_ != nullptr && field_->is_map ? &shape_->fields[1]
                                                     : shape_->Find(name, likely));
  }

  const json::Field* field() const { return field_; }
  const json::Shape* shape() const { return path_.empty() ? shape_ : nullptr; }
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

}  // namespace piste::codec::avro
