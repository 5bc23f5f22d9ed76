#include <thread>

#include <piste/json.h>

#include "codec/schemas/schema_files.h"
#include "codec/wire.h"
#include "formats/coder.h"
#include "payments.pb.h"
#include "unit/scratch_folder.h"

namespace piste::test {
namespace {

using examples::Balance;

std::string Long(int64_t number) {
  std::string bytes;
  codec::AppendVarint(codec::Zigzag(number), bytes);
  return bytes;
}

std::string Record(const std::string& fields, const std::string& name = "R") {
  return fmt::format(R"({{"type": "record", "name": "{}", "fields": [{}]}})", name, fields);
}

std::string Field(const std::string& name, const std::string& type) {
  return fmt::format(R"({{"name": "{}", "type": {}}})", name, type);
}

// Of a record with one field.
absl::Status Read(const std::string& name, const std::string& type, const std::string& payload) {
  return Coder<Everything>(Avro(), Record(Field(name, type))).Decode(Framed(payload));
}

TEST(Avro, CarriesEveryKindOfField) {
  Coder<Parcel> coder(Avro(), kParcelSchema);
  const auto parcel = FromText<Parcel>(kFullParcel);
  ASSERT_OK(coder.Encode(parcel));
  ASSERT_OK(coder.Decode(coder.bytes));
  EXPECT_THAT(coder.value, IsMessage(parcel));

  ASSERT_OK(coder.Encode(FromText<Parcel>("id: 'a' weight_grams: -2 digest: 'xy'")));
  EXPECT_EQ(coder.bytes, Framed("\2a\3\0\0\0\0xy\0\0\0\0\2\xFF"s));
}

TEST(Avro, WritesTheRecordOfAUnionThatHasJustTheGivenFields) {
  const std::string cents = Field("cents", "\"long\"");
  const auto with = [&](const std::string& name, const std::string& type) {
    return Record(cents + "," + Field("count", "\"long\"") + "," + Field("note", type), name);
  };
  const std::string schema =
      fmt::format("[{},{},{}]", with("Needy", "\"string\""), with("Roomy", R"(["null","string"])"),
                  Record(cents + "," + Field("count", "\"long\""), "Exact"));
  Coder<nlohmann::json> schemaless(Avro(), schema);
  ASSERT_OK(schemaless.Encode({{"cents", 1}, {"count", 3}}));
  EXPECT_EQ(schemaless.bytes, Framed(Long(2) + Long(1) + Long(3)));

  Coder<Balance> typed(Avro(), schema);
  ASSERT_OK(typed.Encode(FromText<Balance>("cents: 1 count: 3")));
  EXPECT_EQ(typed.bytes, schemaless.bytes);
  EXPECT_ERROR(schemaless.Encode({{"cents", 1}}), "count: it is not set");
}

TEST(Avro, WritesNoMessageAsAnotherRecordThanThatOfItsName) {
  const std::string fields = Field("cents", "\"long\"") + "," + Field("count", "\"long\"");
  const std::string needy = Record(fields + "," + Field("note", "\"string\""), "Balance");
  const auto beside = [](const std::string& one, const std::string& other) {
    return Coder<Balance>(Avro(), fmt::format("[{},{}]", one, other));
  };
  EXPECT_ERROR(beside(Record(fields, "Other"), needy).transcoder->PrepareToWrite(),
               "field note: the message lacks it");
  const std::string narrow = Record(Field("cents", "\"long\""), "Balance");
  EXPECT_ERROR(beside(Record(fields, "Other"), narrow).transcoder->PrepareToWrite(),
               "field count: the schema has no place");

  Coder<Balance> versions = beside(needy, Record(fields, "v2.Balance"));
  ASSERT_OK(versions.Encode(FromText<Balance>("cents: 1 count: 3")));
  EXPECT_EQ(versions.bytes, Framed(Long(1) + Long(1) + Long(3)));
}

TEST(Avro, ReadsEachRecordWithItsWritersSchema) {
  Coder<Balance> coder(Avro(), Record(Field("cents", "\"int\"")));
  const std::string newer = Field("count", "\"long\"") + "," + Field("extra", "\"string\"") + "," +
                            Field("cents", R"(["null", "long"])");
  ASSERT_OK(coder.registry->Register("t-value", {.text = Record(newer)}));
  ASSERT_OK(coder.Decode(Framed(Long(2) + Long(1) + "x" + Long(1) + Long(70), 2)));
  EXPECT_THAT(coder.value, IsMessage(FromText<Balance>("cents: 70 count: 2")));
  ASSERT_OK(coder.Decode(Framed(Long(5))));
  EXPECT_THAT(coder.value, IsMessage(FromText<Balance>("cents: 5")));
  EXPECT_TRUE(absl::IsNotFound(coder.Decode(Framed(Long(5), 9))));
}

TEST(Avro, ReadsByWhatTheMessageWants) {
  const std::string millis = R"({"type": "long", "logicalType": "timestamp-millis"})";
  Coder<Everything> coder(
      Avro(), Record(Field("big", millis) + "," + Field("time", millis) + "," +
                     Field("some_text", "\"bytes\"") + "," + Field("blob", "\"string\"") + "," +
                     Field("numbers", R"({"type": "array", "items": "int"})")));
  const std::string sized_block = Long(-2) + Long(2) + Long(1) + Long(2) + Long(0);
  ASSERT_OK(coder.Decode(
      Framed(Long(1500) + Long(1500) + Long(4) + "YWJj" + Long(4) + "YWJj" + sized_block)));
  EXPECT_THAT(coder.value,
              IsMessage(FromText<Everything>("big: 1500 time { seconds: 1 nanos: 500000000 } "
                                             "some_text: 'YWJj' blob: 'YWJj' numbers: [1, 2]")));
  EXPECT_ERROR(Read("some_text", R"({"type": "bytes", "logicalType": "decimal", "precision": 5})",
                    Long(2) + "09"),
               "it is a decimal");
  EXPECT_ERROR(Read("time", "\"long\"", Long(1)), "field time: its schema does not say");
  EXPECT_ERROR(Read("small", "\"long\"", Long(1LL << 40)),
               "field small: expected a number that fits int32");
  EXPECT_ERROR(Read("colour", R"({"type": "enum", "name": "E", "symbols": ["BLUE"]})", Long(0)),
               "has no value \"BLUE\"");
}

TEST(Avro, GivesAMessageWhatJsonWould) {
  const std::string free = Record(Field("blob", "\"bytes\"") + "," + Field("n", "\"int\""), "F");
  Coder<Everything> coder(
      Avro(), Record(Field("free", free) + "," + Field("small", "\"string\"") + "," +
                     Field("wide", "\"long\"") + "," + Field("span", "\"string\"") + "," +
                     Field("boxed", R"(["null", "int"])") + "," + Field("mask", "\"string\"") +
                     "," + Field("by_number", R"({"type": "map", "values": ["null", "F"]})")));
  const std::string blob_and_n = Long(3) + "abc" + Long(1);
  ASSERT_OK(coder.Decode(Framed(blob_and_n + Long(2) + "12" + Long(3) + Long(2) + "4s" + Long(1) +
                                Long(5) + Long(1) + "m" + Long(1) + Long(1) + "6" + Long(1) +
                                blob_and_n + Long(0))));
  Coder<Everything> json(Json());
  ASSERT_OK(json.Decode(R"({"free": {"blob": "YWJj", "n": 1}, "small": 12, "wide": 3, "span": "4s",
                            "boxed": 5, "mask": "m", "by_number": {"6": {"blob": "YWJj"}}})"));
  EXPECT_THAT(coder.value, IsMessage(json.value));

  EXPECT_ERROR(Read("some_text", "\"string\"", Long(1) + "\xFF"), "not UTF-8");
  EXPECT_ERROR(Read("by_word", R"({"type": "map", "values": "int"})",
                    Long(1) + Long(1) + "\xFF" + Long(1) + Long(0)),
               "its key is not UTF-8");
  EXPECT_ERROR(Read("flag", "\"int\"", Long(1)), "field flag: expected true or false, not 1");
}

TEST(Avro, TakesNothingFromTheRecordBefore) {
  Coder<Parcel> coder(Avro(), kParcelSchema);
  const auto full = FromText<Parcel>(kFullParcel);
  const auto bare = FromText<Parcel>("digest: 'xy'");
  Parcel bulky = full;
  bulky.set_photo(std::string(100'000, 'p'));
  std::vector<std::pair<Parcel, std::string>> written;
  for (const Parcel& parcel : {full, bare, bulky, bare, full}) {
    ASSERT_OK(coder.Encode(parcel));
    written.emplace_back(parcel, coder.bytes);
  }
  const std::string path = "id";
  std::optional<std::string> id;
  for (const auto& [parcel, bytes] : written) {
    ASSERT_OK(coder.Decode(bytes));
    EXPECT_THAT(coder.value, IsMessage(parcel));
    // Nor from an envelope that was kept, whatever has been written since.
    ASSERT_OK(coder.transcoder->ReadEnvelope({.value = bytes}, {&path, 1}, {&id, 1}));
    ASSERT_OK(coder.Encode(FromText<Parcel>("id: 'other' digest: 'zz'")));
    ASSERT_OK(coder.Decode(bytes));
    EXPECT_THAT(coder.value, IsMessage(parcel));
    ASSERT_OK(coder.transcoder->ReadEnvelope({.value = bytes}, {&path, 1}, {&id, 1}));
    EXPECT_EQ(id, parcel.id());
  }
}

TEST(Avro, BelievesNoLengthCountOrDepth) {
  const std::string nulls = R"({"type": "array", "items": "null"})";
  EXPECT_ERROR(Read("a", "\"string\"", Long(INT64_MAX)),
               "field a: it takes 9223372036854775807 bytes");
  EXPECT_ERROR(Read("a", "\"bytes\"", Long(-1)), "its length is -1");
  EXPECT_ERROR(Read("a", "\"long\"", std::string(11, '\xFF')), "too long");
  EXPECT_ERROR(Read("a", "\"boolean\"", "\2"), "no boolean");
  EXPECT_ERROR(Read("a", R"(["null"])", Long(1)), "its branch is 1");
  EXPECT_ERROR(Read("a", nulls, Long(INT64_MAX)), "more than 4000000 values");
  EXPECT_ERROR(Read("a", nulls, Long(INT64_MIN)), "out of range");
  EXPECT_ERROR(Read("a", R"(["null", "R"])", Repeat(Long(1), 1'000'000)), "nests deeper than 100");
  EXPECT_ERROR(Read("a", "\"int\"", Long(1) + "x"), "1 bytes are left over");
  const std::string wordy = fmt::format(
      R"({{"type": "array", "items": {{"type": "enum", "name": "E", "symbols": ["{}"]}}}})",
      std::string(10'000, 'S'));
  EXPECT_ERROR(Read("words", wordy, Long(10'000) + std::string(10'001, '\0')),
               "its names and symbols take over");
  // Each of these nulls would be given the room of the other branch.
  const std::string roomy =
      R"({"type": "array", "items": ["null", {"type": "fixed", "name": "F", "size": 1000000}]})";
  EXPECT_ERROR(Read("a", roomy, Long(10'000) + std::string(10'001, '\0')),
               "more than 4000000 values");
}

TEST(Avro, DoesNotBlameARecordForASchemaThatIsNoGood) {
  for (const std::string& schema :
       {"{"s, Record(Field("a", "\"Absent\"")), Record(Field("a", "\"R\""))})
    EXPECT_TRUE(absl::IsUnavailable(Coder<Balance>(Avro(), schema).Decode(Framed("")))) << schema;
  EXPECT_ERROR(Coder<Balance>(Avro(), "{}", registry::SchemaType::kJson).Decode(Framed("{}")),
               "its schema is JSON");
}

TEST(Avro, IsCheckedAgainstTheMessageBeforeItIsWritten) {
  const auto check = [](const std::string& fields) {
    return Coder<Balance>(Avro(), Record(Field("cents", "\"long\"") + fields))
        .transcoder->PrepareToWrite();
  };
  const std::string count = "," + Field("count", R"(["null", "int"])");
  EXPECT_OK(check(count));
  EXPECT_ERROR(check(""), "field count: the schema has no place for it");
  EXPECT_ERROR(check("," + Field("count", R"(["null", "string"])")),
               "field count: it is int64, and the schema says string");
  EXPECT_ERROR(check(count + "," + Field("more", "\"int\"")), "field more: the message lacks it");

  Coder<Balance> coder(Avro(), Record(Field("cents", "\"int\"") + count));
  EXPECT_ERROR(coder.Encode(FromText<Balance>("cents: 2147483648")),
               "field cents: expected int, not 2147483648");
  EXPECT_ERROR(Coder<Parcel>(Avro(), kParcelSchema).Encode({}),
               "field digest: expected fixed of 2 bytes");
}

TEST(Avro, PutsAValueInAnEnvelope) {
  const std::string meta =
      Record(Field("name", "\"string\"") + "," +
                 Field("time", R"({"type": "long", "logicalType": "timestamp-millis"})"),
             "Meta");
  Coder<Parcel> coder(Avro().At("data"),
                      Record(Field("meta", meta) + "," + Field("data", kParcelSchema)));
  const auto parcel = FromText<Parcel>(kFullParcel);
  ASSERT_OK(coder.Encode(parcel, {{"meta.name", "sent"}, {"meta.time", "1970-01-01T00:00:02Z"}}));
  ASSERT_OK(coder.Decode(coder.bytes));
  EXPECT_THAT(coder.value, IsMessage(parcel));

  const std::vector<std::string> paths = {"meta.name", "meta.time"};
  std::vector<std::optional<std::string>> texts(2);
  ASSERT_OK(coder.transcoder->ReadEnvelope({.value = coder.bytes}, paths, texts));
  EXPECT_THAT(texts, ::testing::ElementsAre("sent", "2000"));
  EXPECT_ERROR(coder.Encode(parcel, {{"meta.name", "sent"}}), "field meta.time: it is not set");
}

TEST(Avro, FindsWhatAFileRefersToBesideIt) {
  const ScratchFolder folder;
  folder.Write("types/label.avsc", Record(Field("text", "\"string\""), "post.Label"));
  folder.Write("box.avsc",
               "\xEF\xBB\xBF" + Record(Field("labels", R"({"type": "array", "items": "Label"})") +
                                           ",\r\n" + Field("spare", "\"post.Label\""),
                                       "post.Box"));
  const std::string payload = Long(1) + Long(1) + "a" + Long(0) + Long(0);
  Coder<Parcel> coder(Avro((folder / "box.avsc").string()));
  ASSERT_OK(coder.Decode(payload));
  EXPECT_EQ(coder.value.labels(0).text(), "a");
  EXPECT_ERROR(coder.Decode(Framed(payload)), "may need Framed()");

  const absl::StatusOr<registry::Bundle> bundle = registry::ReadSchemaFolder(folder.path());
  ASSERT_OK(bundle.status());
  const absl::StatusOr<std::string> whole = registry::InlineAvro(*bundle, bundle->back());
  ASSERT_OK(whole.status());
  EXPECT_OK(Coder<Parcel>(Avro(), *whole).Decode(Framed(payload)));

  folder.Write("types/label.avsc", Record(Field("box", "\"Box\""), "post.Label"));
  EXPECT_ERROR(registry::ReadSchemaFolder(folder.path()).status(), "refers to itself");
  folder.Write("types/label.avsc", "\"int\"");
  EXPECT_ERROR(registry::ReadSchemaFolder(folder.path()).status(), "post.Label, which no file");
}

TEST(Avro, ServesSeveralThreadsAtOnce) {
  const Coder<Parcel> shared(Avro(), kParcelSchema);
  const auto parcel = FromText<Parcel>(kFullParcel);
  std::vector<std::jthread> threads;
  while (threads.size() < 4) {
    threads.emplace_back([parcel, coder = shared]() mutable {
      for (int i = 0; i < 200; ++i) {
        ASSERT_OK(coder.Encode(parcel));
        ASSERT_OK(coder.Decode(coder.bytes));
        ASSERT_THAT(coder.value, IsMessage(parcel));
      }
    });
  }
}

}  // namespace
}  // namespace piste::test
