// Damages good input at random. Whatever is still accepted must survive being written and read
// again. PISTE_FUZZ_ROUNDS makes the run longer, as `make fuzz` does under the sanitizers.
#include <absl/strings/escaping.h>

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
