// Stored rows as JSON, for people to read. What cannot be decoded is shown as its bytes.
#pragma once

#include <google/protobuf/descriptor.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>

#include "piste_journal.pb.h"

namespace piste::codec {

// One of each kind of number that has a Codec.
inline constexpr std::tuple<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t,
                            uint64_t, float, double>
    kNumbers;

// Appends "name":"text", or "name_base64":"..." if the bytes are not plain UTF-8 text.
void AppendBytesMember(std::string_view name, std::string_view bytes, std::string& out);

// One object: the key, the value, and the times that the kind of state adds. `message` describes
// state.type(), if that is a protobuf message, and must last as long as the process.
std::string RowToJson(const stored::State& state, std::string_view row_key, std::string_view bytes,
                      const google::protobuf::Descriptor* message);

}  // namespace piste::codec
