// Stored rows as JSON, for people to read. What cannot be decoded is shown as its bytes.
#pragma once

#include <google/protobuf/descriptor.h>

#include <string>
#include <string_view>

#include "piste_journal.pb.h"

namespace piste::codec {

// Appends "name":"text", or "name_base64":"..." if the bytes are not plain UTF-8 text.
void AppendBytesMember(std::string_view name, std::string_view bytes, std::string& out);

// One object: the key, the value, and the times that the kind of state adds. `message` describes
// state.type(), if that is a protobuf message, and must last as long as the process.
std::string RowToJson(const stored::State& state, std::string_view row_key, std::string_view bytes,
                      const google::protobuf::Descriptor* message);

}  // namespace piste::codec
