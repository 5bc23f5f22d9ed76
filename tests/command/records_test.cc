// piste produce and piste tail.
#include <fmt/core.h>
#include <sys/stat.h>

#include <csignal>

#include "payments.pb.h"
#include "run_piste.h"
#include "support/embedded.h"
#include "unit/scratch_folder.h"

namespace piste::real {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Words = std::vector<std::string>;
using namespace std::string_literals;

const Words kPayments{"--proto", PAYMENTS_PROTO, "--type", "Payment"};

Words operator+(Words first, const Words& more) {
  first.insert(first.end(), more.begin(), more.end());
  return first;
}

class Records : public Embedded {
 protected:
  Outcome Produce(const std::string& lines, const Words& flags = {}) const {
    return RunPiste(Words{"produce", topic_} + flags, lines);
  }
  Outcome Tail(const Words& flags = {}) const { return RunPiste(Words{"tail", topic_} + flags); }

  const std::string topic_ = NewTopic();
  const test::ScratchFolder folder_;
};

TEST_F(Records, AnyRecordIsCopiedExactly) {
  const std::vector<Message> records{
      {"plain", "text\n\"é\"", 0, 1000, {{"__value_schema_id", "\1sixteen letters."}}},
      {std::nullopt, "", 0, 2000},
      {"", std::nullopt, 0, 3000},
      {"\0\xff"s,
       "\x80\0"s,
       0,
       4000,
       {{"a", "1"}, {"a", "\xfe"}, {"null", std::nullopt}, {"", ""}}},
      {"\x1b[2J", "\xc2\x9b\xe2\x80\xa8", 0, 5000}};
  kafka_.Send(topic_, records);
  const Outcome printed = Tail();
  ASSERT_EQ(printed.lines().size(), 5U) << printed;
  EXPECT_EQ(printed.lines()[2],
            R"({"partition":0,"offset":2,"timestamp_ms":3000,"key":"","value":null})");
  EXPECT_THAT(printed.lines()[4], HasSubstr(R"("key_base64":"G1sySg==","value":"\u009b\u2028")"));

  const Outcome sent = RunPiste({"produce", name_, "--create", "1", "--json"}, printed.out);
  EXPECT_THAT(sent.lines(), ElementsAre(R"({"topic":")" + name_ + R"(","sent":5})")) << sent;
  EXPECT_EQ(kafka_.Read(name_), records);
}

TEST_F(Records, MessagesAreReadFromAFileAsPeopleSaveIt) {
  folder_.Write("in.jsonl",
                "\xEF\xBB\xBF{\"account\":\"a\",\"cents\":5}\r\n\r\n \t\n"
                "{\"account\":\"b\",\"timeMs\":\"7\"}");
  const Outcome sent =
      Produce("", Words{folder_ / "in.jsonl", "--values", "--key-field", "account"} + kPayments);
  ASSERT_EQ(sent.status, 0) << sent;
  const std::vector<Message> records = kafka_.Read(topic_);
  ASSERT_EQ(records.size(), 2U);
  examples::Payment payment;
  ASSERT_TRUE(payment.ParseFromString(*records[1].value));
  EXPECT_EQ(records[1].key, "b");
  EXPECT_EQ(payment.time_ms(), 7);
  EXPECT_EQ(Tail(kPayments + Words{"--values", "--limit", "1"}).out,
            R"({"account":"a","cents":5,"time_ms":0,"merchant":"","note":""})"
            "\n");
}

TEST_F(Records, EachFormatWritesItsBytesAndReadsThemBack) {
  folder_.Write("shop/money.proto",
                "\xEF\xBB\xBFsyntax = \"proto3\";\r\nmessage Money { int64 in_cents = 1; }");
  folder_.Write("shop/sale.proto", R"(syntax = "proto3"; import "shop/money.proto";
      import "google/protobuf/duration.proto";
      message Sale { Money price = 1; google.protobuf.Duration took = 2; })");
  folder_.Write("money.avsc",
                R"({"type":"record","name":"M","fields":[{"name":"in_cents","type":"long"}]})");
  const Words money{"--proto", folder_ / "shop/money.proto"};
  const Words avro{"--format", "avro", "--schema", folder_ / "money.avsc"};
  const std::string three = R"({"in_cents":3})";
  const std::vector<std::tuple<Words, std::string, std::string>> cases{
      {{"--proto", folder_ / "shop/sale.proto", "-I", folder_.path()},
       R"({"price":{"in_cents":3},"took":"2s"})",
       "\x0a\x02\x08\x03\x12\x02\x08\x02"},
      {money + Words{"--format", "json", "--camel-case", "--int64", "string", "--at", "data"},
       three, R"({"data":{"inCents":"3"}})"},
      {{"--format", "json"}, R"([1,"a"])", R"([1,"a"])"},
      {avro, three, "\x06"},
      {avro + money, three, "\x06"},
      {{"--type", "int32"}, "-2", "\xff\xff\xff\xfe"}};
  for (size_t i = 0; i < cases.size(); ++i) {
    const auto& [flags, value, bytes] = cases[i];
    const Outcome sent = Produce(value, flags + Words{"--values"});
    ASSERT_EQ(sent.status, 0) << sent;
    EXPECT_EQ(Tail(flags + Words{"--values", "--from", std::to_string(i)}).out, value + "\n");
  }
  const Words values = Values(topic_);
  for (size_t i = 0; i < cases.size(); ++i) EXPECT_EQ(values.at(i), std::get<2>(cases[i]));
}

TEST_F(Records, JsonKeepsItsNumbersAsTheyAreWritten) {
  const std::string exact = R"({"wei":123456789012345678901,"of":[10.50,1.123456789012345678]})";
  const Words json{"--format", "json"};
  EXPECT_EQ(Produce(exact + "\n 0.10 ", json + Words{"--values"}).status, 0);
  EXPECT_EQ(Produce(R"({"key": "k", "value": )" + exact + " }\n" +
                        R"({"value": 123456789012345678901 , "key": "k"})" + "\n" +
                        R"({"v\u0061lue": [1]})",
                    json)
                .status,
            0);
  EXPECT_THAT(Values(topic_), ElementsAre(exact, "0.10", exact, "123456789012345678901", "[1]"));
}

TEST_F(Records, ProtoFilesOfOneNameAreBothRead) {
  Words protos;
  for (const std::string package : {"v1", "v2"}) {
    folder_.Write(
        package + "/sale.proto",
        fmt::format(R"(syntax = "proto3"; package {0}; message Sale {{ int32 {0} = 1; }})",
                    package));
    protos = protos + Words{"--proto", folder_ / (package + "/sale.proto")};
  }
  EXPECT_THAT(Tail(protos + Words{"--type", "Sale"}).err, HasSubstr("v1.Sale, v2.Sale"));
  EXPECT_EQ(Produce(R"({"v2":1})", protos + Words{"--type", "v2.Sale", "--values"}).status, 0);
}

TEST_F(Records, ABadLineOfAFileIsNamedAndNothingIsSent) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {R"({"value":{"cents":1})", "not JSON"},
      {R"({"value":{"cnets":1}})", "cnets: piste.examples.Payment has no such field"},
      {R"({"value":{"cents":1.5}})", "the field cents: expected a number"},
      {R"({"cents":1})", "give --values"},
      {R"({"key":"a"})", "For a tombstone, give null"},
      {R"({"key":7,"value":{}})", "key: expected a string"},
      {R"({"value":{},"value_base64":""})", "value is given twice"},
      {R"({"value_base64":"!"})", "expected base64"},
      {R"({"value":{},"partition":1})", "has no partition 1"},
      {R"({"value":{"note":")" + std::string(2 << 20, 'x') + "\"}}", "bytes"},
      {std::string(17 << 20, 'x'), "longer than the limit"},
      {"\xff\xfe{\0}\0"s, "not UTF-8"}};
  for (const auto& [line, cause] : mistakes) {
    folder_.Write("in", "{\"value\":{}}\n\n" + line + "\n");
    const Outcome outcome = Produce("", Words{folder_ / "in"} + kPayments);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err,
                AllOf(HasSubstr("line 3: "), HasSubstr(cause), HasSubstr("Nothing was sent")));
  }
  EXPECT_EQ(kafka_.End(topic_, 0), 0);
}

TEST_F(Records, AStreamIsSentUpToItsBadLineAndCanGoOnFromThere) {
  const Outcome stopped = Produce("\"a\"\r\n\rb\n\"c\"\n", {"--values"});
  EXPECT_EQ(stopped.status, 1);
  EXPECT_THAT(stopped.err, AllOf(HasSubstr("line 3: "), HasSubstr("--from-line 3")));
  const std::string unreadable = "\0\n"s + std::string(17 << 20, 'x') + "\n";
  EXPECT_EQ(Produce(unreadable + "\"b\"\n\"c\"\n", {"--values", "--from-line", "3"}).status, 0);
  EXPECT_THAT(Values(topic_), ElementsAre("a", "b", "c"));
}

TEST_F(Records, APipesLinesGoAtOnceAndAFailedDeliveryIsNamed) {
  ASSERT_EQ(mkfifo((folder_ / "pipe").c_str(), 0600), 0);
  std::fstream pipe(folder_ / "pipe");
  const Words command{PISTE_PROGRAM, "produce", topic_, folder_ / "pipe", "--values"};
  Child interrupted(command);
  pipe << "\"a\"\n" << std::flush;
  EXPECT_THAT(Values(topic_, 1), ElementsAre("a"));
  EXPECT_EQ(interrupted.End(SIGINT), 1);
  EXPECT_THAT(interrupted.output(),
              HasSubstr("line 2: interrupted. All before that line was sent"));

  Child failing(command + Words{"--set", "kafka.message.timeout.ms=1500"});
  pipe << "\"b\"\n" << std::flush;
  Values(topic_, 2);
  kafka_.DeleteTopic(topic_);
  pipe << "\"c\"\n\"d\"\n" << std::flush;
  pipe.close();
  EXPECT_EQ(failing.Wait(), 1);
  EXPECT_THAT(failing.output(), HasSubstr("sent: 2-3. Any other lines were sent"));
}

TEST_F(Records, ProgressIsShownOnlyOnATerminal) {
  const std::string slow = std::string(R"(while echo '"a"'; do sleep 0.05; done | )") +
                           PISTE_PROGRAM + " produce --values " + topic_;
  Child on_terminal({"sh", "-c", R"(exec script -qfc "$0" /dev/null </dev/null)", slow});
  on_terminal.AwaitOutput("sending to " + topic_ + ": ");
  on_terminal.End(SIGTERM);
  // It lasts longer than the first bar takes to come.
  const Outcome in_file =
      RunProgram({"sh", "-c", R"((echo '"a"'; sleep 0.7; echo '"b"') | "$0" produce --values "$1")",
                  PISTE_PROGRAM, topic_});
  EXPECT_EQ(in_file.status, 0);
  EXPECT_EQ(in_file.err, "");
}

TEST_F(Records, KeysChooseThePartitionUnlessToldOtherwise) {
  const std::string wide = NewTopic(4);
  // Java's client puts the key "a" in partition 0 of 4.
  const std::string printed = R"({"partition":3,"offset":9,"key":"a","value":"x"})";
  RunPiste({"produce", wide}, printed + "\n" + R"({"partition":2,"key":"a","value":"x"})");
  RunPiste({"produce", wide, "--keep-partitions"}, printed);
  for (const int partition : {0, 2, 3}) EXPECT_EQ(kafka_.End(wide, partition), 1) << partition;
  EXPECT_EQ(RunPiste({"tail", wide}).lines().size(), 3U);
  EXPECT_THAT(RunPiste({"tail", wide, "--partition", "2"}).lines(),
              ElementsAre(HasSubstr(R"("partition":2)")));
  EXPECT_THAT(RunPiste({"produce", name_}).err,
              HasSubstr("does not exist. Check its name, or add --create"));
}

TEST_F(Records, AValueThatDoesNotDecodeWholeIsPrintedAsItsBytes) {
  kafka_.Send(topic_, {{"a", "\xff"}, {"b", "\x10\x05\x48\x01"}, {"c", "\x10\x05"}});
  const Outcome outcome = Tail(kPayments);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.lines(), ElementsAre(HasSubstr(R"("value_base64":"/w==","error":)"),
                                           HasSubstr("fields that piste.examples.Payment lacks"),
                                           HasSubstr(R"("cents":5)")));
  EXPECT_EQ(Tail(kPayments + Words{"--from", "1", "--ignore-unknown"}).status, 0);
  EXPECT_EQ(RunPiste(Words{"produce", name_, "--create", "1"} + kPayments, outcome.out).status, 0);
  EXPECT_EQ(Values(name_), Values(topic_));
}

TEST_F(Records, AnUnknownFieldIsFoundAtAnyDepth) {
  folder_.Write("tree.proto", R"(syntax = "proto3";
      message Tree { Tree left = 1; repeated Tree list = 2; map<int32, Tree> named = 3; })");
  kafka_.Send(topic_, {{"single", "\x0a\x04\x0a\x02\x48\x01"},
                       {"repeated", "\x12\x00\x12\x02\x48\x01"s},
                       {"map", "\x1a\x06\x08\x01\x12\x02\x48\x01"},
                       {"none", "\x0a\x00\x12\x00\x1a\x04\x08\x01\x12\x00"s}});
  const auto refused = HasSubstr("fields that Tree lacks");
  EXPECT_THAT(Tail({"--proto", folder_ / "tree.proto"}).lines(),
              ElementsAre(refused, refused, refused, HasSubstr(R"("value":{"left":)")));
}

TEST_F(Records, OnlyCommittedRecordsArePrinted) {
  KafkaClient aborted(UniqueName());
  aborted.Send(topic_, {{"k", "aborted"}});
  aborted.EndTransaction(false);
  kafka_.Send(topic_, {{"k", "plain"}});
  Child follower({PISTE_PROGRAM, "tail", topic_, "--follow", "--values"});
  KafkaClient open(UniqueName());
  open.Send(topic_, {{"k", "open"}});
  const Outcome outcome = Tail({"--values"});
  EXPECT_EQ(outcome.out, "\"plain\"\n");
  EXPECT_THAT(outcome.err, HasSubstr("An open transaction hides partition 0"));
  open.EndTransaction(true);
  follower.AwaitOutput("open");
  EXPECT_EQ(follower.output(), "\"plain\"\n\"open\"\n");
  EXPECT_THAT(Tail({"--from", "end"}).out, IsEmpty());
}

TEST_F(Records, TheServersAreNamedAsForAnAppAndALostOutputIsAnError) {
  kafka_.Send(topic_, {{"k", "old", 0, 1000}, {"k", "new", 0, 86'400'000}});
  folder_.Write("app.yaml", "brokers: " + Brokers() + "\n");
  const Child::Variables none{{"KAFKA_BROKERS", ""}, {"ZOOKEEPER_SERVERS", ""}};
  EXPECT_THAT(RunPiste({"tail", topic_}, "", none).err, HasSubstr("no broker is named"));
  EXPECT_EQ(RunPiste({"tail", topic_, "-c", folder_ / "app.yaml", "--values", "--from",
                      "1970-01-01T12:00:00Z"},
                     "", none)
                .out,
            "\"new\"\n");
  const Outcome full =
      RunProgram({"sh", "-c", R"("$0" tail "$1" >/dev/full)", PISTE_PROGRAM, topic_});
  EXPECT_EQ(full.status, 1);
  EXPECT_THAT(full.err, HasSubstr("cannot write the output"));
}

}  // namespace
}  // namespace piste::real
