// The messages that are kept as JSON, so that people can read them.
#pragma once

#include <google/protobuf/message.h>
#include <google/protobuf/util/json_util.h>

#include <string>

namespace piste {

inline std::string ToStoredJson(const google::protobuf::Message& message) {
  std::string json;
  static_cast<void>(google::protobuf::util::MessageToJsonString(message, &json));
  return json;
}

// It passes over unknown fields, which a later version may have added.
inline bool FromStoredJson(const std::string& json, google::protobuf::Message& message) {
  google::protobuf::util::JsonParseOptions lenient;
  lenient.ignore_unknown_fields = true;
  return google::protobuf::util::JsonStringToMessage(json, &message, lenient).ok();
}

}  // namespace piste
