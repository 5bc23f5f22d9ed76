// Damages good input at random. Whatever is still accepted must survive being written and read
// again. PISTE_FUZZ_ROUNDS makes the run longer, as `make fuzz` does under the sanitizers.
#include <absl/strings/escaping.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>

#include <cstdlib>
#include <functional>
#include <random>

#include "formats/coder.h"
#include "payments.pb.h"

namespace piste::test {
namespace {

const std::vector<std::string> kSplinters = {
    "null",     "[",    "]",
    "{}",       "\"",   "\\u0000",
    "1e400",    "-0.0", "99999999999999999999",
    "\"NaN\"",  ",",    "\"Parcel\"",
    "\"null\"", "\0"s,  "\1",
    "\2",       "\x80", "\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\1"};

// `accepts` checks an input, and says whether it was good.
void Fuzz(const std::string& sample, const std::function<bool(const std::string&)>& accepts) {
  ASSERT_TRUE(accepts(sample));
  const char* wanted = std::getenv("PISTE_FUZZ_ROUNDS");
  const int64_t rounds = wanted != nullptr ? std::strtoll(wanted, nullptr, 10) : 5000;
  std::mt19937_64 random(rounds);
  std::vector<std::string> corpus(64, sample);
  int64_t accepted = 0;
  for (int64_t round = 0; round < rounds; ++round) {
    std::string input = corpus[random() % corpus.size()];
    for (uint64_t edits = 1 + random() % 3; edits > 0 && !input.empty(); --edits) {
      const size_t at = random() % input.size();
      const std::string choices[] = {"", std::string(1, static_cast<char>(random())),
                                     kSplinters[random() % kSplinters.size()],
                                     sample.substr(random() % sample.size(), random() % 24)};
      input.replace(at, random() % 2 == 0 ? 1 : random() % 8, choices[random() % 4]);
    }
    if (accepts(input)) {
      ++accepted;
      // Half stay as they were, or the corpus would drift to what is easiest to accept.
      if (input.size() < 4 * sample.size()) corpus[random() % (corpus.size() / 2)] = input;
    }
    ASSERT_FALSE(::testing::Test::HasFailure()) << absl::CEscape(input);
  }
  EXPECT_GT(accepted, rounds / 200);
  EXPECT_LT(accepted, rounds);
}

template <class T>
bool IsStable(Coder<T>& coder, const std::string& input) {
  if (const absl::Status status = coder.Decode(input); !status.ok()) {
    EXPECT_FALSE(absl::IsUnavailable(status)) << status;
    return false;
  }
  EXPECT_OK(coder.Encode(coder.value));
  const std::string first = coder.bytes;
  EXPECT_OK(coder.Decode(first));
  EXPECT_OK(coder.Encode(coder.value));
  EXPECT_EQ(coder.bytes, first);
  return true;
}

std::string AvroParcel() {
  Coder<Parcel> coder(Avro(), kParcelSchema);
  EXPECT_OK(coder.Encode(FromText<Parcel>(kFullParcel)));
  return coder.bytes;
}

void TurnTextToBytes(google::protobuf::DescriptorProto& type) {
  using Field = google::protobuf::FieldDescriptorProto;
  type.clear_options();  // A map's key cannot be bytes.
  for (Field& field : *type.mutable_field()) {
    if (field.type() == Field::TYPE_STRING) field.set_type(Field::TYPE_BYTES);
  }
  for (auto& nested : *type.mutable_nested_type()) TurnTextToBytes(nested);
}

// Adds twins of the file's messages, which parse whatever their strings hold.
void AddLaxTwins(const google::protobuf::FileDescriptor& file,
                 google::protobuf::DescriptorPool& pool) {
  for (int i = 0; i < file.dependency_count(); ++i) AddLaxTwins(*file.dependency(i), pool);
  google::protobuf::FileDescriptorProto copy;
  file.CopyTo(&copy);
  for (auto& type : *copy.mutable_message_type()) TurnTextToBytes(type);
  ASSERT_NE(pool.BuildFile(copy), nullptr);
}

// It has to survive any bytes, and to agree with protobuf on those that a message can be written
// as.
TEST(Fuzz, TextLayout) {
  google::protobuf::DescriptorPool pool;
  AddLaxTwins(*Everything::descriptor()->file(), pool);
  google::protobuf::DynamicMessageFactory factory;
  const std::unique_ptr<google::protobuf::Message> lax(
      factory.GetPrototype(pool.FindMessageTypeByName("piste.test.Everything"))->New());
  const internal::TextLayout& layout = *internal::TextLayoutOf(Everything());
  auto sample = FromText<Everything>(R"(
    some_text: "é€😀" small: -1 small_fixed: 1 wide: 0.5 blob: "\377" numbers: [1, -300] loose: 1
    words: ["", "nine bytes"] children { child { left: "é" } } by_word { key: "k€y" value: 1 }
    by_number { key: 7 value { words: "x" } } mask { paths: "a.b" }
    free { fields { key: "a" value { string_value: "é" } } })");
  sample.add_words(Repeat("é-", 30));
  int64_t unreadable = 0;
  Fuzz(sample.SerializeAsString(), [&](const std::string& input) {
    const bool sure_of_input = internal::IsSurelyReadable(layout, input);
    if (!lax->ParseFromString(input)) return false;
    const std::string written = lax->SerializeAsString();
    const bool parses = Everything().ParseFromString(written);
    EXPECT_TRUE(parses || !(sure_of_input || internal::IsSurelyReadable(layout, written)));
    unreadable += parses ? 0 : 1;
    return sure_of_input;
  });
  EXPECT_GT(unreadable, 0);
}

TEST(Fuzz, Json) {
  Coder<Everything> coder(Json());
  Fuzz(R"({"small":-1,"big":"12345678901234567","narrow":1.5e3,"blob":"YWJj","colour":"RED",
           "children":[{"left":"é\n"},{"numbers":[1,2]}],"by_number":{"7":{"flag":true}},
           "time":"2025-01-31T12:00:00.25+01:00","span":"-1.5s","boxed":7,"wide":1000000000000000000,
           "free":{"a":[null,1,"x",{"b":false}]}})",
       [&](const std::string& input) { return IsStable(coder, input); });
}

TEST(Fuzz, Avro) {
  Coder<Parcel> coder(Avro(), kParcelSchema);
  Fuzz(AvroParcel(), [&](const std::string& input) { return IsStable(coder, input); });
}

TEST(Fuzz, FramedProtobuf) {
  Coder<examples::Balance> coder(Protobuf().Framed());
  ASSERT_OK(coder.Encode(FromText<examples::Balance>("cents: -1 count: 300")));
  Fuzz(std::string(coder.bytes), [&](const std::string& input) { return IsStable(coder, input); });
}

TEST(Fuzz, AvroSchemas) {
  const std::string record = AvroParcel();
  const auto parcel = FromText<Parcel>(kFullParcel);
  Fuzz(kParcelSchema, [&](const std::string& schema) {
    Coder<Parcel> coder(Avro(), schema);
    const bool reads = coder.Decode(record).ok();
    if (coder.Encode(parcel).ok()) {
      EXPECT_OK(coder.Decode(coder.bytes));
    }
    return reads;
  });
}

}  // namespace
}  // namespace piste::test
