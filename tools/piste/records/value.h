// What a topic's values are, for a program that was not compiled with their type.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>
#include <google/protobuf/descriptor.h>

#include <memory>
#include <string>
#include <string_view>

#include <piste/internal/transcoder.h>

#include "codec/json/document.h"

namespace piste::command {

// Gives a value's JSON with its numbers as they were written.
using ExactText = absl::FunctionRef<std::string()>;

// Holds one value at a time, on its way between JSON and a Transcoder.
class Value {
 public:
  virtual ~Value() = default;

  virtual internal::ValueType type() const = 0;
  virtual void* get() = 0;

  // Whether Read would keep every member.
  virtual absl::Status CheckMembers(codec::json::Element /*json*/) const {
    return absl::OkStatus();
  }
  virtual absl::Status Read(codec::json::Element json, ExactText text) = 0;
  // Appends the member "value", or "value_base64".
  virtual absl::Status Print(std::string& out) = 0;
};

std::unique_ptr<Value> BytesValue();
std::unique_ptr<Value> JsonValue();
// By the name of its Codec, such as int64. Null if that is no number's.
std::unique_ptr<Value> NumberValue(std::string_view type);
// Unless it ignores them, it refuses to print a message with unknown fields, which would be lost.
absl::StatusOr<std::unique_ptr<Value>> MessageValue(const google::protobuf::Descriptor& message,
                                                    bool ignore_unknown);

}  // namespace piste::command
