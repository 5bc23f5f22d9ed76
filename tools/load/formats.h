// Payments and balances as bytes. Framed ones name the schemas that tools/bench/registry.py serves.
#pragma once

#include <string>
#include <string_view>

#include "payments.pb.h"

namespace load {

// An event is bare protobuf, with its name in a header.
enum class Format { kProtobuf, kFramed, kJson, kAvro, kEvent };

// Replaces `bytes`.
void Encode(const piste::examples::Payment& payment, Format format, std::string& bytes);

// These tell the format from the first bytes.
bool Parse(std::string_view bytes, piste::examples::Payment& payment);
bool Parse(std::string_view bytes, piste::examples::Balance& balance);

}  // namespace load
