#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/util/json_util.h>

#include <random>

#include "formats/coder.h"
#include "payments.pb.h"
#include "proto2_messages.pb.h"

namespace piste::test {
namespace {

namespace pb = google::protobuf;
using examples::Payment;

// Makes up messages with values from the edges of their ranges, and from anywhere.
class Inventor {
 public:
  explicit Inventor(uint64_t seed) : random_(seed) {}

  std::string Text(const pb::Descriptor& type, int depth) {
    if (type.name() == "Timestamp" || type.name() == "Duration") {
      const auto seconds = static_cast<int64_t>(Below(120'000'000'000)) - 60'000'000'000;
      const int sign = seconds < 0 && type.name() == "Duration" ? -1 : 1;
      return fmt::format("seconds: {} nanos: {}", seconds,
                         sign * Pick({0, 5'000'000, 7'000, 999'999'999}));
    }
    if (type.name() == "FieldMask") return R"(paths: "a.some_text" paths: "b")";
    if (type.name() == "Any") return "[type.googleapis.com/piste.test.Parcel] { weight_grams: 3 }";
    if (type.name() == "Value") {
      return Pick({"null_value: NULL_VALUE", "number_value: -1.5", "string_value: '1'",
                   "bool_value: false",
                   "list_value { values { struct_value {} } values { null_value: 0 } }"});
    }
    std::string text;
    const char* left_out = Pick({"left", "right"});
    for (int i = 0; i < type.field_count(); ++i) {
      const pb::FieldDescriptor& field = *type.field(i);
      const bool wanted = depth < 4 && Below(depth + 2) == 0 && field.name() != left_out;
      if (!wanted && !type.options().map_entry()) continue;
      // Two entries of a map might draw one key.
      for (auto n = field.is_repeated() && !field.is_map() ? Below(4) : 1; n > 0; --n) {
        const pb::Descriptor* inner = field.message_type();
        text += inner != nullptr
                    ? fmt::format("{} {{ {} }} ", field.name(), Text(*inner, depth + 1))
                    : fmt::format("{}: {} ", field.name(), Scalar(field));
      }
    }
    return text;
  }

 private:
  std::string Scalar(const pb::FieldDescriptor& field) {
    const uint64_t bits =
        Pick<uint64_t>({0, 1, ~0ULL, 1ULL << 63, 1ULL << 53, 1ULL << 31, random_()});
    switch (field.cpp_type()) {
      case pb::FieldDescriptor::CPPTYPE_INT32:
        return std::to_string(static_cast<int32_t>(bits));
      case pb::FieldDescriptor::CPPTYPE_INT64:
        return std::to_string(static_cast<int64_t>(bits));
      case pb::FieldDescriptor::CPPTYPE_UINT32:
        return std::to_string(static_cast<uint32_t>(bits));
      case pb::FieldDescriptor::CPPTYPE_UINT64:
        return std::to_string(bits);
      case pb::FieldDescriptor::CPPTYPE_FLOAT:
      case pb::FieldDescriptor::CPPTYPE_DOUBLE:
        return Pick<std::string>({"0.1", "-inf", "1e-30", "3e38", "1e20", std::to_string(bits)});
      case pb::FieldDescriptor::CPPTYPE_BOOL:
        return Pick({"true", "false"});
      case pb::FieldDescriptor::CPPTYPE_ENUM:
        return Pick({"RED", "GREEN", "0", "77"});
      default:
        if (field.type() == pb::FieldDescriptor::TYPE_BYTES)
          return Pick({R"("\377\376")", "'abc'", "''"});
        return Pick<std::string>(
            {"''", "'é€😀'", R"('"\\\n\001\177</')", "'" + std::string(200, 'x') + "'"});
    }
  }

  uint64_t Below(uint64_t limit) { return random_() % limit; }

  template <class T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

  std::mt19937_64 random_;
};

TEST(Json, AgreesWithProtobufsOwnInBothDirections) {
  Coder<Everything> plain(Json());
  Coder<Everything> styled(Json().CamelCase().Int64(Int64As::kString));
  for (uint64_t seed = 0; seed < 300; ++seed) {
    const auto message = FromText<Everything>(Inventor(seed).Text(*Everything::descriptor(), 0));
    Coder<Everything>& coder = seed % 2 == 0 ? plain : styled;

    pb::util::JsonPrintOptions options;
    options.preserve_proto_field_names = seed % 3 == 0;
    options.always_print_enums_as_ints = seed % 5 == 0;
    std::string theirs;
    ASSERT_TRUE(pb::util::MessageToJsonString(message, &theirs, options).ok());
    ASSERT_OK(coder.Decode(theirs)) << theirs;
    ASSERT_THAT(coder.value, IsMessage(message)) << theirs;

    ASSERT_OK(coder.Encode(message));
    Everything read;
    ASSERT_TRUE(pb::util::JsonStringToMessage(coder.bytes, &read).ok()) << coder.bytes;
    ASSERT_THAT(read, IsMessage(message)) << coder.bytes;
    ASSERT_OK(coder.Decode(coder.bytes));
    ASSERT_THAT(coder.value, IsMessage(message)) << coder.bytes;
  }
}

TEST(Json, WritesEveryFieldUnderItsOwnNameAndQuotesWhatJavaScriptWouldRound) {
  const auto payment = FromText<Payment>("cents: 9007199254740991 time_ms: 9007199254740992");
  const auto written = [&](const Format& format) {
    Coder<Payment> coder(format);
    EXPECT_OK(coder.Encode(payment));
    return coder.bytes;
  };
  EXPECT_EQ(
      written(Json()),
      R"({"account":"","cents":9007199254740991,"time_ms":"9007199254740992","merchant":"","note":""})");
  EXPECT_THAT(written(Json().CamelCase().Int64(Int64As::kNumber)),
              HasSubstr(R"("timeMs":9007199254740992,)"));
  EXPECT_THAT(written(Json().Int64(Int64As::kString)), HasSubstr(R"("cents":"9007199254740991")"));
}

TEST(Json, WritesMapsInOrderAndLeavesOutUnknownFields) {
  auto message = FromText<Everything>(
      "by_word { key: 'c' } by_word { key: 'a' } by_word { key: 'b' } wide: 2");
  message.GetReflection()->MutableUnknownFields(&message)->AddVarint(999, 1);
  Coder<Everything> coder(Json());
  ASSERT_OK(coder.Encode(message));
  EXPECT_THAT(coder.bytes, HasSubstr(R"("by_word":{"a":0,"b":0,"c":0})"));
  EXPECT_THAT(coder.bytes, HasSubstr(R"("wide":2.0,)"));
  EXPECT_THAT(coder.bytes, ::testing::EndsWith(R"("some_text":""})"));
}

TEST(Json, ReadsWhatOtherLanguagesWrite) {
  Coder<Everything> coder(Json());
  for (const auto& [json, text] : std::initializer_list<std::pair<const char*, const char*>>{
           {"\xEF\xBB\xBF {\"small\": 1}\r\n", "small: 1"},
           {R"({"small": 1.0, "big": 1e3, "small_count": "7"})",
            "small: 1 big: 1000 small_count: 7"},
           {R"({"big": -9223372036854775808})", "big: -9223372036854775808"},
           {R"({"wide": 100000000000000000000, "other": -99999999999999999999})", "wide: 1e20"},
           {R"({"unknown": {"a": [1, null]}, "child": null, "words": null, "maybe": null})", ""},
           {R"({"left": null, "right": 0, "perhaps": 0})", "right: 0 maybe: 0"},
           {R"({"anything": null, "boxed": null})", "anything { null_value: 0 }"},
           {R"({"blob": "__4"})", R"(blob: "\377\376")"},
           {R"({"time": "1970-01-01T01:00:01.5+01:00"})", "time { seconds: 1 nanos: 500000000 }"},
           {R"({"span": "-0.5s"})", "span { nanos: -500000000 }"}}) {
    EXPECT_OK(coder.Decode(json)) << json;
    EXPECT_THAT(coder.value, IsMessage(FromText<Everything>(text))) << json;
  }
}

TEST(Json, LosesNoValueInSilence) {
  Coder<Everything> coder(Json());
  for (const auto& [json, error] : std::initializer_list<std::pair<const char*, const char*>>{
           {R"({"small": 2147483648})",
            "field small: expected a number that fits int32, not 2147483648"},
           {R"({"big": 9223372036854775808})", "field big:"},
           {R"({"big": 9007199254740993.0})", "field big:"},
           {R"({"big_count": 18446744073709551616})", "field big_count:"},
           {R"({"bigCount": -1})", "field bigCount:"},
           {R"({"small": 1.5})", "field small:"},
           {R"({"small": ""})", "field small:"},
           {R"({"small": "1 "})", "field small:"},
           {R"({"narrow": 1e39})", "field narrow:"},
           {R"({"narrow": 1e-60})", "field narrow:"},
           {R"({"flag": 1})", "field flag: expected true or false"},
           {R"({"some_text": 5})", "field some_text: expected a string"},
           {R"({"blob": "*"})", "field blob: expected bytes in base64"},
           {R"({"colour": "red"})", R"(field colour: piste.test.Colour has no value "red")"},
           {R"({"words": "a"})", "field words: expected an array"},
           {R"({"children": [{}, {"words": ["a", null]}]})", "field children[1].words[1]:"},
           {R"({"by_number": {"x": {}}})", R"(field by_number["x"]: its key is no int64)"},
           {R"({"some_text": "a", "someText": "b"})", "field someText: it is given twice"},
           {R"({"left": "a", "right": 1})", "field right: left, of the same oneof"},
           {R"({"time": "2025-02-30T00:00:00Z"})", "field time:"},
           {R"({"time": "2025-01-01T00:00:00"})", "field time:"},
           {R"({"span": "1.s"})", "field span:"},
           {R"({"packed": {"@type": "type.googleapis.com/no.Such"}})", "field packed:"},
           {"[]", "expected an object, not an array"},
           {"", "not JSON"},
           {"{} {}", "not JSON"},
           {"{\"some_text\": \"\xFF\"}", "not JSON"}}) {
    const absl::Status status = coder.Decode(json);
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << json;
    EXPECT_ERROR(status, error) << json;
  }
}

TEST(Json, RefusesToWriteWhatCouldNotBeRead) {
  Coder<Everything> coder(Json());
  Everything message;
  message.add_children()->set_some_text("\xFF");
  EXPECT_ERROR(coder.Encode(message), "field children[0].some_text: it is not UTF-8");
  EXPECT_ERROR(coder.Encode(FromText<Everything>("time { nanos: -1 }")),
               "field time: it is out of range");
  EXPECT_ERROR(coder.Encode(FromText<Everything>("anything { number_value: nan }")),
               "field anything:");
  EXPECT_ERROR(Coder<Order>(Json()).Encode({}), "lacks required fields: id");
  EXPECT_ERROR(Coder<Order>(Json()).Decode("{}"), "lacks required fields: id");
}

TEST(Json, HasLimitsOnNestingAndSize) {
  Coder<Everything> coder(Json());
  const auto nested = [](size_t levels) {
    return Repeat(R"({"child":)", levels - 1) + R"({"small":1)" + Repeat("}", levels);
  };
  ASSERT_OK(coder.Decode(nested(100)));
  // Its innermost message has arrays, which would be level 101.
  EXPECT_ERROR(coder.Encode(coder.value), "nests deeper than 100");
  EXPECT_ERROR(coder.Decode(nested(101)), "nests deeper than 100");
  EXPECT_ERROR(coder.Decode(Repeat("[", 100'000) + "1" + Repeat("]", 100'000)),
               "nests deeper than 100");
  EXPECT_ERROR(coder.Decode("{}" + std::string(16 << 20, ' ')), "the limit is 16777216");
}

TEST(Json, PutsAValueInAnEnvelope) {
  Coder<examples::Balance> coder(Json().At("body.data"));
  ASSERT_OK(coder.Encode(FromText<examples::Balance>("cents: 5"),
                         {{"meta.name", "paid"}, {"body.v", 2}, {"meta.id", "x"}}));
  EXPECT_EQ(coder.bytes,
            R"({"meta":{"name":"paid","id":"x"},"body":{"v":2,"data":{"cents":5,"count":0}}})");
  ASSERT_OK(coder.Decode(coder.bytes));
  EXPECT_EQ(coder.value.cents(), 5);

  const std::vector<std::string> paths = {"meta.name", "body.v", "meta.name.absent"};
  std::vector<std::optional<std::string>> texts(3, "old");
  ASSERT_OK(coder.transcoder->ReadEnvelope({.value = coder.bytes}, paths, texts));
  EXPECT_THAT(texts, ::testing::ElementsAre("paid", "2", std::nullopt));
  EXPECT_ERROR(coder.Decode(R"({"body": 1})"), "it has no field body.data");
  EXPECT_ERROR(coder.Encode({}, {{"body", 1}}), "paths overlap");
}

TEST(Json, KeepsALargeIntegerANumberUnderASchema) {
  Coder<Payment> coder(Json().Framed(), R"({"type": "object"})", registry::SchemaType::kJson);
  ASSERT_OK(coder.Encode(FromText<Payment>("cents: 9007199254740993")));
  EXPECT_THAT(coder.bytes, ::testing::HasSubstr(":9007199254740993"));
}

TEST(Json, IsCheckedAgainstTheSchemaThatItIsWrittenWith) {
  const auto check = [](const std::string& schema) {
    return Coder<Payment>(Json().Framed(), schema, registry::SchemaType::kJson)
        .transcoder->PrepareToWrite();
  };
  EXPECT_OK(check(R"({"type": "object", "properties": {"cents": {"type": ["null", "number"]}}})"));
  EXPECT_ERROR(check(R"({"properties": {"cents": {"type": "string"}}})"),
               "field cents: it is written as \"integer\"");
  EXPECT_ERROR(check(R"({"required": ["payee"]})"), "field payee: the schema requires it");
  EXPECT_ERROR(check(R"({"required": ["timeMs"]})"), "CamelCase");
  EXPECT_ERROR(check(R"({"additionalProperties": false})"),
               "field account: the schema has no place");
}

}  // namespace
}  // namespace piste::test
