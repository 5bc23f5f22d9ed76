#pragma once

#include <absl/status/status.h>
#include <google/protobuf/message_lite.h>

#include <algorithm>
#include <array>
#include <bit>
#include <string>
#include <string_view>
#include <type_traits>

namespace piste::internal {

using Message = google::protobuf::MessageLite;

// Whether protobuf would write some messages of this type that it then refuses to parse.
bool MayWriteUnreadable(const Message& prototype);
// Where a type's strings and nested messages are. Null for a lite message.
struct TextLayout;
const TextLayout* TextLayoutOf(const Message& prototype);
// If not, only parsing them can tell.
bool IsSurelyReadable(const TextLayout& layout, std::string_view bytes);
// With a `probe`, the bytes are parsed into it, to prove that they can be.
absl::Status EncodeMessage(const Message& message, Message* probe, std::string* bytes);
absl::Status DecodeMessage(std::string_view bytes, Message* message);
absl::Status WrongSizeForNumber(std::string_view type, size_t expected, size_t actual);

template <class T>
struct ProtobufCodec {
  static std::string Name() { return std::string(T::default_instance().GetTypeName()); }

  static absl::Status Encode(const T& message, std::string* bytes) {
    static const bool needs_probe = MayWriteUnreadable(message);
    if (!needs_probe) return EncodeMessage(message, nullptr, bytes);
    static const TextLayout* const layout = TextLayoutOf(message);
    if (layout != nullptr) {
      absl::Status status = EncodeMessage(message, nullptr, bytes);
      if (!status.ok() || IsSurelyReadable(*layout, *bytes)) return status;
      bytes->clear();
    }
    thread_local T probe;
    return EncodeMessage(message, &probe, bytes);
  }

  static absl::Status Decode(std::string_view bytes, T* message) {
    return DecodeMessage(bytes, message);
  }
};

template <class T>
struct NumberCodec {
  using Bytes = std::array<char, sizeof(T)>;

  static std::string Name() {
    if (std::is_same_v<T, bool>) return "bool";
    const char* kind = std::is_floating_point_v<T> ? "float" : std::is_signed_v<T> ? "int" : "uint";
    return kind + std::to_string(8 * sizeof(T));
  }

  static absl::Status Encode(T number, std::string* bytes) {
    auto raw = std::bit_cast<Bytes>(number);
    SwapIfLittleEndian(raw);
    bytes->clear();
    bytes->append(raw.data(), raw.size());  // GCC 12 warns of assign, for one byte.
    return absl::OkStatus();
  }

  static absl::Status Decode(std::string_view bytes, T* number) {
    if (bytes.size() != sizeof(T)) return WrongSizeForNumber(Name(), sizeof(T), bytes.size());
    Bytes raw;
    bytes.copy(raw.data(), raw.size());
    SwapIfLittleEndian(raw);
    if constexpr (std::is_same_v<T, bool>) {
      *number = raw[0] != 0;
    } else {
      *number = std::bit_cast<T>(raw);
    }
    return absl::OkStatus();
  }

 private:
  static void SwapIfLittleEndian(Bytes& raw) {
    if (std::endian::native == std::endian::little) std::reverse(raw.begin(), raw.end());
  }
};

struct BytesCodec {
  static std::string Name() { return "bytes"; }

  static absl::Status Encode(const std::string& text, std::string* bytes) {
    *bytes = text;
    return absl::OkStatus();
  }

  static absl::Status Decode(std::string_view bytes, std::string* text) {
    text->assign(bytes);
    return absl::OkStatus();
  }
};

}  // namespace piste::internal
