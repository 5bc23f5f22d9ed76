// Payments and balances as bytes. Framed ones name the schemas that tools/bench/registry.py serves.
#pragma once

#include <string>
#include <string_view>

#include "payments.pb.h"

namespace load {

using namespace std::string_view_literals;

// A zero, the schema's id, and for protobuf the message's place in its file.
inline constexpr std::string_view kFramedPayment = "\0\0\0\0\1\0"sv;
inline constexpr std::string_view kFramedBalance = "\0\0\0\0\1\2\2"sv;
inline constexpr std::string_view kAvroPayment = "\0\0\0\0\2"sv;
inline constexpr std::string_view kAvroBalance = "\0\0\0\0\3"sv;

// An event is bare protobuf, with its name in a header.
enum class Format { kProtobuf, kFramed, kJson, kAvro, kEvent };

// Replaces `bytes`.
void Encode(const piste::examples::Payment& payment, Format format, std::string& bytes);

// These tell the format from the first bytes.
bool Parse(std::string_view bytes, piste::examples::Payment& payment);
bool Parse(std::string_view bytes, piste::examples::Balance& balance);

}  // namespace load
