// .proto files, as a schema registry holds them.
#pragma once

#include <absl/status/statusor.h>
#include <google/protobuf/descriptor.pb.h>

#include <string>
#include <string_view>

namespace piste::codec {

// Its type names are left as they are written.
absl::StatusOr<google::protobuf::FileDescriptorProto> ParseProto(std::string_view text);

// Registries know these imports without a reference.
inline bool IsBuiltInProto(std::string_view file) {
  return file.starts_with("google/protobuf/") || file.starts_with("google/type/") ||
         file.starts_with("confluent/");
}

}  // namespace piste::codec
