#include "codec/avro/bounds.h"

#include <algorithm>

#include "codec/field_error.h"
#include "codec/limits.h"
#include "codec/utf8.h"
#include "codec/wire.h"

namespace piste::codec::avro {
namespace {

class Bounds {
 public:
  explicit Bounds(std::string_view bytes) : in_(bytes) {}

  absl::StatusOr<size_t> Check(const Type& root) {
    if (in_.size() > kMaxValueBytes) {
      Refuse("it has {} bytes, and the limit is {}", in_.size(), kMaxValueBytes);
    } else if (Skip(root, 0)) {
      if (in_.empty()) return values_;
      Refuse("{} bytes are left over", in_.size());
    }
    return error_.status();
  }

 private:
  bool Skip(const Type& type, int depth) {
    values_ += type.weight;
    if (values_ > kMaxAvroValues) return Refuse("it holds more than {} values", kMaxAvroValues);
    if (depth > kMaxDepth) return Refuse("it nests deeper than {}", kMaxDepth);
    int64_t number = 0;
    switch (type.kind) {
      case Type::kNull:
        return true;
      case Type::kBoolean:
        return (in_.empty() || in_[0] == 0 || in_[0] == 1 || error_.Set("it is no boolean")) &&
               Bytes(1);
      case Type::kInt:
        return Number(INT32_MIN, INT32_MAX, "int", number);
      case Type::kLong:
        return Number(INT64_MIN, INT64_MAX, "long", number);
      case Type::kFloat:
        return Bytes(sizeof(float));
      case Type::kDouble:
        return Bytes(sizeof(double));
      case Type::kFixed:
        return Bytes(type.size);
      case Type::kBytes:
      case Type::kString:
        return Number(0, INT64_MAX, "length", number) && Bytes(number);
      case Type::kEnum:
        return Number(0, std::ssize(type.symbols) - 1, "symbol", number) &&
               Spell(type.symbols[number]);
      case Type::kUnion:
        return Number(0, std::ssize(type.inner) - 1, "branch", number) &&
               Skip(*type.inner[number], depth);
      case Type::kRecord:
        return std::ranges::all_of(type.fields, [&](const Type::Field& field) {
          return (Spell(field.name) && Skip(*field.type, depth + 1)) || error_.InField(field.name);
        });
      case Type::kArray:
      case Type::kMap:
        break;
    }
    return Blocks(type, depth);
  }

  bool Blocks(const Type& type, int depth) {
    size_t index = 0;
    for (int64_t count = 0; Number(-INT64_MAX, INT64_MAX, "count", count);) {
      if (count == 0) return true;
      // A negative count is followed by the block's size, which nobody needs.
      if (int64_t size = 0; count < 0 && !Number(0, INT64_MAX, "size", size)) return false;
      for (count = std::abs(count); count > 0; --count, ++index) {
        if ((type.kind == Type::kMap && !Key()) || !Skip(type.item(), depth + 1))
          return error_.InItem(index);
      }
    }
    return false;
  }

  bool Key() {
    int64_t size = 0;
    if (!Number(0, INT64_MAX, "length", size)) return false;
    const std::string_view key = in_.substr(0, size);
    // The library would cut it short.
    if (key.find('\0') != std::string_view::npos) return error_.Set("its key holds a zero byte");
    return Bytes(size) && (IsUtf8(key) || error_.Set("its key is not UTF-8"));
  }

  // A name or a symbol may end up in the value, as often as the record says.
  bool Spell(std::string_view word) {
    spelled_ += word.size();
    return spelled_ <= kMaxValueBytes ||
           Refuse("its names and symbols take over {} bytes", kMaxValueBytes);
  }

  bool Number(int64_t least, int64_t most, std::string_view what, int64_t& number) {
    const std::optional<uint64_t> bits = TakeVarint(in_);
    if (!bits) return Refuse("its {} is cut short or too long", what);
    number = Unzigzag(*bits);
    return (number >= least && number <= most) ||
           Refuse("its {} is {}, which is out of range", what, number);
  }

  bool Bytes(size_t size) {
    if (size > in_.size()) return Refuse("it takes {} bytes, and {} are left", size, in_.size());
    in_.remove_prefix(size);
    return true;
  }

  // Apart, so that the rest is small enough to be inlined.
  template <class... Parts>
  [[gnu::cold, gnu::noinline]] bool Refuse(fmt::format_string<Parts...> problem, Parts... parts) {
    return error_.Set(fmt::format(problem, std::move(parts)...));
  }

  std::string_view in_;
  size_t values_ = 0;
  size_t spelled_ = 0;
  FieldError error_;
};

}  // namespace

absl::StatusOr<size_t> CheckBounds(const Type& root, std::string_view bytes) {
  return Bounds(bytes).Check(root);
}

}  // namespace piste::codec::avro
