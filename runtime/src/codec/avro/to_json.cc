#include <memory>

#include "codec/avro/datum.h"
#include "codec/field_error.h"
#include "codec/json/time_text.h"
#include "codec/limits.h"
#include "codec/wire.h"

namespace piste::codec::avro {
namespace {

// The library believes every length and count, and recurses as deep as the bytes say. So it is
// given only bytes that this walk has found to be whole and within the limits.
class Bounds {
 public:
  explicit Bounds(std::string_view bytes) : in_(bytes) {}

  absl::Status Check(const Type& root) {
    if (in_.size() > kMaxValueBytes) {
      error_.Set(fmt::format("it has {} bytes, and the limit is {}", in_.size(), kMaxValueBytes));
    } else if (Skip(root, 0)) {
      if (in_.empty()) return absl::OkStatus();
      error_.Set(fmt::format("{} bytes are left over", in_.size()));
    }
    return error_.status();
  }

 private:
  bool Skip(const Type& type, int depth) {
    values_ += type.weight;
    if (values_ > kMaxAvroValues)
      return error_.Set(fmt::format("it holds more than {} values", kMaxAvroValues));
    if (depth > kMaxDepth) return error_.Set(fmt::format("it nests deeper than {}", kMaxDepth));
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
        return Number(0, std::ssize(type.symbols) - 1, "symbol", number);
      case Type::kUnion:
        return Number(0, std::ssize(type.inner) - 1, "branch", number) &&
               Skip(*type.inner[number], depth);
      case Type::kRecord:
        return std::ranges::all_of(type.fields, [&](const Type::Field& field) {
          return Skip(*field.type, depth + 1) || error_.InField(field.name);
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
    // The library would cut it short.
    if (in_.substr(0, size).find('\0') != std::string_view::npos)
      return error_.Set("its key holds a zero byte");
    return Bytes(size);
  }

  bool Number(int64_t least, int64_t most, std::string_view what, int64_t& number) {
    const std::optional<int64_t> taken = TakeZigzag(in_);
    if (!taken) return error_.Set(fmt::format("its {} is cut short or too long", what));
    number = *taken;
    return (number >= least && number <= most) ||
           error_.Set(fmt::format("its {} is {}, which is out of range", what, number));
  }

  bool Bytes(size_t size) {
    if (size > in_.size())
      return error_.Set(fmt::format("it takes {} bytes, and {} are left", size, in_.size()));
    in_.remove_prefix(size);
    return true;
  }

  std::string_view in_;
  size_t values_ = 0;
  FieldError error_;
};

// The value has the type that it is printed as, so none of the library's getters can fail.
class Printer {
 public:
  explicit Printer(std::string& out) : out_(out) {}

  absl::Status error() const { return error_.status(); }

  bool Print(const Type& type, const avro_value_t& value, const Guide& guide) {
    if (out_.size() > kMaxValueBytes)
      return error_.Set(fmt::format("as JSON it has more than {} bytes", kMaxValueBytes));
    const avro_value_iface_t& get = *value.iface;
    switch (type.kind) {
      case Type::kNull:
        out_ += "null";
        return true;
      case Type::kBoolean:
        out_ += Get(get.get_boolean, value) != 0 ? "true" : "false";
        return true;
      case Type::kInt:
        return Integer(type, Get(get.get_int, value), guide);
      case Type::kLong:
        return Integer(type, Get(get.get_long, value), guide);
      case Type::kFloat:
        json::AppendReal(double{Get(get.get_float, value)}, out_);
        return true;
      case Type::kDouble:
        json::AppendReal(Get(get.get_double, value), out_);
        return true;
      case Type::kBytes:
      case Type::kFixed:
        if (type.is_decimal && guide.is(json::FieldType::TYPE_STRING))
          return error_.Set("it is a decimal, which is not converted. Make the field `bytes`");
        return Bytes(View(type.kind == Type::kBytes ? get.get_bytes : get.get_fixed, value),
                     guide.is(json::FieldType::TYPE_STRING));
      case Type::kString: {
        const std::string_view terminated = View(get.get_string, value);
        return Bytes(terminated.substr(0, terminated.size() - 1),
                     !guide.is(json::FieldType::TYPE_BYTES));
      }
      case Type::kEnum:
        return Bytes(type.symbols[Get(get.get_enum, value)], true);
      case Type::kUnion:
        return Print(*type.inner[Get(get.get_discriminant, value)],
                     Get(get.get_current_branch, value), guide);
      default:
        return Children(type, value, guide);
    }
  }

 private:
  template <class T>
  static T Get(int (*getter)(const avro_value_iface_t*, const void*, T*),
               const avro_value_t& value) {
    T result{};
    getter(value.iface, value.self, &result);
    return result;
  }

  template <class Byte>
  static std::string_view View(int (*getter)(const avro_value_iface_t*, const void*, const Byte**,
                                             size_t*),
                               const avro_value_t& value) {
    const Byte* data = nullptr;
    size_t size = 0;
    getter(value.iface, value.self, &data, &size);
    return {static_cast<const char*>(data), size};
  }

  bool Children(const Type& type, const avro_value_t& value, const Guide& guide) {
    const bool is_array = type.kind == Type::kArray;
    out_.push_back(is_array ? '[' : '{');
    for (size_t i = 0, size = Get(value.iface->get_size, value); i < size; ++i) {
      avro_value_t child;
      const char* key = nullptr;
      avro_value_get_by_index(&value, i, &child, &key);
      if (is_array) {
        if (!Print(type.item(), child, guide)) return error_.InItem(i);
      } else if (type.kind == Type::kMap) {
        if (!Member(key, type.item(), child, guide)) return error_.InEntry(key);
      } else if (const Type::Field& field = type.fields[i];
                 !Member(field.name, *field.type, child, guide)) {
        return error_.InField(field.name);
      }
      out_.push_back(',');
    }
    json::Close(is_array ? ']' : '}', out_);
    return true;
  }

  bool Member(std::string_view name, const Type& type, const avro_value_t& value,
              const Guide& parent) {
    if (!Bytes(name, true)) return false;
    out_.push_back(':');
    return Print(type, value, parent.Member(name));
  }

  bool Integer(const Type& type, int64_t number, const Guide& guide) {
    if (!guide.is_timestamp()) {
      json::AppendNumber(number, out_);
      return true;
    }
    const int64_t ticks = type.ticks_per_second;
    if (ticks == 0) return error_.Set("its schema does not say that it is a timestamp");
    const int64_t rest = number % ticks;
    const json::Seconds time{
        number / ticks - (rest < 0 ? 1 : 0),
        static_cast<int32_t>((rest < 0 ? rest + ticks : rest) * (json::kNanosPerSecond / ticks))};
    if (!json::IsTimestamp(time)) return error_.Set("it is out of range for a Timestamp");
    json::AppendTime<google::protobuf::Timestamp>(time, out_);
    return true;
  }

  bool Bytes(std::string_view bytes, bool as_text) {
    if (as_text) return json::AppendString(bytes, out_) || error_.Set("it is not UTF-8");
    json::AppendBase64(bytes, out_);
    return true;
  }

  std::string& out_;
  FieldError error_;
};

}  // namespace

absl::Status AvroToJson(const Schema& schema, std::string_view bytes, Guide guide,
                        std::string& out) {
  if (absl::Status checked = Bounds(bytes).Check(*schema.root); !checked.ok()) return checked;
  const std::unique_ptr<avro_reader_t_, decltype(&avro_reader_free)> reader(
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given too.
      avro_reader_memory(bytes.data(), std::ssize(bytes)), avro_reader_free);
  Datum datum(schema);
  if (reader == nullptr || datum.get() == nullptr)
    return absl::UnavailableError("no memory to read Avro");
  if (avro_value_read(reader.get(), datum.get()) != 0)
    return absl::InvalidArgumentError("Apache's Avro library cannot read it");
  Printer printer(out);
  return printer.Print(*schema.root, *datum.get(), guide) ? absl::OkStatus() : printer.error();
}

}  // namespace piste::codec::avro
